//! The running clusters: what each has published, and how its polling goes.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use arc_swap::ArcSwapOption;
use prometheus::proto::MetricFamily;
use reqwest::Url;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::aurora::{self, Observer, Traffic, saved};
use crate::capacity::{Census, Report, Watches};
use crate::clock::Moment;
use crate::cluster::{Snapshot, Source};
use crate::config::{ClusterSettings, Feed};
use crate::job::DEDICATED;
use crate::metrics::{self, Instruments};

/// How long readiness waits for the other clusters once one can answer.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);

/// A report with a group for each host is as large as the snapshot, and is not kept.
const MOST_GROUPS_CACHED: usize = 5_000;

pub struct Service {
    pub clusters: Vec<Arc<Cluster>>,
    pub instruments: Arc<Instruments>,
    pub traffic: Traffic,
    started: Instant,
    /// Dropping it stops the pollers.
    _pollers: JoinSet<()>,
}

pub struct Cluster {
    pub settings: ClusterSettings,
    published: ArcSwapOption<Published>,
    health: watch::Sender<Health>,
    instruments: Arc<Instruments>,
}

/// The outcome of the last poll.
#[derive(Clone, PartialEq, Eq)]
pub enum Health {
    Starting,
    Up { leader: Option<Url> },
    Down { error: String },
}

/// A snapshot, with everything that is computed from it only once.
pub struct Published {
    pub snapshot: Arc<Snapshot>,
    pub census: Census,
    pub watches: Watches,
    pub gauges: Vec<MetricFamily>,
    /// Each is made on first use: one for each attribute, then the default grouping, then that of an unknown attribute.
    reports: Vec<OnceLock<Arc<CachedReport>>>,
    offers_by_hostname: OnceLock<Vec<usize>>,
}

pub struct CachedReport {
    pub report: Report,
    json: OnceLock<[Option<Box<RawValue>>; 2]>,
}

impl CachedReport {
    /// The histograms and the totals.
    pub fn json(&self) -> &[Option<Box<RawValue>>; 2] {
        self.json.get_or_init(|| {
            [
                to_raw_value(&self.report.histograms()).ok(),
                to_raw_value(&self.report.totals()).ok(),
            ]
        })
    }

    /// In bytes, if the JSON has been written already.
    pub fn json_size(&self) -> Option<usize> {
        Some(
            self.json
                .get()?
                .iter()
                .flatten()
                .map(|part| part.get().len())
                .sum(),
        )
    }
}

impl Service {
    /// Loads the saved clusters, and starts polling the others.
    pub fn start(settings: Vec<ClusterSettings>) -> anyhow::Result<Self> {
        let (instruments, mut pollers, mut clusters) =
            (Arc::new(Instruments::new()?), JoinSet::new(), Vec::new());
        let traffic = Traffic::default();
        for settings in settings {
            instruments.expect_polls(&settings.name);
            let health = watch::Sender::new(Health::Starting);
            let cluster = Arc::new(Cluster {
                settings,
                published: ArcSwapOption::empty(),
                health,
                instruments: instruments.clone(),
            });
            let settings = &cluster.settings;
            match &settings.feed {
                Feed::Saved(folder) => {
                    cluster.publish(Arc::new(saved::load(folder, |policy| {
                        settings.adjust(policy)
                    })?));
                    cluster.health.send_replace(Health::Up { leader: None });
                }
                Feed::Live(upstream) => {
                    let client = aurora::Client::new((**upstream).clone(), traffic.clone())
                        .with_context(|| format!("clusters.{}.tls", settings.name))?;
                    pollers.spawn(aurora::poll(
                        client,
                        settings.schedule,
                        Arc::new(settings.policy()),
                        cluster.clone(),
                    ));
                }
            }
            clusters.push(cluster);
        }
        Ok(Self {
            clusters,
            instruments,
            traffic,
            started: Instant::now(),
            _pollers: pollers,
        })
    }

    /// Whether some cluster can answer. One that is dead or hung does not keep the others out of service.
    pub fn is_ready(&self) -> bool {
        let all_tried = self
            .clusters
            .iter()
            .all(|cluster| cluster.health() != Health::Starting);
        self.clusters
            .iter()
            .any(|cluster| cluster.fresh(None).is_ok())
            && (all_tried || self.started.elapsed() > STRAGGLER_WAIT)
    }
}

impl Cluster {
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
    pub fn latest(&self) -> Option<Arc<Published>> {
        self.published.load_full()
    }

    pub fn watches(&self, max_age: Option<Duration>) -> Watches {
        let unknown = |_| Watches::read(&self.settings.watches, None, Moment::now());
        self.fresh(max_age)
            .map_or_else(unknown, |fresh| fresh.watches.clone())
    }

    /// The last snapshot, or why it cannot be used.
    pub fn fresh(&self, max_age: Option<Duration>) -> Result<Arc<Published>, String> {
        let (name, max_age) = (self.name(), max_age.unwrap_or(self.settings.max_age));
        let trouble = match self.latest() {
            Some(published) if published.snapshot.saved || published.age() <= max_age => {
                return Ok(published);
            }
            Some(published) => {
                let (age, max_age) = (
                    published.age().as_secs_f64(),
                    humantime::format_duration(max_age),
                );
                format!(
                    "the snapshot of cluster {name} is {age:.1}s old, and `max_age` is {max_age}"
                )
            }
            None => format!("cluster {name} has no snapshot yet"),
        };
        Err(match self.health() {
            Health::Starting => format!("{trouble}; the first poll is under way"),
            Health::Up { .. } => format!("{trouble}; the last poll succeeded"),
            Health::Down { error } => format!("{trouble}; the last poll failed: {error}"),
        })
    }
}

impl Published {
    pub fn age(&self) -> Duration {
        Moment::now().since(self.snapshot.taken_at)
    }

    /// The report, if it has been made already.
    pub fn cached_report(&self, by: Option<&str>) -> Option<Arc<CachedReport>> {
        self.report_slot(by).get().cloned()
    }

    pub fn report(&self, by: Option<&str>) -> Arc<CachedReport> {
        let make = || {
            Arc::new(CachedReport {
                report: Report::new(&self.snapshot, by),
                json: OnceLock::new(),
            })
        };
        let attribute = by.and_then(|name| self.snapshot.agents.attribute(name));
        if attribute.is_some_and(|attribute| attribute.values.len() > MOST_GROUPS_CACHED) {
            return make();
        }
        self.report_slot(by).get_or_init(make).clone()
    }

    fn report_slot(&self, by: Option<&str>) -> &OnceLock<Arc<CachedReport>> {
        let names = self.snapshot.agents.attribute_names();
        &self.reports[match by {
            None | Some(DEDICATED) => names.len(),
            Some(name) => names
                .find(name)
                .map_or(names.len() + 1, |number| number as usize),
        }]
    }

    /// The agents that have an offer, in an order that holds from one snapshot to the next.
    pub fn offers_by_hostname(&self) -> &[usize] {
        let agents = &self.snapshot.agents;
        self.offers_by_hostname.get_or_init(|| {
            let mut offered: Vec<_> = (0..agents.len())
                .filter(|&agent| agents.has_offer(agent))
                .collect();
            offered.sort_by_cached_key(|&agent| (agents.hostname(agent), agents.id(agent)));
            offered
        })
    }
}

impl Observer for Cluster {
    fn publish(&self, snapshot: Arc<Snapshot>) {
        let now = Moment::now();
        let (census, watches) = (
            Census::new(&snapshot, None),
            Watches::read(&self.settings.watches, Some(&snapshot), now),
        );
        let gauges = metrics::capacity(&self.settings, &snapshot, &census, now);
        self.published.store(Some(Arc::new(Published {
            reports: vec![OnceLock::new(); snapshot.agents.attribute_names().len() + 2],
            offers_by_hostname: OnceLock::new(),

            snapshot,
            census,
            watches,
            gauges,
        })));
    }

    fn attempted(&self, source: Source, took: Duration, error: Option<&str>) {
        self.instruments
            .record_poll(self.name(), source, took, error.is_some());
        match error {
            Some(error) => tracing::warn!(
                cluster = self.name(),
                source = source.name(),
                error,
                "poll failed"
            ),
            None => tracing::debug!(
                cluster = self.name(),
                source = source.name(),
                ?took,
                "polled"
            ),
        }
    }

    fn polled(&self, outcome: Result<&Url, &str>) {
        let health = match outcome {
            Ok(leader) => Health::Up {
                leader: Some(leader.clone()),
            },
            Err(error) => Health::Down {
                error: error.into(),
            },
        };
        if let (true, Ok(leader)) = (self.health.send_replace(health.clone()) != health, outcome) {
            tracing::info!(cluster = self.name(), %leader, "polling the leader");
        }
    }
}
