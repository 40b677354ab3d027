//! Warnings: about a job that probably does not say what its author meant, and about the data.

use itertools::Itertools;

use super::job::{Constraint, Job, Rejection, Test};
use super::resources::ResourceType;
use super::snapshot::{Snapshot, Source, Trust};
use crate::model::storage::Names;
use crate::model::text::{counted, did_you_mean, near_miss};
use crate::model::{Code, Error, JobKey, Moment, Result, Warning};

const MOST_HINTS_ON_CONSTRAINTS: usize = 5;
const MOST_NAMES_COMPARED: usize = 2_000;
/// As MB these are 16 TB of ram and 64 TB of disk. As bytes they are a small task.
const SIZES_LIKE_BYTES: [(ResourceType, &str, u64); 2] = [
    (ResourceType::Ram, "ram", 1 << 24),
    (ResourceType::Disk, "disk", 1 << 26),
];

/// Refuses a tier or an executor that the cluster does not have.
pub fn check_tier_and_executor(snapshot: &Snapshot, job: &Job) -> Result<()> {
    let executors = &snapshot.policy.executors;
    if let Some(name) = &job.executor
        && !executors.contains_key(name)
    {
        let known = executors.keys().join(", ");
        return Err(Error::invalid(
            "executor",
            format!("`{name}` is unknown; the configured executors are {known}"),
        ));
    }
    let tiers = &snapshot.details.tiers;
    if tiers.of(job).is_none() && snapshot.details.read_at(Source::Tiers).is_some() {
        let name = job.tier.as_ref().unwrap_or(&tiers.default);
        let known = tiers.by_name.keys().join(", ");
        return Err(Error::invalid(
            "tier",
            format!("`{name}` is unknown; the cluster has {known}"),
        ));
    }
    Ok(())
}

pub fn about(snapshot: &Snapshot, job: &Job) -> Vec<Warning> {
    let mut warnings = job.warnings.clone();
    if let Some(rejection) = Rejection::sentence(&job.rejections) {
        warnings.push(Warning::new(Code::AuroraWouldReject, rejection));
    }
    warnings.extend(sizes_like_bytes(job));
    warnings.extend(production_without_tier(snapshot, job));
    warnings.extend(partial_key(snapshot, &job.key));

    let on_constraints = job
        .constraints
        .iter()
        .flat_map(|constraint| about_constraint(snapshot, constraint));
    warnings.extend(on_constraints.take(MOST_HINTS_ON_CONSTRAINTS));
    warnings
}

fn sizes_like_bytes(job: &Job) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (resource, name, suspicious) in SIZES_LIKE_BYTES {
        let amount = job.resources[resource];
        if amount >= suspicious {
            let megabytes = amount >> 20;
            let message = format!(
                "`{name}` is in MB, and {amount} looks like bytes: did you mean {megabytes}?"
            );
            warnings.push(Warning::new(Code::LooksLikeBytes, message));
        }
    }
    warnings
}

fn production_without_tier(snapshot: &Snapshot, job: &Job) -> Option<Warning> {
    if !job.production || job.tier.is_some() || job.production_chooses_tier {
        return None;
    }
    let default = &snapshot.details.tiers.default;
    let message = format!(
        "`production: true` does not choose a `tier`, so Aurora uses its default, {default}."
    );
    Some(Warning::new(Code::ProductionWithoutTier, message))
}

/// Names a running job that a partial key may stand for.
fn partial_key(snapshot: &Snapshot, key: &JobKey) -> Option<Warning> {
    if key.is_complete() || key.name.is_empty() {
        return None;
    }
    let mut same_name = snapshot.details.tasks.jobs_named(&key.name);
    let running = same_name.find(|running| could_stand_for(key, running))?;
    let message = format!(
        "{running} is running. To count its instances, give `role`, `environment` and `name`."
    );
    Some(Warning::new(Code::PartialJobKey, message))
}

fn could_stand_for(partial: &JobKey, complete: &JobKey) -> bool {
    let mut pairs = partial.parts().into_iter().zip(complete.parts());
    pairs.all(|(given, part)| given.is_empty() || given == part)
}

/// Whether the hints about a job can do without a search through many names.
pub fn are_quick(snapshot: &Snapshot, job: &Job) -> bool {
    const FEW: usize = 200;
    let tasks = &snapshot.details.tasks;
    job.constraints
        .iter()
        .all(|constraint| is_known(snapshot, constraint))
        && tasks.jobs_of(&job.key.role).nth(FEW).is_none()
        && tasks.jobs_named(&job.key.name).nth(FEW).is_none()
}

/// Whether the cluster has the constraint's attribute, and each value that it names.
fn is_known(snapshot: &Snapshot, constraint: &Constraint) -> bool {
    let Some(attribute) = snapshot.agents.hosts.attribute(&constraint.name) else {
        return false;
    };
    named_values(constraint)
        .iter()
        .all(|value| attribute.values.find(value).is_some())
}

fn named_values(constraint: &Constraint) -> &[String] {
    match &constraint.test {
        Test::Values { values, .. } => values,
        Test::Limit(_) => &[],
    }
}

/// Warns of the pending tasks that compete, so many of which are `known` to.
pub fn competition(snapshot: &Snapshot, known: u64, now: Moment) -> Option<Warning> {
    let listed = snapshot.details.pending_tasks();
    let message = if known > 0 {
        format!(
            "{} may take the same room first, which this answer allows for.",
            counted(known, "pending task")
        )
    } else if listed > 0 && snapshot.trust(Source::Instances, now) == Trust::Off {
        format!(
            "Aurora has {} that may take the same room first. Without /apibeta, what they need is not known.",
            counted(listed, "pending task")
        )
    } else {
        return None;
    };
    Some(Warning::new(Code::PendingTasks, message))
}

/// What an answer about an update assumes, where the scheduler does not show us everything.
pub fn assumptions_about_update(snapshot: &Snapshot, now: Moment) -> Warning {
    let is_off = |source| snapshot.trust(source, now) == Trust::Off;
    let assumptions = [
        (
            Source::Instances,
            "the instance ids have no gaps, no instance is pending, and each running one is replaced, in the least helpful order",
        ),
        (Source::Updates, "no other update is under way"),
        (
            Source::Flags,
            "the scheduler's flags refuse nothing and reserve no agent",
        ),
    ];
    let assumed = assumptions.iter().filter(|&&(source, _)| is_off(source));
    let sentences = assumed.map(|(source, assumption)| {
        format!(
            "Without {}, it is assumed that {assumption}.",
            source.path()
        )
    });
    Warning::new(Code::AssumedUpdate, sentences.format(" ").to_string())
}

/// For a canary that had to be checked without instance ids.
pub fn whole_canary(snapshot: &Snapshot, job: &Job, now: Moment) -> Option<Warning> {
    let message = "This update covers only some instances. Without their ids, it was checked as a deploy of the whole job.";
    let is_whole = !job.canary.is_empty() && snapshot.trust(Source::Instances, now) == Trust::Off;
    is_whole.then(|| Warning::new(Code::Canary, message))
}

/// One warning for each of `sources` that is failing or stale.
pub fn partial_data(snapshot: &Snapshot, sources: &[Source], now: Moment) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for &source in sources {
        if snapshot.trust(source, now) != Trust::Doubtful {
            continue;
        }
        let reading = snapshot.details.readings.get(&source);
        let message = match reading.and_then(|reading| reading.error.as_ref()) {
            Some(error) => format!("{} is failing: {error}.", source.path()),
            None => format!("{} is stale.", source.path()),
        };
        warnings.push(Warning::new(Code::PartialData, message));
    }
    warnings
}

/// When instances are added to a job that is not running, names a running job that may have been
/// meant.
pub fn similar_job(snapshot: &Snapshot, key: &JobKey) -> Option<Warning> {
    if !key.is_complete() {
        return None;
    }
    let same_role = snapshot.details.tasks.jobs_of(&key.role);
    let meant = same_role
        .take(MOST_NAMES_COMPARED)
        .find(|running| is_similar(key, running))?;
    let message = format!("{key} is not running; did you mean {meant}?");
    Some(Warning::new(Code::SimilarJob, message))
}

/// Whether only the name or only the environment differs, and by a typo. `production` for `prod`
/// counts too.
fn is_similar(given: &JobKey, running: &JobKey) -> bool {
    let is_typo = |given: &str, real: &str| near_miss(given, [real]).is_some();
    let same_environment = given.environment == running.environment;
    let same_name = given.name == running.name;
    match (same_environment, same_name) {
        (true, false) => is_typo(&given.name, &running.name),
        (false, true) => {
            given.environment.starts_with(&running.environment)
                || is_typo(&given.environment, &running.environment)
        }
        _ => false,
    }
}

/// Lazy, since each warning searches for a suggestion and only the first few are shown.
fn about_constraint<'a>(
    snapshot: &'a Snapshot,
    constraint: &'a Constraint,
) -> impl Iterator<Item = Warning> {
    let name = &constraint.name;
    let attribute = snapshot.agents.hosts.attribute(name);
    let unknown_values = named_values(constraint)
        .iter()
        .filter_map(move |value| unknown_value(name, value, &attribute?.values));
    unknown_attribute(snapshot, name)
        .into_iter()
        .chain(unknown_values)
}

pub fn unknown_attribute(snapshot: &Snapshot, name: &str) -> Option<Warning> {
    let hosts = &snapshot.agents.hosts;
    if hosts.attribute(name).is_some() {
        return None;
    }
    let ending = suggestion(name, hosts.attribute_names());
    let message = format!("No agent has the attribute `{name}`{ending}");
    Some(Warning::new(Code::UnknownAttribute, message))
}

fn unknown_value(name: &str, value: &str, known: &Names) -> Option<Warning> {
    if known.find(value).is_some() {
        return None;
    }
    if let Some(warning) = scalar_spelling(name, value, known) {
        return Some(warning);
    }
    let ending = suggestion(value, known);
    let message = format!("No agent has `{name}` \"{value}\"{ending}");
    Some(Warning::new(Code::UnknownValue, message))
}

/// For a value that no agent has, while some have the same number as a scalar: `2` where Aurora
/// sees `2.0`.
pub fn scalar_spelling(name: &str, value: &str, known: &Names) -> Option<Warning> {
    let number: f64 = value.parse().ok()?;
    if known.find(value).is_some() {
        return None;
    }
    let spelling = known
        .iter()
        .take(MOST_NAMES_COMPARED)
        .find(|spelling| spelling.contains('.') && spelling.parse() == Ok(number))?;
    let message = format!(
        "No agent has `{name}` \"{value}\": Aurora sees this number as \"{spelling}\", so write that, in quotes."
    );
    Some(Warning::new(Code::ScalarSpelling, message))
}

/// The end of a sentence: a suggestion, or else a full stop.
fn suggestion(word: &str, known: &Names) -> String {
    did_you_mean(word, known.iter().take(MOST_NAMES_COMPARED)).unwrap_or(".".into())
}
