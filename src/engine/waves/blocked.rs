//! Why a host is in no wave.

use super::fleet::{Fleet, Ward};
use crate::engine::evacuate::{Detail, evacuate};
use crate::engine::scenario::Scenario;
use crate::model::{Capacity, Cause, GroupId, HostId, JobSpec, Result, Scheduler};

/// Each reason takes a pass over all hosts.
pub const MOST_EXPLAINED: usize = 100;

pub struct BlockedHost {
    pub hostname: String,
    /// `None` if no one job is to blame.
    pub job: Option<String>,
    pub obstacle: Obstacle,
}

pub enum Obstacle {
    /// With what stops the task, for the first hosts.
    NoRoom(Option<Capacity>),
    /// The same, in the forecast of the cluster after the last wave.
    NoRoomLeft(Option<Capacity>),
    Sla {
        tasks: u32,
        may_stop: u32,
    },
    /// One that the scheduler enforces.
    Budget {
        name: String,
        tasks: u32,
        may_stop: u32,
    },
    /// The name of such a budget, which tasks that nothing replaces would use up.
    Exhausted(String),
    /// All of a job's instances that have a place.
    AllInstances(u32),
}

impl Obstacle {
    pub fn cause(&self) -> Cause {
        match self {
            Self::NoRoom(_) | Self::NoRoomLeft(_) => Cause::Capacity,
            Self::Sla { .. } | Self::Budget { .. } | Self::Exhausted(_) | Self::AllInstances(_) => {
                Cause::Sla
            }
        }
    }
}

/// A task that finds no place.
#[derive(Default)]
pub struct Stranding {
    pub group: Option<GroupId>,
    pub capacity: Option<Capacity>,
    pub is_after_waves: bool,
}

impl Stranding {
    /// If these hosts were drained now.
    pub fn of<S: Scheduler>(
        scenario: &mut Scenario<'_, S>,
        hosts: &[HostId],
        with_reason: bool,
    ) -> Result<Self> {
        let detail = if with_reason {
            Detail::Reasons
        } else {
            Detail::Verdict
        };
        let groups = evacuate(scenario, hosts, detail)?.groups;
        let stranded = groups.into_iter().find(|group| group.shortfall > 0);
        Ok(stranded.map_or_else(Self::default, |stranded| Self {
            group: Some(stranded.group),
            capacity: stranded.capacity,
            is_after_waves: false,
        }))
    }
}

/// In order of hostname.
pub fn describe<S: Scheduler>(
    scenario: &Scenario<'_, S>,
    fleet: &Fleet<'_>,
    blocked: Vec<(usize, Option<Stranding>)>,
) -> Vec<BlockedHost> {
    let mut hosts = Vec::new();
    for (machine, stranding) in blocked {
        let job_of = |stranding: &Stranding| stranding.group.map(|group| scenario.jobs[group]);
        let (job, obstacle) = match stranding {
            Some(stranding) if stranding.is_after_waves => {
                (job_of(&stranding), Obstacle::NoRoomLeft(stranding.capacity))
            }
            Some(stranding) => (job_of(&stranding), Obstacle::NoRoom(stranding.capacity)),
            None => {
                let (ward, tasks) = fleet.overloaded[&machine];
                let allowed = &fleet.wards[&ward];
                let may_stop = allowed.budget.may_stop_once_up();
                let obstacle = match (ward, scenario.scheduler.eviction_budgets()) {
                    (Ward::Budget(number), Some(budgets))
                        if fleet.exhausting.contains_key(&machine) =>
                    {
                        Obstacle::Exhausted(budgets.each[number as usize].name.clone())
                    }
                    (Ward::Budget(number), Some(budgets)) => {
                        let name = budgets.each[number as usize].name.clone();
                        Obstacle::Budget {
                            name,
                            tasks,
                            may_stop,
                        }
                    }
                    _ if tasks > allowed.budget.all_but_the_last() => Obstacle::AllInstances(tasks),
                    _ => Obstacle::Sla { tasks, may_stop },
                };
                (
                    Some(&scenario.scheduler.configs()[allowed.config]),
                    obstacle,
                )
            }
        };
        hosts.push(BlockedHost {
            hostname: fleet.machines[machine].hostname.to_owned(),
            job: job.map(|job| job.key().to_string()),
            obstacle,
        });
    }
    hosts.sort_by(|a, b| a.hostname.cmp(&b.hostname));
    hosts
}
