//! SLAs: how many of a job's tasks may be down at once.

use std::time::Duration;

use super::{HostId, Uncertainty};

/// What a drain promises the jobs that have no policy of their own.
#[derive(Clone, Copy, PartialEq)]
pub struct Sla {
    pub least_up: LeastUp,
    /// How long a task must have run to count as up.
    pub duration: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LeastUp {
    Count(u32),
    Percentage(f64),
}

impl Default for Sla {
    fn default() -> Self {
        Self {
            least_up: LeastUp::Percentage(95.0),
            duration: Duration::from_secs(30 * 60),
        }
    }
}

/// Which of a running job's instances are up, and how many of them it can spare.
#[derive(Default)]
pub struct Standing {
    /// How many have no place.
    pub pending: u32,
    /// The host of each task that has a place and does not run yet, in rising order.
    pub starting: Vec<HostId>,
    /// One for each SLA that protects it. All have to hold.
    pub allowances: Vec<Allowance>,
    /// Why those may be wrong.
    pub doubt: Option<Uncertainty>,
}

/// What one SLA lets a job lose.
pub struct Allowance {
    /// How many more of its tasks are up than have to be. `None` if too few are, and none may stop.
    pub spare: Option<u32>,
    /// The host of each task that has a place and is not yet up, in rising order. To stop one costs
    /// nothing.
    pub young: Vec<HostId>,
    /// What is spare once those are up.
    pub spare_once_up: u32,
}
