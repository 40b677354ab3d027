//! The updates that are under way, and the cron jobs.

use std::collections::BTreeMap;

use crate::aurora::job::{IdRange, Job};
use crate::model::JobKey;

/// A job has at most one.
pub type Updates = BTreeMap<JobKey, Update>;

/// Each job's template, with the size of one run.
pub type CronJobs = BTreeMap<JobKey, Job>;

#[derive(Clone)]
pub struct Update {
    pub status: UpdateStatus,
    /// What the instances that it touches had before.
    pub initial: Vec<InstanceConfig>,
    /// What they are to have, with the update's strategy. `None` if it only removes.
    pub desired: Option<InstanceConfig>,
}

#[derive(Clone)]
pub struct InstanceConfig {
    pub config: Job,
    pub ids: Vec<IdRange>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpdateStatus {
    /// Or waiting for a pulse, which may come at any moment.
    RollingForward,
    RollingBack,
    /// It starts nothing, and still keeps other updates out.
    Paused,
}
