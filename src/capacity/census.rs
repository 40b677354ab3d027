//! Sums over a snapshot, for gauges and charts.

use std::collections::BTreeMap;

use super::report::{Grouping, in_maintenance};
use crate::cluster::{Kind, Marks, Snapshot};
use crate::resources::{Resource, Resources};

/// With less than this free, a host has no use for the other resource: it could hardly start an executor and a task.
const LEAST_USEFUL: [(Resource, u64); 2] = [(Resource::Cpus, 500), (Resource::Ram, 512)];

#[derive(Clone, Default)]
pub struct GroupCensus {
    pub offers: u64,
    /// On offer, outside maintenance.
    pub free: Resources,
    /// Held by running tasks and their executors, wherever they run.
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

/// Every group that has a known agent.
pub struct Census(pub BTreeMap<String, GroupCensus>);

impl Census {
    pub fn new(snapshot: &Snapshot, by: Option<&str>) -> Self {
        let (grouping, left_out) = (
            Grouping::new(snapshot, by),
            in_maintenance(snapshot, snapshot.taken_at),
        );
        let allocated = allocated(snapshot);
        let mut groups = foldhash::HashMap::<&str, GroupCensus>::default();
        for (agent, marks) in snapshot.agents.marks().iter().enumerate() {
            let group = groups.entry(grouping.of(agent)).or_default();
            let free = snapshot.agents.free().get(agent).seen_by(Kind::Ordinary);
            group.allocated = group.allocated + allocated(agent);
            if left_out[agent] {
                group.in_maintenance = group.in_maintenance + free;
            } else if !marks.contains(Marks::NO_OFFER) {
                group.count_offer(free);
            }
        }
        Self(
            groups
                .into_iter()
                .map(|(name, group)| (name.to_owned(), group))
                .collect(),
        )
    }
}

impl GroupCensus {
    fn count_offer(&mut self, free: Resources) {
        self.offers += 1;
        self.free = self.free + free;
        self.largest_offer =
            Resources::from_fn(|resource| self.largest_offer[resource].max(free[resource]));
        self.shapes
            .push((free[Resource::Cpus] as u32, free[Resource::Ram] as u32));
        for ((exhausted, least), (other, _)) in
            LEAST_USEFUL.into_iter().zip(LEAST_USEFUL.into_iter().rev())
        {
            if free[exhausted] < least {
                self.stranded[other] += free[other];
            }
        }
    }
}

/// A function from an agent to what its tasks hold. Revocable cpus are left out, as they are of `free`.
pub(super) fn allocated(snapshot: &Snapshot) -> impl Fn(usize) -> Resources {
    let held = |config| match snapshot.tier_of(config).kind() {
        Kind::Ordinary => snapshot.held_by(config),
        Kind::Revocable => snapshot.held_by(config).with(Resource::Cpus, 0),
    };
    let held: Vec<_> = snapshot.details.tasks.configs().iter().map(held).collect();
    move |agent| {
        snapshot
            .tasks_on(agent)
            .iter()
            .map(|&config| held[config as usize])
            .sum()
    }
}
