//! The immutable picture of a cluster, indexed once per poll. No I/O and no wire formats.

mod agents;
mod details;
mod flags;
mod free;
mod instances;
mod known_hosts;
mod movement;
mod policy;
mod source;
mod tasks;
mod updates;

use std::sync::{Arc, OnceLock};

pub use agents::{AgentFlags, Agents, Entry, Offer};
pub use details::{
    Details, Maintenance, Mode, PendingJob, Quota, Quotas, Reading, Tier, Tiers, Trust,
};
pub use flags::{Environments, Flags};
use foldhash::HashSet;
pub use free::{Free, FreeColumns, Revocable, TaskKind};
pub use instances::{Footprint, Instances, Place, PlacedIds, RunningSince, Unsettled, Waiting};
pub use known_hosts::KnownHosts;
pub use movement::{Growth, Movement};
pub use policy::Policy;
pub use source::Source;
pub use tasks::{Tasks, TasksBuilder};
pub use updates::{CronJobs, InstanceConfig, Update, UpdateStatus, Updates};

use super::job::Job;

use crate::model::{Claim, ClaimId, ConfigId, HostId, Hosts, IdVec, JobKey, Moment, PerHost, Task};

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
    pub movement: Movement<String>,
    pub policy: Arc<Policy>,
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
    pub movement: Movement<HostId>,
    /// The agents that cannot be reached, so that stopping a task there frees nothing.
    pub partitioned: HashSet<HostId>,
    /// How many agents have an offer and no task.
    pub idle_agents: u64,
    /// Worked out on first use, and shared with extended copies.
    pub claims: Arc<OnceLock<IdVec<ClaimId, Claim<Job>>>>,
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
        agents.set_revocable(poll.policy.revocable());
        let known_hosts = &details.known_hosts;
        let with_tasks = details.tasks.agent_ids();
        let agent_of_row: Vec<_> = with_tasks
            .map(|id| known_hosts.find_or_add(id, &mut agents))
            .collect();

        // `/maintenance` is the fresher source, but it leaves out a draining host that has no
        // tasks.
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
        let partitioned = details.instances.unsettled.partitioned_agents.iter();
        let is_in_use = AgentFlags::HAS_TASKS
            | AgentFlags::NO_OFFER
            | AgentFlags::DRAINING
            | AgentFlags::DRAINED;
        let idle = agents
            .flags()
            .iter()
            .filter(|flags| !flags.intersects(is_in_use));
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
            movement: poll.movement.by_row(&agents.hosts),
            partitioned: partitioned.filter_map(|id| agents.hosts.find(id)).collect(),
            idle_agents: idle.count() as u64,
            claims: Arc::default(),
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
        Free::held(self.tier_of(job).kind(), amounts, self.policy.revocable())
    }

    /// What all of an agent's listed tasks hold.
    pub fn held_on(&self, agent: HostId) -> Free {
        let held = self
            .tasks_on(agent)
            .iter()
            .map(|&config| self.held_by(config));
        held.fold(Free::default(), Free::plus)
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
