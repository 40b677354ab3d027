//! What a drain does to SLAs.

use serde::Serialize;
use utoipa::ToSchema;

use crate::api::wording::and_list;
use crate::engine::Disruption;
use crate::model::text::counted;
use crate::model::{Code, Warning};

const MOST_JOBS_NAMED: usize = 3;

/// A job that would lose more tasks at once than its SLA allows.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SlaBreach {
    pub job: String,
    /// Its tasks on the drained hosts.
    pub stops: u32,
    /// How many of those the scheduler would stop now.
    pub may_stop: u32,
    /// How many it would once all of the job's tasks that have a place count as up.
    #[serde(skip)]
    may_stop_once_up: u32,
    /// The budget that the drain never gets past, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<String>,
}

impl SlaBreach {
    /// The worst first.
    pub fn all(disruptions: &[Disruption]) -> Vec<Self> {
        let breach = |job: &Disruption| {
            Some(Self {
                job: job.job.clone(),
                stops: job.stops,
                may_stop: job.may_stop?,
                may_stop_once_up: job.may_stop_once_up,
                blocked_by: job.blocked_by.clone(),
            })
        };
        let mut breaches: Vec<_> = disruptions.iter().filter_map(breach).collect();
        breaches.sort_by_key(|breach| {
            std::cmp::Reverse((breach.blocked_by.is_some(), breach.stops - breach.may_stop))
        });
        breaches
    }

    pub fn clause(&self) -> String {
        let tasks = counted(self.stops.into(), "task");
        if let Some(budget) = &self.blocked_by {
            return format!(
                "{} has {tasks} on these hosts, and {budget} lets {} be evicted",
                self.job, self.may_stop
            );
        }
        let clause = format!(
            "{} would lose {tasks} at once, and its SLA allows {}",
            self.job, self.may_stop
        );
        match self.may_stop_once_up {
            later if later > self.may_stop => {
                format!("{clause} now, or {later} once its new and moving tasks are up")
            }
            _ => clause,
        }
    }
}

pub fn sla_warnings(disruptions: &[Disruption]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let breaches = SlaBreach::all(disruptions);
    if !breaches.is_empty() {
        let jobs = named(breaches.iter().map(|breach| breach.job.clone()).collect());
        let advice = if breaches.iter().any(|breach| breach.blocked_by.is_some()) {
            "loosen the budget that blocks the drain, or give its job more instances"
        } else {
            "drain them in waves, or with SLA checks"
        };
        let message = format!("Drained at once, these hosts break the SLA of {jobs}; {advice}.");
        warnings.push(Warning::new(Code::SlaExceeded, message));
    }
    let down: Vec<_> = disruptions
        .iter()
        .filter(|job| job.is_down)
        .map(|job| job.job.clone())
        .collect();
    if !down.is_empty() {
        let message = format!(
            "Drained at once, these hosts take every instance of {}.",
            named(down)
        );
        warnings.push(Warning::new(Code::JobDown, message));
    }
    warnings
}

pub fn lost_warning(jobs: &[String]) -> Option<Warning> {
    let message = || format!("Nothing replaces {} once evicted.", named(jobs.to_vec()));
    (!jobs.is_empty()).then(|| Warning::new(Code::TasksLost, message()))
}

fn named(mut jobs: Vec<String>) -> String {
    let others = jobs.split_off(MOST_JOBS_NAMED.min(jobs.len()));
    if !others.is_empty() {
        jobs.push(counted(others.len() as u64, "other job"));
    }
    and_list(jobs)
}
