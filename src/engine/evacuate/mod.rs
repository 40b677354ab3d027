//! The one what-if: take some hosts away, and place their tasks and the scenario's deploys.
//!
//! A scheduler takes hosts in an order that we cannot know, so a clever packing proves nothing. An
//! evacuation succeeds only if it does so twice: by itself, and in a contest with the claims and
//! holds. A sequence, and room to spare, are checked in [`stages`].
//!
//! By itself, it first goes through quick checks, which find most failures and explain them well:
//! several [`orders`] are [`replay`]ed, and in the worst each deploy must pass the [`gate`]. What
//! passes those, and any contest, is for [`proof`] to settle.

mod contests;
mod gate;
mod leftovers;
mod obstruction;
mod orders;
mod outcome;
mod rankings;
mod replay;
mod sequence;
mod stages;

use itertools::Itertools;
pub use obstruction::{Claimant, Obstruction};
pub use outcome::{Evacuation, GroupOutcome};
pub use rankings::Rankings;

use self::contests::try_contests;
use self::orders::{Order, Orders};
use self::replay::{Replay, replay};
use super::launch::Launch;
use super::proof::{self, Effort, Proof, Run};
use super::rollout::Rollout;
use super::scenario::{Contest, Contests, Scenario};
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

/// Where the orders of the question's own launches are searched.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Search {
    /// The bound has covered them.
    Needless,
    Here,
    InContests,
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
    let contests = scenario.contests(&own)?;

    let is_roomy_alone = with_rollout(scenario, &own, proof::is_roomy)?;
    let mut is_roomy = is_roomy_alone;
    for contest in &contests.each {
        is_roomy = is_roomy && with_contest(scenario, contest, proof::is_roomy)?;
    }
    let mut evacuation = if is_roomy && detail != Detail::Reasons {
        Evacuation::proved(&own)
    } else if scenario.is_sequence && !is_roomy {
        stages::one_after_another(scenario, &own, &contests, detail)?
    } else {
        let open_contests = (!is_roomy).then_some(&contests);
        side_by_side(scenario, &own, is_roomy_alone, open_contests, detail)?
    };
    evacuation.claims = contests.counts();
    evacuation.is_proved &= is_roomy || contests.are_complete;
    if scenario.spare > 0 && evacuation.failure().is_none() {
        stages::with_spare(scenario, &own, &contests, &mut evacuation)?;
    }
    // A count that ran out of time errs low, and must not pass for an answer.
    scenario.deadline.check()?;
    Ok(evacuation)
}

/// `contests` are left out if the bound has settled them.
fn side_by_side<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    is_roomy_alone: bool,
    contests: Option<&Contests>,
    detail: Detail,
) -> Result<Evacuation> {
    // Hosts are ranked before any is lost, so that a ranking serves each evacuation of a scenario.
    let lost = scenario.lost.clone();
    scenario.restart_without(&[]);
    scenario.stop_replaced(own);
    let orders = Orders::choose(scenario, own, lost.len())?;
    scenario.restart_without(&lost);

    let contests = contests.map_or(&[][..], |contests| &contests.each);
    // Claims that free nothing only make it harder, so one search of the orders can do for both.
    let frees_nothing = |contest: &Contest| !contest.launches.iter().any(Launch::is_update);
    let searches_once =
        orders.has_many_tasks && !contests.is_empty() && contests.iter().all(frees_nothing);

    let search = match (is_roomy_alone, searches_once) {
        (true, _) => Search::Needless,
        (false, true) => Search::InContests,
        (false, false) => Search::Here,
    };
    let mut evacuation = try_alone(scenario, own, &orders, search, detail)?;
    if evacuation.failure().is_none() {
        let succeeds = try_contests(scenario, contests, &mut evacuation, detail)?;
        if !succeeds && search == Search::InContests && detail != Detail::Verdict {
            // The claims may not be to blame.
            let alone = try_alone(scenario, own, &orders, Search::Here, detail)?;
            if alone.failure().is_some() {
                evacuation = alone;
            }
        }
    }

    let some_order_fails = evacuation.orders_succeeded < evacuation.orders_tried;
    if detail == Detail::Reasons && some_order_fails && own.len() > 1 {
        evacuation.safe_sequence = sequence::find(scenario, own, contests.first(), &orders)?;
    }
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
    let before = scenario.simulation.checkpoint();
    for &task in &contest.leaving {
        scenario.simulation.stop(task);
    }
    let result = with_rollout(scenario, &contest.launches, work);
    scenario.simulation.rewind(before);
    result
}

/// Without claims, so that nothing counts on room that another's update is yet to free.
fn try_alone<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    own: &[Launch],
    orders: &Orders,
    search: Search,
    detail: Detail,
) -> Result<Evacuation> {
    let has_update = own.iter().any(Launch::is_update);
    let (worst, mut evacuation) = replay_all(scenario, own, &orders.to_try, detail)?;
    // A replay stops all old instances first. Without any, it is an order that could really happen.
    let surely_fails = worst.shortfall() > 0 && !has_update;
    if !(surely_fails && detail == Detail::Verdict) {
        gate::check(scenario, own, &worst, &mut evacuation.groups, detail)?;
    }

    let groups = evacuation.groups.iter_mut();
    let suspected = groups
        .map(|group| group.stall.take_if(|stall| stall.is_suspected))
        .collect_vec();
    let has_suspicion = suspected.iter().any(Option::is_some);
    let fails = evacuation.failure().is_some();
    // For one launch, the scheduler's own count covers every order.
    let is_settled = match &evacuation.groups[..] {
        _ if has_suspicion && !fails => false,
        [only] => only.is_exact || !fails,
        _ => search != Search::Here && !fails,
    };
    if surely_fails || is_settled {
        evacuation.is_proved = true;
        return Ok(evacuation);
    }

    with_rollout(scenario, own, |rollout| {
        if !fails {
            let proof = proof::prove(rollout, &mut Effort::default())?;
            evacuation.is_proved = proof == Proof::Complete;
            if proof == Proof::Stuck {
                evacuation.orders_tried += 1;
                evacuation.end_with(rollout, |_| has_update, detail)?;
                evacuation.confirm_stalls(suspected);
            }
            return Ok(());
        }
        // The quick checks err towards no, so a proof overrules them.
        if search == Search::Needless || proof::is_provable(rollout)? {
            Run::new(rollout, 0).finish(rollout)?;
            evacuation.end_with(rollout, |_| false, detail)?;
            evacuation.orders_succeeded = evacuation.orders_tried;
            evacuation.is_proved = true;
        }
        Ok(())
    })?;
    Ok(evacuation)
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
