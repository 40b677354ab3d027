//! Optional bearer tokens.

use anyhow::Context;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use subtle::{Choice, ConstantTimeEq};

use super::{Problem, State};
use crate::net::Secret;

pub struct Tokens(Vec<SecretString>);

impl Tokens {
    pub fn read(secret: &Secret) -> anyhow::Result<Self> {
        secret.tokens().map(Self).context("`auth`")
    }

    fn accept(&self, authorization: &HeaderValue) -> bool {
        let matches = |offered: &[u8]| {
            self.0
                .iter()
                .fold(Choice::from(0), |found, token| {
                    found | token.expose_secret().as_bytes().ct_eq(offered)
                })
                .into()
        };
        match authorization
            .to_str()
            .ok()
            .and_then(|value| value.split_once(' '))
        {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                matches(token.trim().as_bytes())
            }
            // A browser cannot send a bearer token, so it gives one as the password.
            Some((scheme, login)) if scheme.eq_ignore_ascii_case("basic") => {
                let login = BASE64_STANDARD.decode(login.trim()).unwrap_or_default();
                login
                    .splitn(2, |&byte| byte == b':')
                    .nth(1)
                    .is_some_and(matches)
            }
            _ => false,
        }
    }
}

pub(super) async fn require_token(app: State, request: Request, next: Next) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION);
    if app
        .tokens
        .as_ref()
        .is_none_or(|tokens| offered.is_some_and(|offered| tokens.accept(offered)))
    {
        return next.run(request).await;
    }
    let (challenge, advice) = match request.uri().path() {
        "/" => (
            "Basic realm=\"headroom\"",
            "sign in with any user name, and a token as the password",
        ),
        _ => (
            "Bearer realm=\"headroom\"",
            "send `Authorization: Bearer TOKEN`",
        ),
    };
    let detail = format!(
        "{}: {advice}",
        if offered.is_some() {
            "the token is wrong"
        } else {
            "a token is needed"
        }
    );
    (
        [(header::WWW_AUTHENTICATE, challenge)],
        Problem::new(StatusCode::UNAUTHORIZED, detail),
    )
        .into_response()
}
