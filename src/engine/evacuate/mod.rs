//! The one what-if: take some hosts away, and place their tasks and the scenario's deploys.
//!
//! A scheduler takes hosts in an order that we cannot know, so a clever packing proves nothing.
//! An evacuation succeeds only if it does so twice: by itself, and in a contest with the claims.
//!
//! By itself, it first goes through quick checks, which find most failures and explain them well:
//! several [`orders`] are [`replay`]ed, and in the worst each deploy must pass the [`gate`]. What
//! passes those, and any contest, is for [`proof`] to settle.

mod gate;
mod leftovers;
mod orders;
mod outcome;
mod rankings;
mod replay;
mod sequence;

use itertools::Itertools;
pub use outcome::{Claimant, Evacuation, GroupOutcome, Obstruction};
pub use rankings::Rankings;

use self::orders::{Order, Orders};
use self::replay::{Replay, replay};
use super::launch::Launch;
use super::proof::{self, Effort, Proof, Run, Turns};
use super::rollout::Rollout;
use super::scenario::{Contest, Scenario};
use crate::model::{HostId, Result, Scheduler, Simulation};

/// Each reason takes a pass over all hosts.
const MOST_STRANDED_GROUPS_EXPLAINED: usize = 100;

/// How much the caller wants to know. It never changes whether the evacuation succeeds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only that. The work ends at the first failure.
    Verdict,
    /// How many tasks of each group are left over in the worst order.
    Counts,
    /// Also why, where the others went, and whether some sequence of jobs would do.
    Reasons,
}

/// The same hosts of the same cluster always meet the same orders, whichever question asks.
pub fn evacuate<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    lost: &[HostId],
    detail: Detail,
) -> Result<Evacuation> {
    let unlocated = scenario.scheduler.unlocated_hosts();
    let lost = lost.iter().chain(unlocated).copied();
    let lost = lost.sorted_unstable().dedup().collect_vec();
    let own = scenario.launches(&lost);
    scenario.restart_without(&lost);
    let contest = scenario.contest(&own)?;
    let claims = contest.as_ref().map(Contest::counts).unwrap_or_default();

    let is_roomy_alone = with_rollout(scenario, &own, proof::is_roomy)?;
    let is_roomy = match &contest {
        Some(contest) if is_roomy_alone => with_contest(scenario, contest, proof::is_roomy)?,
        _ => is_roomy_alone,
    };
    if is_roomy && detail != Detail::Reasons {
        return Ok(Evacuation {
            groups: own
                .iter()
                .map(|launch| GroupOutcome::new(launch, 0))
                .collect(),
            is_proved: true,
            claims,
            ..Evacuation::default()
        });
    }

    // Hosts are ranked before any is lost, so that a ranking serves each evacuation of a scenario.
    scenario.restart_without(&[]);
    scenario.stop_replaced(&own);
    let orders = Orders::choose(scenario, &own, lost.len())?;
    scenario.restart_without(&lost);

    let mut evacuation = try_alone(scenario, &own, &orders, is_roomy_alone, detail)?;
    evacuation.claims = claims;
    if let Some(contest) = contest
        .as_ref()
        .filter(|_| !is_roomy && evacuation.failure().is_none())
    {
        try_with_claims(scenario, contest, &mut evacuation, detail)?;
    }

    let some_order_fails = evacuation.orders_succeeded < evacuation.orders_tried;
    if detail == Detail::Reasons && some_order_fails && own.len() > 1 {
        evacuation.safe_sequence = sequence::find(scenario, &own, contest.as_ref(), &orders)?;
    }
    // A count that ran out of time errs low, and must not pass for an answer.
    scenario.deadline.check()?;
    Ok(evacuation)
}

/// Does `work` on a new rollout. The simulation is left as it was.
fn with_rollout<'a, S: Scheduler, T>(
    scenario: &mut Scenario<'a, S>,
    launches: &[Launch],
    work: impl for<'r> FnOnce(&mut Rollout<'r, 'a, S>) -> Result<T>,
) -> Result<T> {
    let before = scenario.simulation.checkpoint();
    let result = work(&mut Rollout::new(scenario, launches));
    scenario.simulation.rewind(before);
    result
}

fn with_contest<'a, S: Scheduler, T>(
    scenario: &mut Scenario<'a, S>,
    contest: &Contest,
    work: impl for<'r> FnOnce(&mut Rollout<'r, 'a, S>) -> Result<T>,
) -> Result<T> {
    with_rollout(scenario, &contest.launches, |rollout| {
        for &task in &contest.leaving {
            rollout.scenario.simulation.stop(task);
        }
        work(rollout)
    })
}

/// Without claims, so that nothing counts on room that another's update is yet to free.
fn try_alone<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    orders: &Orders,
    is_roomy: bool,
    detail: Detail,
) -> Result<Evacuation> {
    let has_update = own.iter().any(Launch::is_update);
    let (worst, mut evacuation) = replay_all(scenario, own, &orders.to_try, detail)?;
    // A replay stops all old instances first. Without any, it is an order that could really happen.
    let surely_fails = worst.shortfall() > 0 && !has_update;
    if !(surely_fails && detail == Detail::Verdict) {
        gate::check(scenario, own, &worst, &mut evacuation.groups, detail)?;
    }

    let fails = evacuation.failure().is_some();
    // For one launch, the scheduler's own count covers every order.
    let is_settled = match &evacuation.groups[..] {
        [only] => only.is_exact || !fails,
        _ => is_roomy && !fails,
    };
    if surely_fails || is_settled {
        evacuation.is_proved = true;
        return Ok(evacuation);
    }

    with_rollout(scenario, own, |rollout| {
        if !fails {
            let proof = proof::prove(rollout, &mut Effort::default())?;
            return record(&mut evacuation, rollout, proof, |_| has_update, detail);
        }
        // The quick checks err towards no, so a proof overrules them.
        if is_roomy || proof::is_provable(rollout)? {
            Run::new(rollout, 0).finish(rollout)?;
            evacuation.end_with(rollout, |_| false, detail)?;
            evacuation.orders_succeeded = evacuation.orders_tried;
            evacuation.is_proved = true;
        }
        Ok(())
    })?;
    Ok(evacuation)
}

fn try_with_claims<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    contest: &Contest,
    evacuation: &mut Evacuation,
    detail: Detail,
) -> Result<()> {
    let is_proved_alone = evacuation.is_proved;
    with_contest(scenario, contest, |rollout| {
        let start = rollout.mark();
        let proof = proof::prove(rollout, &mut Effort::default())?;
        record(evacuation, rollout, proof, Launch::is_update, detail)?;
        evacuation.is_proved &= is_proved_alone;
        if proof != Proof::Stuck {
            return Ok(());
        }

        let (launches, claimants): (Vec<_>, Vec<_>) =
            outcome::claimants(rollout).into_iter().unzip();
        let waits_for_ours =
            |&launch: &usize| contest.waiting_for_ours.contains(&rollout.group(launch));
        let may_be_a_race = !evacuation.stuck.is_empty() && launches.iter().all(waits_for_ours);
        rollout.rewind(start);
        let is_race = may_be_a_race && completes_if_quickest(rollout)?;
        evacuation.obstruction =
            (!claimants.is_empty()).then_some(Obstruction { claimants, is_race });
        Ok(())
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

/// Adds a proof to an evacuation that has passed so far.
fn record<S: Scheduler>(
    evacuation: &mut Evacuation,
    rollout: &Rollout<'_, '_, S>,
    proof: Proof,
    is_stall: impl Fn(&Launch) -> bool,
    detail: Detail,
) -> Result<()> {
    evacuation.is_proved = proof == Proof::Complete;
    if proof == Proof::Stuck {
        evacuation.orders_tried += 1;
        evacuation.end_with(rollout, is_stall, detail)?;
    }
    Ok(())
}

/// Returns the worst replay, and what it shows. The simulation is left as it was.
fn replay_all<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    launches: &[Launch],
    orders: &[Order],
    detail: Detail,
) -> Result<(Replay, Evacuation)> {
    let before = scenario.simulation.checkpoint();
    scenario.stop_replaced(launches);
    let mut worst = Replay::default();
    let mut orders_tried = 0;
    let mut orders_succeeded = 0;
    for order in orders {
        let replay = replay(scenario, launches, order)?;
        let shortfall = replay.shortfall();
        if orders_tried == 0 || shortfall > worst.shortfall() {
            worst = replay;
        }
        orders_tried += 1;
        if shortfall == 0 {
            orders_succeeded += 1;
        } else if detail == Detail::Verdict {
            break;
        }
    }
    scenario.simulation.rewind(before);

    let outcome = |(launch, &unplaced)| GroupOutcome::new(launch, unplaced);
    let evacuation = Evacuation {
        groups: launches.iter().zip(&worst.unplaced).map(outcome).collect(),
        orders_tried,
        orders_succeeded,
        ..Evacuation::default()
    };
    Ok((worst, evacuation))
}
