//! A plan: hosts added or drained, jobs stopped, and several jobs launched at once.

mod admit;
mod grow;
mod mix;
mod outcome;
mod purchase;
mod retire;
pub(super) mod select;
mod survive;
mod together;

use std::cell::Cell;

pub use admit::{Queue, Turn, admit};
pub(super) use grow::with_growth;
pub use outcome::{JobOutcome, PlanOutcome};
pub use purchase::{Order, Purchase};
pub use retire::Retirement;

use super::decide::decide;
use super::disruption::{Disruptions, disruptions, with_unlocated};
use super::evacuate::Detail;
use super::eviction::{decide_moves, lost_jobs};
use super::scenario::Scenario;
use crate::model::{
    Admission, Change, Deadline, Deploy, Error, HostId, JobSpec, Plan, Result, Scheduler, Terms,
    Verdict, Warning,
};

pub fn plan<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<PlanOutcome> {
    plan_after(scheduler, plan, 0, terms, deadline)
}

/// The first so many jobs are `settled`, and `together` is only about the others.
fn plan_after<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    settled: usize,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<PlanOutcome> {
    let plan = &*with_growth(scheduler, plan, deadline)?;
    let deploys = plan.deploys();
    let planner = Planner {
        settled,
        ..Planner::new(scheduler, plan, &deploys, terms, deadline)?
    };

    let cluster = planner.cluster_with(&[]);
    let mut warnings = planner.review_jobs(&cluster)?;
    warnings.extend(planner.review_survival(&cluster)?);
    warnings.extend(select::idle_patterns(scheduler, &plan.ignore));
    let mut outcome = planner.try_on(&cluster, Detail::Reasons)?;
    outcome.warnings = warnings;
    if !plan.size_with.is_empty() {
        outcome.purchase = Some(planner.purchase(&outcome)?);
    }
    if !plan.retire.is_empty() {
        outcome.retirement = Some(planner.retire(&cluster, &outcome)?);
    }
    let retired = outcome
        .retirement
        .iter()
        .flat_map(|retirement| &retirement.hosts);
    let emptied: Vec<_> = planner.drained.iter().chain(retired).copied().collect();
    outcome.lost = lost_jobs(scheduler, &planner.change, &emptied);
    outcome.disruptions = planner.disruptions.jobs;
    Ok(outcome)
}

/// The verdict of [`plan`], without its reasons or its purchase. The plan has no `grow`.
pub(super) fn verdict<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<Verdict> {
    let deploys = plan.deploys();
    let planner = Planner::new(scheduler, plan, &deploys, terms, deadline)?;
    Ok(planner.decision_with(&[])?.verdict)
}

pub(super) fn check_stops_and_pools<S: Scheduler>(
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
    for pool in plan
        .add
        .iter()
        .chain(plan.size_with.iter().map(|kind| &kind.pool))
    {
        deadline.check()?;
        scheduler.review_pool(pool)?;
    }
    Ok(())
}

/// What stays the same however many hosts are bought.
struct Planner<'a, S: Scheduler> {
    scheduler: &'a S,
    plan: &'a Plan<S::Job>,
    terms: Terms<'a, S::Job>,
    change: Change<'a, S::Job>,
    /// In rising order.
    drained: Vec<HostId>,
    /// For each of the plan's jobs.
    admissions: Vec<Admission>,
    disruptions: Disruptions,
    /// How many of the jobs are exempt from `together`.
    settled: usize,
    /// The value of `survive` whose loss the last try did not survive.
    last_fatal: Cell<Option<String>>,
    deadline: Deadline<'a>,
}

impl<'a, S: Scheduler> Planner<'a, S> {
    fn new(
        scheduler: &'a S,
        plan: &'a Plan<S::Job>,
        deploys: &'a [Deploy<'a, S::Job>],
        terms: Terms<'a, S::Job>,
        deadline: Deadline<'a>,
    ) -> Result<Self> {
        check_stops_and_pools(scheduler, plan, deadline)?;
        // A `grow` is left only if it is not known what runs.
        let moves_tasks =
            !(plan.drain.is_empty() && plan.retire.is_empty() && plan.grow.is_empty());
        let change = Change {
            is_sequence: plan.sequence,
            stops: &plan.stop,
            dispensable: &plan.ignore,
            drains: moves_tasks || plan.survive.is_some(),
            ..Change::deploying(deploys, terms)
        };
        let drained = select::hosts(scheduler.hosts(), &plan.drain, deadline)?;
        let slas = (plan.sla, plan.at_once);
        let mut disruptions = disruptions(scheduler, &change, &drained, slas, deadline)?;
        if plan.survive.is_some() {
            let on_moves = decide_moves(scheduler, &change, scheduler.configs().ids());
            disruptions.decision = Some(disruptions.decision.unwrap_or(on_moves).and(on_moves));
        }
        Ok(Self {
            scheduler,
            plan,
            disruptions,
            terms,
            drained,
            settled: 0,
            last_fatal: Cell::default(),
            admissions: scheduler.admit(&change),
            change,
            deadline,
        })
    }

    /// The cluster with the hosts that the plan adds, and so many of each of its `size_with`.
    fn cluster_with(&self, bought: &[u32]) -> S {
        let added = self.plan.add.iter().map(|pool| (pool, pool.count));
        let bought = self
            .plan
            .size_with
            .iter()
            .map(|kind| &kind.pool)
            .zip(bought.iter().copied());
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

    /// On all that no amount of room can mend.
    fn admission(&self) -> Verdict {
        let verdicts = self.admissions.iter().map(|admission| admission.verdict);
        let on_slas = self.disruptions.decision.map(|decision| decision.verdict);
        verdicts.chain(on_slas).fold(Verdict::Yes, Verdict::and)
    }

    fn try_on(&self, cluster: &S, detail: Detail) -> Result<PlanOutcome> {
        let mut scenario = self.scenario_within(cluster, None)?;
        let value = self.keep_together(&mut scenario)?;
        let (evacuation, fatal_loss) = self.withstand(&mut scenario, &self.drained, detail)?;

        let ask = |cluster: &S| {
            // The answer names this value, so it is this one that has to hold.
            let mut scenario = self.scenario_within(cluster, value.as_deref())?;
            if value.is_none() {
                self.keep_together(&mut scenario)?;
            }
            let (evacuation, _) = self.withstand(&mut scenario, &self.drained, Detail::Verdict)?;
            let Plan { sla, at_once, .. } = *self.plan;
            with_unlocated(
                evacuation.finding(),
                cluster,
                || {
                    disruptions(
                        cluster,
                        &self.change,
                        &self.drained,
                        (sla, at_once),
                        self.deadline,
                    )
                },
                |job| at_once && job.may_stop.is_some(),
            )
        };
        let on_room = decide(cluster, &self.change, evacuation.finding(), ask)?;
        Ok(PlanOutcome {
            survival: self
                .plan
                .survive
                .clone()
                .map(|attribute| (attribute, fatal_loss)),
            ..self.outcome(&scenario, on_room, evacuation, value)
        })
    }

    /// With the deploys kept within this value of `together`, if there is one.
    fn scenario_within<'s>(
        &'s self,
        cluster: &'s S,
        value: Option<&str>,
    ) -> Result<Scenario<'s, S>> {
        let may_lose_any = self.plan.survive.is_some() || !self.plan.retire.is_empty();
        let may_move: Vec<_> = if may_lose_any {
            cluster.configs().ids().collect()
        } else {
            self.drained
                .iter()
                .flat_map(|&host| cluster.tasks_on(host))
                .copied()
                .collect()
        };
        let mut scenario = Scenario::new(cluster, &self.change, may_move, self.deadline)?;
        if let (Some(attribute), Some(_)) = (&self.plan.together, value) {
            scenario.confine_deploys(self.settled, attribute, value);
        }
        Ok(scenario)
    }
}
