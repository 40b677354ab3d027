//! Room that a job could take from running tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::deploy::given_back;
use super::placement::{Fill, Placer};
use crate::cluster::Free;
use crate::job::Job;

/// A job whose tasks stand in room that preemption would use.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AtRisk {
    pub job: String,
    /// At most this many. Which of them Aurora evicts is arbitrary.
    pub tasks: u64,
}

pub struct Victims<'a> {
    placer: &'a Placer<'a>,
    /// For each running config, whether the job may evict it.
    evictable: Vec<bool>,
}

impl<'a> Victims<'a> {
    pub fn new(placer: &'a Placer<'a>) -> Self {
        let (job, tier) = (placer.demand.job, placer.demand.tier);
        let may_evict = |victim: &Job| match (
            tier.preemptible,
            placer.snapshot.tier_of(victim).preemptible,
        ) {
            // Evictions free no revocable cpus, so they cannot be counted on to help.
            _ if tier.revocable => false,
            (false, true) => true,
            (true, false) => false,
            _ => job.key.role == victim.key.role && job.priority > victim.priority,
        };
        Self {
            placer,
            evictable: placer
                .snapshot
                .details
                .tasks
                .configs()
                .iter()
                .map(may_evict)
                .collect(),
        }
    }

    /// Leaves out the job's own instances, whose eviction brings a deploy no nearer. `None` if there are none.
    pub fn of_other_jobs(&self) -> Option<Self> {
        let configs = self.placer.snapshot.details.tasks.configs();
        let other = |(config, &evictable): (&Job, &bool)| {
            evictable && config.key != self.placer.demand.job.key
        };
        let evictable: Vec<_> = configs.iter().zip(&self.evictable).map(other).collect();
        (evictable != self.evictable).then_some(Self {
            placer: self.placer,
            evictable,
        })
    }

    /// What is free once every victim has gone.
    pub fn evicted_from(&self, free: &Free) -> Free {
        let mut free = free.clone();
        for agent in
            (0..self.placer.snapshot.agents.len()).filter(|&agent| self.placer.admits(agent))
        {
            free.update(agent, |spare| {
                *spare = spare.plus(given_back(self.placer.snapshot, agent, self.on(agent)))
            });
        }
        free
    }

    /// The victims on every agent that could gain an instance by them, most affected job first.
    pub fn at_risk(&self, without: &Fill) -> Vec<AtRisk> {
        let (snapshot, demand) = (self.placer.snapshot, &self.placer.demand);
        let mut tasks = BTreeMap::<_, u64>::new();
        for agent in (0..snapshot.agents.len()).filter(|&agent| without.lacks_only_resources(agent))
        {
            let spare =
                snapshot
                    .agents
                    .free()
                    .get(agent)
                    .plus(given_back(snapshot, agent, self.on(agent)));
            if demand.room(agent, spare.seen_by(demand.kind())).count() > without.placed[agent] {
                self.on(agent)
                    .for_each(|victim| *tasks.entry(&victim.key).or_default() += 1);
            }
        }
        let mut at_risk: Vec<_> = tasks
            .into_iter()
            .map(|(job, tasks)| AtRisk {
                job: job.to_string(),
                tasks,
            })
            .collect();
        at_risk.sort_by_key(|job| std::cmp::Reverse(job.tasks));
        at_risk
    }

    fn on(&self, agent: usize) -> impl Iterator<Item = &'a Job> {
        let snapshot = self.placer.snapshot;
        let evictable = snapshot
            .tasks_on(agent)
            .iter()
            .filter(|&&config| self.evictable[config as usize]);
        evictable.map(|&config| &snapshot.details.tasks.configs()[config as usize])
    }
}
