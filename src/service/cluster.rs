//! One cluster: what it has published, and how its polling goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use reqwest::Url;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::holds::Keeper;
use super::published::Published;
use super::schedulers::{Either, Flavour, Served};
use super::watches::AnyWatches;
use super::{Error, Result, View, feeds, resilience_gauge};
use crate::api::Watches;
use crate::aurora::poll::Traffic;
use crate::config::ClusterSettings;
use crate::engine;
use crate::model::{HostNoun, Watch};

pub struct ServedCluster {
    pub settings: ClusterSettings,
    pub(super) watches: AnyWatches,
    pub(super) holds: Arc<Keeper>,
    published: ArcSwapOption<Published>,
    health: watch::Sender<Health>,
    /// By each of `resilience_attributes` for which it is known.
    pub(super) failing_domains: watch::Sender<BTreeMap<String, usize>>,
    recorder: Arc<dyn PollRecorder>,
}

/// The outcome of the last poll.
#[derive(Clone, PartialEq, Eq)]
pub enum Health {
    Starting,
    Up { leader: Option<Url> },
    Down { error: String },
}

/// Keeps count of the attempts to read each source.
pub trait PollRecorder: Send + Sync {
    /// Called once for each source, before any attempt.
    fn expect(&self, cluster: &str, source: &str);
    fn record(&self, cluster: &str, source: &str, took: Duration, failed: bool);
}

impl ServedCluster {
    pub(super) fn new(
        settings: ClusterSettings,
        watches: AnyWatches,
        holds: Arc<Keeper>,
        recorder: Arc<dyn PollRecorder>,
    ) -> Self {
        for source in feeds::source_names(feeds::flavour_of(&settings.feed)) {
            recorder.expect(&settings.name, source);
        }
        let health = watch::Sender::new(Health::Starting);
        Self {
            settings,
            watches,
            holds,
            published: ArcSwapOption::empty(),
            health,
            failing_domains: Default::default(),
            recorder,
        }
    }

    /// Loads a saved cluster, or starts to poll a live one.
    pub(super) fn start(
        self: &Arc<Self>,
        traffic: &Traffic,
        pollers: &mut JoinSet<()>,
    ) -> anyhow::Result<()> {
        self.start_feed(traffic, pollers)?;
        if !self.settings.resilience_attributes.is_empty() {
            pollers.spawn(resilience_gauge::keep_measuring(self.clone()));
        }
        Ok(())
    }

    pub(super) fn flavour(&self) -> Flavour {
        match self.watches {
            Either::Aurora(_) => Either::Aurora(()),
            Either::Kubernetes(_) => Either::Kubernetes(()),
        }
    }

    pub fn hosts_are(&self) -> HostNoun {
        match self.flavour() {
            Either::Aurora(()) => HostNoun::Agent,
            Either::Kubernetes(()) => HostNoun::Node,
        }
    }

    pub fn failing_domains(&self) -> BTreeMap<String, usize> {
        self.failing_domains.borrow().clone()
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// Waits until there is a snapshot, or a poll has failed.
    pub async fn tried(&self) {
        let _ = self
            .health
            .subscribe()
            .wait_for(|health| *health != Health::Starting)
            .await;
    }

    /// The last snapshot, however old.
    pub fn latest(self: &Arc<Self>) -> Option<View> {
        Some(View::new(self.clone(), self.published.load_full()?))
    }

    /// The last snapshot, or why it cannot be used.
    pub fn fresh(self: &Arc<Self>, max_age: Option<Duration>) -> Result<View> {
        let name = self.name();
        let max_age = max_age.unwrap_or(self.settings.max_age);
        let trouble = match self.latest() {
            Some(view) if view.is_saved() || view.age() <= max_age => return Ok(view),
            Some(view) => {
                let age = view.age().as_secs_f64();
                let max_age = humantime::format_duration(max_age);
                format!(
                    "the snapshot of cluster {name} is {age:.1}s old, and `max_age` is {max_age}"
                )
            }
            None => format!("cluster {name} has no snapshot yet"),
        };
        Err(Error::Unavailable(match self.health() {
            Health::Starting => format!("{trouble}; the first poll is under way"),
            Health::Up { .. } => format!("{trouble}; the last poll succeeded"),
            Health::Down { error } => format!("{trouble}; the last poll failed: {error}"),
        }))
    }

    /// Without a fresh snapshot, all are unknown.
    pub fn watches(self: &Arc<Self>, max_age: Option<Duration>) -> Watches {
        match self.fresh(max_age) {
            Ok(view) => view.published.watches.clone(),
            Err(_) => match &self.watches {
                Either::Aurora(watches) => watches.iter().map(engine::unknown_watch).collect(),
                Either::Kubernetes(watches) => watches.iter().map(engine::unknown_watch).collect(),
            },
        }
    }
}

impl ServedCluster {
    pub(super) fn publish<S: Served>(&self, snapshot: Arc<S::Snapshot>, watches: &[Watch<S::Job>]) {
        let published = Published::new::<S>(snapshot, watches, &self.settings.metric_attributes);
        self.published.store(Some(Arc::new(published)));
    }

    pub(super) fn record_attempt(&self, source: &str, took: Duration, error: Option<&str>) {
        self.recorder
            .record(self.name(), source, took, error.is_some());
        match error {
            Some(error) => tracing::warn!(cluster = self.name(), source, error, "poll failed"),
            None => tracing::debug!(cluster = self.name(), source, ?took, "polled"),
        }
    }

    pub(super) fn set_health(&self, health: Health) {
        let has_changed = self.health.send_replace(health.clone()) != health;
        if has_changed
            && let Health::Up {
                leader: Some(leader),
            } = health
        {
            tracing::info!(cluster = self.name(), %leader, "polling the leader");
        }
    }
}
