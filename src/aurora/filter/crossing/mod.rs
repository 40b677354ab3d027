//! Bounds on how many instances fit when limits cross, so that the order of offers matters.
//!
//! Agents are *items* with room, and limited values are *groups* with a cap. The groups of one
//! limit are a *family*. With `rack: limit:2` and `zone: limit:5`, an agent is in two groups: its
//! rack, with a cap of 2, and its zone, with 5.
//!
//! Aurora stops at some *maximal* packing: one in which each item is full or lies in a full group.
//! The smallest such packing is NP-hard to find, so this module shrinks the problem without
//! changing its answers, splits it into independent parts, searches the small parts exhaustively,
//! and bounds the rest.

mod bounds;
mod reduce;
mod search;

use crate::model::Limit;
use crate::model::{Deadline, PerHost};

/// The most steps of search that one part gets. All parts together get this, and a few more for
/// each item.
const SEARCH_STEPS: u64 = 200_000;
const SEARCH_STEPS_PER_ITEM: u64 = 64;

#[derive(Clone, Debug)]
struct Item {
    room: u64,
    /// In rising order.
    groups: Vec<u32>,
}

impl Item {
    /// The most that it can take, if each group has `left` of its cap.
    fn room_within(&self, left: &[u64]) -> u64 {
        let left_in_groups = self.groups.iter().map(|&group| left[group as usize]);
        left_in_groups.fold(self.room, u64::min)
    }

    /// Charges `count` instances to each of its groups.
    fn take_from(&self, left: &mut [u64], count: u64) {
        for &group in &self.groups {
            left[group as usize] -= count;
        }
    }

    fn give_back_to(&self, left: &mut [u64], count: u64) {
        for &group in &self.groups {
            left[group as usize] += count;
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Group {
    cap: u64,
    /// The limit that it is a value of.
    family: usize,
}

#[derive(Clone, Debug, Default)]
struct Packing {
    items: Vec<Item>,
    groups: Vec<Group>,
}

impl Packing {
    fn group(&self, number: u32) -> Group {
        self.groups[number as usize]
    }

    fn caps(&self) -> Vec<u64> {
        self.groups.iter().map(|group| group.cap).collect()
    }

    /// As much of `room` as the group's cap allows. All of it, outside any group.
    fn capped(&self, room: u64, group: Option<u32>) -> u64 {
        match group {
            Some(group) => room.min(self.group(group).cap),
            None => room,
        }
    }

    fn total_room(&self) -> u64 {
        self.items.iter().map(|item| item.room).sum()
    }

    /// The families that some item is in, in rising order.
    fn families(&self) -> Vec<usize> {
        let mut families: Vec<_> = self
            .items
            .iter()
            .flat_map(|item| &item.groups)
            .map(|&group| self.group(group).family)
            .collect();
        families.sort_unstable();
        families.dedup();
        families
    }

    fn groups_in(&self, item: &Item, family: usize) -> impl DoubleEndedIterator<Item = u32> {
        item.groups
            .iter()
            .copied()
            .filter(move |&group| self.group(group).family == family)
    }

    /// The room in each group.
    fn group_rooms(&self) -> Vec<u64> {
        let mut rooms = vec![0; self.groups.len()];
        for item in &self.items {
            for &group in &item.groups {
                rooms[group as usize] += item.room;
            }
        }
        rooms
    }

    /// The fewest and most that any order places, or bounds that enclose them.
    fn solve(mut self, deadline: Deadline<'_>) -> (u64, u64) {
        let mut steps_left = SEARCH_STEPS + SEARCH_STEPS_PER_ITEM * self.items.len() as u64;
        let unlimited = self.reduce(deadline);

        let mut fewest = unlimited;
        let mut most = unlimited;
        for part in self.into_parts() {
            if deadline.has_passed() {
                most += part.total_room();
                continue;
            }
            let bounds = part.bounds(deadline);
            let allowed = steps_left.min(SEARCH_STEPS);
            let mut unused = allowed;
            let (part_fewest, part_most) = part.search(bounds, &mut unused).unwrap_or(bounds);
            steps_left -= allowed - unused;
            fewest += part_fewest;
            most += part_most;
        }
        (fewest, most)
    }
}

/// `left` is what each value of each limit has left, and `rooms` what each agent would take if
/// there were no limits.
pub(super) fn bounds(
    limits: &[Limit<'_>],
    left: &[Vec<u32>],
    rooms: &PerHost<u32>,
    deadline: Deadline<'_>,
) -> (u64, u64) {
    let mut packing = Packing::default();
    // The groups of all families are numbered in one series. This is where each family starts.
    let mut first_groups = Vec::new();
    for (family, left) in left.iter().enumerate() {
        first_groups.push(packing.groups.len() as u32);
        packing.groups.extend(left.iter().map(|&cap| Group {
            cap: cap.into(),
            family,
        }));
    }
    for (agent, &room) in rooms.with_ids().filter(|(_, room)| **room > 0) {
        let mut groups = Vec::with_capacity(limits.len());
        for (limit, first_group) in limits.iter().zip(&first_groups) {
            let values = limit.column.values_of(agent);
            groups.extend(values.iter().map(|value| first_group + value));
        }
        groups.sort_unstable();
        packing.items.push(Item {
            room: room.into(),
            groups,
        });
    }
    packing.solve(deadline)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every assignment, and keeps the maximal ones.
    fn brute_force(packing: &Packing) -> (u64, u64) {
        use itertools::Itertools;
        let assignments = packing
            .items
            .iter()
            .map(|item| 0..=item.room)
            .multi_cartesian_product();
        let totals = assignments.filter_map(|counts| {
            let mut left: Vec<_> = packing.groups.iter().map(|group| group.cap).collect();
            for (item, count) in packing.items.iter().zip(&counts) {
                for &group in &item.groups {
                    left[group as usize] = left[group as usize].checked_sub(*count)?;
                }
            }
            let stuck = |(item, &count): (&Item, &u64)| {
                count == item.room || item.groups.iter().any(|&g| left[g as usize] == 0)
            };
            packing
                .items
                .iter()
                .zip(&counts)
                .all(stuck)
                .then(|| counts.iter().sum::<u64>())
        });
        totals.minmax().into_option().unwrap()
    }

    fn random_packing(random: &mut fastrand::Rng) -> Packing {
        let groups: Vec<_> = (0..9)
            .map(|number| Group {
                cap: random.u64(1..5),
                family: number / 3,
            })
            .collect();
        let families = random.u32(1..4);
        let several = random.bool();
        let mut item = |_| {
            let mut groups: Vec<_> = (0..families)
                .map(|family| 3 * family + random.u32(..3))
                .collect();
            groups.extend(several.then(|| random.u32(..3)));
            groups.sort_unstable();
            groups.dedup();
            Item {
                room: random.u64(1..4),
                groups,
            }
        };
        Packing {
            items: (0..6).map(&mut item).collect(),
            groups,
        }
    }

    fn grid(rows: u32, row_cap: u64, columns: u32, column_cap: u64) -> Packing {
        let groups = (0..rows + columns).map(|number| match number < rows {
            true => Group {
                cap: row_cap,
                family: 0,
            },
            false => Group {
                cap: column_cap,
                family: 1,
            },
        });
        let cells = (0..rows * columns).map(|cell| Item {
            room: 10,
            groups: vec![cell / columns, rows + cell % columns],
        });
        Packing {
            items: cells.collect(),
            groups: groups.collect(),
        }
    }

    #[test]
    fn small_problems_are_solved_exactly_and_the_bounds_alone_enclose_them() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..400 {
            let packing = random_packing(&mut random);
            let (fewest, most) = brute_force(&packing);
            let (lower, upper) = packing.bounds(Deadline::NONE);
            assert!(
                lower <= fewest && most <= upper,
                "{lower}..{upper} misses {fewest}..{most} on {packing:?}"
            );
            assert_eq!(
                packing.clone().solve(Deadline::NONE),
                (fewest, most),
                "{packing:?}"
            );
        }
    }

    #[test]
    fn racks_that_each_span_every_feed_are_bounded_exactly() {
        assert_eq!(grid(250, 2, 3, 100).solve(Deadline::NONE), (300, 300));
        assert_eq!(grid(250, 2, 3, 1000).solve(Deadline::NONE), (500, 500));
        assert_eq!(grid(40, 5, 40, 5).solve(Deadline::NONE), (200, 200));
    }

    #[test]
    fn a_long_chain_gets_a_third_at_worst_and_a_half_at_best() {
        let groups = (0..=300)
            .map(|number| Group {
                cap: 1,
                family: number % 2,
            })
            .collect();
        let items = (0..300)
            .map(|link| Item {
                room: 1,
                groups: vec![link, link + 1],
            })
            .collect();
        assert_eq!(Packing { items, groups }.solve(Deadline::NONE), (100, 150));
    }
}
