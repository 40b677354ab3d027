//! What a plan with `admit` reports.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{PlanAnswer, PlannedJob, Together};
use crate::api::names::{Cause, ok_and_cause};
use crate::api::verdict::Failure;
use crate::engine::{Queue, Turn};
use crate::model::text::counted;

/// How one job, or one gang, fares in the queue. A plan without `admit` has none of these.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Queued {
    /// `null` is "can't tell".
    pub admitted: Option<bool>,
    /// From 1. Those that are admitted have to start in this order.
    #[schema(required = false)]
    pub turn: usize,
    /// Why it is not admitted.
    pub cause: Option<Cause>,
    /// The same, as a sentence.
    pub waits_for: Option<String>,
    /// Each has a value of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub together: Option<Together>,
}

impl PlanAnswer {
    /// It is a yes if all are admitted.
    pub fn of_queue<Job>(queue: &Queue<Job>, with_placement: bool) -> Self {
        let mut answer = Self::new(&queue.outcome, with_placement);
        let (jobs, failures): (Vec<_>, Vec<_>) = queue
            .turns
            .iter()
            .map(|turn| describe(turn, with_placement))
            .unzip();
        answer.jobs = jobs;
        let in_order = queue
            .turns
            .iter()
            .zip(failures)
            .sorted_by_key(|(turn, _)| turn.position);
        let waiting = in_order
            .filter_map(|(turn, failure)| Some((turn, failure?)))
            .collect_vec();
        let all = counted(queue.turns.len() as u64, "job");
        let admitted = queue.turns.len() - waiting.len();
        answer.summary = format!("{admitted} of {all} can be admitted now.");
        if let Some((turn, failure)) = waiting.first() {
            (answer.ok, answer.cause) = ok_and_cause(turn.outcome.decision.verdict);
            answer.certainty = None;
            answer.summary += &format!(" The first to wait is {}. {}", turn.name, failure.message);
            answer.failures = waiting.into_iter().map(|(_, failure)| failure).collect();
        }
        answer
    }
}

/// With what it waits for, unless it is admitted.
fn describe(turn: &Turn, with_placement: bool) -> (PlannedJob, Option<Failure>) {
    let alone = PlanAnswer::new(&turn.outcome, with_placement);
    let failure = alone
        .failures
        .into_iter()
        .next()
        .filter(|_| alone.ok != Some(true));
    let failure = failure.map(|failure| Failure {
        job: Some(turn.name.clone()),
        ..failure
    });
    let parts = &alone.jobs[turn.first_job..];
    let sum = |field: fn(&PlannedJob) -> u64| parts.iter().map(field).sum();
    let shortest = parts.iter().max_by_key(|part| part.shortfall);
    let job = PlannedJob {
        job: turn.name.clone(),
        instances: sum(|part| part.instances),
        placed: sum(|part| part.placed),
        shortfall: sum(|part| part.shortfall),
        blocked_by: shortest
            .map(|part| part.blocked_by.clone())
            .unwrap_or_default(),
        placement: with_placement.then(|| {
            parts
                .iter()
                .flat_map(|part| part.placement.clone())
                .flatten()
                .collect()
        }),
        queued: Some(Queued {
            admitted: alone.ok,
            turn: turn.position + 1,
            cause: alone.cause,
            waits_for: failure.as_ref().map(|failure| failure.message.clone()),
            together: alone.together,
        }),
    };
    (job, failure)
}
