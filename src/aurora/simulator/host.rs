//! A virtual host: what it has free, which tasks it accepts, and when it is on offer.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::aurora::job::{Constraint, DEDICATED, Job, Test};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::Mode;
use crate::model::{ConfigId, Pool, Selector, resource};

/// How many instances one job has on each (attribute, value) that it limits.
pub type LimitCounts = HashMap<(String, String), i32>;

/// What one task takes from its host.
#[derive(Clone, Copy)]
pub struct Needs {
    pub resources: ResourceBag,
    pub revocable_cpus: u64,
}

pub struct Host {
    pub agent_id: String,
    pub hostname: String,
    attributes: Vec<(String, String)>,
    pub free: ResourceBag,
    pub revocable_cpus: u64,
    pub mode: Option<Mode>,
    /// Indexes into the world's `configs`.
    pub tasks: Vec<ConfigId>,
    /// The instance id of each.
    pub instance_ids: Vec<u32>,
    /// Counts the times that its offer was used or lost.
    generation: u32,
    first_offered: Instant,
    hold_time: Duration,
}

impl Host {
    /// The `index`-th host of a pool, with nothing running.
    pub fn new(agent_id: String, pool: &Pool, index: u32, hold_time: Duration) -> Self {
        Self {
            agent_id,
            hostname: format!("{}.example.net", pool.host(index)),
            attributes: pool.attributes_of(index),
            free: ResourceBag::from(&pool.resources),
            revocable_cpus: pool.resources.get(resource::REVOCABLE_CPUS),
            mode: None,
            tasks: Vec::new(),
            instance_ids: Vec::new(),
            generation: 0,
            first_offered: Instant::now(),
            hold_time,
        }
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &String> {
        self.attributes
            .iter()
            .filter(move |(other, _)| other == name)
            .map(|(_, value)| value)
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.values(attribute).next().is_some()
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector
            .terms
            .iter()
            .all(|(name, wanted)| match name.as_str() {
                Selector::HOSTNAME => wanted.contains(&self.hostname),
                name => self.values(name).any(|value| wanted.contains(value)),
            })
    }

    pub fn has_room_for(&self, needs: Needs) -> bool {
        needs.resources.less(self.free).is_zero() && needs.revocable_cpus <= self.revocable_cpus
    }

    /// Whether maintenance, dedication and the job's constraints allow one more instance here.
    pub fn accepts(&self, job: &Job, counts: &LimitCounts) -> bool {
        matches!(self.mode, None | Some(Mode::Scheduled))
            && (job.is_dedicated() || !self.has(DEDICATED))
            && job
                .constraints
                .iter()
                .all(|constraint| self.satisfies(constraint, counts))
    }

    fn satisfies(&self, constraint: &Constraint, counts: &LimitCounts) -> bool {
        let name = &constraint.name;
        match &constraint.test {
            Test::Values { values, negated } => {
                let has_one = self.values(name).any(|value| values.contains(value));
                has_one != *negated
            }
            Test::Limit(limit) => {
                let count =
                    |value: &String| counts.get(&(name.clone(), value.clone())).unwrap_or(&0);
                self.has(name) && self.values(name).all(|value| count(value) < limit)
            }
        }
    }

    /// Counts an instance on this host against each of the job's limits.
    pub fn count_instance(&self, job: &Job, counts: &mut LimitCounts) {
        for limit in job
            .constraints
            .iter()
            .filter(|constraint| constraint.is_limit())
        {
            for value in self.values(&limit.name) {
                *counts
                    .entry((limit.name.clone(), value.clone()))
                    .or_default() += 1;
            }
        }
    }

    pub fn allocate(&mut self, needs: Needs) {
        self.free = self.free.less(needs.resources);
        self.revocable_cpus -= needs.revocable_cpus;
    }

    pub fn release(&mut self, needs: Needs) {
        self.free = self.free + needs.resources;
        self.revocable_cpus += needs.revocable_cpus;
    }

    /// The scheduler holds an offer for a while, declines it, and gets a new one after a gap.
    pub fn offer_id(&self, now: Instant, gap: Duration) -> Option<String> {
        let elapsed = now.checked_duration_since(self.first_offered)?.as_nanos();
        let cycle = (self.hold_time + gap).as_nanos();
        let is_held = elapsed % cycle < self.hold_time.as_nanos();
        if !is_held || self.is_full() {
            return None;
        }
        Some(format!(
            "{}-O{}.{}",
            self.agent_id,
            self.generation,
            elapsed / cycle
        ))
    }

    /// Mesos makes no offer that has both less than 0.01 cpus and less than 32 MB.
    fn is_full(&self) -> bool {
        self.revocable_cpus == 0
            && self.free[ResourceType::Cpus] < 10
            && self.free[ResourceType::Ram] < 32
    }

    pub fn lose_offer(&mut self, until: Instant) {
        self.generation += 1;
        self.first_offered = until;
    }

    /// Forgets the offers that were used or lost so far.
    pub fn restart_offers(&mut self, now: Instant) {
        self.generation = 0;
        self.first_offered = now;
    }
}
