//! Room that a job could take from running tasks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::deploy::Supply;
use super::filter::{Fill, Filter};
use super::job::Job;
use super::snapshot::{Free, FreeColumns, Snapshot};
use crate::model::{AtRisk, ConfigId, HostId, IdVec};

pub struct Victims<'a> {
    filter: &'a Filter<'a>,
    supply: Supply<'a>,
    /// For each running config, whether the job may evict it.
    evictable: IdVec<ConfigId, bool>,
}

impl<'a> Victims<'a> {
    /// All that Aurora would evict, or only those that `counts`.
    pub fn new(filter: &'a Filter<'a>, supply: Supply<'a>, counts: impl Fn(&Job) -> bool) -> Self {
        let configs = filter.snapshot.configs().iter();
        let evictable = configs
            .map(|victim| counts(victim) && may_evict(filter.snapshot, filter.job, victim))
            .collect();
        Self {
            filter,
            supply,
            evictable,
        }
    }

    /// What is free once every victim has gone.
    pub fn all_evicted(&self) -> FreeColumns {
        let mut free = self.supply.free.clone();
        for agent in self.filter.snapshot.hosts().all() {
            if self.filter.vetoes.allow(agent) {
                free.set(agent, self.evicted_from(agent));
            }
        }
        free
    }

    /// What is left of an agent's debt then.
    pub fn debt_after_evictions(&self, agent: HostId) -> Free {
        let held = self
            .on(agent)
            .map(|victim| self.filter.snapshot.held_by(victim));
        held.fold((self.supply.debt)(agent), Free::less)
    }

    /// The victims on every agent that could gain an instance by them, most affected job first.
    pub fn at_risk(&self, without: &Fill) -> Vec<AtRisk> {
        let Filter {
            snapshot, request, ..
        } = self.filter;
        let gains = |&agent: &HostId| {
            let room = || request.room(agent, self.evicted_from(agent).seen_by(request.kind));
            without.lacks_only_resources(agent) && room().count() > without.placed[agent]
        };
        let mut tasks_by_job = BTreeMap::<_, u64>::new();
        for agent in snapshot.hosts().all().filter(gains) {
            for victim in self.on(agent) {
                *tasks_by_job
                    .entry(&snapshot.configs()[victim].key)
                    .or_default() += 1;
            }
        }
        let mut at_risk = Vec::new();
        for (job, tasks) in tasks_by_job {
            at_risk.push(AtRisk {
                job: job.to_string(),
                tasks,
            });
        }
        at_risk.sort_by_key(|job| Reverse(job.tasks));
        at_risk
    }

    fn evicted_from(&self, agent: HostId) -> Free {
        self.supply
            .after_stopping(self.filter.snapshot, agent, self.on(agent))
    }

    fn on(&self, agent: HostId) -> impl Iterator<Item = ConfigId> {
        let tasks = self.filter.snapshot.tasks_on(agent).iter().copied();
        tasks.filter(|&config| self.evictable[config])
    }
}

pub(super) fn may_evict(snapshot: &Snapshot, job: &Job, victim: &Job) -> bool {
    let tier = snapshot.tier_of(job);
    if tier.revocable {
        // Evictions free no revocable cpus, so they cannot be counted on to help.
        return false;
    }
    match (tier.preemptible, snapshot.tier_of(victim).preemptible) {
        (false, true) => true,
        (true, false) => false,
        _ => job.key.role == victim.key.role && job.priority > victim.priority,
    }
}
