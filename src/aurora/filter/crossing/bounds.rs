//! Proven bounds on the maximal packings of one part. Each function's comment is its proof.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::graph::DiGraph;

use super::{Item, Packing};
use crate::model::Deadline;

/// A maximum flow is not linear, so it is left out of larger parts.
const MOST_ITEMS_IN_A_FLOW: usize = 5_000;
/// The bounds by family are tried on this many of the tightest.
const MOST_FAMILIES: usize = 4;

impl Packing {
    /// No maximal packing is smaller than the first, or larger than the second.
    pub(super) fn bounds(&self, deadline: Deadline<'_>) -> (u64, u64) {
        let families = self.tightest_families(deadline);
        let Some(&(mut upper, tightest)) = families.first() else {
            return (0, 0);
        };
        let greedy = self.greedy();

        // If one packing reaches the upper bound, a flow cannot lower it.
        if greedy < upper && self.items.len() <= MOST_ITEMS_IN_A_FLOW {
            let next_tightest = families.get(1).map_or(tightest, |&(_, family)| family);
            upper = upper.min(self.most_by_flow(tightest, next_tightest));
        }

        let mut lower = self.fewest_by_exchange(greedy).max(self.fewest_by_waste());
        for (_, family) in families {
            if deadline.has_passed() {
                break;
            }
            lower = lower.max(self.fewest_by(family, greedy));
        }
        (lower, upper)
    }

    /// Pairs of the most that a family lets in and that family, the tightest first. There is one
    /// even after the deadline.
    fn tightest_families(&self, deadline: Deadline<'_>) -> Vec<(u64, usize)> {
        let mut families = Vec::new();
        for family in self.families() {
            let is_last = deadline.has_passed();
            families.push((self.most_by(family), family));
            if is_last {
                break;
            }
        }
        families.sort_unstable();
        families.truncate(MOST_FAMILIES);
        families
    }

    /// The size of one maximal packing.
    fn greedy(&self) -> u64 {
        let mut left = self.caps();
        let mut total = 0;
        for item in &self.items {
            let count = item.room_within(&left);
            item.take_from(&mut left, count);
            total += count;
        }
        total
    }

    /// Ignoring all groups but one family's only lets more in.
    fn most_by(&self, family: usize) -> u64 {
        let rooms = self.rooms_in(family).into_iter();
        rooms.map(|(group, room)| self.capped(room, group)).sum()
    }

    /// The room in each group of a family, and under `None` the room outside them. An item counts
    /// in its first group only.
    fn rooms_in(&self, family: usize) -> BTreeMap<Option<u32>, u64> {
        let mut rooms = BTreeMap::new();
        for item in &self.items {
            let group = self.groups_in(item, family).next();
            *rooms.entry(group).or_default() += item.room;
        }
        rooms
    }

    /// Ignoring all but two groups of each item only lets more in, and leaves a flow from the one
    /// to the other.
    fn most_by_flow(&self, from: usize, to: usize) -> u64 {
        let mut network = DiGraph::<(), u64>::new();
        let source = network.add_node(());
        let sink = network.add_node(());

        let mut entries = Vec::new();
        let mut exits = Vec::new();
        for group in &self.groups {
            let entry = network.add_node(());
            let exit = network.add_node(());
            network.add_edge(source, entry, group.cap);
            network.add_edge(exit, sink, group.cap);
            entries.push(entry);
            exits.push(exit);
        }

        for item in &self.items {
            let first_group = self.groups_in(item, from).next();
            let last_group = self.groups_in(item, to).next_back();
            let entry = first_group.map_or(source, |group| entries[group as usize]);
            let exit = last_group.map_or(sink, |group| exits[group as usize]);
            network.add_edge(entry, exit, item.room);
        }
        let (maximum_flow, _by_edge) = petgraph::algo::dinics(&network, source, sink);
        maximum_flow
    }

    /// An instance stands in the way of at most one instance of another packing for each group that
    /// it is in.
    ///
    /// So if some packing has 9, and no item is in more than 2 groups, every maximal one has at
    /// least 9 / 2, that is 5.
    fn fewest_by_exchange(&self, some_packing: u64) -> u64 {
        let group_counts = self.items.iter().map(|item| item.groups.len() as u64);
        let most_groups = group_counts.fold(1, u64::max);
        some_packing.div_ceil(most_groups)
    }

    /// All unused room lies in full groups, and a full group wastes its room less its cap. Shared
    /// among the group's instances, that lets each instance account for only so much room, and all
    /// room must be accounted for.
    ///
    /// A rack with room for 10 and a cap of 2 wastes 8, or 4 for each instance. An instance there
    /// accounts for 1 + 4, so it takes 2 to account for the 10.
    fn fewest_by_waste(&self) -> u64 {
        // Fixed point, rounded up so that the bound errs low.
        const ONE: u128 = 1 << 20;
        let mut waste_per_instance = Vec::new();
        for (group, room) in self.groups.iter().zip(self.group_rooms()) {
            let waste = u128::from(room.saturating_sub(group.cap)) * ONE;
            waste_per_instance.push(waste.div_ceil(group.cap.max(1).into()));
        }

        // An item's weight is the room that one instance on it accounts for.
        let mut weights_and_rooms = Vec::new();
        for item in &self.items {
            let wastes = item
                .groups
                .iter()
                .map(|&group| waste_per_instance[group as usize]);
            let weight = ONE + wastes.sum::<u128>();
            weights_and_rooms.push((weight, u128::from(item.room)));
        }
        weights_and_rooms.sort_unstable();

        // Taking the heaviest first needs the fewest instances.
        let mut unaccounted = u128::from(self.total_room()) * ONE;
        let mut instances = 0;
        for (weight, room) in weights_and_rooms.into_iter().rev() {
            let needed = unaccounted.div_ceil(weight).min(room);
            unaccounted = unaccounted.saturating_sub(needed * weight);
            instances += needed as u64;
        }
        instances
    }

    /// A packing of `total` can fill only so many groups of each other family. Each group of this
    /// family is then full, or holds all of its room that those groups leave uncovered. If that
    /// adds up to more than `total`, no maximal packing is that small.
    fn fewest_by(&self, family: usize, some_packing: u64) -> u64 {
        // The sum would count such an item twice.
        let is_in_several = |item: &Item| self.groups_in(item, family).count() > 1;
        if self.items.iter().any(is_in_several) {
            return 0;
        }
        let rooms = self.rooms_in(family);
        let overlaps = self.overlaps_with(family);
        let costs: BTreeMap<_, _> = self
            .families()
            .into_iter()
            .map(|other| (other, self.costs_of_filling(other)))
            .collect();

        let forced_instances = |total: u64| {
            let mut forced = 0;
            for (&group, &room) in &rooms {
                let mut covered = 0;
                for overlap in overlaps.get(&group).into_iter().flatten() {
                    covered += overlap.most_covered(total, &costs[&overlap.family]);
                }
                forced += self.capped(room.saturating_sub(covered), group);
            }
            forced
        };

        // A binary search for the smallest total that is not ruled out.
        let mut low = 0;
        let mut high = some_packing;
        while low < high {
            let middle = low.midpoint(high);
            if forced_instances(middle) > middle {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// For each group of a family, and under `None` for the items outside them, how each other
    /// family overlaps it.
    fn overlaps_with(&self, family: usize) -> BTreeMap<Option<u32>, Vec<Overlap>> {
        // By own group and other family, the room that is shared with each group of that family.
        let mut shared = BTreeMap::<_, BTreeMap<u32, u64>>::new();
        for item in &self.items {
            let own = self.groups_in(item, family).next();
            for &other in item.groups.iter().filter(|&&other| Some(other) != own) {
                let rooms = shared.entry((own, self.group(other).family)).or_default();
                *rooms.entry(other).or_default() += item.room;
            }
        }

        let mut overlaps = BTreeMap::<_, Vec<_>>::new();
        for ((own, other_family), rooms) in shared {
            let widest_first = rooms.into_values().sorted_unstable().rev();
            overlaps.entry(own).or_default().push(Overlap {
                family: other_family,
                covered: running_totals(widest_first),
            });
        }
        overlaps
    }

    /// The fewest instances that fill 0, 1, 2… groups of a family.
    fn costs_of_filling(&self, family: usize) -> Vec<u64> {
        // One instance can count towards this many of the groups.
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

/// How the groups of another family overlap one group.
struct Overlap {
    family: usize,
    /// How much of the group's room the 0, 1, 2… widest of them cover.
    covered: Vec<u64>,
}

impl Overlap {
    /// The most room that `total` instances can cover with full groups, given the `costs` of
    /// filling them.
    fn most_covered(&self, total: u64, costs: &[u64]) -> u64 {
        let fillable_groups = costs.partition_point(|&cost| cost <= total) - 1;
        self.covered[fillable_groups.min(self.covered.len() - 1)]
    }
}

/// Zero, and then each partial sum: 5, 3, 1 gives 0, 5, 8, 9.
fn running_totals(amounts: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut totals = vec![0];
    let mut total = 0;
    for amount in amounts {
        total += amount;
        totals.push(total);
    }
    totals
}
