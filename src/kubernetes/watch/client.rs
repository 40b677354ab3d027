//! Requests to the API server, with the credentials of a kubeconfig or of the pod that we run in.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{anyhow, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::{Method, Response};
use itertools::Itertools;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::Mutex;

use crate::config::{self, ApiServer};
use crate::kubernetes::Kind;
use crate::model::text::printable;

const LONGEST_MESSAGE: usize = 300;

pub struct Client {
    server: ApiServer,
    /// Made on first use, and again when its credentials have run out.
    connection: Mutex<Option<Connection>>,
}

#[derive(Clone)]
struct Connection {
    client: kube::Client,
    address: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// 410 Gone.
    #[error("the API server no longer has that resource version")]
    Expired,
    #[error("no reply within {}", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error("{0}")]
    Unreachable(String),
    /// To ask again would get the same.
    #[error("{0}")]
    Refused(String),
}

/// What the API server said, fit to be repeated.
pub fn quoted(message: &str) -> String {
    printable(&message[..message.floor_char_boundary(LONGEST_MESSAGE)]).to_string()
}

impl Fault {
    pub fn of_status(kind: Kind, status: u16, message: &str) -> Self {
        let message = quoted(message);
        match status {
            410 => Self::Expired,
            401 => {
                Self::Refused("the API server does not accept the credentials (HTTP 401)".into())
            }
            403 => Self::Refused(format!(
                "RBAC forbids it (HTTP 403); add the rule {{apiGroups: [\"{}\"], resources: [{}], verbs: [list, watch]}} to a ClusterRole",
                kind.group(),
                kind.resource()
            )),
            429 | 500.. => Self::Unreachable(format!("HTTP {status}: {message}")),
            _ => Self::Refused(format!("HTTP {status}: {message}")),
        }
    }
}

/// The innermost cause says most. What a credential plugin printed may be a secret, and is left out.
impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Auth(_) = error {
            return Self::Refused("the credentials of the kubeconfig cannot be had; see whether kubectl works with it".into());
        }
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

/// A parser's error goes on to quote the file, which has keys in it.
fn first_line(error: impl ToString) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// `None` for the ambient one, which is for the library to find.
fn read(source: &config::Kubeconfig) -> Result<Option<Kubeconfig>, String> {
    match source {
        config::Kubeconfig::Ambient => Ok(None),
        config::Kubeconfig::Text(text) => Kubeconfig::from_yaml(text).map(Some).map_err(first_line),
        config::Kubeconfig::File(path) => {
            let unusable = |error| format!("cannot use {}: {}", path.display(), first_line(error));
            Kubeconfig::read_from(path).map(Some).map_err(unusable)
        }
    }
}

/// The namespace of a context, or of the current one, in this kubeconfig or else in kubectl's.
pub fn namespace_of(file: Option<&Path>, context: Option<&String>) -> Option<String> {
    let file = file
        .map_or_else(Kubeconfig::read, Kubeconfig::read_from)
        .ok()?;
    let name = context.or(file.current_context.as_ref())?;
    file.contexts
        .iter()
        .find(|own| own.name == *name)?
        .context
        .as_ref()?
        .namespace
        .clone()
}

impl Client {
    /// Refuses a kubeconfig that cannot be read, or lacks the context.
    pub fn new(server: ApiServer) -> anyhow::Result<Self> {
        if let Some(file) = read(&server.kubeconfig).map_err(|problem| anyhow!(problem))? {
            let context = server.context.as_ref().or(file.current_context.as_ref());
            let names = file
                .contexts
                .iter()
                .map(|context| &context.name)
                .collect_vec();
            ensure!(
                context.is_some_and(|context| names.contains(&context)),
                "the kubeconfig has no context `{}`; give one of [{}]",
                context.map_or("", String::as_str),
                names.iter().join(", ")
            );
        }
        Ok(Self {
            server,
            connection: Mutex::default(),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.server.timeout
    }

    pub async fn address(&self) -> String {
        self.connection
            .lock()
            .await
            .as_ref()
            .map(|connection| connection.address.clone())
            .unwrap_or_default()
    }

    async fn config(&self) -> Result<kube::Config, String> {
        let options = KubeConfigOptions {
            context: self.server.context.clone(),
            ..KubeConfigOptions::default()
        };
        match (read(&self.server.kubeconfig)?, &options.context) {
            (Some(file), _) => kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .map_err(first_line),
            (None, Some(_)) => kube::Config::from_kubeconfig(&options)
                .await
                .map_err(first_line),
            (None, None) => kube::Config::infer().await.map_err(first_line),
        }
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let mut connection = self.connection.lock().await;
        let is_valid = |known: &&Connection| {
            known
                .client
                .valid_until()
                .is_none_or(|end| SystemTime::now() < SystemTime::from(end))
        };
        if let Some(known) = connection.as_ref().filter(is_valid) {
            return Ok(known.clone());
        }
        let mut config = self.config().await.map_err(Fault::Refused)?;
        // We have a back-off and time limits of our own.
        config.default_retry = false;
        config.read_timeout = None;
        let address = config.cluster_url.to_string();
        // This runs any credential plugin, and waits for it.
        let client =
            tokio::task::spawn_blocking(|| kube::Client::try_from(config).map_err(Fault::from))
                .await;
        let client = client.map_err(|error| Fault::Refused(error.to_string()))??;
        Ok(connection.insert(Connection { client, address }).clone())
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        json: Option<&serde_json::Value>,
    ) -> Result<Response<Body>, Fault> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header(hyper::header::CONTENT_TYPE, "application/json");
        let body = json.map_or_else(Body::empty, |json| json.to_string().into_bytes().into());
        let request = request
            .body(body)
            .map_err(|error| Fault::Refused(error.to_string()))?;
        let reply = self.connect().await?.client.send(request).await?;
        if reply.status() == hyper::StatusCode::UNAUTHORIZED {
            // The file may have new credentials by now.
            self.connection.lock().await.take();
        }
        Ok(reply)
    }

    pub async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let outcome = tokio::time::timeout(self.timeout(), work).await;
        outcome.unwrap_or(Err(Fault::Silent(self.timeout())))
    }

    /// The body of a reply that is a success.
    pub async fn open(&self, kind: Kind, query: &[(&str, &str)]) -> Result<Body, Fault> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let reply = self
            .send(Method::GET, &format!("{}?{query}", kind.path()), None)
            .await?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply.into_body());
        }
        let mut body = Vec::new();
        self.read_whole(reply.into_body(), &mut body).await?;
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(Fault::of_status(
            kind,
            status.as_u16(),
            body["message"].as_str().unwrap_or_default(),
        ))
    }

    pub fn most_bytes(&self) -> usize {
        usize::try_from(self.server.max_response_mb.saturating_mul(1 << 20)).unwrap_or(usize::MAX)
    }

    /// In place of what `buffer` had. The pages of a list share one, which keeps the heap whole.
    pub async fn read_whole(&self, body: Body, buffer: &mut Vec<u8>) -> Result<(), Fault> {
        buffer.clear();
        let mut body = Limited::new(body, self.most_bytes());
        while let Some(frame) = body.frame().await {
            let frame = frame
                .map_err(|error| Fault::Unreachable(format!("cannot read the reply: {error}")))?;
            buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        Ok(())
    }
}
