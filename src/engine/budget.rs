//! How many of a job's tasks may stop at once: as many as its SLAs allow, and never all.

use std::ops::Add;

use foldhash::HashSet;

use crate::model::{
    Allowance, Change, EvictionBudget, HostId, JobKey, Scheduler, Sla, Standing, Uncertainty,
};

pub struct Budget {
    placed: u32,
    standing: Standing,
    /// The host of each of its tasks that is being drained already, in rising order.
    draining: Vec<HostId>,
}

/// The tasks of one job on some hosts.
#[derive(Clone, Copy, Default)]
pub struct Loss {
    pub tasks: u32,
    /// Those that none of the job's SLAs counts as up.
    young: u32,
    draining: u32,
    /// Those that run, and are not being drained already.
    serving: u32,
}

/// Makes the budget of any running job.
pub struct Budgets<'a, S> {
    scheduler: &'a S,
    sla: Option<Sla>,
    draining: HashSet<HostId>,
}

impl<'a, S: Scheduler> Budgets<'a, S> {
    pub fn new(scheduler: &'a S, change: &Change<'_, S::Job>, sla: Option<Sla>) -> Self {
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
        let mut standing = self.scheduler.standing(job, self.sla);
        // So that no task is counted both as starting and as draining.
        standing
            .starting
            .retain(|host| !self.draining.contains(host));
        Budget {
            placed: tasks.len() as u32,
            standing,
            draining: hosts.filter(|host| self.draining.contains(host)).collect(),
        }
    }
}

/// Unlike a job, what it covers may all be down at once.
impl From<&EvictionBudget> for Budget {
    fn from(budget: &EvictionBudget) -> Self {
        let allowance = Allowance {
            spare: Some(budget.spare),
            young: Vec::new(),
            spare_once_up: budget.spare_once_up,
        };
        Self {
            placed: u32::MAX,
            standing: Standing {
                allowances: vec![allowance],
                ..Standing::default()
            },
            draining: Vec::new(),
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
        let young = self
            .allowances()
            .map(|allowance| count(&allowance.young))
            .min();
        let draining = count(&self.draining);
        Loss {
            tasks,
            young: young.unwrap_or(0),
            draining,
            serving: tasks.saturating_sub(draining + count(&self.standing.starting)),
        }
    }

    /// How many of these tasks the SLAs let stop now. Drains that are under way go first.
    pub fn may_stop(&self, loss: Loss) -> u32 {
        let draining_elsewhere = self.draining.len() as u32 - loss.draining;
        let under = |allowance: &Allowance| match allowance.spare {
            Some(spare) => spare.saturating_sub(draining_elsewhere) + loss.young,
            None => 0,
        };
        self.allowances().map(under).min().unwrap_or(loss.tasks)
    }

    /// How many of any of its tasks the SLAs let stop once all that have a place are up.
    pub fn may_stop_once_up(&self) -> u32 {
        let each = self.allowances().map(|allowance| allowance.spare_once_up);
        each.min().unwrap_or(u32::MAX)
    }

    /// Whether none of its several instances would be left running.
    pub fn is_down_after(&self, loss: Loss) -> bool {
        let not_serving = (self.draining.len() + self.standing.starting.len()) as u32;
        self.has_several_instances() && loss.serving >= self.placed.saturating_sub(not_serving)
    }

    /// How many can stop, once all that have a place run, before it is down.
    pub fn all_but_the_last(&self) -> u32 {
        self.placed - u32::from(self.has_several_instances())
    }

    /// The most that a wave can ever take.
    pub fn most_in_a_wave(&self) -> u32 {
        self.may_stop_once_up().min(self.all_but_the_last())
    }

    pub fn doubt(&self) -> Option<Uncertainty> {
        self.standing.doubt
    }

    fn has_several_instances(&self) -> bool {
        self.placed > 0 && self.placed + self.standing.pending > 1
    }

    fn allowances(&self) -> impl Iterator<Item = &Allowance> {
        self.standing.allowances.iter()
    }
}

impl Add for Loss {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tasks: self.tasks + other.tasks,
            young: self.young + other.young,
            draining: self.draining + other.draining,
            serving: self.serving + other.serving,
        }
    }
}
