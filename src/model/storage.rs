//! Flat containers, so that a snapshot is a few large allocations rather than many small ones.
//!
//! Each can start out as large as its predecessor from the last poll. Growing by doubling would
//! leave holes in the heap that cost as much as the snapshot itself.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::IdVec;

/// To grow, a table hashes all of its names again. So one that is small grows eightfold.
const MOST_NAMES_TO_LEAP: usize = 10_000;

pub trait EmptyLike {
    /// An empty one, with room for a little more than this one holds.
    fn empty_like(&self) -> Self;
}

pub fn a_little_more(length: usize) -> usize {
    length + length / 32
}

impl<T> EmptyLike for Vec<T> {
    fn empty_like(&self) -> Self {
        Self::with_capacity(a_little_more(self.len()))
    }
}

impl<I, T> EmptyLike for IdVec<I, T> {
    fn empty_like(&self) -> Self {
        Vec::with_capacity(a_little_more(self.len())).into()
    }
}

/// Distinct strings, numbered from zero in order of arrival.
#[derive(Clone, Default)]
pub struct Names {
    text: String,
    ends: Vec<u32>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

fn span(ends: &[u32], index: usize) -> std::ops::Range<usize> {
    index
        .checked_sub(1)
        .map_or(0, |previous| ends[previous] as usize)..ends[index] as usize
}

impl Names {
    pub fn intern(&mut self, name: &str) -> u32 {
        let Self {
            text,
            ends,
            numbers,
            hasher,
        } = self;
        let get = |&number: &u32| &text.as_bytes()[span(ends, number as usize)];
        let rehash = |number: &u32| hasher.hash_one(get(number));
        if numbers.len() == numbers.capacity() && numbers.len() < MOST_NAMES_TO_LEAP {
            numbers.reserve(7 * numbers.len(), rehash);
        }
        let entry = numbers.entry(
            hasher.hash_one(name.as_bytes()),
            |number| get(number) == name.as_bytes(),
            rehash,
        );
        let number = *entry.or_insert(ends.len() as u32).get();
        if number as usize == ends.len() {
            text.push_str(name);
            ends.push(text.len() as u32);
        }
        number
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers
            .find(self.hasher.hash_one(name.as_bytes()), |&number| {
                self.get(number) == name
            })
            .copied()
    }

    pub fn get(&self, number: u32) -> &str {
        &self.text[span(&self.ends, number as usize)]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len() as u32).map(|number| self.get(number))
    }
}

impl EmptyLike for Names {
    fn empty_like(&self) -> Self {
        Self {
            text: String::with_capacity(a_little_more(self.text.len())),
            ends: self.ends.empty_like(),
            numbers: HashTable::with_capacity(self.len()),
            hasher: RandomState::default(),
        }
    }
}

/// A list of lists.
#[derive(Clone)]
pub struct Rows<T> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self {
            ends: Vec::new(),
            items: Vec::new(),
        }
    }
}

impl<T> EmptyLike for Rows<T> {
    fn empty_like(&self) -> Self {
        Self {
            ends: self.ends.empty_like(),
            items: self.items.empty_like(),
        }
    }
}

impl<T: Copy> Rows<T> {
    /// So many rows, from items that each say which row they are in. They keep their order.
    pub fn grouped(rows: usize, items: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut next = vec![0_u32; rows];
        for (row, _) in items.clone() {
            next[row] += 1;
        }
        let mut total = 0;
        for start in &mut next {
            total += std::mem::replace(start, total);
        }
        let filler = items.clone().next().map(|(_, item)| item);
        let mut sorted = filler.map_or(Vec::new(), |item| vec![item; total as usize]);
        for (row, item) in items {
            sorted[next[row] as usize] = item;
            next[row] += 1;
        }
        Self {
            ends: next,
            items: sorted,
        }
    }
}

impl<T> Rows<T> {
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.items.extend(row);
        self.ends.push(self.items.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, row: usize) -> &[T] {
        &self.items[span(&self.ends, row)]
    }
}

/// Strings that mostly begin as the first one does. That beginning is kept once.
#[derive(Clone, Default)]
pub struct Suffixes {
    first: String,
    /// For each, how many bytes it shares with the first.
    shared: Vec<u8>,
    rest: Rows<u8>,
}

impl EmptyLike for Suffixes {
    fn empty_like(&self) -> Self {
        Self {
            first: String::new(),
            shared: self.shared.empty_like(),
            rest: self.rest.empty_like(),
        }
    }
}

impl Suffixes {
    /// The start is compared in steps of so many bytes.
    const STEP: usize = 4;

    pub fn push(&mut self, text: &str) {
        if self.shared.is_empty() {
            self.first = text.to_owned();
        }
        let [own, first] =
            [text, &self.first].map(|text| text.as_bytes().as_chunks::<{ Self::STEP }>().0);
        let steps = own.iter().zip(first).take_while(|(a, b)| a == b).count();
        let shared = u8::try_from(steps * Self::STEP).unwrap_or(u8::MAX);
        self.shared.push(shared);
        self.rest
            .push(text.as_bytes()[shared.into()..].iter().copied());
    }

    pub fn bytes(&self, row: usize) -> impl Iterator<Item = u8> {
        let start = &self.first.as_bytes()[..self.shared[row].into()];
        start.iter().chain(self.rest.get(row)).copied()
    }

    pub fn get(&self, row: usize) -> String {
        String::from_utf8(self.bytes(row).collect()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_come_back_whole_whatever_they_share() {
        let long = "x".repeat(300);
        for texts in [
            ["abcé-O1", "abcè-O2", "", "abcé-O1x"],
            [&long, "x", &long, "y"],
        ] {
            let mut suffixes = Suffixes::default();
            texts.iter().for_each(|text| suffixes.push(text));
            assert_eq!([0, 1, 2, 3].map(|row| suffixes.get(row)), texts);
        }
    }
}
