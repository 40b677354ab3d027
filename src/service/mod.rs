//! The running clusters, and one method for each question.
//!
//! A question whose file may name its cluster is a method of [`Service`]. The others are methods of
//! a [`View`]: one cluster at one moment.

mod cluster;
mod diff;
mod feeds;
mod fits;
mod gate;
mod holds;
mod jobs;
mod listings;
mod planning;
mod plans;
mod published;
mod resilience_gauge;
mod schedulers;
mod status;
mod view;
mod watches;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cluster::{Health, PollRecorder, ServedCluster};
pub use diff::diff;
pub use fits::{FitQuestion, FitRequest};
pub use gate::Gate;
use itertools::Itertools;
pub use planning::parse_waves;
pub use plans::cluster_named_by_plan;
pub use published::Published;
pub use schedulers::Served;
use tokio::task::JoinSet;
pub use view::View;

use crate::api::ClusterChoice;
use crate::aurora::poll::Traffic;
use crate::config::{ClusterSettings, HoldSettings};
use crate::{document, model};

/// How long readiness waits for the other clusters once one can answer.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);

pub struct Service {
    pub clusters: Vec<Arc<ServedCluster>>,
    holds: Arc<holds::Keeper>,
    longest_hold: Duration,
    traffic: Traffic,
    started: Instant,
    /// Dropping it stops the pollers, and the watch on the holds.
    _pollers: JoinSet<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be read, or leaves out what it needs.
    #[error("{0}")]
    Malformed(String),
    /// It can be read, and makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// There is no snapshot that is fresh enough, or the holds cannot be reached.
    #[error("{0}")]
    Unavailable(String),
    #[error("the question ran past `limits.plan_deadline`; ask a smaller one, or raise it")]
    OutOfTime,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Service {
    /// Loads the saved clusters, and starts polling the others.
    pub fn start(
        settings: Vec<ClusterSettings>,
        hold_settings: &HoldSettings,
        recorder: Arc<dyn PollRecorder>,
    ) -> anyhow::Result<Self> {
        let traffic = Traffic::default();
        let mut pollers = JoinSet::new();
        let keeper = holds::keeper(&hold_settings.store, &settings)?;
        let mut clusters = Vec::new();
        let cluster_count = settings.len();
        for settings in settings {
            let watches =
                watches::read_all(&settings, feeds::flavour_of(&settings.feed), cluster_count)?;
            let cluster = Arc::new(ServedCluster::new(
                settings,
                watches,
                keeper.clone(),
                recorder.clone(),
            ));
            cluster.start(&traffic, &mut pollers)?;
            clusters.push(cluster);
        }
        pollers.spawn(holds::keep_settling(keeper.clone(), clusters.clone()));
        let watching = keeper.clone();
        pollers.spawn(async move { watching.keep_fresh().await });
        Ok(Self {
            clusters,
            holds: keeper,
            longest_hold: hold_settings.max_duration,
            traffic,
            started: Instant::now(),
            _pollers: pollers,
        })
    }

    /// Waits until the holds have been read, or that has failed.
    pub async fn tried_holds(&self) {
        self.holds.tried().await;
    }

    /// Whether some cluster can answer. One that is dead or hung does not keep the others out of
    /// service.
    pub fn is_ready(&self) -> bool {
        let can_answer = self
            .clusters
            .iter()
            .any(|cluster| cluster.fresh(None).is_ok());
        let all_tried = self
            .clusters
            .iter()
            .all(|cluster| cluster.health() != Health::Starting);
        can_answer && (all_tried || self.started.elapsed() > STRAGGLER_WAIT)
    }

    /// Call this for each request, so that decoding can give way to them.
    pub fn count_request(&self) {
        self.traffic.count_request();
    }

    pub fn cluster(&self, name: Option<&str>) -> Result<&Arc<ServedCluster>> {
        let names = || {
            self.clusters
                .iter()
                .map(|cluster| cluster.name())
                .join(", ")
        };
        let Some(name) = name else {
            let only = self.clusters.iter().exactly_one();
            return only.map_err(|_| Error::Malformed(format!("say which `cluster`: {}", names())));
        };
        match ClusterSettings::position(self.clusters.iter().map(|cluster| &cluster.settings), name)
        {
            Some(position) => Ok(&self.clusters[position]),
            None => Err(Error::NotFound(format!(
                "there is no `cluster` {name}, only {}",
                names()
            ))),
        }
    }

    pub fn view(&self, choice: &ClusterChoice) -> Result<View> {
        self.cluster(choice.name.as_deref())?.fresh(choice.max_age)
    }
}

impl From<document::Error> for Error {
    fn from(error: document::Error) -> Self {
        match error {
            document::Error::Unreadable(detail) => Self::Malformed(detail),
            document::Error::Invalid(detail) => Self::Invalid(detail),
        }
    }
}

impl From<model::Error> for Error {
    fn from(error: model::Error) -> Self {
        match error {
            model::Error::Invalid(detail) => Self::Invalid(detail),
            model::Error::OutOfTime => Self::OutOfTime,
        }
    }
}
