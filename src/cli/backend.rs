//! What a query command asks: a running headroom, or the same router in this process. So there is one path.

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

use super::source::SourceFlags;
use crate::api::ClusterParams;
use crate::aurora::Fault;
use crate::config::{ClusterSettings, parse_url};
use crate::http;
use crate::metrics::Instruments;
use crate::model::text::printable;
use crate::net::Secret;
use crate::net::{ClientTls, http_client};
use crate::service::Service;

const TOKEN_VARIABLE: &str = "HEADROOM_TOKEN";
/// Well above the default deadline of a plan.
const TIMEOUT: Duration = Duration::from_secs(60);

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

enum Link {
    Local(Router),
    Remote(Remote),
}

pub struct Backend {
    link: Link,
    cluster: ClusterParams,
}

impl Remote {
    pub fn new(url: &str, access: &Access) -> anyhow::Result<Self> {
        let base = parse_url(url).map_err(|problem| anyhow::anyhow!("--server: {problem}"))?;
        let token = match &access.token_file {
            Some(file) => Some(
                Secret::File(file.clone())
                    .first_token()
                    .context("--token-file")?,
            ),
            None => Secret::Variable(TOKEN_VARIABLE.into()).first_token().ok(),
        };
        let ca = access
            .ca_file
            .as_deref()
            .map(super::read_input)
            .transpose()?;
        Ok(Self {
            client: http_client(
                &ClientTls {
                    ca,
                    ..ClientTls::default()
                },
                TIMEOUT,
            )?,
            base,
            token,
        })
    }

    pub async fn send(&self, call: &Call) -> anyhow::Result<Reply> {
        let mut request = self
            .client
            .request(call.method.clone(), self.base.join(&call.path)?)
            .body(call.body.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let reply = async {
            let response = request.send().await?;
            Ok::<_, Fault>(Reply {
                status: response.status(),
                body: response.bytes().await?,
            })
        };
        reply
            .await
            .with_context(|| format!("the headroom at {}", self.origin()))
    }

    /// Without any credentials that the URL had.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }
}

impl Target {
    /// For a local source, this waits for the first poll. `own_cluster` is the one that the question's file names.
    pub async fn connect(self, own_cluster: Option<&str>) -> anyhow::Result<Backend> {
        let link = match &self.server {
            Some(url) => Link::Remote(Remote::new(url, &self.access)?),
            None => {
                let mut settings = self.source.settings().await?;
                for line in &settings.notes {
                    super::note(&format!("warning: {}", printable(line)));
                }
                // Only the cluster that is asked about is polled.
                let name = self.cluster.cluster.as_deref().or(own_cluster);
                if let Some(chosen) =
                    name.and_then(|name| ClusterSettings::position(&settings.clusters, name))
                {
                    settings.clusters = vec![settings.clusters.swap_remove(chosen)];
                }
                let instruments = Arc::new(Instruments::new()?);
                let service = Arc::new(Service::start(settings.clusters, instruments.clone())?);
                if let [only] = &service.clusters[..] {
                    only.tried().await;
                }
                Link::Local(http::router(service, instruments, settings.limits, None))
            }
        };
        Ok(Backend {
            link,
            cluster: self.cluster,
        })
    }
}

impl Backend {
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

    pub async fn send(&self, call: &Call) -> anyhow::Result<Reply> {
        match &self.link {
            Link::Remote(remote) => remote.send(call).await,
            Link::Local(router) => {
                let request = Request::builder()
                    .method(&call.method)
                    .uri(format!("/{}", call.path));
                let response = router
                    .clone()
                    .oneshot(request.body(axum::body::Body::from(call.body.clone()))?)
                    .await?;
                Ok(Reply {
                    status: response.status(),
                    body: response.into_body().collect().await?.to_bytes(),
                })
            }
        }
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
