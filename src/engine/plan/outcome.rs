//! What a plan comes to, by job.

use itertools::Itertools;

use super::{Planner, Purchase, Retirement};
use crate::engine::decide::Decision;
use crate::engine::disruption::Disruption;
use crate::engine::evacuate::{Evacuation, GroupOutcome, Obstruction};
use crate::engine::launch::Origin;
use crate::engine::scenario::Scenario;
use crate::model::{
    Admission, Capacity, ClaimCounts, GroupId, JobSpec, Placement, Scheduler, Stall, Verdict,
    Warning,
};

pub struct PlanOutcome {
    /// On the plan as given, without any purchase.
    pub decision: Decision,
    /// On the room alone.
    pub room_verdict: Verdict,
    pub is_sequence: bool,
    pub spare: u32,
    pub claims: ClaimCounts,
    pub obstruction: Option<Obstruction>,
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
    pub is_launch_order_proved: bool,
    /// The jobs that can wait for ever when all are deployed side by side.
    pub stuck: Vec<String>,
    /// The attribute of `together`, and the tightest value of it that works.
    pub together: Option<(String, Option<String>)>,
    pub purchase: Option<Purchase>,
    pub retirement: Option<Retirement>,
    /// The attribute of `survive`, and the value whose loss the rest of this is about, if one fails.
    pub survival: Option<(String, Option<String>)>,
    pub disruptions: Vec<Disruption>,
    /// The jobs that end with a host that is drained or retired.
    pub lost: Vec<String>,
    /// On the SLAs, and on whether the displaced tasks can be moved at all.
    pub sla_verdict: Option<Verdict>,
    pub warnings: Vec<Warning>,
}

pub struct JobOutcome {
    pub name: String,
    pub instances: u64,
    pub shortfall: u64,
    /// The part of that which is pending already, and which the deploy leaves as it is.
    pub left_pending: u64,
    /// How many of its spare instances find no place.
    pub spare_missing: u64,
    pub stall: Option<Stall>,
    /// What stops the next instance. Of displaced jobs, only the most stranded have it.
    pub capacity: Option<Capacity>,
    pub placement: Vec<Placement>,
}

impl<S: Scheduler> Planner<'_, S> {
    pub(super) fn outcome(
        &self,
        scenario: &Scenario<'_, S>,
        on_room: Decision,
        mut evacuation: Evacuation,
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
            left_pending: 0,
            spare_missing: 0,
            placement: outcome.placement(scenario.scheduler.hosts()),
            stall: outcome.stall,
            capacity: outcome.capacity,
        };
        let left_pending: Vec<_> = (0..planned)
            .map(|job| evacuation.left_pending(job))
            .collect();
        evacuation
            .groups
            .retain(|group| !matches!(group.origin, Origin::LeftPending(_)));
        let mut jobs: Vec<_> = evacuation.groups.into_iter().map(describe).collect();
        let displaced = jobs.split_off(planned);
        for ((outcome, job), left_pending) in jobs.iter_mut().zip(&self.plan.jobs).zip(left_pending)
        {
            // Those that an update leaves as they are count too.
            outcome.shortfall += left_pending;
            outcome.instances = outcome.shortfall.max(job.size().launches().into());
            outcome.left_pending = left_pending;
        }

        for &(group, missing) in &evacuation.spare_missing {
            jobs[group.index()].spare_missing = missing;
        }

        // A sequence is a yes too.
        let requires_proof = self.change.rigour.requires_proof;
        let sequence = evacuation
            .safe_sequence
            .filter(|sequence| sequence.is_proved || !requires_proof);
        let on_slas = self.disruptions.decision;
        // A drain that cannot evict never finds out whether there is room.
        let is_blocked = self
            .disruptions
            .jobs
            .iter()
            .any(|job| job.blocked_by.is_some());
        let admitted = on_room.and_admission(
            self.admission(),
            is_blocked || evacuation.obstruction.is_some(),
        );
        PlanOutcome {
            decision: admitted.and(on_slas.unwrap_or(Decision::PROVED)),
            room_verdict: on_room.verdict,
            is_sequence: self.plan.sequence,
            spare: self.change.rigour.spare,
            claims: evacuation.claims,
            obstruction: evacuation.obstruction,
            is_launch_order_proved: sequence.as_ref().is_some_and(|sequence| sequence.is_proved),
            jobs,
            admissions: self.admissions.clone(),
            displaced,
            orders_tried: evacuation.orders_tried,
            orders_succeeded: evacuation.orders_succeeded,
            launch_order: sequence.map(|sequence| names(sequence.groups)),
            stuck: names(evacuation.stuck),
            together: self
                .plan
                .together
                .clone()
                .map(|attribute| (attribute, value)),
            purchase: None,
            retirement: None,
            survival: None,
            disruptions: Vec::new(),
            lost: Vec::new(),
            sla_verdict: on_slas.map(|decision| decision.verdict),
            warnings: Vec::new(),
        }
    }
}
