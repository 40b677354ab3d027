//! Who may hold and release.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};

use super::{App, Problem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// Whoever gets as far as a route: tokens are on, or `holds.anonymous` is.
    Anyone,
    /// The service listens only there.
    Loopback,
    /// Nobody, for this reason.
    Nobody(&'static str),
}

/// Whether a request may write. It matters only if it turns out to.
pub struct MayWrite(Result<(), &'static str>);

impl MayWrite {
    pub fn check(&self) -> Result<(), Problem> {
        self.0
            .map_err(|reason| Problem::new(StatusCode::FORBIDDEN, reason))
    }
}

impl FromRequestParts<Arc<App>> for MayWrite {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let headers = &parts.headers;
        Ok(Self(match app.access.writers {
            Writers::Nobody(reason) => Err(reason),
            _ if is_cross_site(headers) => Err("a page of another site may not hold or release"),
            Writers::Loopback if is_from_browser(headers) && !names_loopback(headers) => {
                Err("without tokens, a browser may hold or release only at localhost")
            }
            Writers::Anyone | Writers::Loopback => Ok(()),
        }))
    }
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or_default())
}

/// A browser sends `Origin` with every write.
fn is_from_browser(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN)
}

/// Browsers say so themselves, but only to https and localhost. A proxy may rewrite `Host`, so that
/// comes second.
fn is_cross_site(headers: &HeaderMap) -> bool {
    match (
        text(headers, "sec-fetch-site"),
        text(headers, header::ORIGIN),
    ) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let authority = origin.split_once("://").map(|(_, authority)| authority);
            authority.is_none() || authority != text(headers, header::HOST)
        }
        (None, None) => false,
    }
}

/// Another site can point its own name at 127.0.0.1, and so become the same origin.
fn names_loopback(headers: &HeaderMap) -> bool {
    let Some(Ok(authority)) = text(headers, header::HOST).map(str::parse::<Authority>) else {
        return false;
    };
    let host = authority.host().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
