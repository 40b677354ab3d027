//! For each value of an attribute, whether its tasks would find room elsewhere if it were lost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::decide::{Decision, Finding, decide};
use super::evacuate::{Detail, Evacuation, Obstruction, evacuate};
use super::eviction::decide_moves;
use super::plan::select;
use super::scenario::Scenario;
use crate::model::{
    Cause, Change, Deadline, HostId, JobPattern, JobSpec, Result, Scheduler, Terms, Warning,
};

const MOST_JOBS_LISTED: usize = 10;

pub struct ResilienceOutcome {
    pub decision: Decision,
    /// Worst first.
    pub domains: Vec<DomainLoss>,
    pub ignores_jobs: bool,
    pub warnings: Vec<Warning>,
}

pub struct DomainLoss {
    pub value: String,
    pub hosts: u64,
    pub tasks: u64,
    pub stranded: u64,
    /// The jobs with the most stranded tasks, and how many those are.
    pub worst_hit: Vec<(String, u64)>,
    /// If tasks are stranded only because of claims.
    pub obstruction: Option<Obstruction>,
}

/// The tasks of the `ignored` jobs may be stranded.
pub fn resilience<S: Scheduler>(
    scheduler: &S,
    by: &str,
    ignored: &[JobPattern],
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<ResilienceOutcome> {
    let hosts = scheduler.hosts();
    let attribute = select::attribute(hosts, "by", by)?;
    let column = hosts.column(attribute);
    let members = (0..).map(|value| column.hosts_with(value));
    let members: Vec<(&str, &[HostId])> = attribute.values.iter().zip(members).collect();
    let change = Change {
        drains: true,
        dispensable: ignored,
        ..Change::deploying(&[], terms)
    };

    let mut scenario = Scenario::new(scheduler, &change, scheduler.configs().ids(), deadline)?;
    let mut domains = Vec::new();
    let mut is_proved = true;
    for &(value, lost) in &members {
        let evacuation = evacuate(&mut scenario, lost, Detail::Counts)?;
        is_proved &= evacuation.is_proved;
        domains.push(describe(&scenario, value, lost, &evacuation));
    }
    drop(scenario);
    domains.sort_by(|a, b| (b.stranded, b.tasks, &a.value).cmp(&(a.stranded, a.tasks, &b.value)));

    let strands_any = domains.iter().any(|domain| domain.stranded > 0);
    let finding = Finding::new(strands_any.then_some(Cause::Capacity), is_proved);
    let ask = |cluster: &S| {
        let mut scenario = Scenario::new(cluster, &change, cluster.configs().ids(), deadline)?;
        let mut is_proved = true;
        for &(_, lost) in &members {
            let finding = evacuate(&mut scenario, lost, Detail::Verdict)?.finding();
            if finding.failure.is_some() {
                return Ok(finding);
            }
            is_proved &= finding.is_proved;
        }
        Ok(Finding::new(None, is_proved))
    };
    let at_risk = members.iter().flat_map(|&(_, lost)| lost);
    let moving = at_risk
        .flat_map(|&host| scheduler.tasks_on(host))
        .copied()
        .unique();
    let decision =
        decide(scheduler, &change, finding, ask)?.and(decide_moves(scheduler, &change, moving));
    Ok(ResilienceOutcome {
        decision,
        domains,
        ignores_jobs: !ignored.is_empty(),
        warnings: select::idle_patterns(scheduler, ignored),
    })
}

fn describe<S: Scheduler>(
    scenario: &Scenario<'_, S>,
    value: &str,
    lost: &[HostId],
    evacuation: &Evacuation,
) -> DomainLoss {
    let mut by_job = BTreeMap::<String, u64>::new();
    for outcome in evacuation
        .groups
        .iter()
        .filter(|outcome| outcome.shortfall > 0)
    {
        let job = scenario.jobs[outcome.group].key().to_string();
        *by_job.entry(job).or_default() += outcome.shortfall;
    }
    for held in evacuation
        .obstruction
        .iter()
        .flat_map(|obstruction| &obstruction.endangered)
    {
        *by_job.entry(held.job.clone()).or_default() += held.tasks.max(1);
    }
    let stranded = by_job.values().sum();
    let mut worst_hit: Vec<_> = by_job.into_iter().collect();
    worst_hit.sort_by_key(|&(_, stranded)| Reverse(stranded));
    worst_hit.truncate(MOST_JOBS_LISTED);
    worst_hit.shrink_to_fit();
    DomainLoss {
        value: value.to_owned(),
        hosts: lost.len() as u64,
        tasks: lost
            .iter()
            .map(|&host| scenario.scheduler.tasks_on(host).len() as u64)
            .sum(),
        stranded,
        worst_hit,
        obstruction: evacuation.obstruction.clone(),
    }
}
