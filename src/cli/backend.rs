//! Sends a command's request to a running headroom, or to the same router in this process. Either
//! way, the same code answers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::{Method, Request, StatusCode};
use bytes::Bytes;
use http_body_util::BodyExt;
use reqwest::Url;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use super::answers::Clusters;
use super::source::SourceFlags;
use super::{TICK, spinner};
use crate::api::ClusterParams;
use crate::aurora::Fault;
use crate::config::{ClusterSettings, StoreSettings, parse_url};
use crate::http::{self, Writers};
use crate::metrics::Instruments;
use crate::model::text::printable;
use crate::net::Secret;
use crate::net::{ClientTls, http_client};
use crate::service::Service;

const TOKEN_VARIABLE: &str = "HEADROOM_TOKEN";
/// Well above the default deadline of a plan.
const TIMEOUT: Duration = Duration::from_secs(60);
const LONG_WORK: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Target {
    /// Print exactly the HTTP body
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    cluster: ClusterParams,
    #[command(flatten)]
    source: SourceFlags,
    /// A running headroom
    #[arg(long, value_name = "URL", group = "place", conflicts_with = "config")]
    server: Option<String>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub struct Access {
    /// A file with the token for --server. Without it, HEADROOM_TOKEN is used
    #[arg(long, value_name = "FILE", requires = "server")]
    token_file: Option<PathBuf>,
    /// The CA that signed the certificate of --server
    #[arg(long, value_name = "FILE", requires = "server")]
    ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    /// With its query, and no leading slash.
    pub path: String,
    pub body: Bytes,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

#[derive(Clone)]
pub struct Remote {
    client: reqwest::Client,
    base: Url,
    token: Option<secrecy::SecretString>,
}

#[derive(Clone)]
enum Link {
    Local(Router),
    Remote(Remote),
}

pub struct Backend {
    link: Link,
    cluster: ClusterParams,
}

impl Access {
    fn token(&self) -> anyhow::Result<Option<secrecy::SecretString>> {
        let Some(file) = &self.token_file else {
            // The variable need not be set, since the server may not ask for a token.
            return Ok(Secret::Variable(TOKEN_VARIABLE.into()).first_token().ok());
        };
        let token = Secret::File(file.clone())
            .first_token()
            .context("--token-file")?;
        Ok(Some(token))
    }

    fn tls(&self) -> anyhow::Result<ClientTls> {
        let mut tls = ClientTls::default();
        if let Some(file) = &self.ca_file {
            tls.ca = Some(super::read_input(file)?);
        }
        Ok(tls)
    }
}

impl Remote {
    pub fn new(url: &str, access: &Access) -> anyhow::Result<Self> {
        let base = parse_url(url).map_err(|problem| anyhow::anyhow!("--server: {problem}"))?;
        let token = access.token()?;
        let tls = access.tls()?;
        let client = http_client(&tls, TIMEOUT)?;
        Ok(Self {
            client,
            base,
            token,
        })
    }

    pub async fn send(&self, call: &Call) -> anyhow::Result<Reply> {
        let url = self.base.join(&call.path)?;
        let mut request = self
            .client
            .request(call.method.clone(), url)
            .body(call.body.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        fetch(request)
            .await
            .with_context(|| format!("the headroom at {}", self.origin()))
    }

    /// Without any credentials that the URL had.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }
}

async fn fetch(request: reqwest::RequestBuilder) -> Result<Reply, Fault> {
    let response = request.send().await?;
    let status = response.status();
    let body = response.bytes().await?;
    Ok(Reply { status, body })
}

impl Target {
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.cluster.as_deref()
    }

    /// For a local source, this waits for the first poll. `own_cluster` is the one that the
    /// question's file names.
    pub async fn connect(self, own_cluster: Option<&str>) -> anyhow::Result<Backend> {
        self.open(own_cluster, false).await
    }

    /// For a question that may be about several clusters.
    pub async fn connect_to_all(self) -> anyhow::Result<Backend> {
        self.open(None, true).await
    }

    async fn open(self, own_cluster: Option<&str>, needs_all: bool) -> anyhow::Result<Backend> {
        let link = match &self.server {
            Some(url) => Link::Remote(Remote::new(url, &self.access)?),
            None => {
                let name = self.cluster.cluster.as_deref().or(own_cluster);
                Link::Local(start_local(self.source, name, needs_all).await?)
            }
        };
        Ok(Backend {
            link,
            cluster: self.cluster,
        })
    }
}

/// Starts the service in this process, and returns its router.
async fn start_local(
    mut source: SourceFlags,
    cluster: Option<&str>,
    needs_all: bool,
) -> anyhow::Result<Router> {
    let mut settings = source.settings().await?;
    for line in &settings.notes {
        super::note(&format!("warning: {}", printable(line)));
    }

    // Only the cluster that is asked about is polled.
    if let Some(name) = cluster
        && let Some(index) = ClusterSettings::position(&settings.clusters, name)
    {
        let chosen = settings.clusters.swap_remove(index);
        settings.clusters = vec![chosen];
    }

    // Nobody scrapes a command.
    for cluster in &mut settings.clusters {
        cluster.resilience_attributes.clear();
    }

    let instruments = Arc::new(Instruments::new()?);
    let service = Arc::new(Service::start(
        settings.clusters,
        &settings.holds,
        instruments.clone(),
    )?);
    service.tried_holds().await;
    if needs_all || service.clusters.len() == 1 {
        for cluster in &service.clusters {
            cluster.tried().await;
        }
    }
    let writers = match settings.holds.store {
        StoreSettings::Memory => Writers::Nobody(
            "a hold would end with this command; use --server, or a --config with a store under `holds`",
        ),
        _ => Writers::Anyone,
    };
    Ok(http::router(
        service,
        instruments,
        settings.limits,
        http::Access {
            tokens: None,
            writers,
            is_https: false,
        },
    ))
}

async fn send_local(router: &Router, call: &Call) -> anyhow::Result<Reply> {
    let request = Request::builder()
        .method(&call.method)
        .uri(format!("/{}", call.path))
        .body(axum::body::Body::from(call.body.clone()))?;
    let response = router.clone().oneshot(request).await?;
    let status = response.status();
    let body = response.into_body().collect().await?.to_bytes();
    Ok(Reply { status, body })
}

impl Backend {
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.cluster.as_deref()
    }

    /// The same service, asked about another cluster.
    pub fn on(&self, cluster: Option<&str>) -> Self {
        let cluster = ClusterParams {
            cluster: cluster.map(str::to_owned),
            ..self.cluster.clone()
        };
        Self {
            link: self.link.clone(),
            cluster,
        }
    }

    /// Of the cluster that is asked about, or else of all.
    pub async fn cluster_names(&self) -> anyhow::Result<Vec<String>> {
        let Clusters { clusters } = self
            .send(&self.call("clusters", (), None)?)
            .await?
            .parse()?;
        Ok(clusters.into_iter().map(|cluster| cluster.name).collect())
    }

    /// A POST if there is a `body`. `params` are flags, named as their query parameters.
    pub fn call(
        &self,
        route: &str,
        params: impl Serialize,
        body: Option<Vec<u8>>,
    ) -> anyhow::Result<Call> {
        let query = [
            serde_html_form::to_string(params)?,
            serde_html_form::to_string(&self.cluster)?,
        ];
        let method = if body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        Ok(Call {
            method,
            path: format!("v1/{route}?{}", query.join("&")),
            body: body.unwrap_or_default().into(),
        })
    }

    /// On a terminal, shows what is going on if the answer takes long.
    pub async fn send_patiently(&self, call: &Call, doing: &'static str) -> anyhow::Result<Reply> {
        let mut reply = std::pin::pin!(self.send(call));
        if let Ok(reply) = tokio::time::timeout(LONG_WORK, &mut reply).await {
            return reply;
        }
        let spinner = spinner()?.with_message(doing);
        spinner.enable_steady_tick(TICK);
        reply.await
    }

    pub async fn send(&self, call: &Call) -> anyhow::Result<Reply> {
        match &self.link {
            Link::Remote(remote) => remote.send(call).await,
            Link::Local(router) => send_local(router, call).await,
        }
    }
}

impl Call {
    /// With more flags, named as their query parameters.
    pub fn with(mut self, params: impl Serialize) -> anyhow::Result<Self> {
        self.path = format!("{}&{}", self.path, serde_html_form::to_string(params)?);
        Ok(self)
    }
}

impl Reply {
    /// The body as `T` or, failing that, the problem that it describes.
    pub fn parse<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.problem())
    }

    pub fn succeeded(self) -> anyhow::Result<Self> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.problem())
        }
    }

    fn problem(&self) -> anyhow::Error {
        let problem = serde_json::from_slice::<serde_json::Value>(&self.body).unwrap_or_default();
        match problem["detail"].as_str() {
            Some(_) if self.status == StatusCode::UNAUTHORIZED => {
                anyhow::anyhow!(
                    "the token is missing or wrong; give one with --token-file or {TOKEN_VARIABLE}"
                )
            }
            Some(detail) => anyhow::anyhow!("{detail}"),
            None => anyhow::anyhow!(
                "the server's reply (HTTP {}) is not one of headroom's",
                self.status
            ),
        }
    }
}
