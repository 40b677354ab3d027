//! What every route takes from a request: its parameters and its cluster.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{App, Problem};
use crate::capacity::Assumptions;
use crate::clock::Moment;
use crate::config::ClusterSettings;
use crate::job::Job;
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
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
        Ok(Self {
            pairs,
            known: Vec::new(),
        })
    }
}

impl Query {
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        let names = serde_aux::serde_introspection::serde_introspect::<T>();
        self.known.extend(names);
        let taken = self
            .pairs
            .extract_if(.., |(name, _)| names.contains(&name.as_str()));
        let taken: Vec<_> = taken.collect();
        // Most likely a shell variable that is not set.
        if let Some((name, _)) = taken
            .iter()
            .find(|(name, value)| value.is_empty() && !MAY_BE_EMPTY.contains(&name.as_str()))
        {
            return Err(Problem::bad_request(format!(
                "the query parameter `{name}` is empty"
            )));
        }
        let encoded = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(taken)
            .finish();
        serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(
            encoded.as_bytes(),
        ))
        .map_err(|error| Problem::bad_request(format!("bad query parameter: {error}")))
    }

    /// Takes `cluster` and `max_age`, and refuses whatever is left.
    pub fn finish(mut self) -> Result<(Option<String>, Option<Duration>), Problem> {
        let ClusterParams { cluster, max_age } = self.take()?;
        if let Some((name, _)) = self.pairs.first() {
            let advice = did_you_mean(name, self.known.iter().copied());
            let advice =
                advice.unwrap_or_else(|| format!("; this route takes {}", self.known.join(", ")));
            return Err(Problem::bad_request(format!(
                "unknown query parameter `{name}`{advice}"
            )));
        }
        let parse = |text: String| {
            let seconds = text
                .parse()
                .ok()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let time = seconds.or_else(|| humantime::parse_duration(&text).ok());
            time.ok_or_else(|| {
                Problem::bad_request(format!(
                    "`max_age`: expected a time such as 30s, not `{text}`"
                ))
            })
        };
        Ok((cluster, max_age.map(parse).transpose()?))
    }

    /// [`Self::finish`], and the snapshot to answer from.
    pub(super) fn view(self, app: &App) -> Result<View, Problem> {
        let (name, max_age) = self.finish()?;
        View::fresh(app.cluster(name.as_deref())?, max_age)
    }

    /// The length of the values that have not been taken yet.
    pub fn size(&self) -> usize {
        self.pairs.iter().map(|(_, value)| value.len()).sum()
    }
}

impl App {
    pub fn cluster(&self, name: Option<&str>) -> Result<&Arc<Cluster>, Problem> {
        let names = || {
            self.service
                .clusters
                .iter()
                .map(|cluster| cluster.name())
                .join(", ")
        };
        match (name, &self.service.clusters[..]) {
            (None, [only]) => Ok(only),
            (None, _) => Err(Problem::bad_request(format!(
                "say which `cluster`: {}",
                names()
            ))),
            (Some(name), _) => self.find_cluster(name).ok_or_else(|| {
                Problem::new(
                    StatusCode::NOT_FOUND,
                    format!("there is no `cluster` {name}, only {}", names()),
                )
            }),
        }
    }

    /// The cluster for a question whose file may name its `own`. The parameter counts first.
    pub fn cluster_for_file(
        &self,
        parameter: Option<&str>,
        own: Option<&str>,
    ) -> Result<&Arc<Cluster>, Problem> {
        let has_choice = self.service.clusters.len() > 1;
        self.cluster(parameter.or(own.filter(|_| has_choice)))
    }

    pub fn warn_if_for_another_cluster(&self, job: &mut Job, asked: &Cluster) {
        job.warn_if_asked_of(|own| {
            asked
                .settings
                .name_if_other_than(own, self.service.clusters.len())
        });
    }

    fn find_cluster(&self, name: &str) -> Option<&Arc<Cluster>> {
        let clusters = &self.service.clusters;
        clusters.get(ClusterSettings::position(
            clusters.iter().map(|cluster| &cluster.settings),
            name,
        )?)
    }
}

/// One cluster at one moment.
#[derive(Clone)]
pub struct View {
    pub cluster: Arc<Cluster>,
    pub published: Arc<Published>,
    pub now: Moment,
}

impl View {
    pub fn fresh(cluster: &Arc<Cluster>, max_age: Option<Duration>) -> Result<Self, Problem> {
        Ok(Self::of(
            cluster,
            cluster.fresh(max_age).map_err(Problem::unavailable)?,
        ))
    }

    pub fn of(cluster: &Arc<Cluster>, published: Arc<Published>) -> Self {
        Self {
            cluster: cluster.clone(),
            published,
            now: Moment::now(),
        }
    }

    pub fn assuming(&self, include_scheduled: bool) -> Assumptions {
        Assumptions {
            now: self.now,
            include_scheduled,
        }
    }
}
