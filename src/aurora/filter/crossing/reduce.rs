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
    /// Each round dissolves the innermost level of whatever nests, so nested parts vanish altogether.
    pub(super) fn reduce(&mut self, deadline: Deadline<'_>) -> u64 {
        for _ in 0..2 * self.families().len() + 4 {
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
            first.room += if alike { later.room } else { 0 };
            alike
        });
        for item in &mut self.items {
            item.room = item
                .groups
                .iter()
                .map(|&group| self.groups[group as usize].cap)
                .fold(item.room, u64::min);
        }
        self.items.retain(|item| item.room > 0);
    }

    /// Drops the groups that could not be overfilled anyway. One family at a time, so that two groups cannot each
    /// be dropped on the strength of the other.
    fn drop_slack_groups(&mut self, deadline: Deadline<'_>) -> bool {
        let (families, mut dropped) = (self.families(), false);
        for &family in families.iter().take_while(|_| !deadline.has_passed()) {
            let mut most = self.group_rooms();
            if families.len() <= MOST_PAIRED_FAMILIES {
                for &other in families.iter().filter(|&&other| other != family) {
                    let allowed = self.allowed_by(other, family);
                    most.iter_mut()
                        .zip(allowed)
                        .for_each(|(most, allowed)| *most = allowed.min(*most));
                }
            }
            let slack = |group: u32| {
                let (most, group) = (most[group as usize], self.groups[group as usize]);
                group.family == family && most <= group.cap
            };
            for item in &mut self.items {
                dropped |= item
                    .groups
                    .extract_if(.., |&mut group| slack(group))
                    .count()
                    > 0;
            }
        }
        dropped
    }

    /// The most that the caps of `other` let into each group of `family`.
    fn allowed_by(&self, other: usize, family: usize) -> Vec<u64> {
        let mut shared = HashMap::<_, u64>::default();
        for item in &self.items {
            for group in self.groups_in(item, family) {
                *shared
                    .entry((group, self.groups_in(item, other).next()))
                    .or_default() += item.room;
            }
        }
        let mut allowed = vec![0; self.groups.len()];
        for ((group, crossing), room) in shared {
            allowed[group as usize] +=
                crossing.map_or(room, |crossing| room.min(self.group(crossing).cap));
        }
        allowed
    }

    /// Splits into parts that share no group.
    pub(super) fn into_parts(self) -> Vec<Packing> {
        let mut linked = UnionFind::new(self.groups.len());
        for pair in self.items.iter().flat_map(|item| item.groups.windows(2)) {
            linked.union(pair[0], pair[1]);
        }
        let (mut parts, mut part_of_root) = (Vec::new(), HashMap::default());
        let mut renumbered = vec![None; self.groups.len()];
        for Item { room, mut groups } in self.items {
            let Some(&first) = groups.first() else {
                continue;
            };
            let part = *part_of_root
                .entry(linked.find_mut(first))
                .or_insert_with(|| {
                    parts.push(Packing::default());
                    parts.len() - 1
                });
            let part = &mut parts[part];
            for group in &mut groups {
                *group = *renumbered[*group as usize].get_or_insert_with(|| {
                    part.groups.push(self.groups[*group as usize]);
                    part.groups.len() as u32 - 1
                });
            }
            groups.sort_unstable();
            part.items.push(Item { room, groups });
        }
        parts
    }
}
