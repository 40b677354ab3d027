//! The sums over one snapshot that gauges and charts show.

use std::collections::BTreeMap;

use super::{Consumption, Resources};

pub struct Overview {
    pub groups: Totals,
    /// The same by other attributes, each with its name.
    pub by_attribute: Vec<(String, Totals)>,
    /// False if the running tasks are not known, and `allocated` is not to be shown.
    pub knows_tasks: bool,
    /// How many hosts are in each state of maintenance.
    pub hosts: Vec<(&'static str, u64)>,
    pub carried_offers: u64,
    pub skipped_offers: u64,
    pub pending_tasks: Option<u64>,
    /// For each source that is turned on, whether it is fresh.
    pub sources: Vec<(&'static str, bool)>,
    pub quotas: Vec<RoleQuota>,
    pub roles: Vec<Consumption>,
    /// By group: the free cpus and memory that a running task would not fit into, on average.
    pub stranded_for_tasks: BTreeMap<String, Resources>,
}

impl Overview {
    /// An attribute with more values than this would make a series for each host.
    pub const MOST_VALUES: usize = 500;
    /// So many of a group's tasks stand for all of them.
    const SAMPLE: usize = 64;

    /// From sizes, each with its number of tasks: those at even steps from the smallest to the
    /// largest.
    pub fn sample<Size: Ord + Clone>(mut sizes: Vec<(Size, usize)>) -> Vec<Size> {
        sizes.sort_unstable();
        let tasks: usize = sizes.iter().map(|&(_, count)| count).sum();
        let step = tasks.div_ceil(Self::SAMPLE).max(1);
        let each_task = sizes
            .into_iter()
            .flat_map(|(size, count)| std::iter::repeat_n(size, count));
        each_task.skip(step / 2).step_by(step).collect()
    }
}

/// For every group that has a known host.
pub type Totals = BTreeMap<String, GroupTotals>;

pub struct GroupTotals {
    pub offers: u64,
    /// On offer, outside maintenance.
    pub free: Resources,
    /// Held by running tasks, wherever they run.
    pub allocated: Resources,
    /// Of each resource, the most in one offer.
    pub largest_offer: Resources,
    /// On offer, on hosts in maintenance.
    pub in_maintenance: Resources,
    /// Free cpus on hosts that are out of memory, and the reverse.
    pub stranded: Resources,
    /// The free cpus and memory of each offer.
    pub shapes: Vec<(u32, u32)>,
}

impl GroupTotals {
    /// The group of the hosts that are open to all jobs.
    pub const NOT_DEDICATED: &str = "non-dedicated";
    /// That of the hosts which lack the attribute that groups are by.
    pub const NO_VALUE: &str = "(none)";
    /// With less than this free, a host could hardly start a task.
    pub const LEAST_USEFUL_CPUS: u64 = 500;
    pub const LEAST_USEFUL_RAM: u64 = 512;

    /// All that its hosts have of a resource, as far as the tasks are known.
    pub fn total(&self, resource: &str) -> u64 {
        let parts = [&self.free, &self.allocated, &self.in_maintenance];
        parts
            .iter()
            .fold(0, |sum, part| sum.saturating_add(part.get(resource)))
    }
}

pub struct RoleQuota {
    pub role: String,
    pub limit: Resources,
    pub used: Option<Resources>,
    /// Whether a resource that `limit` does not list is unlimited, rather than forbidden.
    pub is_partial: bool,
}
