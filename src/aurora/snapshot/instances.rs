//! Instance ids and states, which `/state` does not have.
//!
//! For the tasks that have a place, only the id and the start are kept: eight bytes for each. They
//! are in the order of the tasks' [`Place`]s, so they can be paired with what `/state` lists for as long as
//! that adds up to the same [`Footprint`].

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::aurora::job::Job;
use crate::aurora::resources::ResourceBag;
use crate::model::JobKey;

/// A hash of a task's agent and size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u64);

impl Place {
    pub fn new(agent_id: &str, resources: ResourceBag) -> Self {
        Self(FixedState::default().hash_one((agent_id, resources)))
    }
}

/// The sum of the places of a job's tasks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint(u64);

impl FromIterator<Place> for Footprint {
    fn from_iter<T: IntoIterator<Item = Place>>(places: T) -> Self {
        Self(
            places
                .into_iter()
                .fold(0, |sum, place| sum.wrapping_add(place.0)),
        )
    }
}

/// When a task began to be RUNNING, in seconds since 1970, rounded up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunningSince(u32);

impl RunningSince {
    pub const LONG_AGO: Self = Self(0);
    /// For a task in any other state.
    pub const NEVER: Self = Self(u32::MAX);

    pub fn from_millis(millis: u64) -> Self {
        u32::try_from(millis.div_ceil(1000)).map_or(Self::NEVER, Self)
    }

    pub fn to_millis(self) -> u64 {
        u64::from(self.0) * 1000
    }

    pub fn has_run_longer_than(self, duration: Duration, now: SystemTime) -> bool {
        let start = UNIX_EPOCH + Duration::from_secs(self.0.into());
        now.duration_since(start)
            .is_ok_and(|uptime| uptime > duration)
    }
}

/// The ids of one job's tasks that have a place.
pub struct PlacedIds {
    pub footprint: Footprint,
    /// By place, and within one place in rising order.
    pub ids: Box<[(u32, RunningSince)]>,
    /// The round of reading that they are from.
    pub round: u64,
}

impl PlacedIds {
    pub fn are_all_running(&self) -> bool {
        self.ids
            .iter()
            .all(|&(_, since)| since != RunningSince::NEVER)
    }

    pub fn new(mut tasks: Vec<(Place, u32, RunningSince)>, round: u64) -> Self {
        tasks.sort_unstable();
        Self {
            footprint: tasks.iter().map(|&(place, ..)| place).collect(),
            ids: tasks.iter().map(|&(_, id, since)| (id, since)).collect(),
            round,
        }
    }
}

#[derive(Default)]
pub struct Instances {
    pub placed: HashMap<Arc<JobKey>, Arc<PlacedIds>>,
    pub unsettled: Unsettled,
    /// How many times they have been read.
    pub round: u64,
}

/// The instances that are not simply running.
#[derive(Default)]
pub struct Unsettled {
    /// In order of job key.
    pub waiting: Vec<Waiting>,
    /// The ids of the agents that have a PARTITIONED task.
    pub partitioned_agents: Vec<String>,
}

/// The instances of one config that are going to need a place.
pub struct Waiting {
    pub config: Job,
    /// The ids of those that have none now.
    pub pending: Vec<u32>,
    /// How many are being restarted or preempted, and will then be pending too.
    pub restarting: u32,
}

impl Unsettled {
    /// Puts them in an order that does not depend on how the scheduler listed them.
    pub fn sort(&mut self) {
        for waiting in &mut self.waiting {
            waiting.pending.sort_unstable();
        }
        let rank = |waiting: &Waiting| (waiting.pending.first().copied(), waiting.config.resources);
        self.waiting
            .sort_by(|a, b| (&a.config.key, rank(a)).cmp(&(&b.config.key, rank(b))));
    }

    /// Each with its position in `waiting`.
    pub fn of_job<'a>(&'a self, key: &JobKey) -> impl Iterator<Item = (usize, &'a Waiting)> {
        let first = self
            .waiting
            .partition_point(|waiting| waiting.config.key < *key);
        let from_first = self.waiting.iter().enumerate().skip(first);
        from_first.take_while(move |(_, waiting)| waiting.config.key == *key)
    }

    pub fn pending_tasks(&self) -> u64 {
        self.waiting
            .iter()
            .map(|waiting| waiting.pending.len() as u64)
            .sum()
    }
}
