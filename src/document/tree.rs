//! A document as a tree whose scalars keep their spelling: `rack: 1.10` names a rack, not a number.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Field, same_key};

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Value(pub(super) Node<Value>);

#[derive(Clone, Debug)]
pub(super) enum Node<Child> {
    /// Written as `null`, which is how a program leaves a value out.
    Null,
    /// A string. It is empty for a key with nothing after it, such as a template leaves behind.
    Text(String),
    /// A number or a boolean.
    Bare(String),
    List(Vec<Child>),
    /// In file order, repeated keys included, so that readers can refuse them by name.
    Map(Vec<(String, Child)>),
}

impl<Child> Node<Child> {
    /// Turns a parser's node into a [`Value`]. `spell` returns a number or a boolean as it was
    /// written, and `convert` turns a child into a value.
    pub(super) fn into_value<E>(
        self,
        spell: impl FnOnce(String) -> String,
        convert: impl Fn(Child) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let node = match self {
            Self::Null => Node::Null,
            Self::Text(text) => Node::Text(text),
            Self::Bare(parsed) => Node::Bare(spell(parsed)),
            Self::List(children) => {
                let mut items = Vec::with_capacity(children.len());
                for child in children {
                    items.push(convert(child)?);
                }
                Node::List(items)
            }
            Self::Map(children) => {
                let mut entries = Vec::with_capacity(children.len());
                for (key, child) in children {
                    entries.push((key, convert(child)?));
                }
                Node::Map(entries)
            }
        };
        Ok(Value(node))
    }
}

/// In whatever order their keys are.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        Field::root(self).to_json() == Field::root(other).to_json()
    }
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self(Node::Text(text.into()))
    }

    pub fn list(items: Vec<Value>) -> Self {
        Self(Node::List(items))
    }

    pub fn map(entries: Vec<(String, Value)>) -> Self {
        Self(Node::Map(entries))
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        match &self.0 {
            Node::Null => serde_json::Value::Null,
            Node::Text(text) => text.as_str().into(),
            Node::Bare(text) => bare_to_json(text),
            Node::List(items) => items.iter().map(Self::to_json).collect(),
            Node::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key, value.to_json()))
                .collect(),
        }
    }

    /// Lays `other` over this value. Maps are merged, with keys matched as loosely as fields are.
    pub fn overlay(&mut self, other: Self) {
        match (&mut self.0, other.0) {
            (Node::Map(entries), Node::Map(others)) => overlay_entries(entries, others),
            (node, other) => *node = other,
        }
    }
}

/// A JSON number or boolean if that keeps the spelling, and otherwise a string: `1.10` must not
/// become `1.1`.
fn bare_to_json(text: &str) -> serde_json::Value {
    let Ok(typed) = serde_json::from_str::<serde_json::Value>(text) else {
        return text.into();
    };
    let respelt = typed.to_string();
    if respelt == text { typed } else { text.into() }
}

fn overlay_entries(entries: &mut Vec<(String, Value)>, others: Vec<(String, Value)>) {
    // Only the original entries are searched. Two spellings of a new key then both stay, so that
    // the reader can refuse them.
    let original_count = entries.len();
    for (key, other) in others {
        let originals = &mut entries[..original_count];
        match originals.iter_mut().find(|(name, _)| same_key(name, &key)) {
            Some((_, value)) => value.overlay(other),
            None => entries.push((key, other)),
        }
    }
}

impl<'de, Child: Deserialize<'de>> Deserialize<'de> for Node<Child> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor(PhantomData))
    }
}

struct NodeVisitor<Child>(PhantomData<Child>);

macro_rules! visit_bare {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            Ok(Node::Bare(format!("{value:?}")))
        }
    )*};
}

impl<'de, Child: Deserialize<'de>> Visitor<'de> for NodeVisitor<Child> {
    type Value = Node<Child>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    visit_bare!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Node::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Node::Map(entries))
    }
}
