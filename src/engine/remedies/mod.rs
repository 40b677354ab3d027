//! The smallest changes that turn a no into a yes. Each has been asked about, and got one.

mod adjust;
mod wait;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::plan::{self, PlanOutcome, Purchase};
use crate::model::{
    Alteration, Cause, Deadline, Error, FitOptions, HoldLabel, HostType, JobKey, Plan, Pool,
    Resources, Result, Scheduler, Terms, Verdict,
};

pub enum Remedy<Job> {
    /// A change to the plan itself, and the plan that it gives.
    Retry(Revision, Box<Plan<Job>>),
    Preemption,
    /// By role, how much more it takes.
    Quota(BTreeMap<String, Resources>),
    /// These would have to end unused. The last is the last to expire.
    WaitForHolds(Vec<Arc<HoldLabel>>),
    WaitForClaims,
    WaitForMaintenance,
}

pub enum Revision {
    Job {
        name: String,
        alteration: Alteration,
    },
    /// The jobs' names, in the order in which they go.
    Sequence(Vec<String>),
    /// With how many tasks of claims may take room on them too.
    Hosts(Vec<Pool>, u64),
}

/// For a plan that gets a no, the least change first. Also returns whether the search ended before
/// the deadline.
pub fn remedies<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> (Vec<Remedy<S::Job>>, bool) {
    let Ok(plan) = plan::with_growth(scheduler, plan, deadline) else {
        return (Vec::new(), false);
    };
    let mut search = Search {
        scheduler,
        plan: Plan {
            size_with: Vec::new(),
            retire: Vec::new(),
            ..(*plan).clone()
        },
        terms,
        deadline,
        found: Vec::new(),
    };
    let end = search.run(&plan.size_with);
    (search.found, !matches!(end, Err(Error::OutOfTime)))
}

struct Search<'a, S: Scheduler> {
    scheduler: &'a S,
    plan: Plan<S::Job>,
    terms: Terms<'a, S::Job>,
    deadline: Deadline<'a>,
    found: Vec<Remedy<S::Job>>,
}

impl<S: Scheduler> Search<'_, S> {
    fn run(&mut self, for_sale: &[HostType]) -> Result<()> {
        let outcome = plan::plan(self.scheduler, &self.plan, self.terms, self.deadline)?;
        self.try_sequence(&outcome)?;
        self.try_adjustments(&outcome)?;
        self.try_preemption()?;
        self.try_waiting()?;
        self.try_quota(&outcome);
        self.try_hosts(&outcome, for_sale)
    }

    fn succeeds(&self, plan: &Plan<S::Job>) -> Result<bool> {
        is_yes(plan::verdict(
            self.scheduler,
            plan,
            self.terms,
            self.deadline,
        ))
    }

    /// The same, by the quickest way that there is.
    fn seems_to_succeed(&self, plan: &Plan<S::Job>) -> Result<bool> {
        match self.verdict_of_fit(plan, FitOptions::default()) {
            Some(verdict) => is_yes(verdict),
            None => self.succeeds(plan),
        }
    }

    /// `None` unless the plan is just one deploy.
    fn verdict_of_fit(&self, plan: &Plan<S::Job>, options: FitOptions) -> Option<Result<Verdict>> {
        let deploy = plan.deploys().into_iter().exactly_one().ok()?;
        let is_a_fit = !plan.changes_the_cluster() && plan.together.is_none();
        let ask = || super::fit(self.scheduler, &deploy, options, self.terms, self.deadline);
        is_a_fit.then(|| Ok(ask()?.decision.verdict))
    }

    fn try_sequence(&mut self, outcome: &PlanOutcome) -> Result<()> {
        let as_listed = (0..self.plan.jobs.len()).collect_vec();
        let position = |&job: &usize| {
            outcome
                .launch_order
                .iter()
                .flatten()
                .position(|name| *name == outcome.jobs[job].name)
        };
        let as_advised = as_listed
            .iter()
            .copied()
            .sorted_by_cached_key(position)
            .collect_vec();
        let reversed = as_listed.iter().copied().rev().collect_vec();

        for order in [as_listed, as_advised, reversed]
            .into_iter()
            .unique()
            .filter(|order| order.len() > 1)
        {
            let jobs = order
                .iter()
                .map(|&job| self.plan.jobs[job].clone())
                .collect();
            let plan = Plan {
                jobs,
                sequence: true,
                ..self.plan.clone()
            };
            if self.succeeds(&plan)? {
                let names = order.iter().map(|&job| self.plan.job_name(job)).collect();
                self.found
                    .push(Remedy::Retry(Revision::Sequence(names), plan.into()));
                break;
            }
        }
        Ok(())
    }

    fn try_preemption(&mut self) -> Result<()> {
        let options = FitOptions {
            preemption: true,
            ..FitOptions::default()
        };
        if let Some(verdict) = self.verdict_of_fit(&self.plan, options)
            && is_yes(verdict)?
        {
            self.found.push(Remedy::Preemption);
        }
        Ok(())
    }

    /// Only if quota is all that is wrong.
    fn try_quota(&mut self, outcome: &PlanOutcome) {
        let verdicts = || outcome.admissions.iter().map(|admission| admission.verdict);
        let is_all = outcome.room_verdict == Verdict::Yes
            && outcome
                .sla_verdict
                .is_none_or(|verdict| verdict == Verdict::Yes)
            && verdicts()
                .all(|verdict| matches!(verdict, Verdict::Yes | Verdict::No(Cause::Quota)));
        let refused = outcome
            .admissions
            .iter()
            .filter(|admission| admission.verdict != Verdict::Yes);
        let mut by_role = BTreeMap::<String, Resources>::new();
        for quota in refused.filter_map(|admission| admission.quota.as_ref()) {
            let most = by_role.entry(quota.role.clone()).or_default();
            for (resource, amount) in quota.lacks.iter() {
                most.set(resource.to_owned(), amount.max(most.get(resource)));
            }
        }
        // A quota can also refuse a job for what it leaves unsaid, and then no amount helps.
        if is_all && !by_role.is_empty() && !by_role.values().any(Resources::is_zero) {
            self.found.push(Remedy::Quota(by_role));
        }
    }

    fn try_hosts(&mut self, outcome: &PlanOutcome, for_sale: &[HostType]) -> Result<()> {
        let is_admitted = outcome
            .admissions
            .iter()
            .all(|admission| admission.verdict == Verdict::Yes);
        let mut size_with = for_sale.to_vec();
        if size_with.is_empty() {
            size_with.extend(
                self.host_for(outcome)
                    .map(|pool| HostType { pool, price: None }),
            );
        }
        if size_with.is_empty() || !is_admitted {
            return Ok(());
        }
        let mut plan = Plan {
            size_with,
            ..self.plan.clone()
        };
        let purchase = plan::plan(self.scheduler, &plan, self.terms, self.deadline)?.purchase;
        if let Some(Purchase::Hosts(order)) = purchase
            && order.count() > 0
        {
            let ordered = plan.size_with.drain(..).zip(&order.hosts);
            let pools = ordered.map(|(kind, &(_, count))| Pool { count, ..kind.pool });
            let pools = pools.filter(|pool| pool.count > 0).collect_vec();
            plan.add.extend(pools.clone());
            self.found.push(Remedy::Retry(
                Revision::Hosts(pools, order.claims),
                plan.into(),
            ));
        }
        Ok(())
    }

    /// A host for the jobs that fail, or for all of them if none is to blame.
    fn host_for(&self, outcome: &PlanOutcome) -> Option<Pool> {
        let mut jobs = failing_jobs(outcome)
            .into_iter()
            .map(|job| &self.plan.jobs[job])
            .collect_vec();
        let stranded = outcome.displaced.iter().filter(|job| job.shortfall > 0);
        for key in stranded.filter_map(|job| JobKey::from_path(&job.name)) {
            let task = self.scheduler.tasks_of(&key).pop();
            jobs.extend(task.map(|task| &self.scheduler.configs()[task.config]));
        }
        if self.plan.together.is_some() {
            jobs.extend(&self.plan.jobs);
        }

        let mut pool = self.scheduler.host_for(&jobs)?;
        while self.plan.add.iter().any(|added| added.name == pool.name) {
            pool.name += "-more";
        }
        for attribute in self.plan.together.iter().chain(&self.plan.survive) {
            if pool.attribute_names().all(|name| name != attribute) {
                pool.attributes.push((attribute.clone(), pool.name.clone()));
            }
        }
        Some(pool)
    }
}

/// A changed plan may make no sense, and is then no remedy.
fn is_yes(verdict: Result<Verdict>) -> Result<bool> {
    match verdict {
        Ok(verdict) => Ok(verdict == Verdict::Yes),
        Err(Error::Invalid(_)) => Ok(false),
        Err(Error::OutOfTime) => Err(Error::OutOfTime),
    }
}

/// Their numbers. If none is to blame, all are.
fn failing_jobs(outcome: &PlanOutcome) -> Vec<usize> {
    let fails = |&number: &usize| {
        let job = &outcome.jobs[number];
        let lacks_room = job.shortfall + job.spare_missing > 0
            || job.stall.is_some()
            || outcome.stuck.contains(&job.name);
        lacks_room || outcome.admissions[number].verdict != Verdict::Yes
    };
    let (failing, others): (Vec<_>, Vec<_>) = (0..outcome.jobs.len()).partition(fails);
    if failing.is_empty() { others } else { failing }
}

/// The least of `1..=most` for which `works`, if it does at one of a few places. A larger step need
/// not always work.
fn least_that_works(most: u32, mut works: impl FnMut(u32) -> Result<bool>) -> Result<Option<u32>> {
    let probes = [most, most / 2, most / 8, most.min(1)]
        .into_iter()
        .filter(|&step| step > 0);
    for mut enough in probes.dedup() {
        if !works(enough)? {
            continue;
        }
        let mut too_little = 0_u32;
        while too_little + 1 < enough {
            let middle = too_little.midpoint(enough);
            if works(middle)? {
                enough = middle;
            } else {
                too_little = middle;
            }
        }
        return Ok(Some(enough));
    }
    Ok(None)
}
