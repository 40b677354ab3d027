//! One request to a scheduler: redirects, credentials, and limits on time and size.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use reqwest::{RequestBuilder, Response, StatusCode, Url, header};
use secrecy::ExposeSecret;
use tokio::runtime::Handle;

use super::leader::Leader;
use super::throttle::{Throttle, Traffic};
use super::worker::Workers;
use crate::aurora::Fault;
use crate::aurora::snapshot::Source;
use crate::aurora::wire::Decode;
use crate::config::{Credentials, Upstream};
use crate::net::{ClientTls, http_client};

const MOST_REDIRECTS: usize = 5;
/// Most of `/state` is skipped, so it may be this many times larger than other replies.
const STATE_ALLOWANCE: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Endpoint<'a> {
    Get(Source),
    Quota { role: &'a str },
}

impl Endpoint<'_> {
    pub fn source(self) -> Source {
        match self {
            Self::Get(source) => source,
            Self::Quota { .. } => Source::Quotas,
        }
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Get(source) => source.name(),
            Self::Quota { .. } => crate::aurora::wire::quotas::GET_QUOTA,
        }
    }
}

pub struct Client {
    pub(super) leader: Leader,
    pub(super) workers: Workers,
    upstream: Upstream,
    traffic: Traffic,
    trusting: reqwest::Client,
    /// For redirects to strangers: it has no client certificate.
    anonymous: reqwest::Client,
}

impl Client {
    pub fn new(upstream: Upstream, traffic: Traffic) -> anyhow::Result<Self> {
        let build = |tls: &ClientTls| http_client(tls, upstream.timeout);
        Ok(Self {
            leader: Leader::new(upstream.discovery.clone()),
            workers: Workers::start()?,
            trusting: build(&upstream.tls)?,
            anonymous: build(&ClientTls {
                identity: None,
                ..upstream.tls.clone()
            })?,
            upstream,
            traffic,
        })
    }

    /// Asks `base`, and decodes the reply on a blocking thread.
    ///
    /// `base` becomes the scheduler that answered last. `avoid` are those that have failed already.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        base: &mut Url,
        avoid: &[Url],
        request: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, Fault> {
        let source = request.source();
        let body = match request {
            Endpoint::Get(_) => None,
            Endpoint::Quota { role } => Some(serde_json::json!({"ownerRole": role})),
        };
        let response = self
            .follow(base, avoid, request.path(), body.as_ref())
            .await?;
        let limit_mb = self
            .upstream
            .max_response_mb
            .saturating_mul(if source == Source::State {
                STATE_ALLOWANCE
            } else {
                1
            });
        if response
            .content_length()
            .is_some_and(|length| length >> 20 > limit_mb)
        {
            return Err(Fault::TooLarge(limit_mb));
        }
        let mut reader = Download {
            response,
            runtime: Handle::current(),
            chunk: Bytes::new(),
            throttle: self.throttle(),
            received: 0,
            limit_mb,
        };
        self.workers
            .run(source, move || decode(&mut reader))
            .await?
    }

    pub(super) fn timeout(&self) -> Duration {
        self.upstream.timeout
    }

    pub(super) fn throttle(&self) -> Throttle {
        Throttle::new(self.traffic.clone(), self.upstream.timeout, Instant::now())
    }

    async fn follow(
        &self,
        base: &mut Url,
        avoid: &[Url],
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<Response, Fault> {
        for _ in 0..=MOST_REDIRECTS {
            let (url, trusted) = (
                base.join(path).map_err(|_| Fault::StrayRedirect)?,
                self.leader.is_trusted(base),
            );
            let client = if trusted {
                &self.trusting
            } else {
                &self.anonymous
            };
            let mut request = body.map_or_else(
                || client.get(url.clone()),
                |body| client.post(url.clone()).json(body),
            );
            let unreadable = |error: anyhow::Error| Fault::Other(format!("{error:#}"));
            request = match self.upstream.credentials.as_ref().filter(|_| trusted) {
                Some(Credentials::Basic { username, password }) => request.basic_auth(
                    username,
                    Some(password.reveal().map_err(unreadable)?.expose_secret()),
                ),
                Some(Credentials::Bearer(token)) => {
                    request.bearer_auth(token.first_token().map_err(unreadable)?.expose_secret())
                }
                None => request,
            };
            let response = send(request).await?;
            match response.status() {
                StatusCode::OK => return Ok(response),
                status if status.is_redirection() => {
                    *base = redirect_base(&response, path).ok_or(Fault::StrayRedirect)?
                }
                StatusCode::SERVICE_UNAVAILABLE => return Err(Fault::NoLeader),
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    let withheld = !trusted && self.upstream.credentials.is_some();
                    return Err(if withheld {
                        Fault::NotTrusted
                    } else {
                        Fault::Unauthorized
                    }(status.as_u16()));
                }
                status => return Err(Fault::Status(status)),
            }
            if avoid.contains(base) {
                break;
            }
        }
        Err(Fault::RedirectLoop)
    }
}

/// A server may close an idle connection just as we use it again. All our requests only read, so one more try is safe.
async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let again = request.try_clone();
    match (request.send().await, again) {
        (Err(error), Some(again)) if !error.is_timeout() && !error.is_connect() => {
            again.send().await
        }
        (outcome, _) => outcome,
    }
}

/// A standby redirects to the same path on the leader.
fn redirect_base(response: &Response, path: &str) -> Option<Url> {
    let mut target = response
        .url()
        .join(response.headers().get(header::LOCATION)?.to_str().ok()?)
        .ok()?;
    let prefix = target
        .path()
        .strip_suffix(path)
        .filter(|prefix| prefix.ends_with('/'))?
        .to_owned();
    target.set_path(&prefix);
    target.set_query(None);
    target.set_fragment(None);
    target
        .set_username("")
        .and(target.set_password(None))
        .ok()?;
    matches!(target.scheme(), "http" | "https").then_some(target)
}

/// A reply's body, after gunzip, for a blocking thread to read.
struct Download {
    response: Response,
    runtime: Handle,
    chunk: Bytes,
    throttle: Throttle,
    received: u64,
    limit_mb: u64,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.throttle.give_way();
        while self.chunk.is_empty() {
            match self.runtime.block_on(self.response.chunk()) {
                Ok(Some(chunk)) => self.chunk = chunk,
                Ok(None) => return Ok(0),
                Err(error) => return Err(io::Error::other(Fault::from(error))),
            }
            self.received += self.chunk.len() as u64;
            if self.received > self.limit_mb.saturating_mul(1 << 20) {
                return Err(io::Error::other(Fault::TooLarge(self.limit_mb)));
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
