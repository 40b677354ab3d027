//! The one what-if: take some hosts away, and place their tasks and the scenario's deploys.
//!
//! A scheduler takes hosts in an order that we cannot know, so a clever packing proves nothing.
//! An evacuation succeeds only if it passes all three of these:
//!
//! 1. Each of several [`orders`] places every task when it is [`replay`]ed.
//! 2. In the worst of them, each deploy passes the [`gate`] with everything else placed.
//! 3. The updates do not get stuck when they [`rollout`] side by side.

mod gate;
mod leftovers;
mod orders;
mod rankings;
mod replay;

use itertools::Itertools;
pub use rankings::Rankings;

use self::orders::{Order, Orders};
use self::replay::{Replay, replay};
use super::rollout::rollout;
use super::scenario::{Launch, Scenario};
use crate::model::{Capacity, Cause, GroupId, HostId, Result, Scheduler, Simulation, Stall};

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

pub struct Evacuation {
    /// In the worst order. Those of the deploys come first.
    pub groups: Vec<GroupOutcome>,
    pub orders_tried: u32,
    pub orders_succeeded: u32,
    /// The groups that can wait for ever when all are launched side by side.
    pub stuck: Vec<GroupId>,
    /// If only some orders succeed: a sequence of the groups that does, whichever hosts each takes.
    pub safe_sequence: Option<Vec<GroupId>>,
}

pub struct GroupOutcome {
    pub group: GroupId,
    pub wanted: u32,
    pub shortfall: u64,
    pub stall: Option<Stall>,
    /// What stops the next task. With [`Detail::Reasons`], for deploys and the most stranded
    /// groups.
    pub capacity: Option<Capacity>,
    /// Where its tasks went, with [`Detail::Reasons`]. A host may be listed twice.
    pub hosts: Vec<(HostId, u32)>,
}

impl Evacuation {
    pub fn failure(&self) -> Option<Cause> {
        if self.groups.iter().any(|group| group.shortfall > 0) {
            return Some(Cause::Capacity);
        }
        let stalls = self.groups.iter().any(|group| group.stall.is_some());
        (stalls || !self.stuck.is_empty()).then_some(Cause::Stall)
    }
}

/// The same hosts of the same cluster always meet the same orders, whichever question asks.
pub fn evacuate<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    lost: &[HostId],
    detail: Detail,
) -> Result<Evacuation> {
    let unlocated = scenario.scheduler.unlocated_hosts();
    let lost: Vec<_> = lost
        .iter()
        .chain(unlocated)
        .copied()
        .sorted_unstable()
        .dedup()
        .collect();
    let launches = scenario.launches(&lost);

    // Hosts are ranked before any is lost, so that a ranking serves each evacuation of a scenario.
    scenario.restart_without(&[]);
    scenario.stop_replaced(&launches);
    let orders = Orders::choose(scenario, &launches, lost.len())?;

    scenario.restart_without(&lost);
    let (worst, mut evacuation) = replay_all(scenario, &launches, &orders.to_try, detail)?;
    if detail == Detail::Verdict && evacuation.failure().is_some() {
        return Ok(evacuation);
    }
    gate::check(scenario, &launches, &worst, &mut evacuation.groups, detail)?;
    if evacuation.failure().is_none() {
        evacuation.stuck = rollout(scenario, &launches)?;
    }
    let some_order_fails = evacuation.orders_succeeded < evacuation.orders_tried;
    if detail == Detail::Reasons && some_order_fails && launches.len() > 1 {
        evacuation.safe_sequence = find_safe_sequence(scenario, &launches, &orders)?;
    }
    // A count that ran out of time errs low, and must not pass for an answer.
    scenario.deadline.check()?;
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

    let outcome = |(launch, &unplaced): (&Launch, &u32)| GroupOutcome {
        group: launch.group,
        wanted: launch.size.launches(),
        shortfall: unplaced.into(),
        stall: None,
        capacity: None,
        hosts: Vec::new(),
    };
    let groups = launches.iter().zip(&worst.unplaced).map(outcome).collect();
    let evacuation = Evacuation {
        groups,
        orders_tried,
        orders_succeeded,
        stuck: Vec::new(),
        safe_sequence: None,
    };
    Ok((worst, evacuation))
}

fn find_safe_sequence<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    launches: &[Launch],
    orders: &Orders,
) -> Result<Option<Vec<GroupId>>> {
    // A job that goes first cannot count on the room that a later update gives back.
    let replacing_nothing = |launch: &Launch| Launch {
        replaces: Vec::new(),
        ..launch.clone()
    };
    let launches: &[Launch] = &launches.iter().map(replacing_nothing).collect::<Vec<_>>();
    for sequence in &orders.sensible_sequences {
        let in_sequence = |order: &Order| Order {
            sequence: sequence.clone(),
            ..order.clone()
        };
        let variants: Vec<_> = orders.to_try.iter().map(in_sequence).collect();
        let (worst, _) = replay_all(scenario, launches, &variants, Detail::Verdict)?;
        if worst.shortfall() == 0 {
            return Ok(Some(
                sequence
                    .iter()
                    .map(|&number| launches[number].group)
                    .collect(),
            ));
        }
    }
    Ok(None)
}
