//! How much room comes free as running instances stop, in the least helpful order.
//!
//! `/state` has no instance ids, so which instances an update stops first is unknown. A *curve* gives, for each number
//! stopped, room that is there whichever they are.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::capacity::placement::{Fill, Limit, Placer, Room, Tally};
use crate::cluster::{Free, Instance, Kind, Marks, Snapshot, Spare};
use crate::job::Job;
use crate::resources::{Resource, Resources};

/// Combining uneven curves exactly is quadratic, so beyond this many instances they are evened out, on the safe side.
const MOST_COMBINED_EXACTLY: usize = 2_000;

pub type Curve = Vec<u64>;

/// What stopping `tasks` frees on an agent. The task list is older than the offer, and a task that has stopped
/// since is in the offer already, so whatever the offer has grown by is held back.
pub fn given_back<'a>(
    snapshot: &Snapshot,
    agent: usize,
    tasks: impl Iterator<Item = &'a Job>,
) -> Spare {
    let (mut freed, mut spare) = ([Resources::default(); 2], Spare::default());
    for task in tasks {
        let of_kind = &mut freed[snapshot.tier_of(task).kind() as usize];
        *of_kind = *of_kind + snapshot.held_by(task);
    }
    for (kind, freed) in [Kind::Ordinary, Kind::Revocable].into_iter().zip(freed) {
        spare.give(kind, freed.less(snapshot.growth(agent)));
    }
    spare
}

/// [`given_back`] for each agent of `instances`, which must have those of one agent side by side.
pub fn given_back_by_agent(
    snapshot: &Snapshot,
    instances: &[Instance<'_>],
) -> impl Iterator<Item = (usize, Spare)> {
    instances
        .chunk_by(|a, b| a.agent == b.agent)
        .map(|on_agent| {
            let agent = on_agent[0].agent;
            (
                agent,
                given_back(
                    snapshot,
                    agent,
                    on_agent.iter().map(|instance| instance.config),
                ),
            )
        })
}

pub struct Update<'a> {
    pub placer: &'a Placer<'a>,
    pub free: &'a Free,
    pub running: &'a [Instance<'a>],
    pub launches: u64,
}

impl Update<'_> {
    /// The curve where `limits` nest, built from agents up through each limit in turn.
    pub fn nested_curve(&self, limits: &[Limit<'_>], rooms: &[Room], now: &Fill) -> Curve {
        // Agents with no instance of the job have the same room throughout.
        let mut steady: Vec<u64> = (0..rooms.len())
            .map(|agent| {
                if now.is_admitted(agent) {
                    rooms[agent].count().into()
                } else {
                    0
                }
            })
            .collect();
        let mut curves: Vec<(usize, Curve)> = Vec::new();
        for on_agent in self.running.chunk_by(|a, b| a.agent == b.agent) {
            steady[on_agent[0].agent] = 0;
            curves.push((on_agent[0].agent, self.agent_curve(on_agent)));
        }

        for limit in limits {
            let classes = &limit.column.classes;
            let mut groups = BTreeMap::<u32, (usize, Vec<Curve>)>::new();
            for (agent, curve) in
                curves.extract_if(.., |(agent, _)| classes[*agent] != limit.column.lacking())
            {
                groups
                    .entry(classes[agent])
                    .or_insert((agent, Vec::new()))
                    .1
                    .push(curve);
            }
            // A value with running instances takes its steady agents into its curve. Any other stays steady.
            let mut absorbed = vec![None; limit.column.class_count()];
            groups
                .keys()
                .for_each(|&class| absorbed[class as usize] = Some(0));
            let mut left = limit.left(std::iter::empty());
            for (room, &class) in steady.iter_mut().zip(classes) {
                if let Some(absorbed) = &mut absorbed[class as usize] {
                    *absorbed += std::mem::take(room);
                } else {
                    *room = (*room).min(left[class as usize].into());
                    left[class as usize] -= *room as u32;
                }
            }
            for (class, (agent, members)) in groups {
                let mut curve = combine(members, absorbed[class as usize].unwrap_or(0));
                for (still_running, room) in curve.iter_mut().rev().enumerate() {
                    *room = (*room).min(u64::from(limit.most).saturating_sub(still_running as u64));
                }
                curves.push((agent, curve));
            }
        }
        combine(
            curves.into_iter().map(|(_, curve)| curve).collect(),
            steady.iter().sum(),
        )
    }

    /// How many running instances do not leave a place that a new one could take.
    pub fn irreplaceable(&self, limits: &[Limit<'_>]) -> u64 {
        let mut tally = Tally::default();
        self.running
            .iter()
            .for_each(|instance| tally.add(limits, instance.agent, 1));
        let over_limit = |agent: usize| {
            limits.iter().any(|limit| {
                limit
                    .column
                    .values_of(agent)
                    .iter()
                    .any(|&value| tally.count(limit, value) > limit.most)
            })
        };
        let freed = |instance: &Instance<'_>| {
            self.held(instance)
                .less(self.placer.snapshot.growth(instance.agent))
        };
        let stuck = |instance: &&Instance<'_>| {
            over_limit(instance.agent) || self.placer.room_on(instance.agent, freed(instance)) == 0
        };
        self.running.iter().filter(stuck).count() as u64
    }

    pub fn has_described_agent(&self, instance: &Instance<'_>) -> bool {
        !self.placer.snapshot.agents.marks()[instance.agent].contains(Marks::UNDESCRIBED)
    }

    /// Takes the smallest of each resource to come free first.
    fn agent_curve(&self, on_agent: &[Instance<'_>]) -> Curve {
        let (agent, placer) = (on_agent[0].agent, self.placer);
        let mut held: Vec<_> = on_agent
            .iter()
            .map(|instance| self.held(instance))
            .collect();
        if !held.iter().all_equal() {
            for resource in Resource::ALL {
                let rising: Vec<_> = held
                    .iter()
                    .map(|held| held[resource])
                    .sorted_unstable()
                    .collect();
                held.iter_mut()
                    .zip(rising)
                    .for_each(|(held, amount)| held[resource] = amount);
            }
        }
        let (free, growth) = (
            self.free.get(agent).seen_by(placer.demand.kind()),
            placer.snapshot.growth(agent),
        );
        let mut freed = Resources::default();
        let after_each = std::iter::once(Resources::default())
            .chain(held)
            .map(|held| {
                freed = freed + held;
                placer.room_on(agent, free + freed.less(growth)).into()
            });
        after_each.collect()
    }

    /// What a running instance holds, as the new instances see it.
    fn held(&self, instance: &Instance<'_>) -> Resources {
        let (snapshot, mut spare) = (self.placer.snapshot, Spare::default());
        spare.give(
            snapshot.tier_of(instance.config).kind(),
            snapshot.held_by(instance.config),
        );
        spare.seen_by(self.placer.demand.kind())
    }
}

/// The least total over all ways of sharing a number of stops among `curves`, plus `steady`.
fn combine(curves: Vec<Curve>, steady: u64) -> Curve {
    let gains = |curve: &Curve| {
        curve
            .iter()
            .tuple_windows()
            .map(|(before, after)| after - before)
            .collect::<Vec<_>>()
    };
    let stops: usize = curves.iter().map(|curve| curve.len() - 1).sum();
    // Taking the smallest gains first is exact for curves whose gains rise, and errs low for the others.
    let (even, uneven): (Vec<_>, Vec<_>) = curves
        .into_iter()
        .partition(|curve| stops > MOST_COMBINED_EXACTLY || gains(curve).is_sorted());
    let mut combined = vec![steady + even.iter().map(|curve| curve[0]).sum::<u64>()];
    for gain in even.iter().flat_map(gains).sorted_unstable() {
        combined.push(combined[combined.len() - 1] + gain);
    }
    uneven.iter().fold(combined, |combined, curve| {
        let mut least = vec![u64::MAX; combined.len() + curve.len() - 1];
        for (stopped, room) in curve.iter().enumerate() {
            least[stopped..]
                .iter_mut()
                .zip(&combined)
                .for_each(|(least, other)| *least = (room + other).min(*least));
        }
        least
    })
}
