//! Typed access to one value of a document, with errors that name its path.

use std::fmt::Display;

use super::tree::{Node, Value};
use super::{Error, Fields, Result, same_key};

/// A key is cut to this many bytes in a path, since each item of a list below it has a copy of the
/// path.
const LONGEST_KEY_IN_PATH: usize = 80;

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

    /// Whether the key was written with nothing after it, as a template does with a variable that
    /// is not set.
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
        let mut found = Vec::new();
        let mut unvisited = vec![self.value];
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
        let mut fields = Vec::with_capacity(items.len());
        for (index, value) in items.iter().enumerate() {
            let path = format!("{}[{index}]", self.path);
            fields.push(Field { value, path });
        }
        fields
    }

    /// The entries of a map whose keys are the user's own names.
    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>> {
        let mut seen = foldhash::HashSet::default();
        let mut entries = Vec::new();
        for (key, value) in self.pairs()? {
            let field = self.child(key, value);
            if !seen.insert(key) {
                return Err(field.invalid("is given twice"));
            }
            entries.push((key.as_str(), field));
        }
        Ok(entries)
    }

    /// Starts to read a map that has a fixed set of keys.
    pub fn fields(&self) -> Result<Fields<'a>> {
        let pairs = self.pairs()?;
        Ok(Fields::new(self.clone(), pairs))
    }

    fn pairs(&self) -> Result<&'a [(String, Value)]> {
        match &self.value.0 {
            Node::Map(pairs) => Ok(pairs),
            Node::Text(text) if is_file_name(text) => {
                Err(self
                    .invalid("expected the `key: value` lines themselves, not the name of a file"))
            }
            _ if self.is_empty() => Err(self.invalid("has no value")),
            _ => Err(self.invalid("expected a map of `key: value` lines")),
        }
    }

    pub(super) fn child(&self, key: &str, value: &'a Value) -> Field<'a> {
        let key = &key[..key.floor_char_boundary(LONGEST_KEY_IN_PATH)];
        let path = if self.path.is_empty() {
            key.to_owned()
        } else {
            format!("{}.{key}", self.path)
        };
        Field { value, path }
    }
}

fn is_file_name(text: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|extension| text.ends_with(extension))
}

/// Searches depth first. Returns the path from `value` to the entry that was found, and that
/// entry's value. The path is only built after a match, since few searches find anything.
fn search<'a>(
    value: &'a Value,
    wanted: &impl Fn(&str, &Field<'a>) -> bool,
) -> Option<(String, &'a Value)> {
    match &value.0 {
        Node::List(items) => {
            for (index, item) in items.iter().enumerate() {
                if let Some((steps, found)) = search(item, wanted) {
                    return Some((format!("[{index}]{steps}"), found));
                }
            }
            None
        }
        Node::Map(entries) => {
            for (key, child) in entries {
                if wanted(key, &Field::root(child)) {
                    return Some((format!(".{key}"), child));
                }
                if let Some((steps, found)) = search(child, wanted) {
                    return Some((format!(".{key}{steps}"), found));
                }
            }
            None
        }
        Node::Null | Node::Text(_) | Node::Bare(_) => None,
    }
}

fn is_empty(value: &Value) -> bool {
    match &value.0 {
        Node::Null => true,
        Node::Text(text) => text.trim().is_empty(),
        Node::Bare(_) | Node::List(_) | Node::Map(_) => false,
    }
}
