//! Parses JSON or YAML into a [`Value`], within limits on its size.

use itertools::Itertools;
use serde_json::value::RawValue;

use super::extent::Extent;
use super::tree::{Node, Value};
use super::{Error, Result, yaml};

pub(super) const MAX_DEPTH: usize = 32;
pub(super) const MAX_ALIASES: usize = 1_000;
pub(super) const MAX_NODES: usize = 200_000;
/// Aliases repeat text, so a small file can stand for a huge one.
pub(super) const MAX_TEXT_MB: usize = 16;

pub fn parse(bytes: &[u8]) -> Result<Value> {
    only(parse_all(bytes)?)
}

/// For a file that has to be one document.
pub fn only(documents: Vec<Value>) -> Result<Value> {
    let several =
        |_| Error::Unreadable("there are several YAML documents; send one at a time".into());
    documents.into_iter().exactly_one().map_err(several)
}

/// There is at least one.
pub fn parse_all(bytes: &[u8]) -> Result<Vec<Value>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let start = text.trim_start();
    if start.starts_with("JobConfiguration(") || start.starts_with("TaskConfig(") {
        let advice = "this is a Python repr, not JSON: run `aurora job inspect` with --write-json rather than --raw";
        return Err(Error::Unreadable(advice.into()));
    }

    // JSON is YAML too, but its own parser is many times faster.
    let mut documents = match serde_json::from_str::<Extent>(&text) {
        Ok(extent) => {
            check_extent(extent)?;
            vec![parse_json(&text).map_err(|error| Error::Unreadable(error.to_string()))?]
        }
        Err(_) => yaml::parse(&text)?,
    };
    documents.retain(|document| !matches!(document.0, Node::Null));
    if documents.is_empty() {
        return Err(Error::Unreadable("the document is empty".into()));
    }
    Ok(documents)
}

fn check_extent(extent: Extent) -> Result<()> {
    if extent.depth > MAX_DEPTH || extent.nodes > MAX_NODES {
        let problem = format!("the JSON is too large or too deep; {}", describe_limits());
        return Err(Error::Unreadable(problem));
    }
    Ok(())
}

pub(super) fn describe_limits() -> String {
    format!(
        "the limits are {MAX_DEPTH} levels of nesting, {MAX_NODES} keys and values, {MAX_ALIASES} aliases, \
         and {MAX_TEXT_MB} MB of text once those are expanded"
    )
}

/// Parses one level at a time, since only a `RawValue` keeps a number as it was written.
fn parse_json(text: &str) -> serde_json::Result<Value> {
    let node: Node<&RawValue> = serde_json::from_str(text)?;
    node.into_value(|_| text.trim().to_owned(), |raw| parse_json(raw.get()))
}
