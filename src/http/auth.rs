//! Optional bearer tokens.

use anyhow::Context;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use subtle::{Choice, ConstantTimeEq};

use super::{Problem, State, Writers};
use crate::net::Secret;
use crate::web::Page;

/// Who may ask, and how they reach the service.
pub struct Access {
    pub tokens: Option<Tokens>,
    pub writers: Writers,
    pub is_https: bool,
}

impl Access {
    pub(super) fn admits(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(header::AUTHORIZATION);
        let tokens = self.tokens.as_ref();
        tokens.is_none_or(|tokens| offered.is_some_and(|offered| tokens.accept(offered)))
    }
}

pub struct Tokens(Vec<SecretString>);

impl Tokens {
    pub fn read(secret: &Secret) -> anyhow::Result<Self> {
        secret.tokens().map(Self).context("`auth`")
    }

    fn accept(&self, authorization: &HeaderValue) -> bool {
        let Ok(authorization) = authorization.to_str() else {
            return false;
        };
        let Some((scheme, credentials)) = authorization.split_once(' ') else {
            return false;
        };
        let credentials = credentials.trim();
        if scheme.eq_ignore_ascii_case("bearer") {
            return self.contains(credentials.as_bytes());
        }
        // A browser cannot send a bearer token, so it gives one as the password.
        if scheme.eq_ignore_ascii_case("basic")
            && let Some(password) = basic_password(credentials)
        {
            return self.contains(&password);
        }
        false
    }

    /// Compares with every token in constant time, so that timing does not reveal how much of a
    /// guess is right.
    fn contains(&self, offered: &[u8]) -> bool {
        let mut found = Choice::from(0);
        for token in &self.0 {
            found |= token.expose_secret().as_bytes().ct_eq(offered);
        }
        found.into()
    }
}

/// Basic credentials are `user:password` in Base64.
fn basic_password(credentials: &str) -> Option<Vec<u8>> {
    let login = BASE64_STANDARD.decode(credentials).ok()?;
    let colon = login.iter().position(|&byte| byte == b':')?;
    Some(login[colon + 1..].to_vec())
}

pub(super) async fn require_token(app: State, request: Request, next: Next) -> Response {
    match request.headers().get(header::AUTHORIZATION) {
        _ if app.access.admits(request.headers()) => next.run(request).await,
        Some(_) => unauthorized(request.uri().path(), "the token is wrong"),
        None => unauthorized(request.uri().path(), "a token is needed"),
    }
}

fn unauthorized(path: &str, reason: &str) -> Response {
    // The console asks for Basic credentials, which makes a browser show its sign-in prompt.
    let (challenge, advice) = match Page::at(path) {
        Some(_) => (
            "Basic realm=\"headroom\"",
            "sign in with any user name, and a token as the password",
        ),
        None => (
            "Bearer realm=\"headroom\"",
            "send `Authorization: Bearer TOKEN`",
        ),
    };
    let headers = [(header::WWW_AUTHENTICATE, challenge)];
    let problem = Problem::new(StatusCode::UNAUTHORIZED, format!("{reason}: {advice}"));
    (headers, problem).into_response()
}
