//! Puts launches through the scheduler's own count, each with all the others already placed.
//!
//! A replay shows one order of hosts, while the count holds for every order and knows about stalls.

use std::cmp::Reverse;

use super::replay::Replay;
use super::{Detail, GroupOutcome, MOST_STRANDED_GROUPS_EXPLAINED};
use crate::engine::launch::{Launch, Origin};
use crate::engine::scenario::Scenario;
use crate::model::{Diff, HostId, Result, Scheduler, Simulation};

/// Adds what the count finds to `outcomes`. The simulation is left as it was.
pub fn check<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    launches: &[Launch],
    worst: &Replay,
    outcomes: &mut [GroupOutcome],
    detail: Detail,
) -> Result<()> {
    // Replays settle displaced tasks, unless a few orders could miss the worst.
    let needs_the_gate = |&number: &usize| {
        launches[number].origin == Origin::Deploy
            || scenario.simulation.order_matters(launches[number].group)
    };
    let (gated, settled): (Vec<_>, Vec<_>) = (0..launches.len()).partition(needs_the_gate);
    if gated.is_empty() && detail != Detail::Reasons {
        return Ok(());
    }
    for step in &worst.moves {
        outcomes[step.launch].hosts.push((step.host, step.count));
    }

    let before = scenario.simulation.checkpoint();
    let mut gate = Gate {
        scenario,
        launches,
        outcomes,
    };
    gate.complete(&settled);
    gate.check_each_last(&gated)?;
    if detail == Detail::Reasons {
        gate.complete(&gated);
        gate.explain_shortfalls()?;
    }
    scenario.simulation.rewind(before);
    Ok(())
}

struct Gate<'g, 'a, S: Scheduler> {
    scenario: &'g mut Scenario<'a, S>,
    launches: &'g [Launch],
    outcomes: &'g mut [GroupOutcome],
}

impl<S: Scheduler> Gate<'_, '_, S> {
    /// Brings these launches to where the worst order left them.
    fn complete(&mut self, numbers: &[usize]) {
        for &number in numbers {
            let launch = &self.launches[number];
            self.scenario.stop_replaced(std::slice::from_ref(launch));
            let hosts: &[(HostId, u32)] = &self.outcomes[number].hosts;
            for &(host, count) in hosts {
                self.scenario.simulation.place(launch.group, host, count);
            }
        }
    }

    /// Completes one half and goes into the other, and then the reverse. So each of n launches is
    /// checked with all others complete, and is itself completed only log n times.
    fn check_each_last(&mut self, numbers: &[usize]) -> Result<()> {
        let (first, second) = match *numbers {
            [] => return Ok(()),
            [only] => return self.check_one(only),
            _ => numbers.split_at(numbers.len() / 2),
        };
        for (completed, checked) in [(first, second), (second, first)] {
            let before = self.scenario.simulation.checkpoint();
            self.complete(completed);
            self.check_each_last(checked)?;
            self.scenario.simulation.rewind(before);
        }
        Ok(())
    }

    fn check_one(&mut self, number: usize) -> Result<()> {
        self.scenario.deadline.check()?;
        let launch = &self.launches[number];
        let outcome = &mut self.outcomes[number];
        if launch.origin != Origin::Deploy {
            let shortfall = self
                .scenario
                .simulation
                .worst_shortfall(launch.group, outcome.wanted);
            outcome.shortfall = outcome.shortfall.max(shortfall);
            return Ok(());
        }
        let fit = self.scenario.simulation.fit(launch.group, &launch.diff);
        outcome.is_exact = fit.is_exact;
        // Otherwise the replay did worse, and it is the end of that which needs explaining.
        if fit.shortfall >= outcome.shortfall {
            outcome.shortfall = fit.shortfall;
            outcome.stall = fit.stall;
            outcome.capacity = Some(fit.end);
        }
        Ok(())
    }

    /// With everything placed, finds what stops one more task of each launch that fell short.
    fn explain_shortfalls(&mut self) -> Result<()> {
        let is_unexplained = |&number: &usize| {
            self.outcomes[number].shortfall > 0 && self.outcomes[number].capacity.is_none()
        };
        let unexplained = (0..self.launches.len()).filter(is_unexplained);
        let (deploys, mut displaced): (Vec<_>, Vec<_>) =
            unexplained.partition(|&number| self.launches[number].origin == Origin::Deploy);
        displaced.sort_by_key(|&number| Reverse(self.outcomes[number].shortfall));
        displaced.truncate(MOST_STRANDED_GROUPS_EXPLAINED);
        for number in deploys.into_iter().chain(displaced) {
            self.scenario.deadline.check()?;
            let fit = self
                .scenario
                .simulation
                .fit(self.launches[number].group, &Diff::adding(u32::MAX));
            self.outcomes[number].capacity = Some(fit.end);
        }
        Ok(())
    }
}
