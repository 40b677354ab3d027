//! Looks for an order that fails, where there are too many to try them all.
//!
//! Two kinds of run take turns. In a *free* run everything moves side by side, at random. In a
//! *siege* the updates go on, while the other tasks are held back to [attack](super::attack) one
//! victim, again and again on its way.

use itertools::Itertools;

use super::attack::attack;
use super::{Run, Turns};
use crate::engine::rollout::Rollout;
use crate::model::{HostId, Result, Scheduler, Simulation};

/// A run costs about one of these for each host, and ten for each task. Small plans are run most
/// often.
const BUDGET: usize = 50_000;
const FEWEST_RUNS: usize = 2;
const MOST_RUNS: usize = 64;
/// With more, and no update, one random order is much like another, so a run takes the quickest.
const MOST_TASKS_IN_STEP: usize = 100_000;
/// A siege of a long update attacks at about so many points, the first and the last among them.
const ATTACKS_IN_A_SIEGE: u32 = 6;
/// To place a task in the way of a victim, so many of that victim's hosts are looked at.
const HOSTS_LOOKED_AT: usize = 32;

/// If it returns true, the rollout is left stuck. Otherwise it is left as it was.
pub(super) fn find_stuck<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    in_danger: &[usize],
    most_runs: usize,
    local_steps_left: &mut u64,
) -> Result<bool> {
    let size = |launch| {
        rollout
            .unplaced(launch)
            .max(rollout.progress(launch).to_stop) as usize
    };
    let tasks: usize = rollout.all().map(size).sum();
    let hosts = rollout.scenario.scheduler.hosts().len();
    let has_updates = rollout.launches.iter().any(|launch| launch.is_update());
    let runs = if has_updates {
        (BUDGET / (hosts + 10 * tasks))
            .clamp(FEWEST_RUNS, MOST_RUNS)
            .min(most_runs)
    } else {
        1
    };

    let start = rollout.mark();
    for number in 0..runs {
        let mut run = Run::new(rollout, number as u64);
        rollout.shuffle_stops(&mut run.random);
        // In the first run the launches keep pace, in the second each goes as far as it can, and then
        // it varies.
        let turns = match number {
            0 if tasks > MOST_TASKS_IN_STEP && !has_updates => Turns::AsFarAsItCan,
            0 => Turns::OneMove,
            1 => Turns::AsFarAsItCan,
            _ => Turns::RandomUpTo(2 << (number % 4)),
        };
        if run_freely(rollout, &mut run, turns)? {
            return Ok(true);
        }
        rollout.rewind(start);
    }

    let sieges = in_danger.len() * if has_updates { (runs / 8).max(2) } else { 1 };
    let share = *local_steps_left / 2 / sieges.max(1) as u64;
    *local_steps_left -= share * sieges as u64;
    for (number, &victim) in in_danger.iter().cycle().take(sieges).enumerate() {
        let mut siege = Siege {
            run: Run::new(rollout, number as u64),
            victim,
            usable: usable_hosts(rollout, victim),
            others_go_first: (number / in_danger.len()).is_multiple_of(2),
            local_steps: share,
        };
        rollout.shuffle_stops(&mut siege.run.random);
        if siege.lay(rollout)? {
            return Ok(true);
        }
        rollout.rewind(start);
    }
    Ok(false)
}

fn run_freely<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    run: &mut Run,
    turns: Turns,
) -> Result<bool> {
    let is_lasting = |&launch: &usize| rollout.launches[launch].expiry.is_none();
    let mut launches = rollout.all().filter(is_lasting).collect_vec();
    loop {
        run.random.shuffle(&mut launches);
        if !run.round(rollout, &launches, turns)? {
            return run.finish(rollout);
        }
        launches.retain(|&launch| rollout.has_steps_left(launch) || rollout.pending(launch) > 0);
    }
}

fn usable_hosts<S: Scheduler>(rollout: &Rollout<'_, '_, S>, victim: usize) -> Vec<HostId> {
    let simulation = rollout.simulation();
    let group = rollout.group(victim);
    let is_usable = |&host: &HostId| simulation.potential(group, host) > 0;
    match simulation.candidates(group) {
        Some(few) => few.iter().copied().filter(is_usable).collect(),
        None => rollout
            .scenario
            .scheduler
            .hosts()
            .all()
            .filter(is_usable)
            .collect(),
    }
}

struct Siege {
    run: Run,
    victim: usize,
    /// The hosts that had room for the victim at the start, limits aside.
    usable: Vec<HostId>,
    /// Whether the other updates go as far as they can before the victim, or keep pace with it.
    others_go_first: bool,
    local_steps: u64,
}

impl Siege {
    fn lay<S: Scheduler>(&mut self, rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
        let victim = self.victim;
        let moves = rollout.progress(victim).moves_left();
        self.local_steps /= u64::from(moves.clamp(1, ATTACKS_IN_A_SIEGE));
        let mut is_first = true;
        loop {
            rollout.scenario.deadline.check()?;
            while self.run.step(rollout, victim) {}
            let is_last = !rollout.has_steps_left(victim);
            self.advance_others(rollout, self.others_go_first || is_last)?;

            let is_due = is_first || is_last || self.run.random.u32(..moves) < ATTACKS_IN_A_SIEGE;
            is_first = false;
            if is_due && self.attack(rollout)? {
                return Ok(true);
            }
            if is_last || !self.run.place(rollout, victim) {
                return self.run.finish(rollout);
            }
        }
    }

    /// Moves the other updates on, by one placement or to their last step, in the victim's way if
    /// they can.
    fn advance_others<S: Scheduler>(
        &mut self,
        rollout: &mut Rollout<'_, '_, S>,
        all_the_way: bool,
    ) -> Result<()> {
        let victim = self.victim;
        for other in rollout.all().filter(|&other| other != victim) {
            while rollout.has_steps_left(other) {
                rollout.scenario.deadline.check()?;
                if self.run.step(rollout, other) {
                    continue;
                }
                let has_moved = match self.host_in_the_way(rollout, other) {
                    Some(host) => {
                        rollout.place(other, host, 1);
                        true
                    }
                    None => self.run.place(rollout, other),
                };
                if !(has_moved && all_the_way) {
                    while self.run.step(rollout, other) {}
                    break;
                }
            }
        }
        Ok(())
    }

    /// Of a few hosts that take both, the one where the victim has the least room to lose.
    fn host_in_the_way<S: Scheduler>(
        &mut self,
        rollout: &Rollout<'_, '_, S>,
        other: usize,
    ) -> Option<HostId> {
        if rollout.pending(other) == 0 {
            return None;
        }
        let (before, after) = self
            .usable
            .split_at(self.run.random.usize(..=self.usable.len()));
        let usable = after.iter().chain(before).take(HOSTS_LOOKED_AT);
        let freed = self.run.stops.iter().rev().take(HOSTS_LOOKED_AT);
        let takes_both =
            |&host: &HostId| rollout.room(self.victim, host) > 0 && rollout.room(other, host) > 0;
        let hosts = usable.chain(freed).copied().filter(takes_both);
        hosts.min_by_key(|&host| rollout.room(self.victim, host))
    }

    /// If it returns false, the rollout is left as it was.
    fn attack<S: Scheduler>(&mut self, rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
        let hosts = self.usable.iter().chain(&self.run.stops).copied();
        let open = hosts.filter(|&host| rollout.room(self.victim, host) > 0);
        let open = open.sorted_unstable().dedup().collect_vec();

        let before = rollout.mark();
        if attack(
            rollout,
            self.victim,
            &open,
            self.local_steps,
            &mut self.run.random,
        )? && self.run.clone().finish(rollout)?
        {
            return Ok(true);
        }
        rollout.rewind(before);
        Ok(false)
    }
}
