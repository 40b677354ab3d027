//! Exhaustive search of a small part, within a budget of steps.

use super::Packing;

const MOST_ITEMS: usize = 64;

struct Search<'a> {
    packing: &'a Packing,
    bounds: (u64, u64),
    /// For each item, those whose groups no later item touches. They must be stuck once it is placed.
    settles: Vec<Vec<usize>>,
    /// The room of each item and all later ones.
    room_from: Vec<u64>,
    counts: Vec<u64>,
    left: Vec<u64>,
    fewest: u64,
    most: u64,
    steps: &'a mut u64,
}

impl Packing {
    /// The exact fewest and most, unless the part is too large or the steps run out.
    pub(super) fn search(&self, bounds: (u64, u64), steps: &mut u64) -> Option<(u64, u64)> {
        let items = &self.items;
        if bounds.0 == bounds.1 || items.len() > MOST_ITEMS {
            return None;
        }
        let mut settles = vec![Vec::new(); items.len()];
        for (number, item) in items.iter().enumerate() {
            let last = items
                .iter()
                .rposition(|other| other.groups.iter().any(|group| item.groups.contains(group)));
            settles[last.unwrap_or(number)].push(number);
        }
        let mut search = Search {
            packing: self,
            bounds,
            settles,
            room_from: (0..=items.len())
                .map(|from| items[from..].iter().map(|item| item.room).sum())
                .collect(),
            counts: vec![0; items.len()],
            left: self.groups.iter().map(|group| group.cap).collect(),
            fewest: u64::MAX,
            most: 0,
            steps,
        };
        search.place(0, 0)?;
        Some((search.fewest, search.most))
    }
}

impl Search<'_> {
    fn place(&mut self, next: usize, total: u64) -> Option<()> {
        let Some(item) = self.packing.items.get(next) else {
            (self.fewest, self.most) = (self.fewest.min(total), self.most.max(total));
            return Some(());
        };
        let highest = item
            .groups
            .iter()
            .map(|&group| self.left[group as usize])
            .fold(item.room, u64::min);
        for count in (0..=highest).rev() {
            let may_be_fewer = self.fewest > self.bounds.0 && total < self.fewest;
            let may_be_more =
                self.most < self.bounds.1 && total + count + self.room_from[next + 1] > self.most;
            if !may_be_fewer && !may_be_more {
                break;
            }
            *self.steps = self.steps.checked_sub(1)?;
            self.counts[next] = count;
            item.groups
                .iter()
                .for_each(|&group| self.left[group as usize] -= count);
            let maximal = self.settles[next]
                .iter()
                .all(|&settled| self.is_stuck(settled));
            if maximal {
                self.place(next + 1, total + count)?;
            }
            item.groups
                .iter()
                .for_each(|&group| self.left[group as usize] += count);
            // Placing fewer here would leave even more open.
            if !maximal {
                break;
            }
        }
        Some(())
    }

    fn is_stuck(&self, number: usize) -> bool {
        let item = &self.packing.items[number];
        self.counts[number] == item.room
            || item
                .groups
                .iter()
                .any(|&group| self.left[group as usize] == 0)
    }
}
