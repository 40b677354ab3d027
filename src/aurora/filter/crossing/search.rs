//! Exhaustive search of a small part, within a budget of steps.

use super::{Item, Packing};

const MOST_ITEMS: usize = 64;

struct Search<'a> {
    packing: &'a Packing,
    lower_bound: u64,
    upper_bound: u64,
    /// For each item, the items that nothing later shares a group with. Once it is placed, they
    /// must be stuck.
    settled_by: Vec<Vec<usize>>,
    /// The room of each item and all later ones.
    room_from: Vec<u64>,
    /// The instances on each item.
    counts: Vec<u64>,
    /// What each group has left of its cap.
    left: Vec<u64>,
    /// The smallest and the largest maximal packing so far.
    fewest: u64,
    most: u64,
    steps: &'a mut u64,
}

impl Packing {
    /// The exact fewest and most, unless the part is too large or the steps run out.
    pub(super) fn search(&self, bounds: (u64, u64), steps: &mut u64) -> Option<(u64, u64)> {
        let (lower_bound, upper_bound) = bounds;
        let items = &self.items;
        if lower_bound == upper_bound || items.len() > MOST_ITEMS {
            return None;
        }
        let room_from = |first: usize| items[first..].iter().map(|item| item.room).sum();
        let mut search = Search {
            packing: self,
            lower_bound,
            upper_bound,
            settled_by: self.settled_by(),
            room_from: (0..=items.len()).map(room_from).collect(),
            counts: vec![0; items.len()],
            left: self.caps(),
            fewest: u64::MAX,
            most: 0,
            steps,
        };
        search.place(0, 0)?;
        Some((search.fewest, search.most))
    }

    /// Lists each item under the last one that shares a group with it.
    fn settled_by(&self) -> Vec<Vec<usize>> {
        let mut settled_by = vec![Vec::new(); self.items.len()];
        for (number, item) in self.items.iter().enumerate() {
            let shares_a_group =
                |other: &Item| other.groups.iter().any(|group| item.groups.contains(group));
            let last = self.items.iter().rposition(shares_a_group);
            settled_by[last.unwrap_or(number)].push(number);
        }
        settled_by
    }
}

impl Search<'_> {
    /// Tries each count on item `next`, with `total` instances on the earlier ones. `None` if the
    /// steps run out.
    fn place(&mut self, next: usize, total: u64) -> Option<()> {
        let Some(item) = self.packing.items.get(next) else {
            self.fewest = self.fewest.min(total);
            self.most = self.most.max(total);
            return Some(());
        };
        for count in (0..=item.room_within(&self.left)).rev() {
            let highest_total = total + count + self.room_from[next + 1];
            let may_be_fewer = self.fewest > self.lower_bound && total < self.fewest;
            let may_be_more = self.most < self.upper_bound && highest_total > self.most;
            if !may_be_fewer && !may_be_more {
                break;
            }
            *self.steps = self.steps.checked_sub(1)?;

            self.counts[next] = count;
            item.take_from(&mut self.left, count);
            let may_be_maximal = self.settled_by[next]
                .iter()
                .all(|&settled| self.is_stuck(settled));
            if may_be_maximal {
                self.place(next + 1, total + count)?;
            }
            item.give_back_to(&mut self.left, count);

            // Placing fewer here would leave even more open.
            if !may_be_maximal {
                break;
            }
        }
        Some(())
    }

    /// Whether an item can take no more: it is full, or lies in a full group.
    fn is_stuck(&self, number: usize) -> bool {
        let item = &self.packing.items[number];
        let is_full = self.counts[number] == item.room;
        is_full
            || item
                .groups
                .iter()
                .any(|&group| self.left[group as usize] == 0)
    }
}
