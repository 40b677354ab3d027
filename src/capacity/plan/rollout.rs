//! Replays a plan's deploys side by side, an instance at a time.
//!
//! An end state can have room while the way there has none: two updates may each wait for the other's old instances to
//! stop, or one may take the room that another has just made for itself.

use fastrand::Rng;
use itertools::Itertools;

use super::PlanError;
use super::board::{Board, Load, Pace};
use super::trial::Trial;
use crate::capacity::deploy::given_back;
use crate::cluster::{Free, Instance, Snapshot};
use crate::job::{Job, Strategy};

/// A replay costs about one of these for each agent, and ten for each instance. Small plans are replayed most often.
const BUDGET: usize = 200_000;
const FEWEST_REPLAYS: usize = 2;
const MOST_REPLAYS: usize = 200;
/// Agents offered to an instance before those on which something has stopped.
const GLANCE: usize = 64;

/// One load on its way, in Aurora's order: create the new instances, replace the existing ones, remove the surplus.
struct Rollout<'a> {
    load: usize,
    strategy: &'a Strategy,
    /// The instances that have yet to stop.
    old: Vec<Instance<'a>>,
    /// New instances that have not been started. Those beyond the number of `old` replace none, and go first.
    to_start: u32,
    /// New instances that have been started, and have no place yet.
    waiting: u32,
    batches_started: usize,
    /// False once no agent had room. From then on only a stop can make some.
    must_search: bool,
    stops_seen: usize,
}

/// The cluster during one replay.
struct Stage<'a> {
    snapshot: &'a Snapshot,
    board: Board<'a>,
    /// The agent of each stop so far.
    stops: Vec<u32>,
    stopped_on: foldhash::HashMap<usize, Vec<&'a Job>>,
}

impl Trial<'_> {
    /// The loads that are left waiting in the first replay that gets stuck. One job alone is the deploy gate's case.
    pub fn stuck_side_by_side(&self, free: &Free) -> Result<Vec<usize>, PlanError> {
        let old: Vec<_> = (0..self.loads.len())
            .map(|load| self.replaced_by(load))
            .collect();
        if old.len() < 2 || old.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let instances: usize = self
            .work
            .iter()
            .zip(&old)
            .map(|(&(_, new), old)| old.len().max(new as usize))
            .sum();
        let replays = (BUDGET / (free.len() + 10 * instances)).clamp(FEWEST_REPLAYS, MOST_REPLAYS);
        let (mut agents, mut random): (Vec<u32>, _) =
            ((0..free.len() as u32).collect(), Rng::with_seed(0));
        for replay in 0..replays {
            random.shuffle(&mut agents);
            let stuck = self.roll_out(free, &old, &agents, replay, &mut random)?;
            if !stuck.is_empty() {
                return Ok(stuck);
            }
        }
        Ok(Vec::new())
    }

    fn roll_out<'a>(
        &'a self,
        free: &Free,
        old: &[Vec<Instance<'a>>],
        agents: &[u32],
        replay: usize,
        random: &mut Rng,
    ) -> Result<Vec<usize>, PlanError> {
        let (mut stage, mut rollouts) = (self.stage(free), Vec::new());
        for (&(load, instances), old) in self.work.iter().zip(old) {
            let Load { placer, job } = &self.loads[load];
            old.iter()
                .for_each(|instance| stage.board.count(*job, instance.agent, 1));
            rollouts.push(Rollout::new(
                load,
                &placer.demand.job.strategy,
                old,
                instances,
                random,
            ));
        }
        let mut moved = true;
        while std::mem::take(&mut moved) {
            self.deadline.check()?;
            random.shuffle(&mut rollouts);
            for rollout in &mut rollouts {
                // First the deploys keep pace, then each goes as far as it can in its turn, and then it varies.
                let steps = match replay {
                    0 => 1,
                    1 => usize::MAX,
                    _ => random.usize(1..=2 << (replay % 4)),
                };
                moved |= (0..steps)
                    .take_while(|_| rollout.advance(&mut stage, agents, random))
                    .count()
                    > 0;
            }
            rollouts.retain(|rollout| !rollout.is_done());
        }
        Ok(rollouts
            .iter()
            .map(|rollout| rollout.load)
            .sorted()
            .collect())
    }

    /// Before any deploy has begun, with the jobs that the plan stops gone.
    fn stage(&self, free: &Free) -> Stage<'_> {
        let (snapshot, board) = (&*self.scenario.snapshot, self.board(free));
        let mut stage = Stage {
            snapshot,
            board,
            stops: Vec::new(),
            stopped_on: foldhash::HashMap::default(),
        };
        self.scenario
            .plan
            .stop
            .iter()
            .flat_map(|key| self.scenario.staying(key))
            .for_each(|instance| stage.stop(instance));
        stage.stops.clear();
        stage
    }
}

impl<'a> Stage<'a> {
    fn stop(&mut self, Instance { agent, config }: Instance<'a>) {
        // An offer's growth is held back once, so it is the rise in the agent's total that comes free.
        let given = |tasks: &[&Job]| given_back(self.snapshot, agent, tasks.iter().copied());
        let stopped = self.stopped_on.entry(agent).or_default();
        let before = given(stopped);
        stopped.push(config);
        let spare = self.board.spare(agent);
        *spare = spare.plus(given(stopped).less(before));
        self.stops.push(agent as u32);
    }
}

impl<'a> Rollout<'a> {
    fn new(
        load: usize,
        strategy: &'a Strategy,
        old: &[Instance<'a>],
        instances: u32,
        random: &mut Rng,
    ) -> Self {
        let mut old = old.to_vec();
        random.shuffle(&mut old);
        // A job that does not run yet is no update, and starts whole.
        let waiting = if old.is_empty() { instances } else { 0 };
        let to_start = instances - waiting;
        Self {
            load,
            strategy,
            old,
            to_start,
            waiting,
            batches_started: 0,
            must_search: true,
            stops_seen: 0,
        }
    }

    fn is_done(&self) -> bool {
        self.old.is_empty() && self.to_start == 0 && self.waiting == 0
    }

    /// Starts what the strategy allows or, failing that, places one instance. Returns whether it could do either.
    fn advance(&mut self, stage: &mut Stage<'a>, agents: &[u32], random: &mut Rng) -> bool {
        let allowed = match self.strategy {
            Strategy::Queue(size) => size.saturating_sub(self.waiting),
            Strategy::Batches(_) if self.waiting > 0 => 0,
            Strategy::Batches(sizes) => sizes
                .get(self.batches_started)
                .or(sizes.last())
                .copied()
                .unwrap_or(1),
        };
        let steps = allowed.min(self.to_start.max(self.old.len() as u32));
        if steps > 0 {
            self.batches_started += 1;
            (0..steps).for_each(|_| self.start_one(stage));
            return true;
        }
        let placed = self.waiting > 0 && self.place_one(stage, agents, random);
        self.waiting -= u32::from(placed);
        placed
    }

    fn start_one(&mut self, stage: &mut Stage<'a>) {
        if self.to_start as usize <= self.old.len()
            && let Some(instance) = self.old.pop()
        {
            stage.stop(instance);
            stage
                .board
                .count(stage.board.loads[self.load].job, instance.agent, -1);
            // A limit may have opened on other agents.
            self.must_search = true;
        }
        if self.to_start > 0 {
            self.to_start -= 1;
            self.waiting += 1;
        }
    }

    fn place_one(&mut self, stage: &mut Stage<'a>, agents: &[u32], random: &mut Rng) -> bool {
        let mut takes = |agent: &u32| {
            stage
                .board
                .place((self.load, 1), [*agent].into_iter(), Pace::Pack)
                == 0
        };
        let (before, after) = agents.split_at(random.usize(..=agents.len()));
        let mut search =
            after
                .iter()
                .chain(before)
                .take(if self.must_search { usize::MAX } else { 0 });
        if search.by_ref().take(GLANCE).any(&mut takes) {
            return true;
        }
        // The agent that takes one stays unseen, since it may take another.
        self.stops_seen += stage.stops[self.stops_seen..]
            .iter()
            .take_while(|agent| !takes(agent))
            .count();
        if self.stops_seen < stage.stops.len() {
            return true;
        }
        self.must_search = search.any(takes);
        self.must_search
    }
}
