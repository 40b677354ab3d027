//! Who is in whose way, in an order that fails.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::MOST_STRANDED_GROUPS_EXPLAINED;
use crate::engine::launch::Origin;
use crate::engine::rollout::Rollout;
use crate::model::{ClaimKind, HoldLabel, JobSpec, Scheduler, Simulation};

#[derive(Clone, Default)]
pub struct Obstruction {
    /// Those that took room which ours needed. The one with the most tasks is first.
    pub claimants: Vec<Claimant>,
    /// Whether they win only by getting to the room that an update frees before its own successor.
    pub is_race: bool,
    /// The held deploys that were left without room, each with the tasks that it lacks.
    pub endangered: Vec<Claimant>,
}

#[derive(Clone)]
pub struct Claimant {
    pub job: String,
    pub kind: ClaimKind,
    pub tasks: u64,
    /// Whether they are displaced tasks of a job that the question ignores.
    pub is_ignored: bool,
    pub hold: Option<Arc<HoldLabel>>,
}

/// For a rollout that is stuck. Also returns the launches of the claimants.
pub(super) fn of<S: Scheduler>(rollout: &Rollout<'_, '_, S>) -> (Vec<usize>, Option<Obstruction>) {
    let unfinished = rollout
        .all()
        .filter(|&launch| rollout.is_unfinished(launch));
    let (held, own): (Vec<_>, Vec<_>) =
        unfinished.partition(|&launch| rollout.launches[launch].claim_kind().is_some());
    let blamed = in_the_way_of(
        rollout,
        &own[..own.len().min(MOST_STRANDED_GROUPS_EXPLAINED)],
    );

    let claimants = blamed
        .iter()
        .filter_map(|(&launch, &tasks)| claimant(rollout, launch, tasks));
    let endangered = held
        .iter()
        .filter_map(|&launch| claimant(rollout, launch, rollout.unplaced(launch).into()));
    let obstruction = Obstruction {
        claimants: claimants
            .sorted_by_key(|claimant| Reverse(claimant.tasks))
            .collect(),
        is_race: false,
        endangered: endangered.collect(),
    };
    let is_any = !(blamed.is_empty() && held.is_empty());
    (blamed.into_keys().collect(), is_any.then_some(obstruction))
}

/// The tasks that each claim has placed on hosts that a stuck launch could use, or that are of its
/// own job.
fn in_the_way_of<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    stuck: &[usize],
) -> BTreeMap<usize, u64> {
    let mut in_the_way = BTreeMap::new();
    let mut elsewhere = BTreeMap::new();
    for step in &rollout.moves {
        if stuck.is_empty() || rollout.launches[step.launch].claim_kind().is_none() {
            continue;
        }
        let hinders = |&stuck: &usize| {
            rollout.simulation().admits(rollout.group(stuck), step.host)
                || rollout.are_of_one_job(stuck, step.launch)
        };
        let tally = if stuck.iter().any(hinders) {
            &mut in_the_way
        } else {
            &mut elsewhere
        };
        *tally.entry(step.launch).or_default() += u64::from(step.count);
    }
    if in_the_way.is_empty() {
        elsewhere
    } else {
        in_the_way
    }
}

fn claimant<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    launch: usize,
    tasks: u64,
) -> Option<Claimant> {
    let launch = &rollout.launches[launch];
    let hold = match launch.origin {
        Origin::Held { number, .. } => Some(rollout.scenario.holds[number].hold.clone()),
        _ => None,
    };
    Some(Claimant {
        job: rollout.scenario.jobs[launch.group].key().to_string(),
        kind: launch.claim_kind()?,
        tasks,
        is_ignored: rollout.scenario.is_dispensable(launch.group),
        hold,
    })
}
