//! A cluster on which instances are put down one agent at a time, and taken up again.

use crate::capacity::placement::{Limit, Placer, Tally};
use crate::cluster::{Free, Spare};

/// Instances of one config that need a place.
pub struct Load<'a> {
    pub placer: Placer<'a>,
    /// Loads of one job share this number, and count against each other's limits.
    pub job: usize,
}

/// A load's number, and how many of it to place.
pub type Work = (usize, u32);

#[derive(Clone, Copy)]
pub struct Move {
    pub load: usize,
    pub agent: usize,
    pub instances: u32,
    before: Spare,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Fill each agent before going on.
    Pack,
    /// One instance for each agent, round after round.
    Spread,
}

#[derive(Default)]
struct JobState<'a> {
    /// The limits of any of its loads.
    limits: Vec<Limit<'a>>,
    tally: Tally,
}

pub struct Board<'a> {
    pub loads: &'a [Load<'a>],
    spare: Vec<Spare>,
    jobs: Vec<JobState<'a>>,
    moves: Vec<Move>,
}

impl<'a> Board<'a> {
    pub fn new(loads: &'a [Load<'a>], free: &Free) -> Self {
        let mut jobs = Vec::new();
        jobs.resize_with(
            loads.iter().map(|load| load.job + 1).max().unwrap_or(0),
            JobState::default,
        );
        for load in loads {
            let known = &mut jobs[load.job].limits;
            for limit in &load.placer.limits {
                if known.iter().all(|other| other.name != limit.name) {
                    known.push(*limit);
                }
            }
        }
        Self {
            loads,
            spare: (0..free.len()).map(|agent| free.get(agent)).collect(),
            jobs,
            moves: Vec::new(),
        }
    }

    /// Counts running instances against a job's limits or, with a negative number, stops counting them.
    pub fn count(&mut self, job: usize, agent: usize, instances: i32) {
        let JobState { limits, tally } = &mut self.jobs[job];
        tally.add(limits, agent, instances);
    }

    pub fn spare(&mut self, agent: usize) -> &mut Spare {
        &mut self.spare[agent]
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// Offers `agents` in turn, and returns how many instances found no place.
    pub fn place(
        &mut self,
        (load, mut wanted): Work,
        agents: impl Iterator<Item = u32>,
        pace: Pace,
    ) -> u32 {
        let mut takers = Vec::new();
        for agent in agents {
            if wanted == 0 {
                break;
            }
            let taken = self.put(
                load,
                agent as usize,
                if pace == Pace::Pack { wanted } else { 1 },
            );
            wanted -= taken;
            if pace == Pace::Spread && taken > 0 {
                takers.push(agent);
            }
        }
        while wanted > 0 && !takers.is_empty() {
            takers.retain(|&agent| {
                let taken = self.put(load, agent as usize, wanted.min(1));
                wanted -= taken;
                taken > 0
            });
        }
        wanted
    }

    #[inline]
    fn put(&mut self, load: usize, agent: usize, most: u32) -> u32 {
        let Load { placer, job } = &self.loads[load];
        if !placer.admits(agent) {
            return 0;
        }
        let (demand, before) = (&placer.demand, self.spare[agent]);
        let room = demand
            .room(agent, before.seen_by(demand.kind()))
            .count()
            .min(most);
        let instances = if room == 0 {
            0
        } else {
            room.min(self.jobs[*job].tally.allows(&placer.limits, agent))
        };
        if instances > 0 {
            self.spare[agent].take(demand.kind(), demand.needs.times(instances.into()));
            self.count(*job, agent, instances as i32);
            self.moves.push(Move {
                load,
                agent,
                instances,
                before,
            });
        }
        instances
    }

    /// Takes back every move.
    pub fn clear(&mut self) {
        while let Some(Move {
            load,
            agent,
            instances,
            before,
        }) = self.moves.pop()
        {
            self.spare[agent] = before;
            self.count(self.loads[load].job, agent, -(instances as i32));
        }
    }
}
