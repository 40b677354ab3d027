//! A digest of all in a `TaskConfig` that has no bearing on placement, executor data included.
//!
//! An update leaves an instance alone only if its whole config is unchanged. The digest tells that
//! without our keeping any of it. It is the same whichever way the config was printed.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use itertools::Itertools;

use serde_json::Value;

/// The fields that it covers, besides the names of ports and the executor's data.
pub const FIELDS: [&str; 10] = [
    "owner",
    "isService",
    "maxTaskFailures",
    "mesosFetcherUris",
    "taskLinks",
    "contactEmail",
    "metadata",
    "partitionPolicy",
    "slaPolicy",
    "container",
];

/// The first 64 bits of a SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    pub fn of_text(text: &str) -> Self {
        let hash = digest(&SHA256, text.as_bytes());
        let first = hash.as_ref().first_chunk().copied().unwrap_or_default();
        Self(u64::from_be_bytes(first))
    }

    /// `fields` are in the order of [`FIELDS`], with `null` for one that is not set.
    pub fn of_config(
        fields: [Value; FIELDS.len()],
        ports: &[&str],
        executor_data: Option<Self>,
    ) -> Self {
        let mut parts = Vec::new();
        for (name, value) in FIELDS.into_iter().zip(&fields) {
            parts.push(match (name, value) {
                ("container", Value::Null) => r#"{"mesos":{}}"#.into(),
                ("taskLinks", Value::Object(links)) if links.is_empty() => String::new(),
                // At this level a list is a set.
                (_, Value::Array(items)) => items.iter().map(spell).sorted().dedup().join(","),
                _ if is_unset(value) => String::new(),
                _ => spell(value),
            });
        }
        parts.push(format!("{:?}", ports.iter().sorted().dedup().collect_vec()));
        parts.extend(executor_data.map(|data| data.to_string()));
        Self::of_text(&parts.join("\n"))
    }

    pub fn parse(hex: &str) -> Option<Self> {
        u64::from_str_radix(hex, 16).ok().map(Self)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Thrift does not tell these from a field that was left out.
fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::Array(items) => items.is_empty(),
        Value::Bool(true) | Value::String(_) | Value::Object(_) => false,
    }
}

/// One spelling for a value. `/state` prints a union as `{"setField": "MESOS", "value": …}`, and
/// others as `{"mesos": …}`.
fn spell(value: &Value) -> String {
    let entry =
        |key: &str, value| format!("{:?}:{}", key.replace('_', "").to_lowercase(), spell(value));
    match value {
        Value::Object(fields) => {
            let entries = match (value["setField"].as_str(), fields.get("value")) {
                (Some(choice), Some(chosen)) => entry(choice, chosen),
                _ => {
                    let set = fields
                        .iter()
                        .filter(|(key, value)| *key != super::draft::HASH_CODE && !is_unset(value));
                    set.map(|(key, value)| entry(key, value)).sorted().join(",")
                }
            };
            format!("{{{entries}}}")
        }
        Value::Array(items) => format!("[{}]", items.iter().map(spell).join(",")),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Null | Value::Bool(_) | Value::String(_) => value.to_string(),
    }
}
