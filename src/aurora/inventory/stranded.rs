//! Free room that the tasks which really run could not use.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::overview::free_on;
use super::{Grouping, in_maintenance};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Snapshot, TaskKind};
use crate::model::{HostId, Overview, Resources};

const COMPARED: [ResourceType; 3] = [ResourceType::Cpus, ResourceType::Ram, ResourceType::Disk];

/// By group, what is free in the offers that a task of the group is too large for, averaged over its
/// tasks. A group with no task is left out.
pub fn stranded_for_tasks(snapshot: &Snapshot) -> BTreeMap<String, Resources> {
    let grouping = Grouping::new(snapshot, None);
    let in_maintenance = in_maintenance(snapshot);
    let mut stranded = BTreeMap::new();
    for (group, agents) in snapshot
        .hosts()
        .all()
        .into_group_map_by(|&agent| grouping.of(agent))
    {
        let sizes = sample(snapshot, &agents);
        let mut sum = ResourceBag::default();
        for &agent in agents.iter().filter(|&&agent| !in_maintenance[agent]) {
            let free = free_on(snapshot, agent);
            let [cpus, ram, disk] = COMPARED.map(|resource| free[resource]);
            let too_large = sizes
                .iter()
                .filter(|size| (size[0] > cpus) | (size[1] > ram) | (size[2] > disk));
            sum = sum + free.times(too_large.count() as u64);
        }
        if !sizes.is_empty() {
            let mean = ResourceBag::from_fn(|resource| sum[resource] / sizes.len() as u64);
            stranded.insert(group.to_owned(), mean.into());
        }
    }
    stranded
}

/// The sizes of these agents' tasks, at even steps from the smallest to the largest. Revocable tasks
/// draw on other cpus, and are left out.
fn sample(snapshot: &Snapshot, agents: &[HostId]) -> Vec<[u64; 3]> {
    let configs = snapshot.configs();
    let mut counts = vec![0; configs.len()];
    for config in agents.iter().flat_map(|&agent| snapshot.tasks_on(agent)) {
        counts[config.index()] += 1;
    }
    let mut sizes = Vec::new();
    for (config, count) in configs.ids().zip(counts).filter(|&(_, count)| count > 0) {
        if snapshot.tier_of(&configs[config]).kind() == TaskKind::Ordinary {
            let held = snapshot.held_by(config).seen_by(TaskKind::Ordinary);
            sizes.push((COMPARED.map(|resource| held[resource]), count));
        }
    }
    Overview::sample(sizes)
}
