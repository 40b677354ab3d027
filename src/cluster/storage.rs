//! Flat containers, so that a snapshot is a few large allocations rather than many small ones.

use string_interner::backend::StringBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

/// Distinct strings, numbered from zero in order of arrival.
#[derive(Clone)]
pub struct Names(StringInterner<StringBackend<SymbolU32>, foldhash::fast::RandomState>);

impl Default for Names {
    fn default() -> Self {
        Self(StringInterner::new())
    }
}

impl Names {
    pub fn intern(&mut self, name: &str) -> u32 {
        self.0.get_or_intern(name).to_usize() as u32
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.0.get(name).map(|symbol| symbol.to_usize() as u32)
    }

    pub fn get(&self, number: u32) -> &str {
        SymbolU32::try_from_usize(number as usize).and_then(|symbol| self.0.resolve(symbol)).unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, name)| name)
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
        Self { ends: Vec::new(), items: Vec::new() }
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
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[row] as usize]
    }
}
