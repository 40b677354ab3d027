//! Simplifications that leave the sizes of the maximal packings as they are.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;

use super::{Item, Packing};
use crate::model::Deadline;

/// Comparing families in pairs is quadratic in them.
const MOST_PAIRED_FAMILIES: usize = 6;

impl Packing {
    /// Returns the room of the items that no group restricts any more, and removes them.
    ///
    /// Where groups nest, as racks do in zones, each round removes the innermost level, so such
    /// parts vanish altogether.
    pub(super) fn reduce(&mut self, deadline: Deadline<'_>) -> u64 {
        let most_rounds = 2 * self.families().len() + 4;
        for _ in 0..most_rounds {
            self.merge_alike();
            if !self.drop_slack_groups(deadline) {
                break;
            }
        }
        self.merge_alike();
        self.items
            .extract_if(.., |item| item.groups.is_empty())
            .map(|item| item.room)
            .sum()
    }

    /// Items in the same groups are one item, and none has more room than its tightest group.
    fn merge_alike(&mut self) {
        self.items.sort_unstable_by(|a, b| a.groups.cmp(&b.groups));
        self.items.dedup_by(|later, first| {
            let alike = later.groups == first.groups;
            if alike {
                first.room += later.room;
            }
            alike
        });

        let caps = self.caps();
        for item in &mut self.items {
            item.room = item.room_within(&caps);
        }
        self.items.retain(|item| item.room > 0);
    }

    /// Drops the groups that could not be overfilled anyway. One family at a time, so that two
    /// groups cannot each be dropped on the strength of the other. Returns whether any was.
    fn drop_slack_groups(&mut self, deadline: Deadline<'_>) -> bool {
        let families = self.families();
        let mut has_dropped = false;
        for &family in &families {
            if deadline.has_passed() {
                break;
            }
            let most = self.most_without_caps_of(family, &families);
            let is_slack = |number: u32| {
                let group = self.groups[number as usize];
                group.family == family && most[number as usize] <= group.cap
            };
            for item in &mut self.items {
                let before = item.groups.len();
                item.groups.retain(|&group| !is_slack(group));
                has_dropped |= item.groups.len() < before;
            }
        }
        has_dropped
    }

    /// The most that each group of `family` could get if it had no cap.
    fn most_without_caps_of(&self, family: usize, families: &[usize]) -> Vec<u64> {
        let mut most = self.group_rooms();
        if families.len() > MOST_PAIRED_FAMILIES {
            return most;
        }
        for &other in families.iter().filter(|&&other| other != family) {
            for (most, allowed) in most.iter_mut().zip(self.allowed_by(other, family)) {
                *most = allowed.min(*most);
            }
        }
        most
    }

    /// The most that the caps of `other` let into each group of `family`.
    fn allowed_by(&self, other: usize, family: usize) -> Vec<u64> {
        let mut shared_room = HashMap::<_, u64>::default();
        for item in &self.items {
            let crossing = self.groups_in(item, other).next();
            for group in self.groups_in(item, family) {
                *shared_room.entry((group, crossing)).or_default() += item.room;
            }
        }
        let mut allowed = vec![0; self.groups.len()];
        for ((group, crossing), room) in shared_room {
            allowed[group as usize] += self.capped(room, crossing);
        }
        allowed
    }

    /// Splits into parts that share no group.
    pub(super) fn into_parts(self) -> Vec<Packing> {
        let mut linked = UnionFind::new(self.groups.len());
        for pair in self.items.iter().flat_map(|item| item.groups.windows(2)) {
            linked.union(pair[0], pair[1]);
        }

        let mut parts = Vec::new();
        let mut part_of_root = HashMap::default();
        // Each group's number within its part.
        let mut renumbered = vec![None; self.groups.len()];
        for Item { room, mut groups } in self.items {
            let Some(&first) = groups.first() else {
                continue;
            };
            let root = linked.find_mut(first);
            let part_number = *part_of_root.entry(root).or_insert(parts.len());
            if part_number == parts.len() {
                parts.push(Packing::default());
            }

            let part = &mut parts[part_number];
            for group in &mut groups {
                let old_number = *group as usize;
                let next_number = part.groups.len() as u32;
                *group = *renumbered[old_number].get_or_insert(next_number);
                if *group == next_number {
                    part.groups.push(self.groups[old_number]);
                }
            }
            groups.sort_unstable();
            part.items.push(Item { room, groups });
        }
        parts
    }
}
