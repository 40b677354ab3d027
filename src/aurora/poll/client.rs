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
/// Most of `/state` and of `getJobs` is skipped, so they may be this many times larger than other
/// replies.
const STATE_ALLOWANCE: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Endpoint<'a> {
    pub source: Source,
    /// Without its first slash.
    pub path: &'static str,
    /// What to POST. `None` for a GET.
    pub body: Option<&'a serde_json::Value>,
}

impl<'a> Endpoint<'a> {
    pub fn get(source: Source) -> Self {
        Self {
            source,
            path: &source.path()[1..],
            body: None,
        }
    }

    pub fn post(source: Source, body: &'a serde_json::Value) -> Self {
        Self {
            body: Some(body),
            ..Self::get(source)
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
        let without_identity = ClientTls {
            identity: None,
            ..upstream.tls.clone()
        };
        Ok(Self {
            leader: Leader::new(upstream.discovery.clone()),
            workers: Workers::start()?,
            trusting: http_client(&upstream.tls, upstream.timeout)?,
            anonymous: http_client(&without_identity, upstream.timeout)?,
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
        endpoint: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, Fault> {
        let source = endpoint.source;
        let response = self.follow_redirects(base, avoid, endpoint).await?;

        let limit_mb = self.size_limit_mb(source);
        let announced_mb = response.content_length().unwrap_or(0) >> 20;
        if announced_mb > limit_mb {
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

    fn size_limit_mb(&self, source: Source) -> u64 {
        let limit_mb = self.upstream.max_response_mb;
        match source {
            Source::State | Source::CronJobs => limit_mb.saturating_mul(STATE_ALLOWANCE),
            _ => limit_mb,
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        self.upstream.timeout
    }

    pub(super) fn throttle(&self) -> Throttle {
        Throttle::new(self.traffic.clone(), self.upstream.timeout, Instant::now())
    }

    async fn follow_redirects(
        &self,
        base: &mut Url,
        avoid: &[Url],
        endpoint: Endpoint<'_>,
    ) -> Result<Response, Fault> {
        for _ in 0..=MOST_REDIRECTS {
            let is_trusted = self.leader.is_trusted(base);
            let request = self.build_request(base, endpoint, is_trusted)?;
            let response = send(request).await?;

            let status = response.status();
            if status == StatusCode::OK {
                return Ok(response);
            }
            if !status.is_redirection() {
                return Err(self.fault_for(status, is_trusted));
            }
            *base = redirect_base(&response, endpoint.path).ok_or(Fault::StrayRedirect)?;
            if avoid.contains(base) {
                break;
            }
        }
        Err(Fault::RedirectLoop)
    }

    /// Only a trusted scheduler gets our client certificate and our credentials.
    fn build_request(
        &self,
        base: &Url,
        endpoint: Endpoint<'_>,
        is_trusted: bool,
    ) -> Result<RequestBuilder, Fault> {
        let url = base.join(endpoint.path).map_err(|_| Fault::StrayRedirect)?;
        let client = if is_trusted {
            &self.trusting
        } else {
            &self.anonymous
        };
        let request = match endpoint.body {
            Some(body) => client.post(url).json(body),
            None => client.get(url),
        };
        match &self.upstream.credentials {
            Some(credentials) if is_trusted => {
                authorize(request, credentials).map_err(|error| Fault::Other(format!("{error:#}")))
            }
            _ => Ok(request),
        }
    }

    fn fault_for(&self, status: StatusCode, is_trusted: bool) -> Fault {
        let withheld_credentials = !is_trusted && self.upstream.credentials.is_some();
        match status {
            StatusCode::SERVICE_UNAVAILABLE => Fault::NoLeader,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if withheld_credentials => {
                Fault::NotTrusted(status.as_u16())
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Fault::Unauthorized(status.as_u16())
            }
            _ => Fault::Status(status),
        }
    }
}

/// Fails if the secret cannot be read.
fn authorize(request: RequestBuilder, credentials: &Credentials) -> anyhow::Result<RequestBuilder> {
    match credentials {
        Credentials::Basic { username, password } => {
            let password = password.reveal()?;
            Ok(request.basic_auth(username, Some(password.expose_secret())))
        }
        Credentials::Bearer(tokens) => {
            let token = tokens.first_token()?;
            Ok(request.bearer_auth(token.expose_secret()))
        }
    }
}

/// A server may close an idle connection just as we use it again. All our requests only read, so
/// one more try is safe.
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
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    let mut target = response.url().join(location).ok()?;
    let prefix = target.path().strip_suffix(path)?.to_owned();
    if !prefix.ends_with('/') || !matches!(target.scheme(), "http" | "https") {
        return None;
    }

    target.set_path(&prefix);
    target.set_query(None);
    target.set_fragment(None);
    target.set_username("").ok()?;
    target.set_password(None).ok()?;
    Some(target)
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
