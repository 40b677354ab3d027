//! Quota (`QuotaManager`).
//!
//! It covers the cpu, ram and disk, without executor overhead, of tasks that are neither
//! preemptible, revocable nor dedicated. An update is charged the larger of its old and new totals,
//! over the instances that it touches.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::aurora::Aurora;
use crate::aurora::job::Job;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Quota, Source, Trust};
use crate::model::{Cause, Change, Deploy, Diff, QuotaCheck, Scheduler, Uncertainty, Verdict};

const COUNTED: [ResourceType; 3] = [ResourceType::Cpus, ResourceType::Ram, ResourceType::Disk];

/// So many tasks of one config.
type Tasks<'a> = (&'a Job, usize);

impl Aurora {
    /// Whether Aurora would check this job's quota, and it has the role to check it by.
    pub fn checks_quota_of(&self, job: &Job) -> bool {
        self.needs_quota(job) && !job.key.role.is_empty()
    }

    pub(super) fn needs_quota(&self, job: &Job) -> bool {
        self.snapshot
            .details
            .known_tier(job)
            .is_some_and(|tier| tier.needs_quota(job))
    }

    /// For each deploy. The jobs of one role draw on one quota, in turn.
    pub(super) fn check_quotas(
        &self,
        change: &Change<'_, Job>,
    ) -> Vec<(Verdict, Option<QuotaCheck>)> {
        self.check_quotas_beside(change, ResourceBag::default())
    }

    /// Whether quota would refuse a deploy, if all that has launched since it was read is its
    /// role's.
    pub(in crate::aurora) fn launches_may_exhaust_quota(&self, change: &Change<'_, Job>) -> bool {
        let launched = self.snapshot.movement.launched_since_quota;
        let is_refused = |(verdict, _): &(Verdict, _)| *verdict == Verdict::No(Cause::Quota);
        !launched.is_zero()
            && self
                .check_quotas_beside(change, launched)
                .iter()
                .any(is_refused)
    }

    fn check_quotas_beside(
        &self,
        change: &Change<'_, Job>,
        unseen: ResourceBag,
    ) -> Vec<(Verdict, Option<QuotaCheck>)> {
        let mut accounts = BTreeMap::new();
        let check = |deploy: &Deploy<'_, Job>| {
            if !self.checks_quota_of(deploy.job) {
                return (Verdict::Yes, None);
            }
            let role = &deploy.job.key.role;
            let open = || self.open_account(role, change, unseen);
            match accounts.entry(role.clone()).or_insert_with(open) {
                Some(account) => self.charge(account, deploy, change.is_sequence),
                None => (missing(Source::Quotas), None),
            }
        };
        change.deploys.iter().map(check).collect()
    }

    /// A role's quota with its holds, once a change's stops have gone. `None` without a fresh
    /// reading.
    fn open_account(
        &self,
        role: &str,
        change: &Change<'_, Job>,
        unseen: ResourceBag,
    ) -> Option<Account> {
        let none = Quota::new(ResourceBag::default(), Some(ResourceBag::default()));
        let quota = self
            .snapshot
            .quotas(self.assumptions.now)?
            .get(role)
            .copied()
            .unwrap_or(none);
        let used = quota.used?;
        let listed = total(&self.charged_tasks(role));
        let listed_within_limit =
            ResourceBag::from_fn(|resource| listed[resource].min(quota.limit[resource]));
        let mut account = Account {
            quota,
            used: used + unseen,
            unreported: listed_within_limit.less(used),
            includes_holds: false,
        };
        if let Some(held) = self.held_quota(role, change) {
            account.used = held.added_to(account.used, listed);
            account.unreported = ResourceBag::default();
            account.includes_holds = !held.unbilled.is_zero();
        }

        let details = &self.snapshot.details;
        for job in change.stops.iter().filter(|job| job.role == role) {
            let released = details.tasks.quota_use_of_job(job, &details.tiers);
            account.prepare_to_credit(released);
            account.used = account.used.less(released);
        }
        Some(account)
    }

    /// A role's running and pending tasks that count against its quota.
    fn charged_tasks(&self, role: &str) -> Vec<Tasks<'_>> {
        let details = &self.snapshot.details;
        let waiting = details.instances.unsettled.waiting.iter();
        let pending = waiting.map(|waiting| (&waiting.config, waiting.pending.len()));
        let pending = pending.filter(|(config, _)| config.key.role == role);
        let all = details.tasks.counts_of_role(role).chain(pending);
        all.filter(|(config, _)| self.is_charged(config)).collect()
    }

    pub(super) fn is_charged(&self, config: &Job) -> bool {
        self.snapshot.tier_of(config).needs_quota(config)
    }

    /// What a deploy takes the place of, and is charged for already.
    pub(super) fn replaced_tasks(&self, deploy: &Deploy<'_, Job>, diff: &Diff) -> Vec<Tasks<'_>> {
        let details = &self.snapshot.details;
        let template = details
            .cron_jobs
            .get(&deploy.job.key)
            .filter(|_| deploy.size.replaces());
        let mut tasks = Vec::new();
        if let Some(template) = template {
            tasks.push((template, template.instances.unwrap_or(0) as usize));
        } else if self.knows_tasks() {
            let configs = diff
                .stops()
                .map(|task| task.config)
                .sorted_unstable()
                .dedup_with_count();
            tasks.extend(configs.map(|(count, config)| (&self.configs()[config], count)));
            let claims = diff
                .old
                .iter()
                .filter_map(|old| old.claim)
                .sorted_unstable()
                .dedup_with_count();
            let waiting = &details.instances.unsettled.waiting;
            tasks.extend(claims.map(|(count, claim)| (&waiting[claim.index()].config, count)));
        }
        tasks.retain(|(config, _)| self.is_charged(config));
        tasks
    }

    fn charge(
        &self,
        account: &mut Account,
        deploy: &Deploy<'_, Job>,
        is_sequence: bool,
    ) -> (Verdict, Option<QuotaCheck>) {
        let &Deploy { job, size } = deploy;
        let diff = self.diff_of(deploy);
        let replaced = self.replaced_tasks(deploy, &diff);
        let credit = total(&replaced);
        account.prepare_to_credit(credit);

        let (mut allows, mut scarcest) = account.allows(job.resources, credit);
        if !self.last_thousandth_fits(account, job, &replaced, allows) {
            (allows, scarcest) = (allows.saturating_sub(1), ResourceType::Cpus);
        }
        let starts = diff.starts().into();
        let charged = job.resources.times(starts);
        let while_it_runs = account.used + charged.less(credit);
        let check = QuotaCheck {
            includes_holds: account.includes_holds,
            lacks: lacking(while_it_runs, account.quota.limit).into(),
            role: job.key.role.clone(),
            name: None,
            stall: None,
            objection: None,
            allows: allows + u64::from(size.launches().saturating_sub(diff.starts())),
            scarcest: scarcest.name().into(),
            limit: account.quota.limit.into(),
            used: account.used.into(),
        };

        account.used = if is_sequence {
            (account.used + charged).less(credit)
        } else {
            while_it_runs
        };
        let may_have_credit = size.replaces() && job.key.is_complete();
        let verdict = if allows >= starts {
            Verdict::Yes
        } else if may_have_credit && !self.knows_tasks() {
            missing(Source::State)
        } else if may_have_credit
            && self.trust(Source::Instances) != Trust::Off
            && self.instances_of(job).is_none()
        {
            missing(Source::Instances)
        } else {
            Verdict::No(Cause::Quota)
        };
        (verdict, Some(check))
    }

    /// Whether so many instances also pass in doubles, in which 3 times 0.1 is more than 0.3.
    fn last_thousandth_fits(
        &self,
        account: &Account,
        job: &Job,
        replaced: &[Tasks<'_>],
        instances: u64,
    ) -> bool {
        let cpus = |amounts: ResourceBag| amounts[ResourceType::Cpus];
        let charged = cpus(job.resources.times(instances)).max(cpus(total(replaced)));
        let others = cpus(account.used).saturating_sub(cpus(total(replaced)));
        if others.saturating_add(charged) != cpus(account.quota.limit) {
            return true;
        }

        let scaled = |&(config, count): &Tasks<'_>| config.exact_cpus * count as f64;
        let old: f64 = replaced.iter().map(scaled).sum();
        let update = old.max(job.exact_cpus * instances as f64);
        let fits = |others: f64| others + update <= account.quota.exact_limit;

        // Aurora adds the other tasks one by one, in an order of its own. That can be redone if
        // nothing else counts.
        let mut tasks = self.charged_tasks(&job.key.role);
        let is_all_listed = cpus(total(&tasks)) == cpus(account.used);
        if replaced.is_empty() || !is_all_listed {
            let since_read = cpus(account.used) as f64 - account.quota.used.map_or(0, cpus) as f64;
            return fits(account.quota.exact_used + since_read / 1000.0 - old);
        }
        for (config, count) in &mut tasks {
            let own = replaced.iter().find(|(old, _)| std::ptr::eq(*old, *config));
            *count -= own.map_or(0, |&(_, replaced)| replaced);
        }
        let each = tasks
            .iter()
            .flat_map(|&(config, count)| std::iter::repeat_n(config.exact_cpus, count));
        let rising = each.sorted_by(f64::total_cmp).collect_vec();
        fits(rising.iter().sum()) && fits(rising.iter().rev().sum())
    }
}

pub(super) fn total(tasks: &[Tasks<'_>]) -> ResourceBag {
    tasks
        .iter()
        .map(|&(config, count)| config.resources.times(count as u64))
        .sum()
}

/// By how much a limit must rise. Cpus get a thousandth more, unless their sum is sure to be exact
/// in doubles.
fn lacking(used: ResourceBag, limit: ResourceBag) -> ResourceBag {
    let mut lacks = ResourceBag::default();
    for resource in COUNTED {
        lacks[resource] = used[resource].saturating_sub(limit[resource]);
    }
    let cpus = used[ResourceType::Cpus];
    let misses_in_doubles =
        lacks.is_zero() || (cpus >= limit[ResourceType::Cpus] && !cpus.is_multiple_of(125));
    lacks[ResourceType::Cpus] += u64::from(misses_in_doubles);
    lacks
}

fn missing(source: Source) -> Verdict {
    Verdict::CannotTell(Uncertainty::Missing(source.path()))
}

/// A role's quota, as deploys draw on it.
struct Account {
    /// As it was read.
    quota: Quota,
    used: ResourceBag,
    /// What is listed beyond `used`. The two are read apart, so a job can be in one and not yet in
    /// the other.
    unreported: ResourceBag,
    includes_holds: bool,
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
            let Some(left) = self.quota.limit[resource].checked_sub(self.used[resource]) else {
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
