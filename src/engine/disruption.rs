//! What a drain takes from each job at once, and how much of that its SLA allows.

use std::collections::BTreeMap;
use std::ops::Add;

use foldhash::HashSet;
use itertools::Itertools;

use crate::model::{
    Allowance, Cause, Change, Deadline, HostId, JobKey, JobSpec, Result, Scheduler, Sla,
    Uncertainty, Unproved, Verdict,
};

use super::decide::Decision;

/// How much one job can lose at once.
pub struct Budget {
    pub running: u32,
    pub allowance: Option<Allowance>,
    /// The host of each of its tasks that is being drained already, in rising order.
    draining: Vec<HostId>,
}

/// The tasks of one job on some hosts.
#[derive(Clone, Copy, Default)]
pub struct Loss {
    pub tasks: u32,
    young: u32,
    draining: u32,
}

/// A job that a drain hits too hard.
pub struct Disruption {
    pub job: String,
    pub stops: u32,
    /// If that is fewer than `stops`.
    pub may_stop: Option<u32>,
    /// Whether it has several instances, and loses them all.
    pub is_down: bool,
}

#[derive(Default)]
pub struct Disruptions {
    pub jobs: Vec<Disruption>,
    /// On the SLAs alone, if the hosts go together.
    pub at_once: Option<Decision>,
}

/// Makes the budget of any running job.
pub struct Budgets<'a, S> {
    scheduler: &'a S,
    sla: Sla,
    draining: HashSet<HostId>,
}

impl<'a, S: Scheduler> Budgets<'a, S> {
    pub fn new(scheduler: &'a S, change: &Change<'_, S::Job>, sla: Sla) -> Self {
        let claims = scheduler
            .claims()
            .iter()
            .filter(|_| change.rigour.counts_claims);
        let leaving = claims.flat_map(|claim| &claim.leaving);
        Self {
            scheduler,
            sla,
            draining: leaving.map(|task| task.host).collect(),
        }
    }

    pub fn of(&self, job: &JobKey) -> Budget {
        let tasks = self.scheduler.tasks_of(job);
        let hosts = tasks.iter().map(|task| task.host);
        Budget {
            running: tasks.len() as u32,
            allowance: self.scheduler.allowance(job, self.sla),
            draining: hosts.filter(|host| self.draining.contains(host)).collect(),
        }
    }
}

impl Budget {
    /// `tasks` are all that the job has on the host.
    pub fn loss_on(&self, host: HostId, tasks: u32) -> Loss {
        let count = |hosts: &[HostId]| {
            let first = hosts.partition_point(|&other| other < host);
            hosts[first..].partition_point(|&other| other == host) as u32
        };
        Loss {
            tasks,
            young: self
                .allowance
                .as_ref()
                .map_or(0, |allowance| count(&allowance.young)),
            draining: count(&self.draining),
        }
    }

    /// How many of these tasks may stop now. Drains that are under way go first.
    pub fn may_stop(&self, loss: Loss) -> u32 {
        let Some(allowance) = &self.allowance else {
            return loss.tasks;
        };
        let after_others = |spare: u32| spare.saturating_sub(self.draining_elsewhere(loss));
        allowance
            .spare
            .map_or(0, |spare| after_others(spare) + loss.young)
    }

    pub fn is_down_after(&self, loss: Loss) -> bool {
        self.running > 1 && loss.tasks + self.draining_elsewhere(loss) >= self.running
    }

    /// How many of any of its tasks may stop once all are up, with one of several left.
    pub fn once_settled(&self) -> u32 {
        let by_sla = self
            .allowance
            .as_ref()
            .map(|allowance| allowance.once_settled);
        let all_but_one = self.running.saturating_sub(1).max(1);
        by_sla.unwrap_or(u32::MAX).min(all_but_one)
    }

    pub fn doubt(&self) -> Option<Uncertainty> {
        self.allowance.as_ref()?.doubt
    }

    fn draining_elsewhere(&self, loss: Loss) -> u32 {
        self.draining.len() as u32 - loss.draining
    }
}

impl Add for Loss {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tasks: self.tasks + other.tasks,
            young: self.young + other.young,
            draining: self.draining + other.draining,
        }
    }
}

pub fn disruptions<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    drained: &[HostId],
    (sla, at_once): (Sla, bool),
    deadline: Deadline<'_>,
) -> Result<Disruptions> {
    let mut hosts_by_job = BTreeMap::<&JobKey, Vec<HostId>>::new();
    for &host in drained {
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
    let mut decision = Decision::PROVED;
    for (job, hosts) in hosts_by_job {
        deadline.check()?;
        let budget = budgets.of(job);
        let by_host = hosts.into_iter().dedup_with_count();
        let losses = by_host.map(|(tasks, host)| budget.loss_on(host, tasks as u32));
        let loss = losses.fold(Loss::default(), Loss::add);

        let may_stop = Some(budget.may_stop(loss)).filter(|&may_stop| may_stop < loss.tasks);
        let is_down = budget.is_down_after(loss);
        decision = decision.and(decide_sla(may_stop.is_some(), budget.doubt(), change));
        if may_stop.is_some() || is_down {
            jobs.push(Disruption {
                job: job.to_string(),
                stops: loss.tasks,
                may_stop,
                is_down,
            });
        }
    }
    Ok(Disruptions {
        jobs,
        at_once: at_once.then_some(decision),
    })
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
