//! The jobs that a drain hits too hard, if its hosts go together.

use std::collections::BTreeMap;
use std::ops::Add;

use itertools::Itertools;

use super::budget::{Budgets, Loss};
use super::decide::{Decision, Finding};
use super::eviction::{self, Refused};
use crate::model::{
    Cause, Change, Deadline, HostId, JobKey, JobSpec, Result, Scheduler, Sla, Uncertainty,
    Unproved, Verdict,
};

/// A job that a drain hits too hard.
pub struct Disruption {
    pub job: String,
    pub stops: u32,
    /// If that is fewer than `stops`.
    pub may_stop: Option<u32>,
    /// The same once all of its tasks that have a place are up.
    pub may_stop_once_up: u32,
    /// Whether it has several instances, and none would be left running.
    pub is_down: bool,
    /// The budget that the drain never gets past, if there is one.
    pub blocked_by: Option<String>,
}

#[derive(Default)]
pub struct Disruptions {
    pub jobs: Vec<Disruption>,
    /// On all but room. `None` if nothing else is at stake.
    pub decision: Option<Decision>,
}

pub fn disruptions<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    drained: &[HostId],
    (sla, at_once): (Option<Sla>, bool),
    deadline: Deadline<'_>,
) -> Result<Disruptions> {
    let mut hosts_by_job = BTreeMap::<&JobKey, Vec<HostId>>::new();
    let mut refusals = eviction::refused(scheduler, change, drained);
    let mut decision = eviction::decide_drain(scheduler, change, drained);
    let drained = drained.iter().chain(scheduler.unlocated_hosts());
    for &host in drained.sorted_unstable().dedup() {
        for &config in scheduler.tasks_on(host) {
            let job = scheduler.configs()[config].key();
            hosts_by_job.entry(job).or_default().push(host);
        }
    }
    for stopped in change.stops {
        hosts_by_job.remove(stopped);
    }

    let budgets = Budgets::new(scheduler, change, sla);
    let mut jobs = Vec::new();

    for (job, hosts) in hosts_by_job {
        deadline.check()?;
        let budget = budgets.of(job);
        let by_host = hosts.into_iter().dedup_with_count();
        let losses = by_host.map(|(tasks, host)| budget.loss_on(host, tasks as u32));
        let loss = losses.fold(Loss::default(), Loss::add);

        let Refused { at_first, for_good } = refusals.remove(job).unwrap_or_default();
        let evicted = loss.tasks - at_first;
        let may_stop =
            Some(budget.may_stop(loss).min(evicted)).filter(|&may_stop| may_stop < loss.tasks);
        let is_down = budget.is_down_after(loss);
        if at_once || for_good.is_some() {
            decision = decision.and(decide_sla(may_stop.is_some(), budget.doubt(), change));
        }
        if may_stop.is_some() || is_down {
            jobs.push(Disruption {
                job: job.to_string(),
                stops: loss.tasks,
                may_stop,
                may_stop_once_up: budget.may_stop_once_up().min(if at_first > 0 {
                    evicted
                } else {
                    u32::MAX
                }),
                blocked_by: for_good,
                is_down,
            });
        }
    }
    Ok(Disruptions {
        jobs,
        decision: (at_once || decision.verdict != Verdict::Yes).then_some(decision),
    })
}

/// For the cluster as a doubt would have it: the `finding` on room, unless the hosts that may be
/// lost too bring a disruption that `is_too_much`.
pub fn with_unlocated<S: Scheduler>(
    finding: Finding,
    cluster: &S,
    disruptions: impl FnOnce() -> Result<Disruptions>,
    is_too_much: impl Fn(&Disruption) -> bool,
) -> Result<Finding> {
    let has_more_to_lose = finding.failure.is_none() && !cluster.unlocated_hosts().is_empty();
    if has_more_to_lose && disruptions()?.jobs.iter().any(is_too_much) {
        return Ok(Finding::new(Some(Cause::Sla), true));
    }
    Ok(finding)
}

/// The verdict on one job's SLA.
pub fn decide_sla<Job>(
    is_exceeded: bool,
    doubt: Option<Uncertainty>,
    change: &Change<'_, Job>,
) -> Decision {
    let verdict = match (is_exceeded, doubt) {
        (false, None) => Verdict::Yes,
        // Tasks that turn out to be young could only make it worse.
        (true, None | Some(Uncertainty::Unproved(Unproved::UnknownUptime))) => {
            Verdict::No(Cause::Sla)
        }
        (false, Some(Uncertainty::Unproved(reason))) if !change.rigour.requires_proof => {
            return Decision {
                verdict: Verdict::Yes,
                unproved: Some(reason),
            };
        }
        (_, Some(doubt)) => Verdict::CannotTell(doubt),
    };
    Decision::without_proof(verdict)
}
