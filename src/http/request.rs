//! What every route takes from a request: its parameters, its cluster and its body.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{App, Problem};
use crate::capacity::Assumptions;
use crate::service::{Cluster, Published};
use crate::words::did_you_mean;

/// As in a job file.
const MAY_BE_EMPTY: [&str; 4] = ["role", "environment", "name", "tier"];

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ClusterParams {
    /// The cluster to ask about. Optional when there is only one.
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The oldest snapshot to answer from, such as `30s`, in place of the configured `max_age`.
    #[arg(long, alias = "max_age", value_name = "TIME")]
    #[param(example = "60s")]
    pub max_age: Option<String>,
}

/// A query string, from which each part of a handler takes the parameters that it declares.
pub struct Query {
    pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Ok(Self { pairs, known: Vec::new() })
    }
}

impl Query {
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        let names = serde_aux::serde_introspection::serde_introspect::<T>();
        self.known.extend(names);
        let taken = self.pairs.extract_if(.., |(name, _)| names.contains(&name.as_str()));
        let taken: Vec<_> = taken.collect();
        // Most likely a shell variable that is not set.
        if let Some((name, _)) =
            taken.iter().find(|(name, value)| value.is_empty() && !MAY_BE_EMPTY.contains(&name.as_str()))
        {
            return Err(Problem::bad_request(format!("the query parameter `{name}` is empty")));
        }
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(taken).finish();
        serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(encoded.as_bytes()))
            .map_err(|error| Problem::bad_request(format!("bad query parameter: {error}")))
    }

    /// Takes `cluster` and `max_age`, and refuses whatever is left.
    pub fn finish(mut self) -> Result<(Option<String>, Option<Duration>), Problem> {
        let ClusterParams { cluster, max_age } = self.take()?;
        if let Some((name, _)) = self.pairs.first() {
            let advice = did_you_mean(name, self.known.iter().copied());
            let advice = advice.unwrap_or_else(|| format!("; this route takes {}", self.known.join(", ")));
            return Err(Problem::bad_request(format!("unknown query parameter `{name}`{advice}")));
        }
        let parse = |text: String| {
            let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let time = seconds.or_else(|| humantime::parse_duration(&text).ok());
            time.ok_or_else(|| Problem::bad_request(format!("`max_age`: expected a time such as 30s, not `{text}`")))
        };
        Ok((cluster, max_age.map(parse).transpose()?))
    }

    /// [`Self::finish`], and the snapshot to answer from.
    pub(super) fn view(self, app: &App) -> Result<View, Problem> {
        let (name, max_age) = self.finish()?;
        View::fresh(app.cluster(name.as_deref())?, max_age)
    }
}

impl App {
    pub fn cluster(&self, name: Option<&str>) -> Result<&Arc<Cluster>, Problem> {
        let names = || self.service.clusters.iter().map(|cluster| cluster.name()).join(", ");
        match (name, &self.service.clusters[..]) {
            (None, [only]) => Ok(only),
            (None, _) => Err(Problem::bad_request(format!("say which `cluster`: {}", names()))),
            (Some(name), clusters) => (clusters.iter().find(|cluster| cluster.name() == name)).ok_or_else(|| {
                Problem::new(StatusCode::NOT_FOUND, format!("there is no `cluster` {name}, only {}", names()))
            }),
        }
    }
}

/// One cluster at one moment.
#[derive(Clone)]
pub struct View {
    pub cluster: Arc<Cluster>,
    pub published: Arc<Published>,
    pub now: SystemTime,
}

impl View {
    pub fn fresh(cluster: &Arc<Cluster>, max_age: Option<Duration>) -> Result<Self, Problem> {
        Ok(Self::of(cluster, cluster.fresh(max_age).map_err(Problem::unavailable)?))
    }

    pub fn of(cluster: &Arc<Cluster>, published: Arc<Published>) -> Self {
        Self { cluster: cluster.clone(), published, now: SystemTime::now() }
    }

    pub fn assuming(&self, include_scheduled: bool) -> Assumptions {
        Assumptions { now: self.now, include_scheduled }
    }
}

/// A request's body, whatever its `Content-Type`, within the limits on size and time.
pub struct Upload(pub Bytes);

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (limit_mb, timeout) = (app.limits.body_mb, app.limits.read_timeout);
        let limit = usize::try_from(limit_mb.saturating_mul(1 << 20)).unwrap_or(usize::MAX);
        let too_large = || {
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than the limit of {limit_mb} MB"))
        };
        // A client that waits to be told to go on can be refused before it sends anything.
        if request.headers().contains_key(header::EXPECT) && request.body().size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let is_form =
            request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/x-www-form-urlencoded");
        let mut body = request.into_body();
        let read = tokio::time::timeout(timeout, Limited::new(&mut body, limit).collect());
        match read.await {
            Ok(Ok(bytes)) => match bytes.to_bytes() {
                bytes if is_form && is_joined_at_a_comment(&bytes) => Err(Problem::bad_request(
                    "the body is one line with a # comment, which hides the rest; curl's -d joins the lines of a file, so use --data-binary",
                )),
                bytes => Ok(Self(bytes)),
            },
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                // Closing on a client that is still sending would reset the connection before it reads why.
                let drain = async { while let Some(Ok(_)) = body.frame().await {} };
                let _ = tokio::time::timeout(Duration::from_secs(1), drain).await;
                Err(too_large())
            }
            Ok(Err(_)) => Err(Problem::bad_request("the body was cut short")),
            Err(_) => {
                let timeout = humantime::format_duration(timeout);
                Err(Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {timeout}")))
            }
        }
    }
}

fn is_joined_at_a_comment(body: &[u8]) -> bool {
    let has_comment = || body.starts_with(b"#") || body.windows(2).any(|pair| pair == b" #");
    !body.iter().any(|byte| matches!(byte, b'\n' | b'\r'))
        && has_comment()
        && serde_json::from_slice::<serde::de::IgnoredAny>(body).is_err()
}
