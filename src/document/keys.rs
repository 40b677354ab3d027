//! When two keys are the same, and which known key an unknown one was meant to be.

use crate::model::text::near_miss;

/// Words that people put around a key without changing what it means, as in `replica_count` or
/// `cpuPerTask`.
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
/// A longer key cannot be a typo of any known key, so it is not compared.
const LONGEST_TYPO: usize = 64;

/// `limitConstraints`, `limit_constraints` and `Limit Constraints` are one key.
pub fn same_key(key: &str, name: &str) -> bool {
    letters(key).eq(letters(name))
}

fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes()
        .filter(|byte| !matches!(byte, b'_' | b'-' | b' '))
        .map(|byte| byte.to_ascii_lowercase())
}

/// The words of a key, in lower case: `numGPUs` has `num` and `gpus`, and `ram:4096` has `ram` and
/// `4096`.
pub fn words_of(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in key.chars() {
        if previous.is_lowercase() && !letter.is_lowercase() {
            spaced.push(' ');
        }
        if letter.is_alphanumeric() {
            spaced.push(letter);
        } else {
            spaced.push(' ');
        }
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// The known key that `key` is a misspelling, a synonym or a decorated form of.
pub(super) fn meant_by(key: &str, known: &[&'static str]) -> Option<&'static str> {
    if key.len() > LONGEST_TYPO {
        return None;
    }
    let words = words_of(key);
    let whole = words.concat();
    let undecorated = without_decorations(&words);
    let mut spellings = vec![whole.as_str(), undecorated.as_str()];
    spellings.extend(known_stems(&whole, known));

    for spelling in spellings {
        let translated = synonym(spelling).unwrap_or(spelling);
        if let Some(meant) = near_miss(translated, known.iter().copied()) {
            return Some(meant);
        }
    }
    near_miss(&whole, known.iter().copied())
}

/// Joins the words that carry the meaning: those of `max_cpu_per_task` give `cpu`.
fn without_decorations(words: &[String]) -> String {
    let mut joined = String::new();
    for word in words {
        if word == "per" {
            break;
        }
        if !DECORATIONS.contains(&word.as_str()) {
            joined.push_str(word);
        }
    }
    joined
}

/// The known keys and synonyms that are left when a decoration is cut off either end of `key`.
/// This is for keys such as `numgpus`, in which nothing shows where a word ends.
fn known_stems<'a>(key: &'a str, known: &[&str]) -> Vec<&'a str> {
    let mut stems = Vec::new();
    for word in DECORATIONS {
        let Some(stem) = key.strip_prefix(word).or_else(|| key.strip_suffix(word)) else {
            continue;
        };
        let is_known = known.iter().any(|name| same_key(stem, name));
        if is_known || synonym(stem).is_some() {
            stems.push(stem);
        }
    }
    stems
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
