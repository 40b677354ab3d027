//! Whether one update can wait for ever.

use super::curves::{Curve, Update};
use crate::aurora::diff::next_step;
use crate::aurora::filter::{Fill, Room, nest, reach};
use crate::aurora::job::Strategy;
use crate::model::{Diff, Limit, PerHost, Progress, Stall};

/// For an update whose end state has room. `rooms` are those of that state. Also returns whether a
/// stall is sure to be possible.
pub(super) fn find(
    update: &Update<'_>,
    now: &Fill,
    rooms: &PerHost<Room>,
) -> (Option<Stall>, bool) {
    let &Update { filter, diff, .. } = update;
    let (curve, is_exact) = room_by_stops(update, now, rooms);
    let start = Progress::new(diff);
    let stopped = |progress: Progress| start.to_stop - progress.to_stop;
    let started = |progress: Progress| u64::from(start.to_start - progress.to_start);
    // Of the instances that have been started, how many are not sure to have found room.
    let pending = |progress: Progress| {
        let room = curve[stopped(progress) as usize].saturating_sub(now.unlocated);
        started(progress).saturating_sub(room) as u32
    };

    let mut progress = start;
    while let Some(step) = next_step(filter.job, &filter.snapshot.policy, progress) {
        progress.take(step, diff);
        progress.pending = pending(progress);
    }
    let stall = progress.has_steps_left().then(|| Stall {
        strategy: filter.job.strategy.describe(),
        launched: started(progress),
        stopped: stopped(progress).into(),
        placed: started(progress) - u64::from(progress.pending),
        way_out: Some(format!(
            "a queue of {}",
            1 + u64::from(most_pending(diff, pending))
        )),
        is_suspected: false,
        is_sla_aware: filter.job.is_sla_aware,
    });
    (stall, is_exact)
}

/// The most that are ever pending before the last move, if the update never waits for them.
fn most_pending(diff: &Diff, pending: impl Fn(Progress) -> u32) -> u32 {
    let mut progress = Progress::new(diff);
    let mut most = 0;
    while let Some(step) = Strategy::Queue(1).next_step(progress, 1) {
        most = most.max(pending(progress));
        progress.take(step, diff);
        progress.pending = 0;
    }
    most
}

/// Also returns whether the curve is exact.
fn room_by_stops(update: &Update<'_>, now: &Fill, rooms: &PerHost<Room>) -> (Curve, bool) {
    let diff = update.diff;
    // The job never has more instances than this, so a larger limit is no limit.
    let largest_size = update.staying.len() + diff.old.len() + diff.creates as usize;
    let mut limits = update.filter.limits.clone();
    limits.retain(|limit| (limit.most as usize) < largest_size);

    let agents = &update.filter.snapshot.agents;
    let with_room = rooms
        .ids()
        .filter(|&agent| now.is_admitted(agent) && rooms[agent].count() > 0);
    if diff.is_ordered && nest(&limits, with_room.clone()) {
        return (update.ordered_curve(&limits, rooms, now), true);
    }

    let with_instances = update
        .leaving
        .iter()
        .map(|task| task.host)
        .filter(|&agent| !agents.is_undescribed(agent));
    let is_nested = nest(&limits, with_room.chain(with_instances));
    let curve = if is_nested {
        update.nested_curve(&limits, rooms, now)
    } else {
        crossing_curve(update, &limits, now)
    };
    // Those that free nothing are taken to go first.
    let without_place = diff.old.len() - update.leaving.len();
    ([vec![curve[0]; without_place], curve].concat(), is_nested)
}

/// Where limits cross, a launch can take a place that shuts out several others.
fn crossing_curve(update: &Update<'_>, limits: &[Limit<'_>], now: &Fill) -> Curve {
    let running = update.leaving.len() as u64;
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
