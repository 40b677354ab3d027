//! The answers that show a part of a snapshot as it is.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::fit::Blocked;
use super::{Decimal, SnapshotInfo, wording};
use crate::model::Capacity;

#[derive(Serialize, ToSchema)]
pub struct Offers {
    /// How many offers match, on all pages.
    pub total: usize,
    /// The `offset` of the next page, if there is one.
    #[schema(required)]
    pub next_offset: Option<usize>,
    pub offers: Vec<CachedOffer>,
}

#[derive(Serialize, ToSchema)]
pub struct CachedOffer {
    pub id: String,
    pub agent_id: String,
    pub hostname: String,
    pub group: String,
    /// `none`, `scheduled`, `draining` or `drained`.
    pub maintenance: &'static str,
    /// It has vanished, and is expected back.
    pub carried: bool,
    /// When Mesos' own maintenance starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_from: Option<String>,
    /// Named and summed as in the report.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub resources: BTreeMap<String, Decimal>,
    /// As Aurora sees them.
    pub attributes: BTreeMap<String, Vec<String>>,
}

/// Hostnames, by state.
#[derive(Serialize, ToSchema)]
pub struct HostsInMaintenance {
    pub scheduled: Vec<String>,
    pub draining: Vec<String>,
    pub drained: Vec<String>,
    /// For each draining host, the tasks that have yet to leave.
    pub draining_tasks: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Pending {
    /// In all jobs.
    pub tasks: u64,
    pub jobs: Vec<PendingJob>,
}

#[derive(Serialize, ToSchema)]
pub struct PendingJob {
    pub job: String,
    pub tasks: usize,
    /// In the scheduler's words.
    pub reason: String,
    /// In ours, from the offers as they are now. `null` if the job's config is not known, and after the first 500 jobs.
    #[schema(required)]
    pub explanation: Option<String>,
    /// With an `explanation`: why the instance after those that fit has nowhere to go.
    pub blocked_by: Vec<Blocked>,
}

impl PendingJob {
    pub fn explain(&mut self, capacity: &Capacity) {
        let binds = wording::what_binds(capacity);
        self.blocked_by = Blocked::all(capacity);
        self.explanation = Some(match capacity.guaranteed {
            0 => format!("No instance fits: {binds}."),
            fits if fits < self.tasks as u64 => format!("Only {fits} of {} fit: {binds}.", self.tasks),
            _ => "There is room now, so it should launch at the scheduler's next try, unless it is throttled or another job comes first.".into(),
        });
    }
}

#[derive(Serialize, ToSchema)]
pub struct Capture {
    /// Each file's name and content.
    pub files: BTreeMap<String, String>,
    /// The files of the sources that a scheduler may hide. A folder needs them too.
    pub optional_files: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub struct Clusters {
    pub clusters: Vec<ClusterStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct ClusterStatus {
    pub name: String,
    /// Whether the last poll of offers and maintenance succeeded.
    pub up: bool,
    /// Whether there is a snapshot within `max_age`.
    pub fresh: bool,
    /// The scheduler that answered the last poll.
    #[schema(required)]
    pub leader: Option<String>,
    /// What the last poll met, if it failed.
    #[schema(required)]
    pub error: Option<String>,
    /// Known agents.
    #[schema(required)]
    pub agents: Option<usize>,
    /// The last snapshot, however old.
    #[schema(required)]
    pub snapshot: Option<SnapshotInfo>,
}
