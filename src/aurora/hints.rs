//! Warnings: about a job that probably does not say what its author meant, and about the data.

use itertools::Itertools;

use super::job::{Constraint, Job, Test};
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
    if let Some(name) = job
        .executor
        .as_ref()
        .filter(|name| !executors.contains_key(*name))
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
    let mut warn = |code, message: String| warnings.push(Warning::new(code, message));
    if let Some(rejection) = job.rejection() {
        warn(Code::AuroraWouldReject, rejection);
    }
    for (resource, name, suspicious) in SIZES_LIKE_BYTES {
        let amount = job.resources[resource];
        if amount >= suspicious {
            warn(
                Code::LooksLikeBytes,
                format!(
                    "`{name}` is in MB, and {amount} looks like bytes: did you mean {}?",
                    amount >> 20
                ),
            );
        }
    }
    if job.production && job.tier.is_none() && !job.production_chooses_tier {
        let default = &snapshot.details.tiers.default;
        warn(
            Code::ProductionWithoutTier,
            format!(
                "`production: true` does not choose a `tier`, so Aurora uses its default, {default}."
            ),
        );
    }
    if let Some(running) = namesake(snapshot, &job.key) {
        warn(
            Code::PartialJobKey,
            format!(
                "{running} is running. To count its instances, give `role`, `environment` and `name`."
            ),
        );
    }
    let on_constraints = job
        .constraints
        .iter()
        .flat_map(|constraint| about_constraint(snapshot, constraint));
    warnings.extend(on_constraints.take(MOST_HINTS_ON_CONSTRAINTS));
    warnings
}

/// Whether the hints about a job can do without a search through many names.
pub fn are_quick(snapshot: &Snapshot, job: &Job) -> bool {
    const FEW: usize = 200;
    let is_known = |constraint: &Constraint| {
        snapshot
            .agents
            .hosts
            .attribute(&constraint.name)
            .is_some_and(|attribute| match &constraint.test {
                Test::Values { values, .. } => values
                    .iter()
                    .all(|value| attribute.values.find(value).is_some()),
                Test::Limit(_) => true,
            })
    };
    let tasks = &snapshot.details.tasks;
    job.constraints.iter().all(is_known)
        && tasks.jobs_of(&job.key.role).nth(FEW).is_none()
        && tasks.jobs_named(&job.key.name).nth(FEW).is_none()
}

pub fn competition(snapshot: &Snapshot) -> Option<Warning> {
    let pending = snapshot.details.pending_tasks();
    let message = || {
        format!(
            "Aurora has {} waiting for the same room, and a yes reserves nothing.",
            counted(pending, "pending task")
        )
    };
    (pending > 0).then(|| Warning::new(Code::PendingTasks, message()))
}

/// One warning for each of `sources` that is failing or stale.
pub fn partial_data(snapshot: &Snapshot, sources: &[Source], now: Moment) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for source in sources
        .iter()
        .filter(|&&source| snapshot.trust(source, now) == Trust::Doubtful)
    {
        let error = snapshot
            .details
            .readings
            .get(source)
            .and_then(|reading| reading.error.as_ref());
        let trouble = error.map_or("is stale".into(), |error| format!("is failing: {error}"));
        warnings.push(Warning::new(
            Code::PartialData,
            format!("{} {trouble}.", source.path()),
        ));
    }
    warnings
}

/// For more instances of a job that has none: a running job whose key may have been meant.
pub fn similar_job(snapshot: &Snapshot, key: &JobKey) -> Option<Warning> {
    if !key.is_complete() {
        return None;
    }
    let is_near =
        |given: &str, real: &str| given.starts_with(real) || near_miss(given, [real]).is_some();
    let is_similar =
        |other: &&JobKey| match (other.environment == key.environment, other.name == key.name) {
            (true, false) => near_miss(&key.name, [other.name.as_str()]).is_some(),
            (false, true) => is_near(&key.environment, &other.environment),
            _ => false,
        };
    let meant = snapshot
        .details
        .tasks
        .jobs_of(&key.role)
        .take(MOST_NAMES_COMPARED)
        .find(is_similar)?;
    Some(Warning::new(
        Code::SimilarJob,
        format!("{key} is not running; did you mean {meant}?"),
    ))
}

/// A running job that a partial key may stand for.
fn namesake<'a>(snapshot: &'a Snapshot, key: &JobKey) -> Option<&'a JobKey> {
    if key.is_complete() || key.name.is_empty() {
        return None;
    }
    let agrees = |running: &&JobKey| {
        key.parts()
            .into_iter()
            .zip(running.parts())
            .all(|(given, part)| given.is_empty() || given == part)
    };
    snapshot.details.tasks.jobs_named(&key.name).find(agrees)
}

fn about_constraint<'a>(
    snapshot: &'a Snapshot,
    constraint: &'a Constraint,
) -> impl Iterator<Item = Warning> {
    let name = &constraint.name;
    let attribute = snapshot.agents.hosts.attribute(name);
    let values = match &constraint.test {
        Test::Values { values, .. } => values.as_slice(),
        Test::Limit(_) => &[],
    };
    let unknown_values = values.iter().filter_map(move |value| {
        let known = &attribute?.values;
        known
            .find(value)
            .is_none()
            .then(|| about_value(name, value, known))
    });
    unknown_attribute(snapshot, name)
        .into_iter()
        .chain(unknown_values)
}

pub fn unknown_attribute(snapshot: &Snapshot, name: &str) -> Option<Warning> {
    let message = || {
        format!(
            "No agent has the attribute `{name}`{}",
            suggestion(name, snapshot.agents.hosts.attribute_names())
        )
    };
    snapshot
        .agents
        .hosts
        .attribute(name)
        .is_none()
        .then(|| Warning::new(Code::UnknownAttribute, message()))
}

fn about_value(name: &str, value: &str, known: &Names) -> Warning {
    let unknown = || {
        Warning::new(
            Code::UnknownValue,
            format!(
                "No agent has `{name}` \"{value}\"{}",
                suggestion(value, known)
            ),
        )
    };
    scalar_spelling(name, value, known).unwrap_or_else(unknown)
}

/// For a value that no agent has, while some have the same number as a scalar.
pub fn scalar_spelling(name: &str, value: &str, known: &Names) -> Option<Warning> {
    let number = value
        .parse::<f64>()
        .ok()
        .filter(|_| known.find(value).is_none())?;
    let spelling = known
        .iter()
        .take(MOST_NAMES_COMPARED)
        .find(|spelling| spelling.contains('.') && spelling.parse() == Ok(number))?;
    let message = format!(
        "No agent has `{name}` \"{value}\": Aurora sees this number as \"{spelling}\", so write that, in quotes."
    );
    Some(Warning::new(Code::ScalarSpelling, message))
}

fn suggestion(word: &str, known: &Names) -> String {
    did_you_mean(word, known.iter().take(MOST_NAMES_COMPARED)).unwrap_or(".".into())
}
