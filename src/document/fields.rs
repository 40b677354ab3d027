//! Reads a map with a fixed set of keys, and keeps track of the keys that were not read.

use std::fmt::Display;

use super::{Error, Field, Result, Value, keys, same_key};

/// What has become of one entry of a map.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Unknown,
    Read,
    /// It was asked for, and it is blank.
    Blank,
    Ignored,
}

/// A map being read. It remembers which keys were asked for, so that the others can be accounted
/// for.
pub struct Fields<'a> {
    map: Field<'a>,
    pairs: &'a [(String, Value)],
    /// One for each of `pairs`.
    uses: Vec<Use>,
    /// Every key that was asked for or ignored, whether or not the map has it.
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub(super) fn new(map: Field<'a>, pairs: &'a [(String, Value)]) -> Self {
        Self {
            map,
            pairs,
            uses: vec![Use::Unknown; pairs.len()],
            known: Vec::new(),
        }
    }

    /// The value under any of `names`, in any letter case. One that is null or blank is no value.
    pub fn get(&mut self, names: &[&'static str]) -> Result<Option<Field<'a>>> {
        self.known.extend(names);
        let mut found: Option<Field<'a>> = None;
        for ((key, value), used) in self.pairs.iter().zip(&mut self.uses) {
            if !is_any_of(key, names) {
                continue;
            }
            let field = self.map.child(key, value);
            *used = if field.is_blank() {
                Use::Blank
            } else {
                Use::Read
            };
            if field.is_empty() {
                continue;
            }
            if let Some(first) = found {
                return Err(given_twice(first.path(), field.path()));
            }
            found = Some(field);
        }
        Ok(found)
    }

    pub fn read<T>(
        &mut self,
        names: &[&'static str],
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.get(names)? {
            Some(field) => read(&field).map(Some),
            None => Ok(None),
        }
    }

    pub fn require(&mut self, name: &'static str) -> Result<Field<'a>> {
        self.get(&[name])?
            .ok_or_else(|| self.map.invalid(format!("`{name}` is missing")))
    }

    pub fn string(&mut self, names: &[&'static str]) -> Result<Option<String>> {
        Ok(self.read(names, Field::text)?.map(str::to_owned))
    }

    pub fn flag(&mut self, names: &[&'static str]) -> Result<bool> {
        Ok(self.read(names, Field::flag)?.unwrap_or(false))
    }

    pub fn items(&mut self, names: &[&'static str]) -> Result<Vec<Field<'a>>> {
        match self.get(names)? {
            Some(list) => Ok(list.items()),
            None => Ok(Vec::new()),
        }
    }

    /// Accepts keys that have no bearing on capacity.
    pub fn ignore(&mut self, names: &[&'static str]) {
        self.known.extend(names);
        for ((key, _), used) in self.pairs.iter().zip(&mut self.uses) {
            if is_any_of(key, names) {
                *used = Use::Ignored;
            }
        }
    }

    /// Accepts those of `names` that were asked for and found blank, and returns them.
    pub fn accept_blank(&mut self, names: &[&str]) -> Vec<Field<'a>> {
        let mut accepted = Vec::new();
        for ((key, value), used) in self.pairs.iter().zip(&mut self.uses) {
            if *used == Use::Blank && is_any_of(key, names) {
                *used = Use::Read;
                accepted.push(self.map.child(key, value));
            }
        }
        accepted
    }

    /// Refuses every unknown key and every blank value, for maps in which all keys matter.
    pub fn finish_strictly(self) -> Result<()> {
        if let Some((key, field)) = self.unknown().next() {
            let problem = match self.meant_by(key) {
                Some(meant) => format!("unknown key; did you mean `{meant}`?"),
                None => format!("unknown key; expected one of {}", self.known.join(", ")),
            };
            return Err(field.invalid(problem));
        }
        if let Some((_, field)) = self.blank().next() {
            return Err(field.left_blank());
        }
        Ok(())
    }

    pub fn invalid(&self, problem: impl Display) -> Error {
        self.map.invalid(problem)
    }

    /// The entries that nothing has asked for.
    pub fn unknown(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.entries_that_are(Use::Unknown)
    }

    pub fn ignored(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.entries_that_are(Use::Ignored)
    }

    /// The entries that were asked for and found blank, but for those that have been accepted.
    pub fn blank(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.entries_that_are(Use::Blank)
    }

    /// The entry of this name, even if it has no value.
    pub fn written(&self, name: &str) -> Option<Field<'a>> {
        let (key, value) = self.pairs.iter().find(|(key, _)| same_key(key, name))?;
        Some(self.map.child(key, value))
    }

    /// The known key that an unknown one was probably meant to be.
    pub fn meant_by(&self, key: &str) -> Option<&'static str> {
        keys::meant_by(key, &self.known)
    }

    fn entries_that_are(&self, wanted: Use) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        let entries = self
            .pairs
            .iter()
            .zip(&self.uses)
            .filter(move |(_, used)| **used == wanted);
        entries.map(|((key, value), _)| (key.as_str(), self.map.child(key, value)))
    }
}

fn given_twice(first: &str, second: &str) -> Error {
    if first == second {
        return Error::Invalid(format!("`{first}` is given twice; keep one"));
    }
    Error::Invalid(format!(
        "`{first}` and `{second}` are the same thing; keep one"
    ))
}

fn is_any_of(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| same_key(key, name))
}
