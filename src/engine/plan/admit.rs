//! `admit`: a queue of jobs, of which each starts if it fits after those that were admitted before it.

use std::cmp::Reverse;
use std::ops::Range;

use super::{PlanOutcome, plan_after};
use crate::model::{Deadline, JobSpec, Plan, Result, Scheduler, Terms, Verdict};

pub struct Queue<Job> {
    /// As the plan lists them.
    pub turns: Vec<Turn>,
    /// In the order in which they start, each kept within its own value of `together`.
    pub admitted: Vec<Job>,
    /// Of the plan with only those.
    pub outcome: PlanOutcome,
}

/// One job, or one gang.
pub struct Turn {
    pub name: String,
    /// From zero, the highest priority first.
    pub position: usize,
    /// Of the plan with those that were admitted before it, and with it last.
    pub outcome: PlanOutcome,
    /// Where its own jobs start among those of the outcome.
    pub first_job: usize,
}

/// `confine` keeps a job within one value of an attribute.
pub fn admit<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    confine: impl Fn(&mut S::Job, &str, &str),
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<Queue<S::Job>> {
    let mut entries = entries(&plan.jobs);
    let priority = |entry: &Range<usize>| {
        plan.jobs[entry.clone()]
            .iter()
            .map(|job| scheduler.priority(job))
            .max()
    };
    entries.sort_by_cached_key(|entry| Reverse(priority(entry)));

    let mut trial = Plan {
        jobs: Vec::new(),
        sequence: true,
        ..plan.clone()
    };
    let mut turns = Vec::new();
    let mut first_in_doubt = None;
    for (position, entry) in entries.into_iter().enumerate() {
        let first_job = trial.jobs.len();
        trial.jobs.extend_from_slice(&plan.jobs[entry.clone()]);
        let mut outcome = plan_after(scheduler, &trial, first_job, terms, deadline)?;
        for (job, number) in outcome.jobs[first_job..].iter_mut().zip(entry.clone()) {
            job.name = plan.job_name(number);
        }
        // One that may start keeps its room, and so passes its doubt on to those after it.
        if matches!(outcome.decision.verdict, Verdict::CannotTell(_)) {
            first_in_doubt.get_or_insert(first_job);
        } else if outcome.decision.verdict != Verdict::Yes {
            trial.jobs.truncate(first_job);
        } else if let Some((attribute, Some(value))) = &outcome.together {
            trial.jobs[first_job..]
                .iter_mut()
                .for_each(|job| confine(job, attribute, value));
        }
        let gang = plan.jobs[entry.start].gang();
        let name = gang.map_or_else(|| plan.job_name(entry.start), ToString::to_string);
        turns.push((
            entry.start,
            Turn {
                name,
                position,
                outcome,
                first_job,
            },
        ));
    }
    turns.sort_by_key(|&(listed, _)| listed);
    trial.together = None;
    trial.jobs.truncate(first_in_doubt.unwrap_or(usize::MAX));
    Ok(Queue {
        turns: turns.into_iter().map(|(_, turn)| turn).collect(),
        outcome: plan_after(scheduler, &trial, 0, terms, deadline)?,
        admitted: trial.jobs,
    })
}

/// The parts of a gang are listed together, and make one entry.
fn entries(jobs: &[impl JobSpec]) -> Vec<Range<usize>> {
    let mut end = 0;
    let each = jobs.chunk_by(|a, b| a.gang().is_some() && a.gang() == b.gang());
    each.map(|parts| {
        end += parts.len();
        end - parts.len()..end
    })
    .collect()
}
