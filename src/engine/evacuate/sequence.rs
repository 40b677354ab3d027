//! A sequence in which launches succeed, where side by side they may not.

use itertools::Itertools;

use super::orders::{Order, Orders};
use super::outcome::SafeSequence;
use super::{Detail, replay_all, with_rollout};
use crate::engine::launch::{Launch, Origin};
use crate::engine::proof::{self, Effort, Proof};
use crate::engine::scenario::{Contest, Scenario};
use crate::model::{Diff, Result, Scheduler, Simulation};

/// With up to so many launches, every sequence is tried.
const MOST_LAUNCHES_PERMUTED: usize = 4;

pub(super) fn find<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    contest: Option<&Contest>,
    orders: &Orders,
) -> Result<Option<SafeSequence>> {
    // A job that goes first cannot count on the room that a later update gives back.
    let without_stops = |launch: &Launch| {
        Launch::new(
            launch.group,
            launch.origin,
            Diff::adding(launch.diff.starts()),
        )
    };
    let own = own.iter().map(without_stops).collect_vec();
    let claims = contest
        .iter()
        .flat_map(|contest| &contest.launches[own.len()..]);
    let claims = claims.map(without_stops).collect_vec();
    let leaving = contest.map_or(&[][..], |contest| &contest.leaving);

    let mut sequences = orders.sensible_sequences.to_vec();
    if own.len() <= MOST_LAUNCHES_PERMUTED {
        sequences.extend((0..own.len()).permutations(own.len()));
    }
    for sequence in sequences.into_iter().unique() {
        let in_sequence = |order: &Order| Order {
            sequence: sequence.clone(),
            ..order.clone()
        };
        let variants = orders.to_try.iter().map(in_sequence).collect_vec();
        let (worst, _) = replay_all(scenario, &own, &variants, Detail::Verdict)?;
        if worst.shortfall() > 0 {
            continue;
        }

        let before = scenario.simulation.checkpoint();
        for &task in leaving {
            scenario.simulation.stop(task);
        }
        let launches = sequence.iter().map(|&number| own[number].clone());
        let proof = prove_each_in_turn(scenario, claims.clone(), launches)?;
        scenario.simulation.rewind(before);
        if proof != Proof::Stuck {
            return Ok(Some(SafeSequence {
                groups: sequence.iter().map(|&number| own[number].group).collect(),
                is_proved: proof == Proof::Complete,
            }));
        }
    }
    Ok(None)
}

/// Each launch has to get past the `rivals`, and past those before it wherever they went.
fn prove_each_in_turn<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    mut rivals: Vec<Launch>,
    launches: impl Iterator<Item = Launch>,
) -> Result<Proof> {
    let mut effort = Effort::default();
    let mut weakest = Proof::Complete;
    for launch in launches {
        rivals.push(launch);
        match with_rollout(scenario, &rivals, |rollout| {
            proof::prove(rollout, &mut effort)
        })? {
            Proof::Stuck => return Ok(Proof::Stuck),
            Proof::Sampled => weakest = Proof::Sampled,
            Proof::Complete => {}
        }
        if let Some(done) = rivals.last_mut() {
            done.origin = Origin::OutOfTurn;
        }
    }
    Ok(weakest)
}
