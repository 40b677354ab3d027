//! `grow`: running jobs that get more instances.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use crate::model::text::did_you_mean;
use crate::model::{Deadline, Error, Growth, Increase, JobKey, JobSpec, Plan, Result, Scheduler};

/// The plan with a job for each that grows. Of two entries for one job, the later counts. A job
/// that the plan deploys or stops does not grow.
pub fn with_growth<'p, S: Scheduler>(
    scheduler: &S,
    plan: &'p Plan<S::Job>,
    deadline: Deadline<'_>,
) -> Result<Cow<'p, Plan<S::Job>>> {
    if plan.grow.is_empty() || !scheduler.knows_tasks() {
        return Ok(Cow::Borrowed(plan));
    }
    let mut increases = BTreeMap::<&JobKey, Increase>::new();
    for growth in &plan.grow {
        deadline.check()?;
        let picked = scheduler
            .configs()
            .iter()
            .filter(|job| picks(scheduler, growth, job));
        let keys = picked.map(JobSpec::key).collect_vec();
        if keys.is_empty() {
            return Err(Error::invalid(
                &growth.path,
                format!(
                    "no running job matches all of this{}",
                    advice(scheduler, growth)
                ),
            ));
        }
        increases.extend(keys.into_iter().map(|key| (key, growth.by)));
    }

    let named: HashSet<_> = plan
        .jobs
        .iter()
        .map(JobSpec::key)
        .chain(&plan.stop)
        .collect();
    let mut grown = Plan {
        grow: Vec::new(),
        ..plan.clone()
    };
    for (key, increase) in increases
        .into_iter()
        .filter(|(key, _)| !named.contains(key))
    {
        let tasks = scheduler.tasks_of(key);
        let by_config = tasks
            .iter()
            .map(|task| task.config)
            .sorted_unstable()
            .dedup_with_count();
        let more = match increase {
            Increase::Instances(count) => count.into(),
            Increase::Percent(percent) => {
                let instances =
                    tasks.len() as u64 + u64::from(scheduler.standing(key, plan.sla).pending);
                instances.saturating_mul(percent.0).div_ceil(100_000)
            }
        };
        // A job in an update has several configs.
        if let Some((_, commonest)) = by_config.max().filter(|_| more > 0) {
            let more = u32::try_from(more).unwrap_or(u32::MAX);
            grown.jobs.push(scheduler.configs()[commonest].adding(more));
        }
    }
    let most = Plan::<S::Job>::MOST_INSTANCES;
    if grown.launches() > most {
        return Err(Error::invalid(
            "grow",
            format!("a plan may launch at most {most} instances in all"),
        ));
    }
    Ok(Cow::Owned(grown))
}

fn picks<S: Scheduler>(scheduler: &S, growth: &Growth, job: &S::Job) -> bool {
    let has_tier = |tier: &String| scheduler.tier(job) == Some(tier);
    growth.jobs.matches(job.key()) && growth.tier.as_ref().is_none_or(has_tier)
}

/// For the first part of the key that no running job has.
fn advice(scheduler: &impl Scheduler, growth: &Growth) -> String {
    let for_part = |(position, wanted): (usize, &Option<String>)| {
        let wanted = wanted.as_deref()?;
        let running = scheduler
            .configs()
            .iter()
            .map(|job| job.key().parts()[position]);
        let is_known = running.clone().any(|part| part == wanted);
        did_you_mean(wanted, running).filter(|_| !is_known)
    };
    growth
        .jobs
        .0
        .iter()
        .enumerate()
        .find_map(for_part)
        .unwrap_or_default()
}
