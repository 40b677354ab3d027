//! What a plan's worst order shows: who falls short, and why.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::PlanError;
use super::answer::{Displaced, OrdersTried, PlannedJob, StrandedJob, Together};
use super::scenario::Scenario;
use super::trial::{Trial, Worst};
use crate::capacity::explain;
use crate::capacity::fit::Placement;
use crate::capacity::verdict::Cause;
use crate::words::counted;

const MOST_JOBS_NAMED: usize = 5;

/// The capacity side of a plan's answer.
pub(super) struct Findings {
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    pub orders: OrdersTried,
    /// The first thing that fails, in words.
    pub failure: Option<(Cause, String)>,
}

impl Findings {
    pub fn of(
        scenario: &Scenario<'_>,
        trial: &Trial<'_>,
        with_placement: bool,
    ) -> Result<Self, PlanError> {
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
            let dead_end = (shortfall > deploy.shortfall)
                .then(|| trial.dead_end(load, &worst))
                .transpose()?;
            let fill = dead_end.as_ref().unwrap_or(deploy.end());
            if shortfall > 0 {
                let binds = explain::what_binds(placer, fill);
                failures.push((
                    Cause::Capacity,
                    format!("{} gets {placed} of {instances}: {binds}", name(load)),
                ));
            } else if let Some(stall) = deploy.stall {
                failures.push((
                    Cause::Stall,
                    format!(
                        "{} fits, but {}",
                        name(load),
                        explain::stalling(placer.demand.job, stall)
                    ),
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
            let unsure = if trial.needs_the_gate(load) {
                trial.deploy_last(load, &mut worst)?.shortfall
            } else {
                0
            };
            if let count @ 1.. = unsure.max(worst.unplaced[load].into()) {
                let reason =
                    explain::what_binds(&trial.loads[load].placer, &trial.dead_end(load, &worst)?);
                stranded.push(StrandedJob {
                    job: name(load),
                    stranded: count,
                    reason: Some(reason),
                });
            }
            if with_placement {
                moved
                    .entry(name(load))
                    .or_default()
                    .extend(placement(scenario, &worst, load));
            }
        }
        let displaced = Displaced {
            tasks: scenario
                .displaced
                .iter()
                .map(|&(_, count)| u64::from(count))
                .sum(),
            stranded: stranded.iter().map(|job| job.stranded).sum(),
            jobs: StrandedJob::merged(stranded),
            placement: with_placement.then_some(moved),
        };
        if let Some(StrandedJob {
            job,
            reason: Some(reason),
            ..
        }) = displaced.jobs.first()
        {
            let (stranded, tasks) = (
                displaced.stranded,
                counted(displaced.tasks, "displaced task"),
            );
            failures.push((
                Cause::Capacity,
                format!("{stranded} of {tasks} would be stranded; for {job}, {reason}"),
            ));
        }

        if failures.is_empty()
            && let stuck @ [_, ..] = &trial.stuck_side_by_side(free)?[..]
        {
            let jobs = stuck
                .iter()
                .copied()
                .map(name)
                .unique()
                .take(MOST_JOBS_NAMED)
                .join(", ");
            let why = "for room that another job has taken, or has yet to give back";
            failures.push((
                Cause::Stall,
                format!("deployed side by side, {jobs} can wait for ever {why}"),
            ));
        }

        let may_be_fixed = worst.succeeded < worst.tried && trial.loads.len() > 1;
        let sequence = if may_be_fixed {
            trial.safe_sequence(free)?
        } else {
            None
        };
        let launch_order = sequence.map(|loads| loads.into_iter().map(name).unique().collect());
        let orders = OrdersTried {
            tried: worst.tried,
            succeeded: worst.succeeded,
            launch_order,
        };
        let failure = failures
            .into_iter()
            .min_by_key(|(cause, _)| *cause != Cause::Capacity);
        Ok(Self {
            jobs,
            displaced,
            orders,
            failure,
        })
    }

    pub fn summary(&self, together: Option<&Together>) -> String {
        let Self {
            jobs,
            displaced,
            orders,
            failure,
        } = self;
        let Some((_, failure)) = failure else {
            let instances = jobs.iter().map(|job| job.instances).sum();
            let placed = [(instances, "instance"), (displaced.tasks, "displaced task")]
                .into_iter()
                .filter(|&(count, _)| count > 0);
            let placed: Vec<_> = placed.map(|(count, noun)| counted(count, noun)).collect();
            let within = together.and_then(|Together { name, value, .. }| {
                Some(format!(" within {name} {}", value.as_ref()?))
            });
            return match placed.is_empty() {
                true => "The plan succeeds: it has nothing to place.".into(),
                false => format!(
                    "There is room for {}{}, in all {} orders tried.",
                    placed.join(" and "),
                    within.unwrap_or_default(),
                    orders.tried
                ),
            };
        };
        let opening = match together {
            Some(together) => format!("No single {} works; in the nearest,", together.name),
            None if orders.succeeded > 0 && orders.succeeded < orders.tried => {
                format!(
                    "Only {} of {} orders succeed; in the worst,",
                    orders.succeeded, orders.tried
                )
            }
            None => "The plan fails:".into(),
        };
        let advice = match &orders.launch_order {
            Some(order) if order.len() <= 5 => {
                format!(
                    " It succeeds if launched one after another: {}.",
                    order.join(", then ")
                )
            }
            Some(_) => " It succeeds if launched one after another, as in `launch_order`.".into(),
            None => String::new(),
        };
        format!("{opening} {failure}.{advice}")
    }
}

fn placement(scenario: &Scenario<'_>, worst: &Worst, load: usize) -> Vec<Placement> {
    let mut by_agent = BTreeMap::<usize, u32>::new();
    worst
        .moves_of(load)
        .iter()
        .for_each(|step| *by_agent.entry(step.agent).or_default() += step.instances);
    by_agent
        .into_iter()
        .map(|(agent, instances)| Placement::on(&scenario.snapshot, agent, instances))
        .collect()
}
