//! What the running tasks hold, by whose they are or by where they run.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Grouping;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Snapshot, TaskKind};
use crate::model::{ConfigId, Consumption, IdVec};

pub const OWNERS: [&str; 3] = ["role", "job", "tier"];

#[derive(Clone, Copy, Default)]
struct Sums {
    tasks: u64,
    held: ResourceBag,
    allocated: ResourceBag,
}

impl Sums {
    fn add(&mut self, one_task: Self, tasks: u64) {
        self.tasks += tasks;
        self.held = self.held + one_task.held.times(tasks);
        self.allocated = self.allocated + one_task.allocated.times(tasks);
    }
}

/// `by` is one of [`OWNERS`], or an attribute. The most cpus come first.
pub fn consumption(snapshot: &Snapshot, by: &str) -> Vec<Consumption> {
    let configs = snapshot.configs();
    let of_one_task = |config| {
        let held = snapshot.held_by(config);
        Sums {
            tasks: 1,
            held: held.seen_by(snapshot.tier_of(&configs[config]).kind()),
            allocated: held.seen_by(TaskKind::Ordinary),
        }
    };
    let each: IdVec<ConfigId, _> = configs.ids().map(of_one_task).collect();

    let mut sums = HashMap::<String, Sums>::default();
    if OWNERS.contains(&by) {
        for (config, job) in configs.with_ids() {
            let key = match by {
                "role" => job.key.role.clone(),
                "job" => job.key.to_string(),
                _ => snapshot.details.tiers.name_of(job).to_owned(),
            };
            let tasks = snapshot.details.tasks.count_of_config(config);
            sums.entry(key).or_default().add(each[config], tasks as u64);
        }
    } else {
        let grouping = Grouping::new(snapshot, Some(by));
        for agent in snapshot.hosts().all() {
            let sums = sums.entry(grouping.of(agent).to_owned()).or_default();
            for &config in snapshot.tasks_on(agent) {
                sums.add(each[config], 1);
            }
        }
    }

    let mut sums: Vec<_> = sums
        .into_iter()
        .filter(|(_, sums)| sums.tasks > 0)
        .collect();
    let cpus = |sums: &Sums| Reverse(sums.held[ResourceType::Cpus]);
    sums.sort_unstable_by(|a, b| (cpus(&a.1), &a.0).cmp(&(cpus(&b.1), &b.0)));
    let describe = |(key, sums): (String, Sums)| Consumption {
        key,
        tasks: sums.tasks,
        held: sums.held.into(),
        allocated: sums.allocated.into(),
    };
    sums.into_iter().map(describe).collect()
}
