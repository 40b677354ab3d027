//! What the scheduler says besides its offers, and how far each source can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{AgentFlags, CronJobs, Flags, Instances, KnownHosts, Source, TaskKind, Tasks, Updates};
use crate::aurora::job::Job;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::model::{Moment, Thousandths};

/// How reading one source has gone.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// When the last attempt that succeeded began.
    pub read_at: Option<Moment>,
    /// What the last attempt met, if it failed.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Fresh,
    /// The operator has turned detail sources off, or this one is hidden from us.
    Off,
    /// Failing or stale.
    Doubtful,
}

/// The last good value of each slowly polled source.
#[derive(Clone, Default)]
pub struct Details {
    pub tasks: Arc<Tasks>,
    pub known_hosts: Arc<KnownHosts>,
    pub tiers: Arc<Tiers>,
    pub pending: Arc<Vec<PendingJob>>,
    /// `None` unless the last attempt to list them succeeded.
    pub quotas: Option<Arc<Quotas>>,
    pub instances: Arc<Instances>,
    pub updates: Arc<Updates>,
    pub cron_jobs: Arc<CronJobs>,
    pub flags: Option<Arc<Flags>>,
    /// The optional sources that a proxy keeps from us. They have no reading.
    pub hidden: BTreeSet<Source>,
    /// Empty when detail sources are off.
    pub readings: BTreeMap<Source, Reading>,
    pub stale_after: Option<Duration>,
}

impl Details {
    pub(super) fn trust(&self, source: Source, now: Moment) -> Trust {
        match self.readings.get(&source) {
            None => Trust::Off,
            Some(reading) if reading.error.is_none() && self.is_recent(source, now) => Trust::Fresh,
            Some(_) => Trust::Doubtful,
        }
    }

    pub fn has_tried(&self, source: Source) -> bool {
        self.readings.contains_key(&source) || self.hidden.contains(&source)
    }

    pub fn read_at(&self, source: Source) -> Option<Moment> {
        self.readings.get(&source)?.read_at
    }

    pub(super) fn is_recent(&self, source: Source, now: Moment) -> bool {
        let age = |read_at| now.since(read_at);
        self.read_at(source).is_some_and(|read_at| {
            self.stale_after
                .is_none_or(|limit| age(read_at) <= limit * source.intervals())
        })
    }

    /// False while a source should have been read and has not. For tiers and flags, which hardly
    /// change, an old reading will do.
    pub fn has_read(&self, source: Source) -> bool {
        self.readings
            .get(&source)
            .is_none_or(|reading| reading.read_at.is_some())
    }

    /// A job's tier, unless that would be a guess.
    pub fn known_tier(&self, job: &Job) -> Option<Tier> {
        self.tiers.of(job).filter(|_| self.has_read(Source::Tiers))
    }

    pub fn pending_tasks(&self) -> u64 {
        self.pending
            .iter()
            .map(|job| job.task_ids.len() as u64)
            .sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Scheduled,
    Draining,
    Drained,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Scheduled, Self::Draining, Self::Drained];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::Draining => "draining",
            Self::Drained => "drained",
        }
    }

    pub fn flag(self) -> AgentFlags {
        match self {
            Self::Scheduled => AgentFlags::SCHEDULED,
            Self::Draining => AgentFlags::DRAINING,
            Self::Drained => AgentFlags::DRAINED,
        }
    }
}

#[derive(Clone, Default)]
pub struct Maintenance {
    /// By hostname: the mode, and the ids of the tasks that have yet to leave.
    pub hosts: BTreeMap<String, (Mode, Vec<String>)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tier {
    pub preemptible: bool,
    pub revocable: bool,
}

impl Tier {
    pub fn kind(self) -> TaskKind {
        if self.revocable {
            TaskKind::Revocable
        } else {
            TaskKind::Ordinary
        }
    }

    pub fn needs_quota(self, job: &Job) -> bool {
        !self.preemptible && !self.revocable && !job.is_dedicated()
    }
}

pub struct Tiers {
    pub default: String,
    pub by_name: BTreeMap<String, Tier>,
}

impl Tiers {
    /// The tier that a job gets, if the cluster has it.
    pub fn of(&self, job: &Job) -> Option<Tier> {
        self.by_name.get(self.name_of(job)).copied()
    }

    pub fn name_of<'a>(&'a self, job: &'a Job) -> &'a str {
        // Aurora's client takes the first tier that matches, and the default only if none does.
        let matches = |(_, tier): &(_, &Tier)| {
            job.production_chooses_tier && tier.preemptible != job.production && !tier.revocable
        };
        let chosen = || self.by_name.iter().find(matches).map(|(name, _)| name);
        job.tier.as_ref().or_else(chosen).unwrap_or(&self.default)
    }
}

/// The tiers that Aurora ships with.
impl Default for Tiers {
    fn default() -> Self {
        let stock = [
            ("preferred", false, false),
            ("preemptible", true, false),
            ("revocable", true, true),
        ];
        let tier = |(name, preemptible, revocable): (&str, _, _)| {
            (
                name.to_owned(),
                Tier {
                    preemptible,
                    revocable,
                },
            )
        };
        Self {
            default: "preemptible".into(),
            by_name: stock.map(tier).into(),
        }
    }
}

pub struct PendingJob {
    pub name: String,
    pub task_ids: Vec<String>,
    pub reason: String,
}

/// By role. A role that is not listed has a quota of zero.
pub type Quotas = BTreeMap<String, Quota>;

#[derive(Clone, Copy)]
pub struct Quota {
    pub limit: ResourceBag,
    /// `None` if the scheduler could not be asked.
    pub used: Option<ResourceBag>,
    /// The cpus of both as the scheduler has them. It compares these doubles, so they decide an
    /// exact fit.
    pub exact_limit: f64,
    pub exact_used: f64,
}

impl Quota {
    pub fn new(limit: ResourceBag, used: Option<ResourceBag>) -> Self {
        let cpus = |amounts: ResourceBag| Thousandths(amounts[ResourceType::Cpus]).to_f64();
        Self {
            limit,
            used,
            exact_limit: cpus(limit),
            exact_used: used.map_or(0.0, cpus),
        }
    }
}
