//! What a plan comes to, by job.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Planner, Purchase};
use crate::engine::evacuate::{Evacuation, GroupOutcome};
use crate::engine::scenario::Scenario;
use crate::model::{
    Admission, Capacity, GroupId, Hosts, JobSpec, Placement, Scheduler, Stall, Verdict, Warning,
};

pub struct PlanOutcome {
    /// On the plan as given, without any purchase.
    pub verdict: Verdict,
    /// The plan's jobs, in the worst order tried.
    pub jobs: Vec<JobOutcome>,
    /// For each of them.
    pub admissions: Vec<Admission>,
    /// The tasks of drained hosts. A job is here once for each of its configs.
    pub displaced: Vec<JobOutcome>,
    pub orders_tried: u32,
    pub orders_succeeded: u32,
    /// If only some orders succeed: a sequence of the jobs that does.
    pub launch_order: Option<Vec<String>>,
    /// The jobs that can wait for ever when all are deployed side by side.
    pub stuck: Vec<String>,
    /// The attribute of `together`, and the tightest value of it that works.
    pub together: Option<(String, Option<String>)>,
    pub purchase: Option<Purchase>,
    pub warnings: Vec<Warning>,
}

pub struct JobOutcome {
    pub name: String,
    pub instances: u64,
    pub shortfall: u64,
    pub stall: Option<Stall>,
    /// What stops the next instance. Of displaced jobs, only the most stranded have it.
    pub capacity: Option<Capacity>,
    pub placement: Vec<Placement>,
}

impl<S: Scheduler> Planner<'_, S> {
    pub(super) fn outcome(
        &self,
        scenario: &Scenario<'_, S>,
        verdict: Verdict,
        evacuation: Evacuation,
        value: Option<String>,
    ) -> PlanOutcome {
        let planned = self.plan.jobs.len();
        let name = |group: GroupId| {
            if group.index() < planned {
                self.plan.job_name(group.index())
            } else {
                scenario.jobs[group].key().to_string()
            }
        };
        let names = |groups: Vec<GroupId>| groups.into_iter().map(name).unique().collect();
        let describe = |outcome: GroupOutcome| JobOutcome {
            name: name(outcome.group),
            instances: outcome.wanted.into(),
            shortfall: outcome.shortfall,
            placement: placement(scenario.scheduler.hosts(), &outcome),
            stall: outcome.stall,
            capacity: outcome.capacity,
        };
        let mut jobs: Vec<_> = evacuation.groups.into_iter().map(describe).collect();
        let displaced = jobs.split_off(planned);
        PlanOutcome {
            verdict,
            jobs,
            admissions: self.admissions.clone(),
            displaced,
            orders_tried: evacuation.orders_tried,
            orders_succeeded: evacuation.orders_succeeded,
            launch_order: evacuation.safe_sequence.map(names),
            stuck: names(evacuation.stuck),
            together: self
                .plan
                .together
                .clone()
                .map(|attribute| (attribute, value)),
            purchase: None,
            warnings: Vec::new(),
        }
    }
}

fn placement(hosts: &Hosts, outcome: &GroupOutcome) -> Vec<Placement> {
    let mut by_host = BTreeMap::new();
    for &(host, count) in &outcome.hosts {
        *by_host.entry(host).or_default() += count;
    }
    by_host
        .into_iter()
        .map(|(host, count)| Placement::on(hosts, host, count))
        .collect()
}
