//! Proven bounds on the maximal packings of one part. Each function's comment is its proof.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Packing;
use crate::model::Deadline;

/// A maximum flow is not linear, so it is left out of larger parts.
const MOST_ITEMS_IN_A_FLOW: usize = 5_000;
/// The bounds by family are tried on this many of the tightest.
const MOST_FAMILIES: usize = 4;

impl Packing {
    pub(super) fn bounds(&self, deadline: Deadline<'_>) -> (u64, u64) {
        let mut families: Vec<_> = self
            .families()
            .into_iter()
            .take_while_inclusive(|_| !deadline.has_passed())
            .map(|family| (self.most_by(family), family))
            .collect();
        families.sort_unstable();
        families.truncate(MOST_FAMILIES);
        let (Some(&(mut upper, tightest)), greedy) = (families.first(), self.greedy()) else {
            return (0, 0);
        };
        if greedy < upper && self.items.len() <= MOST_ITEMS_IN_A_FLOW {
            upper = upper.min(self.most_by_flow(
                tightest,
                families.get(1).map_or(tightest, |&(_, next)| next),
            ));
        }
        let by_family = families
            .iter()
            .take_while(|_| !deadline.has_passed())
            .map(|&(_, family)| self.fewest_by(family, greedy));
        (
            by_family.fold(
                self.fewest_by_exchange(greedy).max(self.fewest_by_waste()),
                u64::max,
            ),
            upper,
        )
    }

    /// The size of one maximal packing.
    fn greedy(&self) -> u64 {
        let mut left: Vec<_> = self.groups.iter().map(|group| group.cap).collect();
        let place = |item: &super::Item| {
            let count = item
                .groups
                .iter()
                .map(|&group| left[group as usize])
                .fold(item.room, u64::min);
            item.groups
                .iter()
                .for_each(|&group| left[group as usize] -= count);
            count
        };
        self.items.iter().map(place).sum()
    }

    /// Ignoring all groups but one family's only lets more in.
    fn most_by(&self, family: usize) -> u64 {
        let mut rooms = BTreeMap::<_, u64>::new();
        for item in &self.items {
            *rooms
                .entry(self.groups_in(item, family).next())
                .or_default() += item.room;
        }
        rooms
            .into_iter()
            .map(|(group, room)| group.map_or(room, |group| room.min(self.group(group).cap)))
            .sum()
    }

    /// Ignoring all but two groups of each item only lets more in, and leaves a flow from the one to the other.
    fn most_by_flow(&self, from: usize, to: usize) -> u64 {
        let mut network = DiGraph::<(), u64>::new();
        let (source, sink) = (network.add_node(()), network.add_node(()));
        for group in &self.groups {
            let (entry, exit) = (network.add_node(()), network.add_node(()));
            network.add_edge(source, entry, group.cap);
            network.add_edge(exit, sink, group.cap);
        }
        let node = |group: u32, side: usize| NodeIndex::new(2 + 2 * group as usize + side);
        for item in &self.items {
            let entry = self
                .groups_in(item, from)
                .next()
                .map_or(source, |group| node(group, 0));
            let exit = self
                .groups_in(item, to)
                .next_back()
                .map_or(sink, |group| node(group, 1));
            network.add_edge(entry, exit, item.room);
        }
        petgraph::algo::dinics(&network, source, sink).0
    }

    /// An instance stands in the way of at most one instance of another packing for each group that it is in.
    fn fewest_by_exchange(&self, some_packing: u64) -> u64 {
        some_packing.div_ceil(
            self.items
                .iter()
                .map(|item| item.groups.len() as u64)
                .fold(1, u64::max),
        )
    }

    /// All unused room lies in full groups, and a full group wastes its room less its cap. Shared among the group's
    /// instances, that lets each instance account for only so much room, and all room must be accounted for.
    fn fewest_by_waste(&self) -> u64 {
        // Fixed point, rounded up so that the bound errs low.
        const ONE: u128 = 1 << 20;
        let waste: Vec<_> = (self.groups.iter().zip(self.group_rooms()))
            .map(|(group, room)| {
                (u128::from(room.saturating_sub(group.cap)) * ONE).div_ceil(group.cap.max(1).into())
            })
            .collect();
        let weight = |item: &super::Item| {
            ONE + item
                .groups
                .iter()
                .map(|&group| waste[group as usize])
                .sum::<u128>()
        };
        let heaviest_first = self
            .items
            .iter()
            .map(|item| (weight(item), u128::from(item.room)))
            .sorted_unstable()
            .rev();

        let mut unaccounted = self
            .items
            .iter()
            .map(|item| u128::from(item.room) * ONE)
            .sum::<u128>();
        let mut instances = 0;
        for (weight, room) in heaviest_first {
            let needed = unaccounted.div_ceil(weight).min(room);
            unaccounted = unaccounted.saturating_sub(needed * weight);
            instances += needed as u64;
        }
        instances
    }

    /// A packing of `total` can fill only so many groups of each other family. Each group of this family is then
    /// full, or holds all of its room that those groups leave uncovered. If that adds up to more than `total`, no
    /// maximal packing is that small.
    fn fewest_by(&self, family: usize, some_packing: u64) -> u64 {
        if self
            .items
            .iter()
            .any(|item| self.groups_in(item, family).count() > 1)
        {
            return 0;
        }
        let (mut rooms, mut shared) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        for item in &self.items {
            let own = self.groups_in(item, family).next();
            *rooms.entry(own).or_default() += item.room;
            for &other in item.groups.iter().filter(|&&other| Some(other) != own) {
                *shared
                    .entry((own, self.group(other).family, other))
                    .or_default() += item.room;
            }
        }
        // What the 1, 2, 3… widest groups of each other family cover of each of ours.
        let mut covers = BTreeMap::<_, Vec<_>>::new();
        for ((own, other_family), rooms) in &shared
            .into_iter()
            .chunk_by(|&((own, family, _), _)| (own, family))
        {
            let widest_first = rooms.map(|(_, room)| room).sorted_unstable().rev();
            covers
                .entry(own)
                .or_default()
                .push((other_family, running_totals(widest_first)));
        }
        let costs: BTreeMap<_, _> = self
            .families()
            .into_iter()
            .map(|other| (other, self.costs_of_filling(other)))
            .collect();

        let forced = |total: u64| -> u64 {
            let held = |(own, &room): (&Option<u32>, &u64)| {
                let covered = covers
                    .get(own)
                    .into_iter()
                    .flatten()
                    .map(|(other, covered)| {
                        let fillable = costs[other].partition_point(|&cost| cost <= total) - 1;
                        covered[fillable.min(covered.len() - 1)]
                    });
                room.saturating_sub(covered.sum())
                    .min(own.map_or(u64::MAX, |own| self.group(own).cap))
            };
            rooms.iter().map(held).sum()
        };
        let (mut low, mut high) = (0, some_packing);
        while low < high {
            let middle = low.midpoint(high);
            if forced(middle) > middle {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// The fewest instances that fill 0, 1, 2… groups of a family.
    fn costs_of_filling(&self, family: usize) -> Vec<u64> {
        let at_once = self
            .items
            .iter()
            .map(|item| self.groups_in(item, family).count() as u64)
            .fold(1, u64::max);
        let caps = self
            .groups
            .iter()
            .filter(|group| group.family == family)
            .map(|group| group.cap)
            .sorted_unstable();
        running_totals(caps)
            .into_iter()
            .map(|total| total.div_ceil(at_once))
            .collect()
    }
}

/// Zero, and then each partial sum.
fn running_totals(amounts: impl Iterator<Item = u64>) -> Vec<u64> {
    let sums = amounts.scan(0, |sum, amount| {
        *sum += amount;
        Some(*sum)
    });
    std::iter::once(0).chain(sums).collect()
}
