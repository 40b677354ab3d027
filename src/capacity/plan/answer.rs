//! What a plan reports.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use crate::capacity::fit::Placement;
use crate::capacity::placement::Blocked;
use crate::capacity::verdict::Cause;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PlanAnswer {
    pub summary: String,
    /// Whether the plan as given succeeds in every order tried. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// In the worst order tried.
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    #[schema(required)]
    pub together: Option<Together>,
    /// The fewest hosts of `size_with` that make the plan `ok`. `null` if no number helps, or none was asked for.
    #[schema(required)]
    pub hosts_to_add: Option<u32>,
    /// Why no number of hosts helps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts_to_add_reason: Option<String>,
    pub orders: OrdersTried,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PlannedJob {
    pub job: String,
    pub instances: u64,
    pub placed: u64,
    pub shortfall: u64,
    /// Why one more instance has nowhere to go, once the job has taken all it could.
    pub blocked_by: Vec<Blocked>,
    /// With `placement=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Vec<Placement>>,
}

/// The tasks of drained hosts.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Displaced {
    pub tasks: u64,
    /// Those that found no other place.
    pub stranded: u64,
    /// The jobs with stranded tasks, worst first.
    pub jobs: Vec<StrandedJob>,
    /// With `placement=true`: where each job's tasks went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<BTreeMap<String, Vec<Placement>>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StrandedJob {
    pub job: String,
    pub stranded: u64,
    /// Plans give it, and resilience does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl StrandedJob {
    /// Adds up the entries of one job, and puts the worst first.
    pub(super) fn merged(mut jobs: Vec<Self>) -> Vec<Self> {
        jobs.sort_by(|a, b| a.job.cmp(&b.job));
        jobs.dedup_by(|later, first| {
            first.stranded += if later.job == first.job {
                later.stranded
            } else {
                0
            };
            later.job == first.job
        });
        jobs.sort_by_key(|job| std::cmp::Reverse(job.stranded));
        jobs
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Together {
    pub name: String,
    /// The tightest value that works.
    #[schema(required)]
    pub value: Option<String>,
    /// What to add to each job's `constraints`.
    #[schema(required)]
    pub constraint: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OrdersTried {
    pub tried: u32,
    pub succeeded: u32,
    /// If only some succeed: an order of jobs that did, each being placed before the next starts.
    #[schema(required)]
    pub launch_order: Option<Vec<String>>,
}
