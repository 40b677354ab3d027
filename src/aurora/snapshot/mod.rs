//! The immutable picture of a cluster, indexed once per poll. No I/O and no wire formats.

mod agents;
mod details;
mod free;
mod known_hosts;
mod policy;
mod tasks;

use std::sync::{Arc, OnceLock};

pub use agents::{AgentFlags, Agents, Entry, Offer};
pub use details::{
    Details, Maintenance, Mode, PendingJob, Quota, Quotas, Reading, Source, Tier, Tiers, Trust,
};
use foldhash::HashMap;
pub use free::{Free, FreeColumns, TaskKind};
pub use known_hosts::KnownHosts;
pub use policy::Policy;
pub use tasks::{Tasks, TasksBuilder};

use super::job::Job;
use super::resources::ResourceBag;
use crate::model::{ConfigId, HostId, Hosts, IdVec, JobKey, Moment, PerHost, Task};

/// Everything that one poll has to say.
pub struct Poll {
    pub taken_at: Moment,
    /// A saved cluster never goes stale, and its clock stands at `taken_at`.
    pub saved: bool,
    /// The agents that have an offer.
    pub offers: Agents,
    pub skipped_offers: u64,
    pub maintenance: Maintenance,
    pub details: Details,
    /// By agent id.
    pub growth: HashMap<String, Growth>,
    pub policy: Arc<Policy>,
}

/// How much an offer has grown since the tasks were listed.
///
/// A listed task may have stopped since then, so that its room is in the offer already. Stopping it
/// in a what-if must not give that room a second time.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    pub at_most: ResourceBag,
    /// The part that was seen to come free, on an agent that runs only one job.
    pub for_certain: ResourceBag,
}

#[derive(Clone)]
pub struct Snapshot {
    pub taken_at: Moment,
    pub saved: bool,
    /// Every known agent: it has an offer or a running task, or is in maintenance.
    pub agents: Agents,
    pub skipped_offers: u64,
    pub carried_offers: u64,
    pub maintenance: Maintenance,
    pub details: Details,
    pub policy: Arc<Policy>,
    /// The agents that run tasks, and whose attributes are unknown.
    pub undescribed: Vec<HostId>,
    pub growth: HashMap<HostId, Growth>,
    /// The agent of each of `details.tasks`' rows, and the reverse.
    agent_of_row: Vec<HostId>,
    row_of_agent: PerHost<Option<tasks::Row>>,
    without_carried: OnceLock<FreeColumns>,
}

impl Snapshot {
    pub fn new(poll: Poll) -> Self {
        let Poll {
            offers: mut agents,
            mut maintenance,
            details,
            ..
        } = poll;
        let known_hosts = &details.known_hosts;
        let with_tasks = details.tasks.agent_ids();
        let agent_of_row: Vec<_> = with_tasks
            .map(|id| known_hosts.find_or_add(id, &mut agents))
            .collect();

        // `/maintenance` is the fresher source, but it leaves out a draining host that has no tasks.
        for hostname in known_hosts.draining() {
            maintenance
                .hosts
                .entry(hostname.clone())
                .or_insert((Mode::Draining, Vec::new()));
        }
        for hostname in maintenance.hosts.keys() {
            known_hosts.add_if_missing(hostname, &mut agents);
        }
        let modes = maintenance.hosts.iter();
        agents.flag_hostnames(modes.map(|(hostname, (mode, _))| (hostname.as_str(), mode.flag())));

        let mut row_of_agent: PerHost<_> = vec![None; agents.len()].into();
        for (row, &agent) in (0..).zip(&agent_of_row) {
            row_of_agent[agent] = Some(row);
            agents.flag(agent, AgentFlags::HAS_TASKS);
        }
        let undescribed = agent_of_row
            .iter()
            .copied()
            .filter(|&agent| agents.is_undescribed(agent));
        let growth = poll
            .growth
            .iter()
            .filter_map(|(id, &growth)| Some((agents.hosts.find(id)?, growth)));
        let carried = agents
            .flags()
            .iter()
            .filter(|flags| flags.contains(AgentFlags::CARRIED));
        Self {
            taken_at: poll.taken_at,
            saved: poll.saved,
            skipped_offers: poll.skipped_offers,
            policy: poll.policy,
            carried_offers: carried.count() as u64,
            undescribed: undescribed.collect(),
            growth: growth.collect(),
            agents,
            maintenance,
            details,
            agent_of_row,
            row_of_agent,
            without_carried: OnceLock::new(),
        }
    }

    /// A copy to which `add` has added agents.
    pub fn extended(&self, add: impl FnOnce(&mut Agents)) -> Self {
        let mut copy = self.clone();
        add(&mut copy.agents);
        copy.without_carried = OnceLock::new();
        copy
    }

    /// Whether the agent exists only in an [extended](Self::extended) copy.
    pub fn is_virtual(&self, agent: HostId) -> bool {
        self.row_of_agent.get(agent).is_none()
    }

    pub fn hosts(&self) -> &Hosts {
        &self.agents.hosts
    }

    pub fn clock(&self, now: Moment) -> Moment {
        if self.saved { self.taken_at } else { now }
    }

    pub fn trust(&self, source: Source, now: Moment) -> Trust {
        self.details.trust(source, self.clock(now))
    }

    /// `None` without a recent reading.
    pub fn quotas(&self, now: Moment) -> Option<&Quotas> {
        let is_recent = self.details.is_recent(Source::Quotas, self.clock(now));
        self.details.quotas.as_deref().filter(|_| is_recent)
    }

    /// The free resources that the scheduler holds right now.
    pub fn free_without_carried(&self) -> &FreeColumns {
        if self.carried_offers == 0 {
            return self.agents.free();
        }
        let is_held = |agent| !self.agents.flags()[agent].contains(AgentFlags::CARRIED);
        self.without_carried
            .get_or_init(|| self.agents.free().keeping(is_held))
    }

    pub fn configs(&self) -> &IdVec<ConfigId, Job> {
        self.details.tasks.configs()
    }

    /// A job's running tasks, in order of agent.
    pub fn tasks_of(&self, key: &JobKey) -> Vec<Task> {
        let mut tasks = Vec::new();
        for config in self.details.tasks.configs_of_job(key) {
            for &row in self.details.tasks.rows_of(config) {
                tasks.push(Task {
                    host: self.agent_of_row[row as usize],
                    config,
                });
            }
        }
        tasks.sort_unstable();
        tasks
    }

    pub fn tasks_on(&self, agent: HostId) -> &[ConfigId] {
        match self.row_of_agent.get(agent) {
            Some(&Some(row)) => self.details.tasks.on(row),
            _ => &[],
        }
    }

    /// Whether Mesos is about to take the agent away, or already has, as the scheduler sees it.
    #[inline]
    pub fn is_unavailable(&self, agent: HostId, now: Moment) -> bool {
        let Some(&start) = self.agents.unavailability().get(&agent) else {
            return false;
        };
        let horizon = self
            .clock(now)
            .wall
            .checked_add(self.policy.unavailability_threshold);
        horizon.is_none_or(|horizon| horizon > start)
    }

    pub fn unavailable(&self, now: Moment) -> impl Iterator<Item = HostId> {
        let announced = self.agents.unavailability().keys().copied();
        announced.filter(move |&agent| self.is_unavailable(agent, now))
    }

    /// A running task's tier. One that the cluster does not list is taken to be safe from
    /// preemption.
    pub fn tier_of(&self, config: &Job) -> Tier {
        self.details.tiers.of(config).unwrap_or_default()
    }

    /// What a running task is known to hold, executor included.
    pub fn held_by(&self, config: ConfigId) -> Free {
        let job = &self.configs()[config];
        let overhead = job
            .executor
            .as_ref()
            .and_then(|name| self.policy.executors.get(name));
        let amounts = job.resources + overhead.copied().unwrap_or_default();
        Free::held(self.tier_of(job).kind(), amounts)
    }

    /// Two agents can share a host. One whose hostname is unknown counts as a host of its own.
    pub fn host_count(&self) -> usize {
        let hosts = self.hosts();
        let nameless = hosts
            .all()
            .filter(|&agent| hosts.hostname(agent).is_empty())
            .count();
        hosts.hostnames().len() + nameless.saturating_sub(1)
    }
}
