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
mod hosts;
mod jobs;
mod listings;
mod planning;
mod plans;
mod published;
mod reload;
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
pub use hosts::{HostDetails, HostRoom, TasksOnHost};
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
    /// The same, with their tasks.
    running: Vec<Running>,
    shared: Arc<Shared>,
    hold_settings: HoldSettings,
    started: Instant,
    _settling: JoinSet<()>,
}

/// Its polling stops when the last service that has it is dropped.
#[derive(Clone)]
struct Running {
    cluster: Arc<ServedCluster>,
    _pollers: Arc<JoinSet<()>>,
}

/// What outlives a reload.
struct Shared {
    holds: Arc<holds::Keeper>,
    recorder: Arc<dyn PollRecorder>,
    traffic: Traffic,
    _watch_on_holds: JoinSet<()>,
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
        let keeper = holds::keeper(&hold_settings.store, &settings)?;
        let watched = keeper.clone();
        let shared = Arc::new(Shared {
            holds: keeper,
            recorder,
            traffic: Traffic::default(),
            _watch_on_holds: JoinSet::from_iter([async move { watched.keep_fresh().await }]),
        });
        let cluster_count = settings.len();
        let running = settings
            .into_iter()
            .map(|settings| shared.start(settings, cluster_count))
            .try_collect()?;
        Ok(Self::of(running, shared, hold_settings, Instant::now()))
    }

    fn of(
        running: Vec<Running>,
        shared: Arc<Shared>,
        hold_settings: &HoldSettings,
        started: Instant,
    ) -> Self {
        let clusters = running.iter().map(|one| one.cluster.clone()).collect_vec();
        let settling = holds::keep_settling(shared.holds.clone(), clusters.clone());
        Self {
            clusters,
            running,
            shared,
            hold_settings: hold_settings.clone(),
            started,
            _settling: JoinSet::from_iter([settling]),
        }
    }

    /// Waits until the holds have been read, or that has failed.
    pub async fn tried_holds(&self) {
        self.shared.holds.tried().await;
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
        self.shared.traffic.count_request();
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

impl Shared {
    fn start(&self, settings: ClusterSettings, cluster_count: usize) -> anyhow::Result<Running> {
        let watches =
            watches::read_all(&settings, feeds::flavour_of(&settings.feed), cluster_count)?;
        let cluster = Arc::new(ServedCluster::new(
            settings,
            watches,
            self.holds.clone(),
            self.recorder.clone(),
        ));
        let mut pollers = JoinSet::new();
        cluster.start(&self.traffic, &mut pollers)?;
        Ok(Running {
            cluster,
            _pollers: Arc::new(pollers),
        })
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
