//! Questions about a later moment: a deploy's turn in a sequence, or the time when all are done.
//!
//! What has happened by then is not replayed. The old instances of a finished deploy are gone, and
//! its new ones are rivals that may be wherever hurts most.

use itertools::Itertools;

use super::contests::try_contests;
use super::{Detail, Evacuation, with_contest, with_rollout};
use crate::engine::launch::{Launch, Origin};
use crate::engine::proof::Run;
use crate::engine::scenario::{Contest, Contests, Scenario};
use crate::model::{ClaimKind, Diff, Result, Scheduler, Simulation};

/// Each deploy has to finish in its turn.
pub(super) fn one_after_another<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    contests: &Contests,
    detail: Detail,
) -> Result<Evacuation> {
    let mut evacuation = Evacuation::proved(own);
    if detail == Detail::Reasons {
        place_in_turn(scenario, own, &mut evacuation)?;
    }
    let alone = Contest::without_rivals(own);
    // A drain with no deploy has one turn all the same.
    for turn in 0..deploys(own).max(1) {
        let each = [&alone].into_iter().chain(&contests.each);
        let staged = each.map(|contest| at_turn(contest, turn)).collect_vec();
        let succeeds = try_stage(scenario, &staged, &mut evacuation, detail)?;
        if !succeeds && detail == Detail::Verdict {
            break;
        }
    }
    evacuation.orders_tried = 1;
    evacuation.orders_succeeded = evacuation.failure().is_none().into();
    Ok(evacuation)
}

/// For an evacuation that succeeds: each job must then have room for its spare instances.
pub(super) fn with_spare<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    contests: &Contests,
    evacuation: &mut Evacuation,
) -> Result<()> {
    let spare = scenario.spare;
    let alone = Contest::without_rivals(own);
    let each = [&alone].into_iter().chain(&contests.each);
    let staged = each
        .map(|contest| when_all_are_done(contest, spare))
        .collect_vec();

    let mut grown = Evacuation::proved(own);
    if try_stage(scenario, &staged, &mut grown, Detail::Counts)? {
        evacuation.is_proved &= grown.is_proved;
        return Ok(());
    }
    let groups = &grown.groups[..deploys(own)];
    let short = groups.iter().filter(|group| group.shortfall > 0);
    evacuation.spare_missing = short
        .map(|group| (group.group, group.shortfall.min(spare.into())))
        .collect();
    if evacuation.spare_missing.is_empty() {
        // The spare instances fit, by taking the room of something else that needs it.
        evacuation
            .spare_missing
            .extend(groups.iter().map(|group| (group.group, 1)));
    }
    evacuation.obstruction = grown.obstruction;
    Ok(())
}

/// The first contest has no claims. The scheduler's own count comes first, since it is exact and
/// explains best.
fn try_stage<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    contests: &[Contest],
    evacuation: &mut Evacuation,
    detail: Detail,
) -> Result<bool> {
    let alone = &contests[0];
    let mut passes = true;
    with_contest(scenario, alone, |rollout| {
        let is_deploy = |(launch, _): &(&Launch, _)| launch.origin == Origin::Deploy;
        let deploys = alone
            .launches
            .iter()
            .zip(&mut evacuation.groups)
            .filter(is_deploy)
            .collect_vec();
        for (launch, outcome) in deploys {
            rollout.scenario.deadline.check()?;
            let fit = rollout.simulation().fit(launch.group, &launch.diff);
            passes &= fit.failure().is_none();
            outcome.shortfall = fit.shortfall;
            outcome.stall = fit.stall;
            outcome.capacity = Some(fit.end);
        }
        Ok(())
    })?;
    let is_counted = alone
        .launches
        .iter()
        .filter(|launch| !launch.diff.is_empty())
        .at_most_one()
        .is_ok_and(|only| only.is_none_or(|only| only.origin == Origin::Deploy));
    Ok(passes
        && try_contests(
            scenario,
            &contests[usize::from(is_counted)..],
            evacuation,
            detail,
        )?)
}

fn deploys(own: &[Launch]) -> usize {
    own.iter()
        .take_while(|launch| launch.origin == Origin::Deploy)
        .count()
}

fn at_turn(contest: &Contest, turn: usize) -> Contest {
    let mut staged = contest.clone();
    for (number, launch) in staged.launches.iter_mut().enumerate() {
        match (launch.origin, &launch.expiry) {
            (Origin::Deploy, _) if number < turn => {
                staged.leaving.extend(launch.diff.stops());
                launch.origin = Origin::OutOfTurn;
                launch.diff = Diff::adding(launch.diff.starts());
            }
            (Origin::Deploy, _) if number > turn => {
                launch.origin = Origin::OutOfTurn;
                launch.diff = Diff::default();
            }
            (Origin::LeftPending(deploy), _) if deploy > turn => {
                launch.origin = Origin::Claim(ClaimKind::Pending)
            }
            (_, Some(expiry)) if expiry.update != turn => {
                if expiry.update < turn {
                    launch.diff = Diff::default();
                }
                launch.expiry = None;
            }
            _ => {}
        }
    }
    staged
}

fn when_all_are_done(contest: &Contest, spare: u32) -> Contest {
    let mut staged = contest.clone();
    for launch in &mut staged.launches {
        if launch.origin == Origin::Deploy {
            staged.leaving.extend(launch.diff.stops());
            launch.diff = Diff::adding(launch.diff.starts().saturating_add(spare));
        } else if launch.expiry.take().is_some() {
            launch.diff = Diff::default();
        }
    }
    staged
}

/// Gives each group the hosts of one run of the sequence.
fn place_in_turn<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    evacuation: &mut Evacuation,
) -> Result<()> {
    with_rollout(scenario, own, |rollout| {
        let mut run = Run::new(rollout, 0);
        for launch in rollout.all() {
            rollout.scenario.deadline.check()?;
            while run.step(rollout, launch) || run.place(rollout, launch) {}
        }
        for step in &rollout.moves {
            evacuation.groups[step.launch]
                .hosts
                .push((step.host, step.count));
        }
        Ok(())
    })
}
