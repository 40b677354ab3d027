//! A small map by name. There are several for each pod, and a `BTreeMap` takes half a kilobyte.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// In order of name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map<V>(Vec<(String, V)>);

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> Map<V> {
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        self.position(name).ok().map(|position| &self.0[position].1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_ok()
    }

    pub fn set(&mut self, name: &str, value: V) {
        match self.position(name) {
            Ok(position) => self.0[position].1 = value,
            Err(position) => self.0.insert(position, (name.to_owned(), value)),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(own, _)| own != name);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> + Clone {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V: Clone> Map<V> {
    /// Takes the entries of `defaults` that it lacks.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (name, value) in defaults.iter() {
            if !self.has(name) {
                self.set(name, value.clone());
            }
        }
    }
}

impl<Name: Into<String>, V> FromIterator<(Name, V)> for Map<V> {
    fn from_iter<T: IntoIterator<Item = (Name, V)>>(entries: T) -> Self {
        let named = entries
            .into_iter()
            .map(|(name, value)| (name.into(), value));
        named.collect::<BTreeMap<_, _>>().into()
    }
}

impl<V> From<BTreeMap<String, V>> for Map<V> {
    fn from(sorted: BTreeMap<String, V>) -> Self {
        let mut entries = Vec::with_capacity(sorted.len());
        entries.extend(sorted);
        Self(entries)
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(Self::from)
    }
}
