//! What the service needs of each scheduler, beyond what the engine does.

mod aurora;
mod kubernetes;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::holds::Remainders;
use super::{Result, View};
use crate::api::{CachedOffer, Capture, HostsInMaintenance, PendingJob};
use crate::aurora::{Aurora, HeldJob};
use crate::document::{self, Field, Value};
use crate::kubernetes::{HeldWorkload, Kubernetes};
use crate::model::{
    Consumption, Deadline, Deploy, FitOptions, HeldDeploy, HoldLabel, HostChecks, HostId, Hosts,
    JobKey, JobSpec, Moment, Overview, PerHost, Plan, Refusal, Report, Rigour, Scheduler, Size,
    Totals, Warning,
};

/// One thing of either scheduler.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Either<A, K> {
    Aurora(A),
    Kubernetes(K),
}

/// Which scheduler a cluster has.
pub type Flavour = Either<(), ()>;

/// Runs `$work` with `$S` as the scheduler of a [`Flavour`].
macro_rules! with_scheduler {
    ($flavour:expr, $S:ident => $work:expr) => {
        match $flavour {
            $crate::service::schedulers::Either::Aurora(()) => {
                type $S = $crate::aurora::Aurora;
                $work
            }
            $crate::service::schedulers::Either::Kubernetes(()) => {
                type $S = $crate::kubernetes::Kubernetes;
                $work
            }
        }
    };
}
pub(super) use with_scheduler;

/// A snapshot, and what is left of each hold in it.
pub struct Current<S: Served> {
    pub snapshot: Arc<S::Snapshot>,
    pub remainders: Remainders<S::Job>,
}

pub type AnyCurrent = Either<Current<Aurora>, Current<Kubernetes>>;
pub type AnyHeld = Either<HeldJob, HeldWorkload>;

impl AnyHeld {
    pub fn key(&self) -> &JobKey {
        match self {
            Self::Aurora(held) => held.job.key(),
            Self::Kubernetes(held) => held.workload.key(),
        }
    }

    pub fn size(&self) -> Size {
        match self {
            Self::Aurora(held) => held.job.size(),
            Self::Kubernetes(held) => held.workload.size(),
        }
    }
}

/// What is given beside a job's file, or in its place.
#[derive(Default)]
pub struct Beside<'a> {
    /// Keys of the short form.
    pub entries: Vec<(String, Value)>,
    /// Whether the question has a size of its own.
    pub has_size: bool,
    pub namespace: Option<&'a str>,
}

/// For the questions that go to the engine.
pub trait Served: Scheduler<Job: Send + Sync> + Send + Sync + 'static {
    /// How users write the key of a job.
    const FORM_OF_KEYS: &str;

    type Snapshot: Inventory;
    /// Whether a job is kept within a value by a `nodeSelector`, and not by a constraint.
    const HAS_NODE_SELECTORS: bool = false;

    fn new(snapshot: &Arc<Self::Snapshot>, now: Moment, include_scheduled: bool) -> Self;
    fn wrap(current: Current<Self>) -> AnyCurrent;
    fn current(any: &AnyCurrent) -> Option<&Current<Self>>;

    /// There is at least one.
    fn read_jobs(file: Option<&[u8]>, beside: Beside<'_>) -> document::Result<Vec<Self::Job>>;
    /// One that is written inside another file.
    fn read_job(job: &Field<'_>) -> document::Result<Self::Job>;
    fn read_plan(file: &[u8], namespace: Option<&str>) -> document::Result<Plan<Self::Job>>;
    /// As a plan's `jobs` have it.
    fn write_job(&self, job: &Self::Job) -> serde_json::Value;

    /// The cluster that a job says it is for.
    fn cluster_of(job: &Self::Job) -> Option<&str>;
    fn warnings_of(job: &Self::Job) -> &[Warning];
    fn warn(job: &mut Self::Job, warning: Warning);
    fn set_size(job: &mut Self::Job, size: Size);
    /// Fills in what its file leaves to the cluster.
    fn settle(&self, _job: &mut Self::Job) {}
    fn confine(job: &mut Self::Job, attribute: &str, value: &str);

    /// One more instance of a job that runs or is pending.
    fn known_job(&self, key: &JobKey) -> Result<Self::Job>;
    /// Each job that has pending tasks, with their config if that is known.
    fn pending_jobs(&self) -> Vec<(PendingJob, Option<&Self::Job>)>;
    /// Whether the answer is so brief that it is not worth another thread.
    fn is_quick(&self, job: &Self::Job, options: FitOptions) -> bool;
    fn check_host(&self, job: &Self::Job, hostname: &str) -> crate::model::Result<HostChecks>;
    /// Why each host does not take one more instance now, if it does not.
    fn refusals(
        &self,
        job: &Self::Job,
        deadline: Deadline<'_>,
    ) -> crate::model::Result<PerHost<Option<Refusal>>>;
    fn nearest_misses(&self, job: &Self::Job, most: usize) -> Vec<HostChecks>;
    /// What an answer about these deploys assumes, and which of its sources are in trouble.
    /// `pending` tasks are known to compete.
    fn caveats(
        &self,
        view: &View,
        deploys: &[Deploy<'_, Self::Job>],
        pending: u64,
        rigour: Rigour,
    ) -> Vec<Warning>;
    /// For one that adds to a job which has no instance.
    fn similar_job(&self, _key: &JobKey) -> Option<Warning> {
        None
    }

    /// Also says what the hold does not cover.
    fn hold(&self, job: &Self::Job, may_evict: bool) -> (AnyHeld, Option<Warning>);
    /// `None` for a job of the other scheduler, as after a cluster's name has been reused.
    fn remainder(
        &self,
        held: &AnyHeld,
        label: Arc<HoldLabel>,
        counts_claims: bool,
    ) -> Option<HeldDeploy<Self::Job>>;
    /// When the read of the running tasks began, if it can be trusted.
    fn tasks_read_at(&self) -> Option<Moment>;
    /// Whether all that shows an instance's room and quota was read after `moment`.
    fn is_read_after(&self, moment: Moment) -> bool;
}

/// What an answer is about, and so which sources it depends on.
#[derive(Clone, Copy)]
pub enum Topic {
    Hosts,
    Usage,
    Pending,
    Placement,
    Watches,
    Everything,
}

/// For the questions that show a part of a snapshot as it is.
pub trait Inventory: Send + Sync + 'static {
    fn hosts(&self) -> &Hosts;
    fn taken_at(&self) -> Moment;
    fn is_saved(&self) -> bool;
    /// Each source that is turned on, when it was read, and what the last attempt met.
    fn sources(&self) -> Vec<(&'static str, Option<Moment>, Option<String>)>;
    /// How many offers are carried, and how many were skipped.
    fn moving_offers(&self) -> (u64, u64) {
        (0, 0)
    }
    fn partial_data(&self, topic: Topic, now: Moment) -> Vec<Warning>;
    /// What is wrong with it, whatever is asked.
    fn own_warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
    fn unknown_attribute(&self, name: &str) -> Option<Warning>;
    /// The attribute that the report is by, unless the question says.
    fn default_grouping(&self) -> Option<&'static str> {
        None
    }
    /// What resilience is by, unless the question says.
    fn failure_domain(&self) -> &'static str;

    fn overview(&self, attributes: &[String], now: Moment) -> Overview;
    fn totals(&self, by: Option<&str>) -> Totals;
    fn report(&self, by: Option<&str>) -> Report;
    fn consumption(&self, by: &str) -> Result<Vec<Consumption>>;
    /// How many tasks each job has running, if that is known.
    fn job_sizes(&self) -> Option<BTreeMap<String, u64>>;

    fn has_offer(&self, host: HostId) -> bool;
    /// In the report.
    fn group_of(&self, host: HostId) -> String;
    /// In thousandths and MB.
    fn free_cpus_and_ram(&self, host: HostId) -> (u64, u64);
    fn offer(&self, host: HostId) -> CachedOffer;
    fn maintenance(&self) -> HostsInMaintenance;
    fn capture(&self, now: Moment) -> Capture;
}

fn attributes_of(hosts: &Hosts, host: HostId) -> BTreeMap<String, Vec<String>> {
    let mut attributes = BTreeMap::<String, Vec<String>>::new();
    for (name, value) in hosts.attributes(host) {
        attributes
            .entry(name.to_owned())
            .or_default()
            .push(value.to_owned());
    }
    attributes
}

/// For a job that the scheduler does not have, among those that it has.
fn unknown_job(key: &JobKey, known: &[String]) -> super::Error {
    let advice =
        crate::model::text::did_you_mean(&key.to_string(), known.iter().map(String::as_str));
    super::Error::Invalid(format!(
        "`job`: {key} neither runs nor is pending{}",
        advice.unwrap_or_default()
    ))
}

fn pending_job(job: String, tasks: usize, reason: String) -> PendingJob {
    PendingJob {
        job,
        tasks,
        reason,
        explanation: None,
        blocked_by: Vec::new(),
    }
}
