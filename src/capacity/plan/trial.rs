//! Tries a scenario's jobs and displaced tasks in each order, and keeps the worst.

use std::collections::BTreeMap;

use super::board::{Board, Load, Move, Work};
use super::orders::{Effort, Orders, Sequence};
use super::scenario::Scenario;
use super::{Deadline, PlanError};
use crate::capacity::deploy::{Deploy, Size, given_back_by_agent};
use crate::capacity::placement::{Assumptions, Demand, Fill, Placer};
use crate::cluster::{Free, Instance, Spare};
use crate::job::{Job, JobKey};

const EFFORT: Effort = Effort {
    shuffles: 6,
    victims: 4,
};

/// The plan's jobs, and after them the displaced configs.
pub struct Trial<'a> {
    pub scenario: &'a Scenario<'a>,
    pub loads: Vec<Load<'a>>,
    pub work: Vec<Work>,
    /// For each job number of the loads, the running instances that stay and count against its limits.
    kept: Vec<Vec<Instance<'a>>>,
    pub deadline: Deadline<'a>,
}

pub struct Worst {
    pub tried: u32,
    pub succeeded: u32,
    /// For each load.
    pub unplaced: Vec<u32>,
    /// By load.
    moves: Vec<Move>,
    /// What is free after the moves.
    free: Free,
}

impl Worst {
    pub fn moves_of(&self, load: usize) -> &[Move] {
        let [start, end] =
            [load, load + 1].map(|load| self.moves.partition_point(|step| step.load < load));
        &self.moves[start..end]
    }
}

impl<'a> Trial<'a> {
    /// `jobs` are the plan's, perhaps with a further constraint.
    pub fn new(
        scenario: &'a Scenario<'a>,
        jobs: &'a [Job],
        assumptions: Assumptions,
        deadline: Deadline<'a>,
    ) -> Result<Self, PlanError> {
        let snapshot = &*scenario.snapshot;
        let mut trial = Self {
            scenario,
            loads: Vec::new(),
            work: Vec::new(),
            kept: Vec::new(),
            deadline,
        };
        let mut numbers = BTreeMap::<&JobKey, usize>::new();
        let planned = jobs.iter().map(|job| (job, Size::of(job)));
        let configs = snapshot.details.tasks.configs();
        let displaced = scenario
            .displaced
            .iter()
            .map(|&(config, count)| (&configs[config as usize], Size::Add(count)));
        for (config, size) in planned.chain(displaced) {
            deadline.check()?;
            let next = trial.kept.len();
            let job = if config.key.is_complete() {
                *numbers.entry(&config.key).or_insert(next)
            } else {
                next
            };
            if job == next {
                trial.kept.push(if size.replaces() {
                    Vec::new()
                } else {
                    scenario.staying(&config.key)
                });
            }
            trial.work.push((trial.loads.len(), size.launches() as u32));
            trial.loads.push(Load {
                placer: Placer::new(snapshot, Demand::of(snapshot, config), assumptions)
                    .until(deadline),
                job,
            });
        }
        Ok(trial)
    }

    /// Whether every order succeeds and no update stalls.
    pub fn holds(&self, free: &Free) -> Result<bool, PlanError> {
        let mut worst = self.replay(free, None, true)?;
        if worst.succeeded < worst.tried {
            return Ok(false);
        }
        for load in (0..self.loads.len()).filter(|&load| self.needs_the_gate(load)) {
            if !self.deploy_last(load, &mut worst)?.completes() {
                return Ok(false);
            }
        }
        Ok(self.stuck_side_by_side(free)?.is_empty())
    }

    pub fn worst(&self, free: &Free) -> Result<Worst, PlanError> {
        self.replay(free, None, false)
    }

    /// A sequence of the loads that succeeds whichever offers each takes.
    pub fn safe_sequence(&self, free: &Free) -> Result<Option<Vec<usize>>, PlanError> {
        for sequence in [
            Sequence::AsListed,
            Sequence::NeediestFirst,
            Sequence::LargestFirst,
        ] {
            let worst = self.replay(free, Some(sequence), true)?;
            if worst.succeeded == worst.tried {
                let vacated = self.scenario.vacated(free);
                return Ok(Some(
                    Orders::new(&self.loads, &vacated, self.deadline)?
                        .in_sequence(&self.work, sequence, 0),
                ));
            }
        }
        Ok(None)
    }

    /// A board on which the instances that stay count against their limits.
    pub fn board(&self, free: &Free) -> Board<'_> {
        let mut board = Board::new(&self.loads, free);
        for (job, kept) in self.kept.iter().enumerate() {
            kept.iter()
                .for_each(|instance| board.count(job, instance.agent, 1));
        }
        board
    }

    fn replay(
        &self,
        free: &Free,
        sequence: Option<Sequence>,
        until_failure: bool,
    ) -> Result<Worst, PlanError> {
        let mut free = self.scenario.vacated(free);
        let mut board = self.board(&free);
        let mut orders = Orders::new(&self.loads, &free, self.deadline)?;
        let (mut tried, mut succeeded, mut worst) = (0, 0, None);
        for order in orders.for_work(&self.work, EFFORT) {
            let order = order.with_sequence(sequence);
            let unplaced = orders.replay(&mut board, &self.work, order, self.deadline)?;
            let short: u64 = unplaced.iter().map(|&count| u64::from(count)).sum();
            tried += 1;
            succeeded += u32::from(short == 0);
            if worst.as_ref().is_none_or(|&(most, _, _)| short > most) {
                worst = Some((short, unplaced, board.moves().to_vec()));
            }
            if until_failure && short > 0 {
                break;
            }
        }
        let (_, unplaced, mut moves) = worst.unwrap_or_default();
        moves.sort_by_key(|step| step.load);
        for step in &moves {
            let demand = &self.loads[step.load].placer.demand;
            free.update(step.agent, |spare| {
                spare.take(demand.kind(), demand.needs.times(step.instances.into()))
            });
        }
        Ok(Worst {
            tried,
            succeeded,
            unplaced,
            moves,
            free,
        })
    }

    /// Replays settle a displaced load, unless its limits cross and a few orders could miss the worst.
    pub fn needs_the_gate(&self, load: usize) -> bool {
        load < self.scenario.plan.jobs.len() || self.loads[load].placer.reach() > 1
    }

    fn size(&self, load: usize) -> Size {
        self.scenario
            .plan
            .jobs
            .get(load)
            .map_or(Size::Add(self.work[load].1), Size::of)
    }

    /// The running instances that a load takes the place of.
    pub fn replaced_by(&self, load: usize) -> Vec<Instance<'a>> {
        let key = &self.loads[load].placer.demand.job.key;
        if self.size(load).replaces() {
            self.scenario.staying(key)
        } else {
            Vec::new()
        }
    }

    /// Puts one load through the deploy gate, with everything else placed already.
    pub fn deploy_last(&self, load: usize, worst: &mut Worst) -> Result<Deploy, PlanError> {
        self.deadline.check()?;
        let (Load { placer, job }, size) = (&self.loads[load], self.size(load));
        let demand = &placer.demand;
        let running = match size {
            Size::Total(_) => self.replaced_by(load),
            Size::Add(_) => self.instances(*job, worst, Some(load)),
        };

        // Take the load's new instances up and put the old ones back, and afterwards undo both.
        let (own_moves, mut saved) = (worst.moves_of(load).to_vec(), Vec::new());
        let mut change = |agent: usize, change: &dyn Fn(&mut Spare)| {
            saved.push((agent, worst.free.get(agent)));
            worst.free.update(agent, change);
        };
        for step in own_moves {
            change(step.agent, &|spare| {
                spare.give(demand.kind(), demand.needs.times(step.instances.into()))
            });
        }
        for (agent, room) in given_back_by_agent(
            placer.snapshot,
            if size.replaces() { &running } else { &[] },
        ) {
            change(agent, &|spare| *spare = spare.less(room));
        }
        let deploy = Deploy::check(placer, &worst.free, &running, size);
        saved
            .into_iter()
            .rev()
            .for_each(|(agent, before)| worst.free.update(agent, |spare| *spare = before));
        Ok(deploy)
    }

    /// Why a load could go no further in the worst order.
    pub fn dead_end(&self, load: usize, worst: &Worst) -> Result<Fill, PlanError> {
        self.deadline.check()?;
        let Load { placer, job } = &self.loads[load];
        Ok(placer.fill(
            &placer.demand.rooms(&worst.free),
            &self.instances(*job, worst, None),
        ))
    }

    /// A job's kept instances, and those that its loads have added.
    fn instances(&self, job: usize, worst: &Worst, but_for: Option<usize>) -> Vec<Instance<'a>> {
        let loads = (0..self.loads.len())
            .filter(|&load| self.loads[load].job == job && Some(load) != but_for);
        let added = loads
            .flat_map(|load| worst.moves_of(load))
            .flat_map(|step| {
                let instance = Instance {
                    agent: step.agent,
                    config: self.loads[step.load].placer.demand.job,
                };
                std::iter::repeat_n(instance, step.instances as usize)
            });
        self.kept[job].iter().copied().chain(added).collect()
    }
}
