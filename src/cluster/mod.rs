//! The immutable picture of a cluster, indexed once per poll. No I/O and no wire formats.

mod agents;
mod attributes;
mod details;
mod free;
mod roster;
mod storage;
mod tasks;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use agents::{Agents, Entry, Marks, Offer};
pub use attributes::{Attribute, Column};
pub use details::{
    Details, Maintenance, Mode, PendingJob, Quota, Quotas, Reading, Source, Tier, Tiers, Trust,
};
pub use free::{Free, Kind, Spare};
pub use roster::Roster;
pub use storage::{EmptyLike, Names};
pub use tasks::{Tasks, TasksBuilder};

use crate::clock::Moment;
use crate::job::{DEDICATED, DEFAULT_EXECUTOR, Job, JobKey};
use crate::resources::{Resource, Resources};

/// The scheduler's flags that bear on placement. No endpoint shows them.
#[derive(Clone, Debug)]
pub struct Policy {
    pub executors: BTreeMap<String, Resources>,
    pub unavailability_threshold: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        let thermos = Resources::default()
            .with(Resource::Cpus, 250)
            .with(Resource::Ram, 128);
        Self {
            executors: BTreeMap::from([(DEFAULT_EXECUTOR.to_owned(), thermos)]),
            unavailability_threshold: Duration::from_secs(6 * 60),
        }
    }
}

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
    /// By agent id, how much each offer has grown since `details.tasks` was read.
    pub growth: foldhash::HashMap<String, Resources>,
    pub policy: Arc<Policy>,
}

/// A running task.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub agent: usize,
    pub config: &'a Job,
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
    /// The agent of each of `details.tasks`' rows, and the reverse.
    agent_of_row: Vec<u32>,
    row_of_agent: Vec<Option<u32>>,
    growth: foldhash::HashMap<usize, Resources>,
    without_carried: OnceLock<Free>,
    real_agents: usize,
}

impl Snapshot {
    pub fn new(poll: Poll) -> Self {
        let Poll {
            taken_at,
            saved,
            offers: mut agents,
            skipped_offers,
            mut maintenance,
            details,
            growth,
            policy,
        } = poll;
        let roster = &details.roster;

        let agent_of_row: Vec<_> = details
            .tasks
            .agent_ids()
            .map(|id| roster.admit_by_id(id, &mut agents) as u32)
            .collect();
        // `/maintenance` is the fresher source, but it leaves out a draining host that has no tasks.
        for hostname in roster.draining() {
            maintenance
                .hosts
                .entry(hostname.clone())
                .or_insert((Mode::Draining, Vec::new()));
        }
        for hostname in maintenance.hosts.keys() {
            roster.admit_by_hostname(hostname, &mut agents);
        }
        agents.mark_hosts(
            maintenance
                .hosts
                .iter()
                .map(|(hostname, (mode, _))| (hostname.as_str(), mode.mark())),
        );

        let mut row_of_agent = vec![None; agents.len()];
        for (row, &agent) in agent_of_row.iter().enumerate() {
            row_of_agent[agent as usize] = Some(row as u32);
            agents.mark(agent as usize, Marks::HAS_TASKS);
        }
        let growth = growth
            .iter()
            .filter_map(|(id, &grown)| Some((agents.find(id)?, grown)))
            .collect();
        let carried_offers = agents
            .marks()
            .iter()
            .filter(|marks| marks.contains(Marks::CARRIED))
            .count() as u64;
        Self {
            real_agents: agents.len(),
            taken_at,
            saved,
            agents,
            skipped_offers,
            carried_offers,
            maintenance,
            details,
            policy,
            agent_of_row,
            row_of_agent,
            growth,
            without_carried: OnceLock::new(),
        }
    }

    /// A copy in which `change` has added or marked agents.
    pub fn changed(&self, change: impl FnOnce(&mut Agents)) -> Self {
        let mut copy = self.clone();
        change(&mut copy.agents);
        copy.row_of_agent.resize(copy.agents.len(), None);
        copy.without_carried = OnceLock::new();
        copy
    }

    /// Whether the agent exists only in a [`Self::changed`] copy.
    pub fn is_virtual(&self, agent: usize) -> bool {
        agent >= self.real_agents
    }

    pub fn clock(&self, now: Moment) -> Moment {
        if self.saved { self.taken_at } else { now }
    }

    pub fn trust(&self, source: Source, now: Moment) -> Trust {
        self.details.trust(source, self.clock(now))
    }

    /// `None` without a recent reading.
    pub fn quotas(&self, now: Moment) -> Option<&Quotas> {
        self.details
            .quotas
            .as_deref()
            .filter(|_| self.details.is_recent(Source::Quotas, self.clock(now)))
    }

    /// The free resources that the scheduler holds right now.
    pub fn free_without_carried(&self) -> &Free {
        if self.carried_offers == 0 {
            return self.agents.free();
        }
        self.without_carried.get_or_init(|| {
            self.agents
                .free()
                .keeping(|agent| !self.agents.marks()[agent].contains(Marks::CARRIED))
        })
    }

    /// The running instances of a job, with those of one agent side by side.
    pub fn instances_of(&self, key: &JobKey) -> Vec<Instance<'_>> {
        let mut instances = Vec::new();
        for (config, rows) in self.details.tasks.of_job(key) {
            instances.extend(rows.iter().map(|&row| Instance {
                agent: self.agent_of_row[row as usize] as usize,
                config,
            }));
        }
        instances.sort_by_key(|instance| instance.agent);
        instances
    }

    /// The tasks on an agent, as indexes into `details.tasks.configs()`.
    pub fn tasks_on(&self, agent: usize) -> &[u32] {
        self.row_of_agent[agent].map_or(&[], |row| self.details.tasks.on(row as usize))
    }

    /// How much of the room of this agent's listed tasks may be in its offer already.
    pub fn growth(&self, agent: usize) -> Resources {
        self.growth.get(&agent).copied().unwrap_or_default()
    }

    /// Whether Mesos is about to take the agent away, or already has, as far as the scheduler is concerned.
    #[inline]
    pub fn is_unavailable(&self, agent: usize, now: Moment) -> bool {
        self.agents
            .unavailability()
            .get(&agent)
            .is_some_and(|&start| {
                self.clock(now)
                    .wall
                    .checked_add(self.policy.unavailability_threshold)
                    .is_none_or(|horizon| horizon > start)
            })
    }

    pub fn unavailable(&self, now: Moment) -> impl Iterator<Item = usize> {
        self.agents
            .unavailability()
            .keys()
            .copied()
            .filter(move |&agent| self.is_unavailable(agent, now))
    }

    /// A running task's tier. One that the cluster does not list is taken to be safe from preemption.
    pub fn tier_of(&self, config: &Job) -> Tier {
        self.details.tiers.of(config).unwrap_or_default()
    }

    /// What a running task is known to hold, executor included.
    pub fn held_by(&self, config: &Job) -> Resources {
        let overhead = config
            .executor
            .as_ref()
            .and_then(|name| self.policy.executors.get(name));
        config.resources + overhead.copied().unwrap_or_default()
    }

    /// Two agents can share a host. One whose hostname is unknown counts as a host of its own.
    pub fn host_count(&self) -> usize {
        let nameless = (0..self.agents.len())
            .filter(|&agent| self.agents.hostname(agent).is_empty())
            .count();
        self.agents.hostnames().len() + nameless.saturating_sub(1)
    }

    pub fn dedicated(&self) -> Option<&Attribute> {
        self.agents.attribute(DEDICATED)
    }
}
