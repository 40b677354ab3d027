//! Quota: cpu, ram and disk, without executor overhead, of tasks that are neither preemptible, revocable nor dedicated.

use serde::Serialize;
use utoipa::ToSchema;

use super::Size;
use super::placement::Demand;
use super::verdict::{Cause, Verdict};
use crate::clock::Moment;
use crate::cluster::{Instance, Snapshot, Source, Trust};
use crate::resources::{Amounts, Resource, Resources};
use crate::warning::{Code, Warning};

const COUNTED: [Resource; 3] = [Resource::Cpus, Resource::Ram, Resource::Disk];

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct QuotaAnswer {
    pub role: String,
    /// How many instances quota allows: in all for a deploy, or more for `add`.
    pub allows: u64,
    /// The resource that runs out first.
    pub scarcest: String,
    pub limit: Amounts,
    /// By the whole role, this job included.
    pub used: Amounts,
}

/// A role's quota, as deploys draw on it.
pub struct Account {
    role: String,
    limit: Resources,
    used: Resources,
    /// What `/state` lists beyond `used`. The two are read apart, so a job can be in one and not yet in the other.
    unreported: Resources,
    knows_running: bool,
}

/// Whether Aurora would check this job's quota, and it has the role to check it by.
pub fn applies(demand: &Demand<'_>) -> bool {
    is_needed(demand) && !demand.job.key.role.is_empty()
}

/// The warning for a job whose quota Aurora would check, but which has no role.
pub fn unchecked(demand: &Demand<'_>) -> Option<Warning> {
    let message = "This tier needs quota, which was not checked because the job has no `role`.";
    (is_needed(demand) && !applies(demand)).then(|| Warning::new(Code::QuotaNotChecked, message))
}

fn is_needed(demand: &Demand<'_>) -> bool {
    demand.tier_is_known && demand.tier.needs_quota(demand.job)
}

/// What these instances count for in their role's consumption.
pub fn consumed_by(snapshot: &Snapshot, instances: &[Instance<'_>]) -> Resources {
    let charged = instances.iter().filter(|instance| {
        snapshot
            .tier_of(instance.config)
            .needs_quota(instance.config)
    });
    charged.map(|instance| instance.config.resources).sum()
}

impl Account {
    /// `None` without a fresh reading.
    pub fn open(snapshot: &Snapshot, role: &str, now: Moment) -> Option<Self> {
        let (limit, used) = match snapshot.quotas(now)?.get(role) {
            Some(quota) => (quota.limit, quota.used?),
            None => Default::default(),
        };
        let knows_running = snapshot.trust(Source::State, now) == Trust::Fresh;
        let listed = snapshot
            .details
            .tasks
            .quota_use(role, &snapshot.details.tiers);
        let unreported =
            Resources::from_fn(|resource| listed[resource].min(limit[resource])).less(used);
        Some(Self {
            role: role.to_owned(),
            limit,
            used,
            unreported,
            knows_running,
        })
    }

    pub fn release(&mut self, consumed: Resources) {
        self.before_crediting(consumed);
        self.used = self.used.less(consumed);
    }

    /// Credit for instances that `used` does not include would be quota from nowhere.
    fn before_crediting(&mut self, credit: Resources) {
        if !credit.is_zero() {
            self.used = self.used + std::mem::take(&mut self.unreported);
        }
    }

    /// Charges a deploy the larger of the job's old and new totals. The old one is in `used` already.
    pub fn charge(
        &mut self,
        demand: &Demand<'_>,
        size: Size,
        consumed: Resources,
    ) -> (Verdict, QuotaAnswer) {
        let each = demand.job.resources;
        let credit = if size.replaces() && self.knows_running {
            consumed
        } else {
            Resources::default()
        };
        self.before_crediting(credit);
        let allowed_by =
            |resource: Resource| match self.limit[resource].checked_sub(self.used[resource]) {
                None => 0,
                Some(left) => left
                    .saturating_add(credit[resource])
                    .checked_div(each[resource])
                    .unwrap_or(u32::MAX.into()),
            };
        let (allows, scarcest) = COUNTED
            .map(|resource| (allowed_by(resource), resource))
            .into_iter()
            .fold((u64::MAX, Resource::Cpus), Ord::min);
        let answer = QuotaAnswer {
            role: self.role.clone(),
            allows,
            scarcest: scarcest.name().into(),
            limit: self.limit.into(),
            used: self.used.into(),
        };
        self.used = self.used + each.times(size.launches()).less(credit);
        let may_have_credit =
            size.replaces() && !self.knows_running && demand.job.key.is_complete();
        let verdict = match allows >= size.launches() {
            true => Verdict::Yes,
            false if may_have_credit => Verdict::Missing(Source::State),
            false => Verdict::No(Cause::Quota),
        };
        (verdict, answer)
    }
}

impl QuotaAnswer {
    pub fn refusal(&self, wanted: u64) -> String {
        let Self { role, allows, .. } = self;
        let (limit, used) = (Resources::from(self.limit), Resources::from(self.used));
        let state = match Resource::named(&self.scarcest) {
            Some(resource) if !limit.is_zero() => {
                format!(
                    "role {role} uses {} of its {}",
                    resource.number(used[resource]),
                    resource.describe(limit[resource])
                )
            }
            _ => format!("role {role} has no quota"),
        };
        format!(
            "Quota allows {allows} of {wanted}: {state}; raise the quota or use a preemptible tier."
        )
    }
}
