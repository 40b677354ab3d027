//! Whether Aurora would accept a job at all: validation, and then quota.
//!
//! Quota covers the cpu, ram and disk, without executor overhead, of tasks that are neither
//! preemptible, revocable nor dedicated.

use std::collections::BTreeMap;

use super::Aurora;
use super::job::Job;
use super::resources::{ResourceBag, ResourceType};
use super::snapshot::Source;
use crate::model::{
    Admission, Cause, Change, Code, Deploy, JobKey, QuotaCheck, Scheduler, Uncertainty, Verdict,
    Warning,
};

const COUNTED: [ResourceType; 3] = [ResourceType::Cpus, ResourceType::Ram, ResourceType::Disk];

impl Aurora {
    /// The jobs of one role draw on one quota, in turn.
    pub(super) fn admissions(&self, change: &Change<'_, Job>) -> Vec<Admission> {
        let mut accounts = BTreeMap::new();
        let mut admissions = Vec::new();
        for deploy in change.deploys {
            let role = &deploy.job.key.role;
            let mut admission = Admission::ACCEPTED;
            if self.checks_quota_of(deploy.job) {
                let account = accounts
                    .entry(role)
                    .or_insert_with(|| self.open_account(role, change.stops));
                admission = self.charge(account.as_mut(), deploy);
            } else if self.needs_quota(deploy.job) {
                let message =
                    "This tier needs quota, which was not checked because the job has no `role`.";
                admission.warning = Some(Warning::new(Code::QuotaNotChecked, message));
            }
            admission.rejection = deploy.job.rejection();
            if admission.rejection.is_some() {
                admission.verdict = Verdict::No(Cause::Rejected);
            }
            admissions.push(admission);
        }
        admissions
    }

    /// Whether Aurora would check this job's quota, and it has the role to check it by.
    pub fn checks_quota_of(&self, job: &Job) -> bool {
        self.needs_quota(job) && !job.key.role.is_empty()
    }

    fn needs_quota(&self, job: &Job) -> bool {
        self.snapshot
            .details
            .known_tier(job)
            .is_some_and(|tier| tier.needs_quota(job))
    }

    /// A role's quota once the `stops` have gone. `None` without a fresh reading.
    fn open_account(&self, role: &str, stops: &[JobKey]) -> Option<Account> {
        let details = &self.snapshot.details;
        let (limit, used) = match self.snapshot.quotas(self.assumptions.now)?.get(role) {
            Some(quota) => (quota.limit, quota.used?),
            None => Default::default(),
        };
        let listed = details.tasks.quota_use(role, &details.tiers);
        let listed_within_limit =
            ResourceBag::from_fn(|resource| listed[resource].min(limit[resource]));
        let mut account = Account {
            limit,
            used,
            unreported: listed_within_limit.less(used),
        };
        for job in stops.iter().filter(|job| job.role == role) {
            let released = details.tasks.quota_use_of_job(job, &details.tiers);
            account.prepare_to_credit(released);
            account.used = account.used.less(released);
        }
        Some(account)
    }

    /// A deploy costs the larger of the job's old and new totals. The old one is in `used` already.
    fn charge(&self, account: Option<&mut Account>, deploy: &Deploy<'_, Job>) -> Admission {
        let missing = |source: Source| Verdict::CannotTell(Uncertainty::Missing(source.path()));
        let Some(account) = account else {
            return Admission {
                verdict: missing(Source::Quotas),
                ..Admission::ACCEPTED
            };
        };
        let &Deploy { job, size } = deploy;
        let details = &self.snapshot.details;
        let credit = if size.replaces() && self.knows_tasks() {
            details.tasks.quota_use_of_job(&job.key, &details.tiers)
        } else {
            ResourceBag::default()
        };
        account.prepare_to_credit(credit);
        let (allows, scarcest) = account.allows(job.resources, credit);
        let quota = QuotaCheck {
            role: job.key.role.clone(),
            allows,
            scarcest: scarcest.name().into(),
            limit: account.limit.into(),
            used: account.used.into(),
        };
        let launches = size.launches().into();
        account.used = account.used + job.resources.times(launches).less(credit);

        let may_have_credit = size.replaces() && !self.knows_tasks() && job.key.is_complete();
        let verdict = if allows >= launches {
            Verdict::Yes
        } else if may_have_credit {
            missing(Source::State)
        } else {
            Verdict::No(Cause::Quota)
        };
        Admission {
            verdict,
            quota: Some(quota),
            ..Admission::ACCEPTED
        }
    }
}

/// A role's quota, as deploys draw on it.
struct Account {
    limit: ResourceBag,
    used: ResourceBag,
    /// What `/state` lists beyond `used`. The two are read apart, so a job can be in one and not
    /// yet in the other.
    unreported: ResourceBag,
}

impl Account {
    /// Credit for instances that `used` does not include would be quota from nowhere.
    fn prepare_to_credit(&mut self, credit: ResourceBag) {
        if !credit.is_zero() {
            self.used = self.used + std::mem::take(&mut self.unreported);
        }
    }

    /// How many instances of this size there is quota for, and the resource that runs out first.
    fn allows(&self, each: ResourceBag, credit: ResourceBag) -> (u64, ResourceType) {
        let allowed_by = |resource: ResourceType| {
            let Some(left) = self.limit[resource].checked_sub(self.used[resource]) else {
                return 0;
            };
            let available = left.saturating_add(credit[resource]);
            available
                .checked_div(each[resource])
                .unwrap_or(u32::MAX.into())
        };
        let by_resource = COUNTED.map(|resource| (allowed_by(resource), resource));
        by_resource
            .into_iter()
            .fold((u64::MAX, ResourceType::Cpus), Ord::min)
    }
}
