//! SLAs: how many of a job's tasks may be down at once.

use std::time::Duration;

use foldhash::HashMap;

use super::{ConfigId, HostId, Uncertainty};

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

/// The SLAs that the scheduler itself enforces on each eviction. One may cover any set of tasks.
#[derive(Default)]
pub struct EvictionBudgets {
    pub each: Vec<EvictionBudget>,
    /// For each config whose evictions spend one, its number.
    pub of_config: HashMap<ConfigId, usize>,
    /// Why there may be others.
    pub doubt: Option<Uncertainty>,
}

#[derive(Clone)]
pub struct EvictionBudget {
    /// As a sentence would have it.
    pub name: String,
    /// How many evictions it allows now.
    pub spare: u32,
    /// The same, once the tasks that are starting are up.
    pub spare_once_up: u32,
    /// Whether it allows as many when the jobs that it covers are made smaller.
    pub is_relative: bool,
}
