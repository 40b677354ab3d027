//! What the answers of several pages have in common.

use itertools::Itertools;

use super::Words;
use crate::api::{
    Blocked, Cause, Certainty, Check, Claims, Envelope, Extras, Failure, HostChecks, Placement,
    PlannedJob, Remedy, Side,
};
use crate::web::amounts;
use crate::web::blocks::{Badge, Block, Cell, Link, Prose, Tone};
use crate::web::{Page, Question, Visit};

pub fn headline(
    ok: Option<bool>,
    cause: Option<Cause>,
    certainty: Option<Certainty>,
    summary: &str,
) -> Block {
    let detail = match (certainty, cause) {
        (Some(Certainty::Proved), _) => "Proved: no order of events can make it fail.",
        (Some(Certainty::Sampled), _) => "Sampled: it holds in each order that was tried.",
        (None, Some(Cause::Capacity)) => "Cause: capacity. There is not enough room.",
        (None, Some(Cause::Stall)) => {
            "Cause: stall. There is room for the end state, but the update can get stuck on the way."
        }
        (None, Some(Cause::Quota)) => "Cause: quota.",
        (None, Some(Cause::Rejected)) => "Cause: rejected. The scheduler would refuse it.",
        (None, Some(Cause::Sla)) => "Cause: an SLA, or a disruption budget.",
        (None, Some(Cause::MissingData)) => "Cause: missing data.",
        (None, Some(Cause::OffersInFlux)) => "Cause: offers in flux. Ask again in a few seconds.",
        (None, Some(Cause::Unproved)) => "Cause: unproved.",
        (None, Some(Cause::Unsupported)) => "Cause: unsupported. headroom does not model this.",
        (None, None) => "",
    };
    Block::Verdict {
        badge: Badge::of_verdict(ok),
        summary: Prose::new(summary),
        detail: detail.into(),
    }
}

/// The summary has told of the first.
pub fn other_failures(failures: &[Failure]) -> Block {
    let describe = |failure: &Failure| match failure
        .job
        .as_ref()
        .filter(|job| !failure.message.contains(*job))
    {
        Some(job) => format!("Also, for {job}: {}", failure.message),
        None => format!("Also: {}", failure.message),
    };
    let passes = failures.iter().any(|failure| failure.temporary);
    let hope = passes.then(|| "The rejection ends by itself, so ask again later.".to_owned());
    Block::notices(Tone::Bad, failures.iter().skip(1).map(describe).chain(hope))
}

pub fn warnings(envelope: &Envelope) -> Block {
    Block::notices(
        Tone::Warn,
        envelope.warnings.iter().map(|warning| &warning.message),
    )
}

pub fn remedies(visit: &Visit<'_>, extras: &Extras) -> Block {
    let row = |remedy: &Remedy| {
        let retry = remedy.retry.as_ref().and_then(|plan| {
            let question = Question {
                job: None,
                instances: None,
                preemption: None,
                plan: Some(serde_saphyr::to_string(plan).ok()?),
                ..visit.question.clone()
            };
            Some(Link::new("Try it", question.link_to(Page::Plan)?))
        });
        vec![
            Cell::prose(&remedy.message),
            retry.map_or(Cell::text(""), Cell::Link),
        ]
    };
    let remedies = extras.remedies.as_deref().unwrap_or_default();
    Block::table(
        "What would make it a yes",
        &["Change, the least first", "Plan"],
        remedies.iter().map(row),
    )
}

/// `None` if nothing is on its way.
pub fn claims(claims: Claims) -> Option<String> {
    let kinds = [
        (claims.pending, "pending"),
        (claims.draining, "being drained"),
        (claims.updates, "of updates"),
        (claims.held, "held"),
    ];
    let present = kinds.into_iter().filter(|&(count, _)| count > 0);
    let text = present
        .map(|(count, kind)| format!("{} {kind}", amounts::count(count)))
        .join(", ");
    Some(text).filter(|text| !text.is_empty())
}

/// In one line.
pub fn blocked_by(blocked: &[Blocked]) -> Cell {
    let each = blocked
        .iter()
        .take(4)
        .map(|one| format!("{} ({})", one.label(), amounts::count(one.agents)));
    Cell::prose(&each.format(", ").to_string())
}

pub fn jobs(jobs: &[PlannedJob], failures: &[Failure]) -> Block {
    if jobs.iter().any(|job| job.queued.is_some()) {
        return queue(jobs);
    }
    let failure_of = |job: &PlannedJob| {
        failures
            .iter()
            .find(|failure| failure.job.as_ref() == Some(&job.job))
    };
    let row = |job: &PlannedJob| {
        let why = match failure_of(job) {
            _ if job.shortfall > 0 => blocked_by(&job.blocked_by),
            Some(failure) => Cell::prose(&failure.message),
            None => Cell::prose(""),
        };
        vec![
            Cell::text(&job.job),
            Cell::count(job.instances),
            Cell::count(job.placed),
            Cell::count(job.shortfall),
            why,
        ]
    };
    let worst_first = jobs
        .iter()
        .sorted_by_cached_key(|job| job.shortfall == 0 && failure_of(job).is_none());
    Block::table(
        "Jobs",
        &["Job", "Instances", "Placed", "Short by", "Blocked by"],
        worst_first.map(row),
    )
}

fn queue(jobs: &[PlannedJob]) -> Block {
    let turns = jobs
        .iter()
        .filter_map(|job| Some((job, job.queued.as_ref()?)));
    let rows = turns
        .sorted_by_key(|(_, queued)| queued.turn)
        .map(|(job, queued)| {
            let within = queued
                .together
                .as_ref()
                .and_then(|one| Some(format!("`{}: {}`", one.name, one.value.as_ref()?)));
            vec![
                Cell::text(&job.job),
                Cell::count(queued.turn),
                Cell::count(job.instances),
                Cell::Badge(Badge::of_verdict(queued.admitted)),
                Cell::prose(&queued.waits_for.clone().or(within).unwrap_or_default()),
            ]
        });
    Block::table(
        "The queue",
        &[
            "Job",
            "Turn",
            "Instances",
            "Admitted",
            "Within, or waits for",
        ],
        rows,
    )
}

pub fn placement(
    visit: &Visit<'_>,
    words: Words,
    ok: Option<bool>,
    placement: &[Placement],
) -> Block {
    const MOST_HOSTS: usize = 12;
    let row = |one: &Placement| {
        vec![
            Cell::Link(visit.host_link(&one.hostname)),
            Cell::count(one.instances),
        ]
    };
    Block::table_of(
        MOST_HOSTS,
        if ok == Some(true) {
            "One valid placement"
        } else {
            "Where those that fit could go"
        },
        &[words.host_title, "Instances"],
        placement.iter().map(row),
    )
}

pub fn nearest_misses(visit: &Visit<'_>, words: Words, hosts: &[HostChecks]) -> Block {
    let mut rows = Vec::new();
    for host in hosts {
        for check in host.checks.iter().filter(|check| !check.ok) {
            let [needs, has] = sides(check);
            rows.push(vec![
                Cell::Link(visit.host_link(&host.hostname)),
                Cell::text(&check.check),
                needs,
                has,
            ]);
        }
    }
    Block::table(
        "The nearest misses",
        &[words.host_title, "Fails", "Needs", "Has"],
        rows.into_iter(),
    )
}

/// What a check needs, and what the host has.
pub fn sides(check: &Check) -> [Cell; 2] {
    [&check.needs, &check.has].map(|side| match (side, check.unit) {
        (Side::Text(text), _) => Cell::text(text),
        // Rounded to GB, the two sides could look equal.
        (Side::Amount(amount), Some(unit)) => {
            Cell::text(&format!("{} {unit}", amounts::decimal(amount.0.0)))
        }
        (Side::Amount(amount), None) => Cell::text(&amounts::decimal(amount.0.0)),
    })
}
