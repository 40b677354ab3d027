//! One run of a rollout: who moves next, and to which host.

use fastrand::Rng;

use crate::engine::rollout::Rollout;
use crate::model::{HostId, Result, Scheduler, Simulation};

/// A task is offered so many random hosts before those on which something has stopped.
const RANDOM_HOSTS_FIRST: usize = 64;

#[derive(Clone)]
pub struct Run {
    pub random: Rng,
    /// The host of each stop so far.
    pub stops: Vec<HostId>,
    searches: Vec<HostSearch>,
}

/// What one launch has learnt from looking for hosts.
#[derive(Clone, Copy, Default)]
struct HostSearch {
    /// Every host has refused it. Without affinity, only a stop can change that.
    is_refused_everywhere: bool,
    /// How many of the run's stops it has tried the host of.
    stops_seen: usize,
}

/// How many moves a launch makes before the next has its turn.
#[derive(Clone, Copy)]
pub enum Turns {
    OneMove,
    AsFarAsItCan,
    RandomUpTo(usize),
}

impl Run {
    pub fn new<S: Scheduler>(rollout: &Rollout<'_, '_, S>, seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            stops: Vec::new(),
            searches: vec![HostSearch::default(); rollout.launches.len()],
        }
    }

    /// Lets everything go on until nothing can. Returns whether a launch that is required is stuck.
    pub fn finish<S: Scheduler>(&mut self, rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
        // A place that an old instance took would have to be given back.
        let is_lasting = |&launch: &usize| rollout.launches[launch].expiry.is_none();
        let launches: Vec<_> = rollout.all().filter(is_lasting).collect();
        while self.round(rollout, &launches, Turns::AsFarAsItCan)? {}
        let is_stuck = rollout.all().any(|launch| rollout.is_unfinished(launch));
        Ok(is_stuck && !rollout.has_overstayed())
    }

    /// Gives each of `launches` a turn. Returns whether any moved.
    pub fn round<S: Scheduler>(
        &mut self,
        rollout: &mut Rollout<'_, '_, S>,
        launches: &[usize],
        turns: Turns,
    ) -> Result<bool> {
        rollout.scenario.deadline.check()?;
        let mut has_moved = false;
        for &launch in launches {
            let length = match turns {
                Turns::OneMove => 1,
                Turns::AsFarAsItCan => usize::MAX,
                Turns::RandomUpTo(most) => self.random.usize(1..=most),
            };
            for number in 1..=length {
                if number % 64 == 0 {
                    rollout.scenario.deadline.check()?;
                }
                if !self.step(rollout, launch) && !self.place(rollout, launch) {
                    break;
                }
                has_moved = true;
            }
        }
        Ok(has_moved)
    }

    /// Takes a step, with its stops, if the scheduler allows one.
    pub fn step<S: Scheduler>(&mut self, rollout: &mut Rollout<'_, '_, S>, launch: usize) -> bool {
        if !rollout.begin_step(launch) {
            return false;
        }
        while rollout.owes_a_stop(launch) {
            self.stops.extend(rollout.stop_next(launch));
        }
        // The job's limits may have opened on other hosts too.
        for kin in rollout
            .all()
            .filter(|&other| rollout.are_of_one_job(launch, other))
        {
            if !rollout.simulation().limits(rollout.group(kin)).is_empty() {
                self.searches[kin].is_refused_everywhere = false;
            }
        }
        true
    }

    /// Places one pending task, if any host takes it.
    pub fn place<S: Scheduler>(&mut self, rollout: &mut Rollout<'_, '_, S>, launch: usize) -> bool {
        if rollout.pending(launch) == 0 {
            return false;
        }
        let host = self.find_host(rollout, launch);
        host.inspect(|&host| rollout.place(launch, host, 1))
            .is_some()
    }

    fn find_host<S: Scheduler>(
        &mut self,
        rollout: &Rollout<'_, '_, S>,
        launch: usize,
    ) -> Option<HostId> {
        let scenario = &*rollout.scenario;
        let known = &mut self.searches[launch];
        let has_room = |&host: &HostId| rollout.room(launch, host) > 0;
        let hosts = if known.is_refused_everywhere && !rollout.has_affinity {
            &[]
        } else {
            let candidates = scenario.simulation.candidates(rollout.group(launch));
            candidates.unwrap_or_else(|| scenario.rankings.shuffled(scenario.scheduler.hosts()))
        };

        let (before, after) = hosts.split_at(self.random.usize(..=hosts.len()));
        let mut search = after.iter().chain(before).copied();
        if let Some(host) = search.by_ref().take(RANDOM_HOSTS_FIRST).find(has_room) {
            return Some(host);
        }
        while let Some(host) = self.stops.get(known.stops_seen) {
            // A host that takes one stays unseen, since it may take another.
            if has_room(host) {
                return Some(*host);
            }
            known.stops_seen += 1;
        }
        let found = search.find(has_room);
        known.is_refused_everywhere = found.is_none();
        found
    }
}
