//! A plan's outcome in a sentence or two.

use itertools::Itertools;

use super::{Displaced, SlaBreach};
use crate::api::verdict::{Failure, Failures};
use crate::api::wording;
use crate::engine::{JobOutcome, PlanOutcome};
use crate::model::text::counted;
use crate::model::{Cause, Verdict};

const MOST_JOBS_NAMED: usize = 5;
const WAITS_FOR_EVER: &str =
    "can wait for ever for room that another job has taken, or has yet to give back";

pub fn of_plan(outcome: &PlanOutcome, displaced: &Displaced) -> String {
    match outcome.decision.verdict {
        Verdict::Yes => success(outcome, displaced) + &survival(outcome),
        Verdict::CannotTell(uncertainty) => wording::cannot_tell(uncertainty),
        Verdict::No(Cause::Quota | Cause::Rejected) => objection(outcome).unwrap_or_default(),
        verdict @ Verdict::No(Cause::Stall) if verdict != outcome.room_verdict => {
            objection(outcome).unwrap_or_default()
        }
        Verdict::No(Cause::Sla) => {
            let breaches = SlaBreach::all(&outcome.disruptions);
            let worst = breaches.first();
            let opening = match worst.and_then(|breach| breach.blocked_by.as_ref()) {
                Some(_) => "The drain cannot finish",
                None => "The hosts cannot go together",
            };
            format!(
                "{opening}: {}.",
                worst.map(SlaBreach::clause).unwrap_or_default()
            )
        }
        Verdict::No(Cause::Capacity | Cause::Stall) => {
            if let Some(clause) = only_a_hold_fails(outcome, displaced) {
                return format!("The plan has room, but {clause}.");
            }
            let failure = first_failure(outcome, displaced);
            format!(
                "{} {failure}.{}{}",
                opening(outcome),
                blame(outcome),
                advice(outcome)
            )
        }
    }
}

pub fn failures(outcome: &PlanOutcome, displaced: &Displaced) -> Vec<Failure> {
    let mut failures = Failures::default();
    match outcome.room_verdict {
        Verdict::Yes => {}
        Verdict::CannotTell(uncertainty) => failures.add(
            outcome.room_verdict,
            None,
            wording::cannot_tell(uncertainty),
        ),
        Verdict::No(_) => {
            let blame = blame(outcome);
            for (cause, job, clause) in lacks_of_room(outcome, displaced) {
                failures.add(Verdict::No(cause), Some(job), format!("{clause}.{blame}"));
            }
            if let Some(clause) = only_a_hold_fails(outcome, displaced) {
                failures.add(
                    outcome.room_verdict,
                    None,
                    format!("The plan fails: {clause}."),
                );
            }
        }
    }
    for (job, admission) in outcome.jobs.iter().zip(&outcome.admissions) {
        failures.add_admission(admission, &job.name, job.instances);
    }
    match outcome.sla_verdict {
        Some(verdict @ Verdict::No(_)) => {
            for breach in SlaBreach::all(&outcome.disruptions) {
                failures.add(verdict, Some(&breach.job), format!("{}.", breach.clause()));
            }
        }
        Some(verdict @ Verdict::CannotTell(uncertainty)) => {
            failures.add(verdict, None, wording::cannot_tell(uncertainty))
        }
        Some(Verdict::Yes) | None => {}
    }
    failures.sorted(outcome.decision.verdict)
}

fn lacks_of_room<'a>(
    outcome: &'a PlanOutcome,
    displaced: &'a Displaced,
) -> Vec<(Cause, &'a str, String)> {
    let mut lacks = Vec::new();
    for job in &outcome.jobs {
        if job.shortfall > 0 {
            lacks.push((Cause::Capacity, job.name.as_str(), falls_short(job)));
        } else if job.spare_missing > 0 {
            let lack = wording::lacks_spare(job.spare_missing, outcome.spare);
            lacks.push((
                Cause::Capacity,
                &job.name,
                format!("{} fits, but {lack}", job.name),
            ));
        } else if let Some(stall) = &job.stall {
            lacks.push((
                Cause::Stall,
                &job.name,
                format!("{} fits, but {}", job.name, wording::stalling(stall)),
            ));
        }
    }
    for job in &displaced.jobs {
        let reason = job.reason.as_deref().unwrap_or_default();
        let tasks = counted(job.stranded, "task");
        lacks.push((
            Cause::Capacity,
            &job.job,
            format!("{tasks} of {} would be stranded: {reason}", job.job),
        ));
    }
    for job in &outcome.stuck {
        lacks.push((Cause::Stall, job, format!("{job} {WAITS_FOR_EVER}")));
    }
    lacks
}

fn only_a_hold_fails(outcome: &PlanOutcome, displaced: &Displaced) -> Option<String> {
    let obstruction = outcome.obstruction.as_ref();
    obstruction
        .filter(|_| lacks_of_room(outcome, displaced).is_empty())
        .map(wording::obstructed)
}

fn falls_short(job: &JobOutcome) -> String {
    let binds = match &job.capacity {
        _ if job.left_pending == job.shortfall => wording::left_pending(job.left_pending),
        Some(capacity) => wording::what_binds(capacity),
        None => "no host takes another".into(),
    };
    format!(
        "{} gets {} of {}: {binds}",
        job.name,
        job.instances - job.shortfall,
        job.instances
    )
}

/// A sentence on the claims, if they are why the plan fails.
fn blame(outcome: &PlanOutcome) -> String {
    let sentence = |obstruction| {
        format!(
            " There is room now, but {}.",
            wording::obstructed(obstruction)
        )
    };
    outcome
        .obstruction
        .as_ref()
        .map(sentence)
        .unwrap_or_default()
}

fn success(outcome: &PlanOutcome, displaced: &Displaced) -> String {
    let instances = outcome.jobs.iter().map(|job| job.instances).sum();
    let counts = [(instances, "instance"), (displaced.tasks, "displaced task")];
    let placed = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, noun)| counted(count, noun))
        .join(" and ");
    if placed.is_empty() && outcome.retirement.is_some() {
        return "The plan succeeds.".into();
    }
    if placed.is_empty() {
        return "The plan succeeds: it has nothing to place.".into();
    }
    let within = match &outcome.together {
        Some((name, Some(value))) => format!(" within {name} {value}"),
        _ => String::new(),
    };
    match outcome.decision.unproved {
        _ if outcome.is_sequence => format!(
            "There is room for {placed}{within}, one job after another.{}",
            wording::caveat(outcome.decision)
        ),
        None => format!("There is room for {placed}{within}, in any order."),
        Some(_) => format!(
            "There is room for {placed}{within}, in every order tried.{}",
            wording::caveat(outcome.decision)
        ),
    }
}

fn survival(outcome: &PlanOutcome) -> String {
    let sentence = |(name, _): &(String, _)| format!(" It also holds with any one {name} lost.");
    outcome.survival.as_ref().map(sentence).unwrap_or_default()
}

/// Why the scheduler would not accept the first job that the verdict is about.
fn objection(outcome: &PlanOutcome) -> Option<String> {
    let mut jobs = outcome.jobs.iter().zip(&outcome.admissions);
    let (job, admission) =
        jobs.find(|(_, admission)| admission.verdict == outcome.decision.verdict)?;
    let objection = match &admission.rejection {
        Some(rejection) => rejection.clone(),
        None => wording::over_quota(admission.quota.as_ref()?, job.instances),
    };
    Some(format!("{}: {objection}", job.name))
}

fn opening(outcome: &PlanOutcome) -> String {
    let PlanOutcome {
        orders_tried: tried,
        orders_succeeded: succeeded,
        ..
    } = *outcome;
    if let Some((name, Some(value))) = &outcome.survival {
        return format!("The plan does not survive the loss of {name} {value}:");
    }
    match &outcome.together {
        Some((name, _)) => format!("No single {name} works; in the nearest,"),
        None if succeeded > 0 && succeeded < tried => {
            format!("Only {succeeded} of {tried} orders succeed; in the worst,")
        }
        None => "The plan fails:".into(),
    }
}

/// A lack of room comes before a stall.
fn first_failure(outcome: &PlanOutcome, displaced: &Displaced) -> String {
    if let Some(job) = outcome.jobs.iter().find(|job| job.shortfall > 0) {
        return falls_short(job);
    }
    if let Some(worst) = displaced.jobs.first() {
        let tasks = counted(displaced.tasks, "displaced task");
        let reason = worst.reason.as_deref().unwrap_or_default();
        return format!(
            "{} of {tasks} would be stranded; for {}, {reason}",
            displaced.stranded, worst.job
        );
    }
    for job in &outcome.jobs {
        if job.spare_missing > 0 {
            return format!(
                "{} fits, but {}",
                job.name,
                wording::lacks_spare(job.spare_missing, outcome.spare)
            );
        }
        if let Some(stall) = &job.stall {
            return format!("{} fits, but {}", job.name, wording::stalling(stall));
        }
    }
    let jobs = outcome.stuck.iter().take(MOST_JOBS_NAMED).join(", ");
    let how = if outcome.jobs.len() > 1 && !outcome.is_sequence {
        "deployed side by side, "
    } else {
        ""
    };
    format!("{how}{jobs} {WAITS_FOR_EVER}")
}

fn advice(outcome: &PlanOutcome) -> String {
    match &outcome.launch_order {
        Some(order) if order.len() <= MOST_JOBS_NAMED => {
            format!(
                " It succeeds if launched one after another: {}.",
                order.join(", then ")
            )
        }
        Some(_) => " It succeeds if launched one after another, as in `launch_order`.".into(),
        None => String::new(),
    }
}
