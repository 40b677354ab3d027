//! Bytes to a tree whose scalars keep their spelling: `rack: 1.10` names a rack, not a number.

use std::fmt;
use std::marker::PhantomData;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use super::extent::Extent;
use super::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_ALIASES: usize = 1_000;
const MAX_NODES: usize = 200_000;
/// Aliases repeat text, so a small file can stand for a huge one.
const MAX_TEXT_MB: usize = 16;
const QUOTE: &str =
    "put quotes around a value that starts with ! or *, or has a colon and a space in it";

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Value(pub(super) Node<Value>);

#[derive(Clone, Debug)]
pub(super) enum Node<Child> {
    /// Written as `null`, which is how a program leaves a value out.
    Null,
    /// A key with nothing after it, as a template leaves behind, has an empty text.
    Text(String),
    /// A number or a boolean.
    Bare(String),
    List(Vec<Child>),
    /// In file order, repeated keys included, so that readers can refuse them by name.
    Map(Vec<(String, Child)>),
}

impl<Child> Node<Child> {
    /// `spell` gives a number or a boolean as it was written.
    fn try_map<E>(
        self,
        spell: impl FnOnce(String) -> String,
        convert: impl Fn(Child) -> std::result::Result<Value, E>,
    ) -> std::result::Result<Value, E> {
        Ok(Value(match self {
            Self::Null => Node::Null,
            Self::Text(text) => Node::Text(text),
            Self::Bare(parsed) => Node::Bare(spell(parsed)),
            Self::List(items) => Node::List(items.into_iter().map(convert).try_collect()?),
            Self::Map(entries) => Node::Map(
                entries
                    .into_iter()
                    .map(|(key, child)| Ok((key, convert(child)?)))
                    .try_collect()?,
            ),
        }))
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
            // As a number only if that keeps its spelling.
            Node::Bare(text) => {
                let typed = serde_json::from_str::<serde_json::Value>(text).ok();
                typed
                    .filter(|typed| &typed.to_string() == text)
                    .unwrap_or(text.as_str().into())
            }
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
            (Node::Map(entries), Node::Map(others)) => {
                // Two spellings of a key within `other` both stay, so that the reader can refuse them.
                let below = entries.len();
                for (key, other) in others {
                    match entries[..below]
                        .iter_mut()
                        .find(|(existing, _)| super::same_key(existing, &key))
                    {
                        Some((_, value)) => value.overlay(other),
                        None => entries.push((key, other)),
                    }
                }
            }
            (node, other) => *node = other,
        }
    }
}

pub fn parse(bytes: &[u8]) -> Result<Value> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let start = text.trim_start();
    if start.starts_with("JobConfiguration(") || start.starts_with("TaskConfig(") {
        let advice = "this is a Python repr, not JSON: run `aurora job inspect` with --write-json rather than --raw";
        return Err(Error::Unreadable(advice.into()));
    }
    // JSON is YAML too, but its own parser is many times faster.
    let value = match serde_json::from_str::<Extent>(&text) {
        Ok(Extent { depth, nodes }) if depth > MAX_DEPTH || nodes > MAX_NODES => {
            return Err(Error::Unreadable(format!(
                "the JSON is too large or too deep; {}",
                limits()
            )));
        }
        Ok(_) => parse_json(&text).map_err(|error| Error::Unreadable(error.to_string()))?,
        Err(_) => parse_yaml(&text)?,
    };
    match value {
        Value(Node::Null) => Err(Error::Unreadable("the document is empty".into())),
        value => Ok(value),
    }
}

fn limits() -> String {
    format!(
        "the limits are {MAX_DEPTH} levels of nesting, {MAX_NODES} keys and values, {MAX_ALIASES} aliases, \
         and {MAX_TEXT_MB} MB of text once those are expanded"
    )
}

/// One level at a time, since only a raw value has a number's spelling.
fn parse_json(text: &str) -> serde_json::Result<Value> {
    let node: Node<&RawValue> = serde_json::from_str(text)?;
    node.try_map(|_| text.trim().to_owned(), |raw| parse_json(raw.get()))
}

fn parse_yaml(text: &str) -> Result<Value> {
    let mut options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_MB << 20,
            max_recorded_anchor_bytes: MAX_TEXT_MB << 20,
            enforce_alias_anchor_ratio: false,
        },
        // A zone may be called `no`.
        strict_booleans: true,
        // Unquoted, Aurora's `!east` is a YAML tag, and would vanish.
        reject_unsupported_tags: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    options.alias_limits.max_total_replayed_events = MAX_NODES;
    let documents = serde_saphyr::from_multiple_with_options::<Located>(text, options)
        .map_err(|error| explain(error, text))?;
    let mut documents = documents
        .into_iter()
        .filter(|document| !matches!(document.0.value, Node::Null));
    match (documents.next(), documents.next()) {
        (None, _) => Ok(Value(Node::Null)),
        (Some(only), None) => {
            let after_mark =
                |(at, _): (usize, &str)| text.len() - text[at + 1..].trim_start_matches(' ').len();
            only.spelt_as_in(text, &text.match_indices('!').map(after_mark).collect())
        }
        (Some(_), Some(_)) => Err(Error::Unreadable(
            "there are several YAML documents; send one at a time".into(),
        )),
    }
}

fn explain(error: serde_saphyr::Error, text: &str) -> Error {
    let problem = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let says = |words: &[&str]| words.iter().any(|word| problem.contains(word));
    let advice = if says(&["too complex", "recursion limit"]) {
        format!("; {}", limits())
    } else if let Some(line) = text.lines().position(|line| line.contains('\u{a0}')) {
        format!(
            "; line {} has a no-break space, which should be a plain one",
            line + 1
        )
    } else if let Some(line) = text.lines().position(|line| {
        ["//", "```"]
            .iter()
            .any(|mark| line.trim_start().starts_with(mark))
    }) {
        format!(
            "; remove line {}, since neither // comments nor ``` fences are JSON or YAML",
            line + 1
        )
    } else if says(&["tabs"]) {
        "; indent with spaces".into()
    } else if says(&["mapping values are not allowed"]) && !text.contains('\n') {
        format!(
            "; if curl sent this, use --data-binary, since -d joins the lines of a file; otherwise {QUOTE}"
        )
    } else if says(&["tag", "unknown value", "mapping values are not allowed"]) {
        format!("; {QUOTE}")
    } else {
        String::new()
    };
    Error::Unreadable(format!(
        "not JSON or YAML that can be read: {problem}{advice}"
    ))
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Located(Spanned<Node<Located>>);

impl Located {
    /// `marked` are the offsets that follow a ! and any spaces.
    fn spelt_as_in(self, source: &str, marked: &foldhash::HashSet<usize>) -> Result<Value> {
        let span = self.0.defined.span();
        let start = span.byte_offset().map(|offset| offset as usize);
        // To YAML, the ! of `zone: ! east` is a tag that means nothing.
        if start.is_some_and(|start| marked.contains(&start)) {
            return Err(Error::Unreadable(format!(
                "a stray ! at line {}; {QUOTE}",
                self.0.defined.line()
            )));
        }
        let spelling = || {
            Some(
                source
                    .get(start?..)?
                    .get(..span.byte_len()? as usize)?
                    .to_owned(),
            )
        };
        let is_spelt_null =
            || matches!(spelling().as_deref(), Some("null" | "Null" | "NULL" | "~"));
        if matches!(self.0.value, Node::Null) && !is_spelt_null() {
            return Ok(Value::text(""));
        }
        self.0.value.try_map(
            |parsed| spelling().unwrap_or(parsed),
            |child| child.spelt_as_in(source, marked),
        )
    }
}

impl<'de, Child: Deserialize<'de>> Deserialize<'de> for Node<Child> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor(PhantomData))
    }
}

struct NodeVisitor<Child>(PhantomData<Child>);

macro_rules! visit_bare {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> std::result::Result<Self::Value, E> {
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

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Self::Value, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> std::result::Result<Self::Value, E> {
        Ok(Node::Null)
    }

    fn visit_none<E: de::Error>(self) -> std::result::Result<Self::Value, E> {
        Ok(Node::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(
        self,
        mut seq: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose())
            .collect::<std::result::Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<std::result::Result<_, _>>()
            .map(Node::Map)
    }
}
