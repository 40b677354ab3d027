//! Replays an update in Aurora's order: create the new instances, replace the existing ones, remove the surplus.

use super::release::{Curve, Update};
use crate::capacity::placement::{Fill, Limit, Room, nest, reach};
use crate::job::Strategy;

/// The point at which an update may wait for ever.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub launched: u64,
    pub stopped: u64,
    /// How many of the launched are sure to have found room.
    pub placed: u64,
    /// The smallest queue that gets through.
    pub queue_that_completes: u64,
}

/// `rooms` are those of the end state.
pub(super) fn replay(update: &Update<'_>, now: &Fill, rooms: &[Room]) -> Option<Stall> {
    let (launches, running) = (update.launches, update.running.len() as u64);
    let steps = launches.max(running);
    let strategy = &update.placer.demand.job.strategy;

    // The job never has more than `steps` instances, so a larger limit is no limit.
    let limits: Vec<_> = update
        .placer
        .limits
        .iter()
        .copied()
        .filter(|limit| u64::from(limit.most) < steps)
        .collect();
    let with_room =
        (0..rooms.len()).filter(|&agent| now.is_admitted(agent) && rooms[agent].count() > 0);
    let with_instances = update
        .running
        .iter()
        .filter(|old| update.has_described_agent(old))
        .map(|old| old.agent);
    let curve = if nest(&limits, with_room.chain(with_instances)) {
        update.nested_curve(&limits, rooms, now)
    } else {
        crossing_curve(update, &limits, now)
    };

    let after = |step: u64| {
        let (launched, stopped) = (step.min(launches), step.saturating_sub(steps - running));
        let placed = curve[stopped as usize]
            .saturating_sub(now.unlocated)
            .min(launched);
        Stall {
            launched,
            stopped,
            placed,
            queue_that_completes: 0,
        }
    };
    let waiting = |step: u64| after(step).launched - after(step).placed;
    // After the last step the end state holds, which has room.
    let stalled_at = match strategy {
        Strategy::Queue(size) => (1..steps).find(|&step| waiting(step) >= u64::from(*size)),
        Strategy::Batches(sizes) => {
            let sizes = sizes.iter().chain(sizes.last().into_iter().cycle());
            let batch_ends = sizes.scan(0, |end, &size| {
                *end += u64::from(size);
                Some(*end)
            });
            batch_ends
                .take_while(|&end| end < steps)
                .find(|&end| waiting(end) > 0)
        }
    }?;
    Some(Stall {
        queue_that_completes: 1 + (1..steps).map(waiting).max().unwrap_or(0),
        ..after(stalled_at)
    })
}

/// Where limits cross, a launch can take a place that shuts out several others.
fn crossing_curve(update: &Update<'_>, limits: &[Limit<'_>], now: &Fill) -> Curve {
    let (running, irreplaceable) = (update.running.len() as u64, update.irreplaceable(limits));
    let one_by_one = match &update.placer.demand.job.strategy {
        Strategy::Queue(_) => true,
        Strategy::Batches(sizes) => sizes.iter().all(|&size| size == 1),
    };
    if irreplaceable == 0 && one_by_one {
        // Each stop opens a place, so a launch succeeds before the update needs the next stop.
        return (now.guaranteed..=now.guaranteed + running).collect();
    }
    // Today's packing, plus the places opened, is one packing. No maximal one is smaller by more than this factor.
    let factor = reach(limits.iter().map(|limit| limit.column)).max(1);
    let today: u64 = now.placed.iter().map(|&count| u64::from(count)).sum();
    let after = |stopped: u64| (today + stopped.saturating_sub(irreplaceable)).div_ceil(factor);
    std::iter::once(now.guaranteed)
        .chain((1..=running).map(after))
        .collect()
}
