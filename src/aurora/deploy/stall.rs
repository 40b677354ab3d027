//! Whether one update can wait for ever, whichever of its instances it stops first.

use super::curves::{Curve, Update};
use crate::aurora::filter::{Fill, Limit, Room, nest, reach};
use crate::aurora::job::Strategy;
use crate::model::{PerHost, Progress, Stall};

/// For an update whose end state has room. `rooms` are those of that state.
pub(super) fn find(update: &Update<'_>, now: &Fill, rooms: &PerHost<Room>) -> Option<Stall> {
    let curve = room_by_stops(update, now, rooms);
    let running = update.running.len() as u32;
    let start = Progress::new(running, update.launches);
    // Of the instances that have been started, how many are not sure to have found room.
    let pending = |progress: Progress| {
        let room = curve[(running - progress.to_stop) as usize].saturating_sub(now.unlocated);
        u64::from(update.launches - progress.to_start).saturating_sub(room) as u32
    };

    let strategy = &update.filter.job.strategy;
    let mut progress = start;
    while let Some(step) = strategy.next_step(progress) {
        progress.take(step);
        progress.pending = pending(progress);
    }
    if !progress.has_steps_left() {
        return None;
    }
    let launched = u64::from(update.launches - progress.to_start);
    Some(Stall {
        strategy: strategy.describe(),
        launched,
        stopped: (running - progress.to_stop).into(),
        placed: launched - u64::from(progress.pending),
        queue_that_completes: 1 + u64::from(most_pending(start, pending)),
    })
}

/// The most that are ever pending before the last move, if the update never waits for them.
fn most_pending(mut progress: Progress, pending: impl Fn(Progress) -> u32) -> u32 {
    let mut most = 0;
    while let Some(step) = Strategy::Queue(1).next_step(progress) {
        most = most.max(pending(progress));
        progress.take(step);
        progress.pending = 0;
    }
    most
}

fn room_by_stops(update: &Update<'_>, now: &Fill, rooms: &PerHost<Room>) -> Curve {
    // The job never has more instances than this, so a larger limit is no limit.
    let largest_size = update.launches.max(update.running.len() as u32);
    let mut limits = update.filter.limits.clone();
    limits.retain(|limit| limit.most < largest_size);

    let agents = &update.filter.snapshot.agents;
    let with_room = rooms
        .ids()
        .filter(|&agent| now.is_admitted(agent) && rooms[agent].count() > 0);
    let with_instances = update
        .running
        .iter()
        .map(|task| task.host)
        .filter(|&agent| !agents.is_undescribed(agent));
    if nest(&limits, with_room.chain(with_instances)) {
        update.nested_curve(&limits, rooms, now)
    } else {
        crossing_curve(update, &limits, now)
    }
}

/// Where limits cross, a launch can take a place that shuts out several others.
fn crossing_curve(update: &Update<'_>, limits: &[Limit<'_>], now: &Fill) -> Curve {
    let running = update.running.len() as u64;
    let irreplaceable = update.irreplaceable(limits);
    let one_by_one = match &update.filter.job.strategy {
        Strategy::Queue(_) => true,
        Strategy::Batches(sizes) => sizes.iter().all(|&size| size == 1),
    };
    if irreplaceable == 0 && one_by_one {
        // Each stop opens a place, so a launch succeeds before the update needs the next stop.
        return (now.guaranteed..=now.guaranteed + running).collect();
    }
    // Today's packing, plus the places opened, is one packing. No maximal one is smaller by more
    // than this factor.
    let factor = reach(limits.iter().map(|limit| limit.column)).max(1);
    let today: u64 = now.placed.iter().map(|&count| u64::from(count)).sum();
    let after = |stopped: u64| (today + stopped.saturating_sub(irreplaceable)).div_ceil(factor);
    std::iter::once(now.guaranteed)
        .chain((1..=running).map(after))
        .collect()
}
