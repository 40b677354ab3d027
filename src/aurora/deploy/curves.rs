//! How much room comes free as running instances stop, in the least helpful order.
//!
//! Without instance ids, or where an SLA holds stops back, it is unknown which come first. A
//! *curve* gives, for each number stopped, room that is there whichever they are. With 1 place free
//! and two instances that each leave one, it is `[1, 2, 3]`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Supply;
use crate::aurora::filter::{Fill, Filter, Room, Tally};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::model::{Diff, HostId, Limit, PerHost, Task};

/// Combining uneven curves exactly is quadratic, so beyond this many instances they are evened
/// out, on the safe side.
const MOST_COMBINED_EXACTLY: usize = 2_000;

pub type Curve = Vec<u64>;

pub struct Update<'a> {
    pub filter: &'a Filter<'a>,
    pub supply: Supply<'a>,
    pub diff: &'a Diff,
    /// The tasks that it stops, in order of agent.
    pub leaving: &'a [Task],
    /// The agent of each other instance of the job.
    pub staying: &'a [HostId],
}

impl Update<'_> {
    /// The curve where `limits` nest, built from agents up through each limit in turn.
    pub fn nested_curve(&self, limits: &[Limit<'_>], rooms: &PerHost<Room>, now: &Fill) -> Curve {
        // Agents with no instance of the job have the same room throughout.
        let room_of = |(agent, room): (HostId, &Room)| {
            if now.is_admitted(agent) {
                room.count().into()
            } else {
                0
            }
        };
        let mut steady: PerHost<u64> = rooms.with_ids().map(room_of).collect();
        // Each curve goes with one agent of those that it covers, which tells its values.
        let mut curves: Vec<(HostId, Curve)> = Vec::new();
        for on_agent in self.leaving.chunk_by(|a, b| a.host == b.host) {
            let agent = on_agent[0].host;
            steady[agent] = 0;
            curves.push((agent, self.agent_curve(on_agent)));
        }
        for limit in limits {
            apply_limit(limit, self.staying, &mut curves, &mut steady);
        }
        let curves = curves.into_iter().map(|(_, curve)| curve).collect();
        combine(curves, steady.iter().sum())
    }

    /// How many running instances do not leave a place that a new one could take.
    pub fn irreplaceable(&self, limits: &[Limit<'_>]) -> u64 {
        let mut tally = Tally::default();
        for task in self.leaving {
            tally.add(limits, task.host, 1);
        }
        for &agent in self.staying {
            tally.add(limits, agent, 1);
        }
        let is_over = |limit: &Limit<'_>, agent| {
            let values = limit.column.values_of(agent);
            values
                .iter()
                .any(|&value| tally.count(limit, value) > limit.most)
        };
        let is_irreplaceable = |task: &&Task| {
            let freed = self.held(task).less(self.debt(task.host));
            limits.iter().any(|limit| is_over(limit, task.host))
                || self.filter.room_on(task.host, freed) == 0
        };
        self.leaving.iter().filter(is_irreplaceable).count() as u64
    }

    /// Takes the smallest amount of each resource to come free first.
    fn agent_curve(&self, on_agent: &[Task]) -> Curve {
        let agent = on_agent[0].host;
        let mut held: Vec<_> = on_agent.iter().map(|task| self.held(task)).collect();
        if !held.iter().all_equal() {
            for resource in ResourceType::ALL {
                let rising = held.iter().map(|held| held[resource]).sorted_unstable();
                for (held, amount) in held.iter_mut().zip(rising) {
                    held[resource] = amount;
                }
            }
        }
        let free = self
            .supply
            .free
            .get(agent)
            .seen_by(self.filter.request.kind);
        let debt = self.debt(agent);
        let mut curve = vec![self.filter.room_on(agent, free).into()];
        let mut freed = ResourceBag::default();
        for held in held {
            freed = freed + held;
            curve.push(self.filter.room_on(agent, free + freed.less(debt)).into());
        }
        curve
    }

    /// What a running instance holds, as the new instances see it.
    pub(super) fn held(&self, task: &Task) -> ResourceBag {
        self.filter
            .snapshot
            .held_by(task.config)
            .seen_by(self.filter.request.kind)
    }

    pub(super) fn debt(&self, agent: HostId) -> ResourceBag {
        (self.supply.debt)(agent).seen_by(self.filter.request.kind)
    }
}

/// Joins the curves within each value of a limit into one, and caps that and the steady room.
fn apply_limit(
    limit: &Limit<'_>,
    staying: &[HostId],
    curves: &mut Vec<(HostId, Curve)>,
    steady: &mut [u64],
) {
    let classes = &limit.column.classes;
    let mut by_value = BTreeMap::<u32, (HostId, Vec<Curve>)>::new();
    for (agent, curve) in
        curves.extract_if(.., |(agent, _)| classes[*agent] != limit.column.lacking())
    {
        let (_, members) = by_value
            .entry(classes[agent])
            .or_insert((agent, Vec::new()));
        members.push(curve);
    }

    // A value with running instances takes its steady agents into its curve. Any other stays
    // steady.
    let mut absorbed = vec![None; limit.column.class_count()];
    for &class in by_value.keys() {
        absorbed[class as usize] = Some(0);
    }
    let mut left = limit.left(staying);
    for (room, &class) in steady.iter_mut().zip(classes.iter()) {
        if let Some(absorbed) = &mut absorbed[class as usize] {
            *absorbed += std::mem::take(room);
        } else {
            *room = (*room).min(left[class as usize].into());
            left[class as usize] -= *room as u32;
        }
    }

    for (class, (agent, members)) in by_value {
        let mut curve = combine(members, absorbed[class as usize].unwrap_or(0));
        for (still_running, room) in curve.iter_mut().rev().enumerate() {
            let allowed = u64::from(left[class as usize]).saturating_sub(still_running as u64);
            *room = allowed.min(*room);
        }
        curves.push((agent, curve));
    }
}

/// The least total over all ways of sharing a number of stops among `curves`, plus `steady`.
fn combine(curves: Vec<Curve>, steady: u64) -> Curve {
    let stops: usize = curves.iter().map(|curve| curve.len() - 1).sum();
    // Taking the smallest gains first is exact for curves whose gains rise, and errs low for the
    // others.
    let is_even = |curve: &Curve| stops > MOST_COMBINED_EXACTLY || gains(curve).is_sorted();
    let (even, uneven): (Vec<_>, Vec<_>) = curves.into_iter().partition(is_even);

    let mut room = steady + even.iter().map(|curve| curve[0]).sum::<u64>();
    let mut combined = vec![room];
    for gain in even.iter().flat_map(|curve| gains(curve)).sorted_unstable() {
        room += gain;
        combined.push(room);
    }
    uneven.iter().fold(combined, |combined, curve| {
        combine_exactly(&combined, curve)
    })
}

fn gains(curve: &[u64]) -> impl Iterator<Item = u64> {
    curve.windows(2).map(|pair| pair[1] - pair[0])
}

fn combine_exactly(first: &[u64], second: &[u64]) -> Curve {
    let mut least = vec![u64::MAX; first.len() + second.len() - 1];
    for (stopped_in_second, room_in_second) in second.iter().enumerate() {
        for (least, room_in_first) in least[stopped_in_second..].iter_mut().zip(first) {
            *least = (room_in_first + room_in_second).min(*least);
        }
    }
    least
}
