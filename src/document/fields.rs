//! Typed access to a document, with errors that name the field.

use std::fmt::Display;

use super::tree::{Node, Value};
use super::{Error, Result};
use crate::warning::Warning;
use crate::words::near_miss;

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
        Self { value, path: path.to_owned() }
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

    pub fn is_list(&self) -> bool {
        matches!(self.value.0, Node::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value.0, Node::Map(_))
    }

    /// Whether this is a map with a value under `name`.
    pub fn has(&self, name: &str) -> bool {
        let Node::Map(entries) = &self.value.0 else { return false };
        entries.iter().any(|(key, value)| same_key(key, name) && !is_empty(value))
    }

    /// The scalar exactly as written.
    pub fn verbatim(&self) -> Result<&'a str> {
        match &self.value.0 {
            Node::Text(text) | Node::Bare(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.invalid("is not valid UTF-8; save the file as UTF-8"))
            }
            Node::Text(text) | Node::Bare(text) => Ok(text),
            Node::Null => Err(self.invalid("has no value")),
            Node::List(_) | Node::Map(_) => Err(self.invalid("expected a single value")),
        }
    }

    pub fn text(&self) -> Result<&'a str> {
        self.verbatim().map(str::trim)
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

    /// The items of a list, but for empty ones. Anything else is a list of one.
    pub fn items(&self) -> Vec<Field<'a>> {
        let Node::List(items) = &self.value.0 else { return vec![self.clone()] };
        let item = |(index, value)| Field { value, path: format!("{}[{index}]", self.path) };
        items.iter().enumerate().filter(|(_, value)| !matches!(value.0, Node::Null)).map(item).collect()
    }

    /// The entries of a map whose keys are the user's own names.
    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>> {
        let mut seen = foldhash::HashSet::default();
        let entry = |(key, value): &'a (String, Value)| {
            let field = self.child(key, value);
            if seen.insert(key) { Ok((key.as_str(), field)) } else { Err(field.invalid("is given twice")) }
        };
        self.pairs()?.iter().map(entry).collect()
    }

    /// A map whose keys are ours.
    pub fn fields(&self) -> Result<Fields<'a>> {
        let pairs = self.pairs()?;
        Ok(Fields { map: self.clone(), pairs, taken: vec![false; pairs.len()], known: Vec::new() })
    }

    fn pairs(&self) -> Result<&'a [(String, Value)]> {
        match &self.value.0 {
            Node::Map(pairs) => Ok(pairs),
            Node::Text(text) if [".yaml", ".yml", ".json"].iter().any(|end| text.ends_with(end)) => {
                Err(self.invalid("expected the `key: value` lines themselves, not the name of a file"))
            }
            _ => Err(self.invalid("expected a map of `key: value` lines")),
        }
    }

    fn child(&self, key: &str, value: &'a Value) -> Field<'a> {
        // Cut short, since each item of a list has a copy.
        let key = &key[..key.floor_char_boundary(80)];
        Field { value, path: if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) } }
    }
}

/// A map being read. It remembers which keys were asked for, so that the others can be accounted for.
pub struct Fields<'a> {
    map: Field<'a>,
    pairs: &'a [(String, Value)],
    taken: Vec<bool>,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    /// The value under any of `names`, in any letter case. An empty value is no value.
    pub fn get(&mut self, names: &[&'static str]) -> Result<Option<Field<'a>>> {
        self.known.extend(names);
        let mut found: Option<Field<'a>> = None;
        for ((key, value), taken) in self.pairs.iter().zip(&mut self.taken) {
            if !names.iter().any(|name| same_key(key, name)) {
                continue;
            }
            *taken = true;
            if is_empty(value) {
                continue;
            }
            let field = self.map.child(key, value);
            if let Some(first) = found {
                return Err(Error::Invalid(match (first.path, field.path) {
                    (first, second) if first == second => format!("`{first}` is given twice; keep one"),
                    (first, second) => format!("`{first}` and `{second}` are the same thing; keep one"),
                }));
            }
            found = Some(field);
        }
        Ok(found)
    }

    pub fn read<T>(&mut self, names: &[&'static str], read: impl FnOnce(&Field<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(names)?.as_ref().map(read).transpose()
    }

    pub fn require(&mut self, name: &'static str) -> Result<Field<'a>> {
        self.get(&[name])?.ok_or_else(|| self.map.invalid(format!("`{name}` is missing")))
    }

    pub fn string(&mut self, names: &[&'static str]) -> Result<Option<String>> {
        Ok(self.read(names, Field::text)?.map(str::to_owned))
    }

    pub fn flag(&mut self, names: &[&'static str]) -> Result<bool> {
        Ok(self.read(names, Field::flag)?.unwrap_or(false))
    }

    pub fn items(&mut self, names: &[&'static str]) -> Result<Vec<Field<'a>>> {
        Ok(self.get(names)?.map(|list| list.items()).unwrap_or_default())
    }

    /// Accepts keys that have no bearing on capacity.
    pub fn ignore(&mut self, names: &[&'static str]) {
        self.known.extend(names);
        for ((key, _), taken) in self.pairs.iter().zip(&mut self.taken) {
            *taken |= names.iter().any(|name| same_key(key, name));
        }
    }

    /// A warning for each of `names` that was written with no value, as a template does with a variable that is unset.
    pub fn warn_of_empty(&self, names: &[&str]) -> Vec<Warning> {
        let is_written_empty =
            |name: &&&str| self.pairs.iter().any(|(key, value)| same_key(key, name) && is_empty(value));
        let warning = |name: &&str| Warning::new("empty_value", format!("`{name}` is empty, and was left out."));
        names.iter().filter(is_written_empty).map(warning).collect()
    }

    /// Refuses every unknown key, for maps in which all keys matter.
    pub fn finish_strictly(self) -> Result<()> {
        let Some((key, field)) = self.unknown().next() else { return Ok(()) };
        Err(field.invalid(match self.meant_by(key) {
            Some(meant) => format!("unknown key; did you mean `{meant}`?"),
            None => format!("unknown key; expected one of {}", self.known.join(", ")),
        }))
    }

    pub fn invalid(&self, problem: impl Display) -> Error {
        self.map.invalid(problem)
    }

    /// The keys that nothing has asked for.
    pub fn unknown(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        let unknown = self.pairs.iter().zip(&self.taken).filter(|(_, taken)| !**taken);
        unknown.map(|((key, value), _)| (key.as_str(), self.map.child(key, value)))
    }

    /// The known key that an unknown one is likely a slip for.
    pub fn meant_by(&self, key: &str) -> Option<&'static str> {
        // `ram_mb`, `numGpus` and `instance_count` are as much slips as `intances` is.
        const AFFIXES: [&str; 9] = ["num", "count", "cores", "size", "mb", "gb", "bytes", "limit", "request"];
        let key: String = key_letters(key).map(char::from).collect();
        let stems = AFFIXES.iter().filter_map(|affix| key.strip_prefix(affix).or_else(|| key.strip_suffix(affix)));
        let synonym = match key.as_str() {
            "replicas" | "count" | "tasks" => Some("instances"),
            "limit" | "limits" => Some("limitConstraints"),
            "cores" | "vcpus" => Some("cpus"),
            "env" => Some("environment"),
            "storage" => Some("disk"),
            _ => None,
        };
        let mut spellings = std::iter::once(key.as_str()).chain(synonym).chain(stems);
        spellings.find_map(|spelling| near_miss(spelling, self.known.iter().copied()))
    }
}

fn is_empty(value: &Value) -> bool {
    match &value.0 {
        Node::Null => true,
        Node::Text(text) => text.trim().is_empty(),
        Node::Bare(_) | Node::List(_) | Node::Map(_) => false,
    }
}

/// `limitConstraints`, `limit_constraints` and `Limit Constraints` are one key.
pub fn same_key(key: &str, name: &str) -> bool {
    key_letters(key).eq(key_letters(name))
}

fn key_letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
}
