//! Typed access to a document, with errors that name the field.

use std::fmt::Display;

use super::tree::{Node, Value};
use super::{Error, Result, keys, same_key};

/// A value, and the path that leads to it.
#[derive(Clone)]
pub struct Field<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self::at("", value)
    }

    pub fn at(path: &str, value: &'a Value) -> Self {
        Self {
            value,
            path: path.to_owned(),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn invalid(&self, problem: impl Display) -> Error {
        Error::invalid(&self.path, problem)
    }

    pub fn is_empty(&self) -> bool {
        is_empty(self.value)
    }

    /// Whether the key was written with nothing after it, as a template does with a variable that is not set.
    pub fn is_blank(&self) -> bool {
        self.is_empty() && !matches!(self.value.0, Node::Null)
    }

    /// The error for a value that [is blank](Self::is_blank).
    pub fn left_blank(&self) -> Error {
        self.invalid(
            "is empty, as if a template had not filled it in; give it a value, or remove the key",
        )
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value.0, Node::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value.0, Node::Map(_))
    }

    /// Whether this is a map with a value under `name`.
    pub fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    /// The value under `name`, if this is a map that has one.
    pub fn entry(&self, name: &str) -> Option<Field<'a>> {
        let Node::Map(entries) = &self.value.0 else {
            return None;
        };
        let (key, value) = entries
            .iter()
            .find(|(key, value)| same_key(key, name) && !is_empty(value))?;
        Some(self.child(key, value))
    }

    /// The scalar exactly as written.
    pub fn verbatim(&self) -> Result<&'a str> {
        match &self.value.0 {
            Node::Text(text) | Node::Bare(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.invalid("is not valid UTF-8; save the file as UTF-8"))
            }
            Node::Text(text) | Node::Bare(text) if !self.is_empty() => Ok(text),
            Node::Text(_) | Node::Bare(_) | Node::Null => Err(self.invalid("has no value")),
            Node::List(_) | Node::Map(_) => Err(self.invalid("expected a single value")),
        }
    }

    pub fn text(&self) -> Result<&'a str> {
        self.verbatim().map(str::trim)
    }

    pub fn to_value(&self) -> Value {
        self.value.clone()
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.value.to_json()
    }

    /// Every scalar at or below this value.
    pub fn scalars(&self) -> Vec<&'a str> {
        let (mut found, mut unvisited) = (Vec::new(), vec![self.value]);
        while let Some(Value(node)) = unvisited.pop() {
            match node {
                Node::Null => {}
                Node::Text(text) | Node::Bare(text) => found.push(text.as_str()),
                Node::List(items) => unvisited.extend(items),
                Node::Map(entries) => unvisited.extend(entries.iter().map(|(_, value)| value)),
            }
        }
        found
    }

    /// The first entry at any depth below this value whose key and value are `wanted`.
    pub fn find_below(&self, wanted: &impl Fn(&str, &Field<'a>) -> bool) -> Option<Field<'a>> {
        let (steps, value) = search(self.value, wanted)?;
        Some(Field {
            value,
            path: format!("{}{steps}", self.path),
        })
    }

    /// The items of a list. Anything else is a list of one.
    pub fn items(&self) -> Vec<Field<'a>> {
        let Node::List(items) = &self.value.0 else {
            return vec![self.clone()];
        };
        let item = |(index, value)| Field {
            value,
            path: format!("{}[{index}]", self.path),
        };
        items.iter().enumerate().map(item).collect()
    }

    /// The entries of a map whose keys are the user's own names.
    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>> {
        let mut seen = foldhash::HashSet::default();
        let entry = |(key, value): &'a (String, Value)| {
            let field = self.child(key, value);
            if seen.insert(key) {
                Ok((key.as_str(), field))
            } else {
                Err(field.invalid("is given twice"))
            }
        };
        self.pairs()?.iter().map(entry).collect()
    }

    /// A map whose keys are ours.
    pub fn fields(&self) -> Result<Fields<'a>> {
        let pairs = self.pairs()?;
        Ok(Fields {
            map: self.clone(),
            pairs,
            uses: vec![Use::Unknown; pairs.len()],
            known: Vec::new(),
        })
    }

    fn pairs(&self) -> Result<&'a [(String, Value)]> {
        match &self.value.0 {
            Node::Map(pairs) => Ok(pairs),
            Node::Text(text)
                if [".yaml", ".yml", ".json"]
                    .iter()
                    .any(|end| text.ends_with(end)) =>
            {
                Err(self
                    .invalid("expected the `key: value` lines themselves, not the name of a file"))
            }
            _ if self.is_empty() => Err(self.invalid("has no value")),
            _ => Err(self.invalid("expected a map of `key: value` lines")),
        }
    }

    fn child(&self, key: &str, value: &'a Value) -> Field<'a> {
        // Cut short, since each item of a list has a copy.
        let key = &key[..key.floor_char_boundary(80)];
        Field {
            value,
            path: if self.path.is_empty() {
                key.to_owned()
            } else {
                format!("{}.{key}", self.path)
            },
        }
    }
}

/// The path is only put together on the way back, since few searches find anything.
fn search<'a>(
    value: &'a Value,
    wanted: &impl Fn(&str, &Field<'a>) -> bool,
) -> Option<(String, &'a Value)> {
    match &value.0 {
        Node::List(items) => items.iter().enumerate().find_map(|(index, item)| {
            let (steps, found) = search(item, wanted)?;
            Some((format!("[{index}]{steps}"), found))
        }),
        Node::Map(entries) => entries.iter().find_map(|(key, child)| {
            let is_wanted = wanted(key, &Field::root(child));
            let (steps, found) = if is_wanted {
                (String::new(), child)
            } else {
                search(child, wanted)?
            };
            Some((format!(".{key}{steps}"), found))
        }),
        Node::Null | Node::Text(_) | Node::Bare(_) => None,
    }
}

/// What has become of one entry of a map.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Unknown,
    Read,
    /// It was asked for, and it is blank.
    Blank,
    Ignored,
}

/// A map being read. It remembers which keys were asked for, so that the others can be accounted for.
pub struct Fields<'a> {
    map: Field<'a>,
    pairs: &'a [(String, Value)],
    uses: Vec<Use>,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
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
                return Err(Error::Invalid(match (first.path, field.path) {
                    (first, second) if first == second => {
                        format!("`{first}` is given twice; keep one")
                    }
                    (first, second) => {
                        format!("`{first}` and `{second}` are the same thing; keep one")
                    }
                }));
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
        self.get(names)?.as_ref().map(read).transpose()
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
        Ok(self
            .get(names)?
            .map(|list| list.items())
            .unwrap_or_default())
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
            return Err(field.invalid(match self.meant_by(key) {
                Some(meant) => format!("unknown key; did you mean `{meant}`?"),
                None => format!("unknown key; expected one of {}", self.known.join(", ")),
            }));
        }
        self.blank()
            .next()
            .map_or(Ok(()), |(_, field)| Err(field.left_blank()))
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

    /// The known key that an unknown one is likely a slip for.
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

fn is_any_of(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| same_key(key, name))
}

fn is_empty(value: &Value) -> bool {
    match &value.0 {
        Node::Null => true,
        Node::Text(text) => text.trim().is_empty(),
        Node::Bare(_) | Node::List(_) | Node::Map(_) => false,
    }
}
