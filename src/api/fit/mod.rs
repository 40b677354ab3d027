//! The answer of the deploy gate.

mod summary;

use serde::Serialize;
use utoipa::ToSchema;

use super::host::HostChecks;
use super::names::{Cause, Certainty, Reason, ok_and_cause};
use super::plan::{PlanAnswer, PlannedJob};
use super::verdict::{Claims, Extras, Failure};
use super::{Amounts, Needs, wording};
use crate::engine::FitOutcome;
use crate::model::{self, Capacity, QuotaCheck};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Fit {
    pub summary: String,
    /// How many more instances can launch now, beside the running ones, in whatever order the
    /// scheduler takes its hosts.
    pub fits: u64,
    /// No order places more.
    pub fits_at_most: u64,
    /// With `preemption=true`: `fits`, if the scheduler evicts what it may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits_with_preemption: Option<u64>,
    pub running: u64,
    /// The job's size after the deploy.
    pub instances: u64,
    /// Whether the deploy completes. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// With `ok: true`.
    #[schema(required)]
    pub certainty: Option<Certainty>,
    /// Every check that fails. `cause` is that of the first.
    pub failures: Vec<Failure>,
    pub claims: Claims,
    #[serde(flatten)]
    pub extras: Extras,

    /// How many instances the end state has no room for, if claims take theirs first. Spare ones
    /// count.
    pub shortfall: u64,
    /// One instance, executor included.
    pub needs: Needs,
    /// How many agents are known.
    pub agents: u64,
    /// Why the instance after `fits` has nowhere to go. The counts add up to `agents`.
    pub blocked_by: Vec<Blocked>,
    /// For a job that needs quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaAnswer>,
    /// For a job that is too large for every agent: the nearest instance that is not, without its
    /// executor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_instance: Option<Amounts>,
    /// With `preemption=true`: the jobs that stand to lose instances.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_risk: Option<Vec<AtRisk>>,
    /// With `placement=true`: one valid placement of the instances that the deploy launches, or of
    /// those that fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Vec<Placement>>,
    /// With `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<HostChecks>,
    /// With `misses=true`: the hosts that come nearest to taking an instance, and do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest_misses: Option<Vec<HostChecks>>,
    /// For a file of several workloads, each of them. The verdict is then on all together, and the
    /// counts are those of the first that fails, or else of the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<Vec<PlannedJob>>,
}

impl Fit {
    /// For one job of several: takes the verdict on them all.
    pub fn among(self, all: PlanAnswer) -> Self {
        Self {
            summary: all.summary,
            ok: all.ok,
            cause: all.cause,
            certainty: all.certainty,
            failures: all.failures,
            claims: all.claims,
            extras: all.extras,
            shortfall: all.jobs.iter().map(|job| job.shortfall).sum(),
            jobs: Some(all.jobs),
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Placement {
    pub hostname: String,
    pub agent_id: String,
    pub instances: u32,
}

/// The agents that refuse the next instance for one reason.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Blocked {
    pub reason: Reason,
    /// The attribute or the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub agents: u64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct QuotaAnswer {
    pub role: String,
    /// On Kubernetes: the ResourceQuota that allows the fewest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many instances quota allows: in all for a deploy, or more for `add`.
    pub allows: u64,
    /// The resource that runs out first.
    pub scarcest: String,
    pub limit: Amounts,
    /// By the whole role, this job included.
    pub used: Amounts,
}

/// A job whose tasks stand in room that preemption would use.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AtRisk {
    pub job: String,
    /// At most this many. Which of them the scheduler evicts is arbitrary.
    pub tasks: u64,
}

impl From<&FitOutcome> for Fit {
    fn from(outcome: &FitOutcome) -> Self {
        let FitOutcome {
            decision,
            size,
            diff,
            room,
            admission,
            ..
        } = outcome;
        let fit = &room.fit;
        let (ok, cause) = ok_and_cause(decision.verdict);
        let staying = if size.replaces() {
            diff.untouched.into()
        } else {
            fit.running
        };
        let preemption = fit.preemption.as_ref();
        Self {
            summary: summary::of(outcome),
            certainty: Certainty::of(*decision),
            failures: summary::failures(outcome),
            claims: room.claims.into(),
            extras: Extras::default(),
            fits: fit.now.guaranteed,
            fits_at_most: fit.now.at_most,
            fits_with_preemption: preemption.map(|preemption| preemption.fits),
            running: fit.running,
            instances: u64::from(diff.starts()) + staying,
            ok,
            cause,
            shortfall: room.shortfall,
            needs: Needs::new(&fit.needs, fit.now.hosts_are),
            agents: fit.now.blocked.iter().map(|blocked| blocked.hosts).sum(),
            blocked_by: Blocked::all(&fit.now),
            quota: admission.quota.as_ref().map(QuotaAnswer::from),
            largest_instance: fit.largest_instance.as_ref().map(Amounts::from),
            at_risk: preemption
                .map(|preemption| preemption.at_risk.iter().map(AtRisk::from).collect()),
            placement: fit.placement.as_deref().map(Placement::all),
            host: None,
            nearest_misses: None,
            jobs: None,
        }
    }
}

impl Placement {
    pub(super) fn all(placements: &[model::Placement]) -> Vec<Self> {
        let convert = |placement: &model::Placement| Self {
            hostname: placement.hostname.clone(),
            agent_id: placement.host_id.clone(),
            instances: placement.instances,
        };
        placements.iter().map(convert).collect()
    }
}

impl Blocked {
    pub(super) fn all(capacity: &Capacity) -> Vec<Self> {
        let convert = |blocked: &model::Blocked| Self {
            reason: blocked.refusal.reason().into(),
            name: blocked.refusal.name().map(str::to_owned),
            agents: blocked.hosts,
        };
        capacity.blocked.iter().map(convert).collect()
    }

    pub fn label(&self) -> String {
        wording::blocked_label(&self.reason.to_string(), self.name.as_deref())
    }
}

impl From<&QuotaCheck> for QuotaAnswer {
    fn from(quota: &QuotaCheck) -> Self {
        Self {
            role: quota.role.clone(),
            name: quota.name.clone(),
            allows: quota.allows,
            scarcest: quota.scarcest.clone(),
            limit: Amounts::from(&quota.limit),
            used: Amounts::from(&quota.used),
        }
    }
}

impl From<&model::AtRisk> for AtRisk {
    fn from(at_risk: &model::AtRisk) -> Self {
        Self {
            job: at_risk.job.clone(),
            tasks: at_risk.tasks,
        }
    }
}
