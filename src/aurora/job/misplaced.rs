//! Keys that bear on placement, found where no reader looks for them.

use super::draft::Draft;
use crate::aurora::resources::ResourceType;
use crate::document::{Field, Result, Unit, same_key};

/// What a key says about a job, in any of the forms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Size,
    Amount(ResourceType),
    Constraints,
    Strategy,
    Tier,
    KeyPart(usize),
    Service,
    Schedule,
}

const KEYS: [(Meaning, &[&str]); 15] = [
    (Meaning::Size, &["instances", "instanceCount", "replicas"]),
    (
        Meaning::Amount(ResourceType::Cpus),
        &["cpu", "cpus", "numCpus"],
    ),
    (
        Meaning::Amount(ResourceType::Ram),
        &["ram", "mem", "memory", "ramMb"],
    ),
    (Meaning::Amount(ResourceType::Disk), &["disk", "diskMb"]),
    (Meaning::Amount(ResourceType::Ports), &["port", "ports"]),
    (
        Meaning::Amount(ResourceType::Gpus),
        &["gpu", "gpus", "numGpus"],
    ),
    (Meaning::Amount(ResourceType::Ips), &["ip", "ips", "ipAddr"]),
    (
        Meaning::Constraints,
        &["constraints", "limitConstraints", "valueConstraints"],
    ),
    (
        Meaning::Strategy,
        &[
            "updateSettings",
            "update_config",
            "strategy",
            "updateStrategy",
        ],
    ),
    (Meaning::Tier, &["tier"]),
    (Meaning::KeyPart(0), &["role"]),
    (Meaning::KeyPart(1), &["environment"]),
    (Meaning::KeyPart(2), &["name"]),
    (Meaning::Service, &["service", "isService"]),
    (Meaning::Schedule, &["cronSchedule"]),
];
/// A larger number under `port` is the port's own, and not a count.
const MOST_PORTS_COUNTED: u32 = 20;

fn meaning_of(key: &str) -> Option<Meaning> {
    let (meaning, _) = KEYS
        .iter()
        .find(|(_, names)| names.iter().any(|name| same_key(key, name)))?;
    Some(*meaning)
}

pub(super) fn is_size(key: &str) -> bool {
    meaning_of(key) == Some(Meaning::Size)
}

pub(super) fn resource_of(key: &str) -> Option<ResourceType> {
    match meaning_of(key)? {
        Meaning::Amount(resource) => Some(resource),
        _ => None,
    }
}

pub(super) fn is_size_or_amount(key: &str) -> bool {
    is_size(key) || resource_of(key).is_some()
}

/// For a key that is unknown in its map: whether it would count in another map, or in another form
/// of file.
pub(super) fn belongs_elsewhere(key: &str, value: &Field<'_>, draft: &Draft<'_>) -> bool {
    match meaning_of(key) {
        Some(meaning @ (Meaning::Size | Meaning::Amount(_) | Meaning::Constraints)) => {
            could_mean(meaning, value)
        }
        Some(meaning) => could_mean(meaning, value) && job_lacks(meaning, draft),
        None => false,
    }
}

/// Refuses a size, an amount or constraints that a wrong indent has put inside a block that is not
/// read.
pub(super) fn check_unread_blocks(draft: &Draft<'_>) -> Result<()> {
    let is_lost = |key: &str, value: &Field<'_>| would_be_lost(key, value, draft);
    for (name, block) in &draft.unread {
        if let Some(lost) = block.find_below(&is_lost) {
            return Err(lost.invalid(format!(
                "nothing under `{name}` is read, so this would be ignored; move it to where the job's own keys are"
            )));
        }
        if let Some(word) = swallowed_line(block) {
            return Err(block.invalid(format!(
                "this has swallowed the line `{word}`; unindent that, and put a space after its colon"
            )));
        }
    }
    Ok(())
}

/// `labels: {memory: high}` is a label, and so is `labels: {cpu: 2}` on a job that has its own
/// `cpu`.
fn would_be_lost(key: &str, value: &Field<'_>, draft: &Draft<'_>) -> bool {
    match meaning_of(key) {
        Some(Meaning::Constraints) => {
            could_mean(Meaning::Constraints, value) && !has_all_of(value, draft)
        }
        Some(meaning @ (Meaning::Size | Meaning::Amount(_))) => {
            could_mean(meaning, value) && job_lacks(meaning, draft)
        }
        _ => false,
    }
}

/// Whether the value is one that the key could have if it were read.
fn could_mean(meaning: Meaning, value: &Field<'_>) -> bool {
    match meaning {
        Meaning::Amount(ResourceType::Cpus) => value.cpus().is_ok_and(|cpus| cpus > 0.0),
        Meaning::Amount(ResourceType::Ram | ResourceType::Disk) => {
            value.megabytes(Unit::Megabytes).is_ok_and(|size| size > 0)
        }
        Meaning::Amount(ResourceType::Ports) => value.count_within(1..=MOST_PORTS_COUNTED).is_ok(),
        Meaning::Size | Meaning::Amount(_) => value.count().is_ok_and(|count| count > 0),
        Meaning::Constraints => value.items().iter().any(is_placement_constraint),
        Meaning::Strategy => value.is_map(),
        Meaning::Service => value.flag().is_ok_and(|is_service| is_service),
        Meaning::Tier | Meaning::KeyPart(_) | Meaning::Schedule => value.text().is_ok(),
    }
}

/// In a Thermos task, `constraints` is the order of the processes instead.
fn is_placement_constraint(item: &Field<'_>) -> bool {
    item.is_map() && !item.has("order") && !item.scalars().is_empty()
}

fn job_lacks(meaning: Meaning, draft: &Draft<'_>) -> bool {
    let job = &draft.job;
    match meaning {
        Meaning::Size => job.instances.is_none() || draft.has_default_size,
        Meaning::Amount(resource) => job.resources[resource] == 0,
        Meaning::Constraints => job.constraints.is_empty(),
        Meaning::Strategy => job.strategy == Default::default(),
        Meaning::Tier => job.tier.is_none(),
        Meaning::KeyPart(part) => job.key.parts()[part].is_empty(),
        Meaning::Service => !draft.job.is_service,
        Meaning::Schedule => !draft.job.is_cron,
    }
}

/// Whether the job constrains each of these attributes already, as it does if it takes them from a
/// block of YAML anchors.
fn has_all_of(constraints: &Field<'_>, draft: &Draft<'_>) -> bool {
    let own = &draft.job.constraints;
    let is_constrained = |name: &str| own.iter().any(|constraint| constraint.name == name);
    constraints.items().iter().all(|item| {
        if let Some(name) = item.entry("name") {
            return name.text().is_ok_and(is_constrained);
        }
        let Ok(entries) = item.entries() else {
            return false;
        };
        entries.iter().all(|(name, _)| is_constrained(name))
    })
}

/// To YAML, an indented `instances:90` with no space after its colon continues the text on the line
/// before.
fn swallowed_line<'a>(value: &Field<'a>) -> Option<&'a str> {
    let text = value.text().ok()?;
    let mut later_words = text.split(' ').skip(1);
    later_words.find(|word| is_key_and_amount(word))
}

/// Such as `ram:4096`. Not `port:8080`, which is likelier to be a port's number.
fn is_key_and_amount(word: &str) -> bool {
    let Some((key, amount)) = word.split_once(':') else {
        return false;
    };
    is_size_or_amount(key)
        && resource_of(key) != Some(ResourceType::Ports)
        && amount.starts_with(|first: char| first.is_ascii_digit())
}
