//! Settles the contests with claims and holds, and finds out who is in whose way.

use super::{Detail, Evacuation, obstruction, with_contest};
use crate::engine::launch::Launch;
use crate::engine::proof::{self, Effort, Proof, Run, Turns};
use crate::engine::rollout::Rollout;
use crate::engine::scenario::{Contest, Scenario};
use crate::model::{Result, Scheduler};

/// Up to the first that fails. Returns whether none does.
pub(super) fn try_contests<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    contests: &[Contest],
    evacuation: &mut Evacuation,
    detail: Detail,
) -> Result<bool> {
    // Where either we or a hold can lose, it is our own loss that tells the asker what to change.
    let has_protected_hold = |contest: &&Contest| {
        contest
            .launches
            .iter()
            .any(|launch| launch.claim_kind().is_some() && launch.is_required())
    };
    let mut only_ours = contests
        .first()
        .filter(has_protected_hold)
        .filter(|_| detail != Detail::Verdict)
        .cloned();
    only_ours
        .iter_mut()
        .flat_map(|contest| &mut contest.launches)
        .for_each(Launch::unprotect);

    for contest in contests {
        let mut tried = Evacuation {
            groups: evacuation.groups.clone(),
            ..Evacuation::default()
        };
        let proof = try_contest(scenario, contest, &mut tried, detail)?;
        evacuation.is_proved &= proof == Proof::Complete;
        if proof != Proof::Stuck {
            continue;
        }
        let is_only_a_hold_stuck = tried.stuck.is_empty()
            && tried
                .groups
                .iter()
                .zip(&evacuation.groups)
                .all(|(now, before)| now.shortfall <= before.shortfall);
        if let Some(only_ours) = only_ours.as_ref().filter(|_| is_only_a_hold_stuck) {
            try_contest(scenario, only_ours, &mut tried, detail)?;
        }
        evacuation.orders_tried += 1;
        evacuation.groups = tried.groups;
        evacuation.stuck.extend(tried.stuck);
        evacuation.obstruction = tried.obstruction.or(evacuation.obstruction.take());
        return Ok(false);
    }
    Ok(true)
}

/// If it is stuck, `evacuation` is given the order in which it is.
fn try_contest<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    contest: &Contest,
    evacuation: &mut Evacuation,
    detail: Detail,
) -> Result<Proof> {
    with_contest(scenario, contest, |rollout| {
        let start = rollout.mark();
        let proof = proof::prove(rollout, &mut Effort::default())?;
        if proof != Proof::Stuck {
            return Ok(proof);
        }
        evacuation.end_with(rollout, Launch::is_update, detail)?;

        let (launches, mut obstruction) = obstruction::of(rollout);
        let waits_for_ours =
            |&launch: &usize| contest.waiting_for_ours.contains(&rollout.group(launch));
        let may_be_a_race = !evacuation.stuck.is_empty()
            && !launches.is_empty()
            && launches.iter().all(waits_for_ours);
        rollout.rewind(start);
        if let Some(obstruction) = obstruction.as_mut().filter(|_| may_be_a_race) {
            obstruction.is_race = completes_if_quickest(rollout)?;
        }
        evacuation.obstruction = obstruction;
        Ok(proof)
    })
}

/// Whether all goes well if our new instances always get the first try, and the claims only what
/// those leave.
fn completes_if_quickest<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
    let is_lasting = |&launch: &usize| rollout.launches[launch].expiry.is_none();
    let lasting = rollout.all().filter(is_lasting);
    let (own, claims): (Vec<_>, Vec<_>) =
        lasting.partition(|&launch| rollout.launches[launch].is_required());

    let mut run = Run::new(rollout, 0);
    loop {
        let mut has_moved = false;
        for &launch in &own {
            while run.step(rollout, launch) {
                has_moved = true;
            }
            while run.place(rollout, launch) {
                has_moved = true;
            }
        }
        if !(run.round(rollout, &claims, Turns::AsFarAsItCan)? || has_moved) {
            return Ok(!own.iter().any(|&launch| rollout.is_unfinished(launch)));
        }
    }
}
