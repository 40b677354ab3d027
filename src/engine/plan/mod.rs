//! A plan: hosts added or drained, jobs stopped, and several jobs launched at once.

mod outcome;
mod purchase;
mod select;
mod together;

pub use outcome::{JobOutcome, PlanOutcome};
pub use purchase::Purchase;

use super::decide::decide;
use super::evacuate::{Detail, evacuate};
use super::scenario::Scenario;
use crate::model::{
    Admission, Change, Deadline, Error, HostId, JobSpec, Plan, Result, Scheduler, Terms, Verdict,
    Warning,
};

pub fn plan<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<PlanOutcome> {
    check_stops_and_pools(scheduler, plan, deadline)?;
    let deploys = plan.deploys();
    let planner = Planner::new(
        scheduler,
        plan,
        Change::deploying(&deploys, terms),
        deadline,
    )?;

    let cluster = planner.cluster_with(0);
    let warnings = planner.review_jobs(&cluster)?;
    let mut outcome = planner.try_on(&cluster, Detail::Reasons)?;
    outcome.warnings = warnings;
    if let Some(pool) = &plan.size_with {
        outcome.purchase = Some(planner.purchase(pool, &outcome)?);
    }
    Ok(outcome)
}

/// The verdict of [`plan`], without its reasons or its purchase.
pub(super) fn verdict<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<Verdict> {
    check_stops_and_pools(scheduler, plan, deadline)?;
    let deploys = plan.deploys();
    let planner = Planner::new(
        scheduler,
        plan,
        Change::deploying(&deploys, terms),
        deadline,
    )?;
    Ok(planner.decision_with(0)?.verdict)
}

fn check_stops_and_pools<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    deadline: Deadline<'_>,
) -> Result<()> {
    let is_on_its_way = |job| {
        scheduler
            .claims()
            .iter()
            .any(|claim| claim.job.key() == job)
    };
    let not_running = plan
        .stop
        .iter()
        .find(|job| scheduler.tasks_of(job).is_empty() && !is_on_its_way(*job));
    if let Some(job) = not_running.filter(|_| scheduler.knows_tasks()) {
        return Err(Error::invalid("stop", format!("{job} is not running")));
    }
    for pool in plan.add.iter().chain(&plan.size_with) {
        deadline.check()?;
        scheduler.review_pool(pool)?;
    }
    Ok(())
}

/// What stays the same however many hosts are bought.
struct Planner<'a, S: Scheduler> {
    scheduler: &'a S,
    plan: &'a Plan<S::Job>,
    change: Change<'a, S::Job>,
    /// In rising order.
    drained: Vec<HostId>,
    /// For each of the plan's jobs.
    admissions: Vec<Admission>,
    deadline: Deadline<'a>,
}

impl<'a, S: Scheduler> Planner<'a, S> {
    fn new(
        scheduler: &'a S,
        plan: &'a Plan<S::Job>,
        deploying: Change<'a, S::Job>,
        deadline: Deadline<'a>,
    ) -> Result<Self> {
        let change = Change {
            is_sequence: plan.sequence,
            stops: &plan.stop,
            drains: !plan.drain.is_empty(),
            ..deploying
        };
        Ok(Self {
            scheduler,
            plan,
            drained: select::hosts(scheduler.hosts(), &plan.drain, deadline)?,
            admissions: scheduler.admit(&change),
            change,
            deadline,
        })
    }

    /// The cluster with the hosts that the plan adds, and so many of its `size_with`.
    fn cluster_with(&self, bought: u32) -> S {
        let added = self.plan.add.iter().map(|pool| (pool, pool.count));
        let bought = self.plan.size_with.iter().map(|pool| (pool, bought));
        let pools: Vec<_> = added
            .chain(bought)
            .filter(|&(_, count)| count > 0)
            .collect();
        self.scheduler.with_hosts(&pools)
    }

    fn review_jobs(&self, cluster: &S) -> Result<Vec<Warning>> {
        let mut warnings = self.plan.warnings.clone();
        for (number, job) in self.plan.jobs.iter().enumerate() {
            self.deadline.check()?;
            let of_job = cluster
                .review_job(job)
                .map_err(|error| Error::invalid(&format!("jobs[{number}]"), error))?;
            for warning in of_job
                .into_iter()
                .chain(self.admissions[number].warning.clone())
            {
                let message = format!("{}: {}", self.plan.job_name(number), warning.message);
                warnings.push(Warning::new(warning.code, message));
            }
        }
        Ok(warnings)
    }

    fn admission(&self) -> Verdict {
        let verdicts = self.admissions.iter().map(|admission| admission.verdict);
        verdicts.fold(Verdict::Yes, Verdict::and)
    }

    fn try_on(&self, cluster: &S, detail: Detail) -> Result<PlanOutcome> {
        let mut scenario = self.scenario(cluster)?;
        let value = self.keep_together(&mut scenario)?;
        let evacuation = evacuate(&mut scenario, &self.drained, detail)?;

        let ask = |cluster: &S| {
            let mut scenario = self.scenario(cluster)?;
            match (&self.plan.together, &value) {
                // The answer names this value, so it is this one that has to hold.
                (Some(attribute), Some(value)) => scenario.confine_deploys(attribute, Some(value)),
                _ => _ = self.keep_together(&mut scenario)?,
            }
            Ok(evacuate(&mut scenario, &self.drained, Detail::Verdict)?.finding())
        };
        let on_room = decide(cluster, &self.change, evacuation.finding(), ask)?;
        Ok(self.outcome(&scenario, on_room, evacuation, value))
    }

    fn scenario<'s>(&'s self, cluster: &'s S) -> Result<Scenario<'s, S>> {
        let may_move = self.drained.iter().flat_map(|&host| cluster.tasks_on(host));
        Scenario::new(cluster, &self.change, may_move.copied(), self.deadline)
    }
}
