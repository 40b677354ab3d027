//! What a plan reports.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::PlanError;
use super::scenario::Scenario;
use super::trial::{Trial, Worst};
use crate::capacity::explain;
use crate::capacity::fit::Placement;
use crate::capacity::placement::Blocked;
use crate::capacity::verdict::Cause;
use crate::words::counted;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PlanAnswer {
    pub summary: String,
    /// Whether the plan as given succeeds in every order tried. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// In the worst order tried.
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    #[schema(required)]
    pub together: Option<Together>,
    /// The fewest hosts of `size_with` that make the plan `ok`. `null` if no number helps, or none was asked for.
    #[schema(required)]
    pub hosts_to_add: Option<u32>,
    /// Why no number of hosts helps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts_to_add_reason: Option<String>,
    pub orders: OrdersTried,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedJob {
    pub job: String,
    pub instances: u64,
    pub placed: u64,
    pub shortfall: u64,
    /// Why one more instance has nowhere to go, once the job has taken all it could.
    pub blocked_by: Vec<Blocked>,
    /// With `placement=true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Vec<Placement>>,
}

/// The tasks of drained hosts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Displaced {
    pub tasks: u64,
    /// Those that found no other place.
    pub stranded: u64,
    /// The jobs with stranded tasks, worst first.
    pub jobs: Vec<StrandedJob>,
    /// With `placement=true`: where each job's tasks went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<BTreeMap<String, Vec<Placement>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StrandedJob {
    pub job: String,
    pub stranded: u64,
    /// Plans give it, and resilience does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl StrandedJob {
    /// Adds up the entries of one job, and puts the worst first.
    pub(super) fn merged(mut jobs: Vec<Self>) -> Vec<Self> {
        jobs.sort_by(|a, b| a.job.cmp(&b.job));
        jobs.dedup_by(|later, first| {
            first.stranded += if later.job == first.job { later.stranded } else { 0 };
            later.job == first.job
        });
        jobs.sort_by_key(|job| std::cmp::Reverse(job.stranded));
        jobs
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Together {
    pub name: String,
    /// The tightest value that works.
    #[schema(required)]
    pub value: Option<String>,
    /// What to add to each job's `constraints`.
    #[schema(required)]
    pub constraint: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OrdersTried {
    pub tried: u32,
    pub succeeded: u32,
    /// If only some succeed: an order of jobs that did, each being placed before the next starts.
    #[schema(required)]
    pub launch_order: Option<Vec<String>>,
}

/// The capacity side of a plan's answer.
pub(super) struct Findings {
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    pub orders: OrdersTried,
    /// The first thing that fails, in words.
    pub failure: Option<(Cause, String)>,
}

impl Findings {
    pub fn of(scenario: &Scenario<'_>, trial: &Trial<'_>, with_placement: bool) -> Result<Self, PlanError> {
        let (plan, free) = (scenario.plan, scenario.snapshot.agents.free());
        let mut worst = trial.worst(free)?;
        let name = |load: usize| match load < plan.jobs.len() {
            true => plan.job_name(load),
            false => trial.loads[load].placer.demand.job.key.to_string(),
        };

        let (mut jobs, mut failures) = (Vec::new(), Vec::new());
        for load in 0..plan.jobs.len() {
            let (placer, instances) = (&trial.loads[load].placer, u64::from(trial.work[load].1));
            let deploy = trial.deploy_last(load, &mut worst)?;
            let shortfall = deploy.shortfall.max(worst.unplaced[load].into());
            let placed = instances - shortfall;
            let dead_end = (shortfall > deploy.shortfall).then(|| trial.dead_end(load, &worst)).transpose()?;
            let fill = dead_end.as_ref().unwrap_or(deploy.end());
            if shortfall > 0 {
                let binds = explain::what_binds(placer, fill);
                failures.push((Cause::Capacity, format!("{} gets {placed} of {instances}: {binds}", name(load))));
            } else if let Some(stall) = deploy.stall {
                failures.push((
                    Cause::Stall,
                    format!("{} fits, but {}", name(load), explain::stalling(placer.demand.job, stall)),
                ));
            }
            let placement = with_placement.then(|| placement(scenario, &worst, load));
            jobs.push(PlannedJob {
                job: name(load),
                instances,
                placed,
                shortfall,
                blocked_by: placer.blocked_by(fill),
                placement,
            });
        }

        let (mut stranded, mut moved) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for load in plan.jobs.len()..trial.loads.len() {
            let unsure = if trial.needs_the_gate(load) { trial.deploy_last(load, &mut worst)?.shortfall } else { 0 };
            if let count @ 1.. = unsure.max(worst.unplaced[load].into()) {
                let reason = explain::what_binds(&trial.loads[load].placer, &trial.dead_end(load, &worst)?);
                stranded.push(StrandedJob { job: name(load), stranded: count, reason: Some(reason) });
            }
            if with_placement {
                moved.entry(name(load)).or_default().extend(placement(scenario, &worst, load));
            }
        }
        let displaced = Displaced {
            tasks: scenario.displaced.iter().map(|&(_, count)| u64::from(count)).sum(),
            stranded: stranded.iter().map(|job| job.stranded).sum(),
            jobs: StrandedJob::merged(stranded),
            placement: with_placement.then_some(moved),
        };
        if let Some(StrandedJob { job, reason: Some(reason), .. }) = displaced.jobs.first() {
            let (stranded, tasks) = (displaced.stranded, counted(displaced.tasks, "displaced task"));
            failures.push((Cause::Capacity, format!("{stranded} of {tasks} would be stranded; for {job}, {reason}")));
        }

        let may_be_fixed = worst.succeeded < worst.tried && trial.loads.len() > 1;
        let sequence = if may_be_fixed { trial.safe_sequence(free)? } else { None };
        let launch_order = sequence.map(|loads| loads.into_iter().map(name).unique().collect());
        let orders = OrdersTried { tried: worst.tried, succeeded: worst.succeeded, launch_order };
        let failure = failures.into_iter().min_by_key(|(cause, _)| *cause != Cause::Capacity);
        Ok(Self { jobs, displaced, orders, failure })
    }
}

fn placement(scenario: &Scenario<'_>, worst: &Worst, load: usize) -> Vec<Placement> {
    let mut by_agent = BTreeMap::<usize, u32>::new();
    worst
        .moves
        .iter()
        .filter(|step| step.load == load)
        .for_each(|step| *by_agent.entry(step.agent).or_default() += step.instances);
    by_agent.into_iter().map(|(agent, instances)| Placement::on(&scenario.snapshot, agent, instances)).collect()
}
