//! When two keys are the same, and which known key an unknown one was meant to be.

use crate::model::text::near_miss;

/// Words that people put around a key without changing what it means, as in `replica_count` or `cpuPerTask`.
const DECORATIONS: [&str; 32] = [
    "amount",
    "bytes",
    "cores",
    "count",
    "desired",
    "ephemeral",
    "gb",
    "gib",
    "initial",
    "job",
    "limit",
    "limits",
    "max",
    "mb",
    "mib",
    "min",
    "n",
    "nr",
    "num",
    "number",
    "of",
    "placement",
    "req",
    "request",
    "requested",
    "requests",
    "required",
    "size",
    "space",
    "target",
    "total",
    "wanted",
];
/// A longer key is no slip for any of ours.
const LONGEST_SLIP: usize = 64;

/// `limitConstraints`, `limit_constraints` and `Limit Constraints` are one key.
pub fn same_key(key: &str, name: &str) -> bool {
    letters(key).eq(letters(name))
}

fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-' | b' '))
        .map(|byte| byte.to_ascii_lowercase())
}

/// The words of a key, in lower case: `numGPUs` has `num` and `gpus`, and `ram:4096` has `ram` and `4096`.
pub fn words_of(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in key.chars() {
        if previous.is_lowercase() && !letter.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// The known key that `key` is a misspelling, a synonym or a decorated form of.
pub(super) fn meant_by(key: &str, known: &[&'static str]) -> Option<&'static str> {
    if key.len() > LONGEST_SLIP {
        return None;
    }
    let words = words_of(key);
    let whole = words.concat();
    let before_per = words.iter().take_while(|word| *word != "per");
    let undecorated: String = before_per
        .filter(|word| !DECORATIONS.contains(&word.as_str()))
        .cloned()
        .collect();
    // In `numgpus` nothing shows where the words part.
    let run_together = DECORATIONS
        .iter()
        .filter_map(|word| {
            whole
                .strip_prefix(word)
                .or_else(|| whole.strip_suffix(word))
        })
        .filter(|stem| known.iter().any(|name| same_key(stem, name)) || synonym(stem).is_some());

    let mut spellings = [whole.as_str(), undecorated.as_str()]
        .into_iter()
        .chain(run_together);
    spellings
        .find_map(|spelling| {
            near_miss(synonym(spelling).unwrap_or(spelling), known.iter().copied())
        })
        .or_else(|| near_miss(&whole, known.iter().copied()))
}

/// What other schedulers, and people, call the things that we have keys for.
fn synonym(word: &str) -> Option<&'static str> {
    match word {
        "replica" | "replicas" | "count" | "tasks" | "taskcount" | "copies" | "scale"
        | "shards" => Some("instances"),
        "limit" | "limits" => Some("limitConstraints"),
        "cores" | "vcpu" | "vcpus" | "millicores" => Some("cpus"),
        "env" => Some("environment"),
        "storage" => Some("disk"),
        _ => None,
    }
}
