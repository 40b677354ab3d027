//! Whether quota lets a rollout through: at its end, and at each stage on the way, when pods of both
//! revisions count.

use std::sync::Arc;

use itertools::Itertools;

use crate::kubernetes::objects::ResourceQuota;
use crate::kubernetes::pod::{Pod, State, Token};
use crate::kubernetes::revision::surges;
use crate::kubernetes::workload::{Pace, Stage, Workload, WorkloadKind};
use crate::kubernetes::{Kind, Kubernetes};
use crate::model::{
    Admission, Cause, Change, ClaimKind, Diff, JobSpec, OldInstance, QuotaCheck, Resources,
    Scheduler, Stall, Uncertainty, Verdict,
};

/// A rollout, as quota sees it.
struct Demand<'a> {
    workload: &'a Workload,
    diff: Diff,
    pod: Arc<Pod>,
    /// How many of the pods that it starts are there already, Pending, and so are counted as used.
    existing: u32,
}

/// One key of one quota.
struct Line<'a> {
    quota: &'a ResourceQuota,
    key: &'a str,
    hard: u64,
    used: u64,
}

/// What one rollout takes from one line as it goes. Amounts are signed, since it also gives back.
struct Bill<'a> {
    demand: &'a Demand<'a>,
    each: i128,
    /// By how many old pods have stopped: what those that are left take, beyond what is used now.
    of_old: Vec<i128>,
}

impl Bill<'_> {
    fn at(&self, stage: Stage) -> i128 {
        let created = stage.needs.saturating_sub(self.demand.existing);
        self.each * i128::from(created) + self.of_old[stage.stopped as usize]
    }

    fn end(&self) -> Stage {
        let diff = &self.demand.diff;
        Stage {
            stopped: diff.old.len() as u32,
            needs: diff.starts(),
        }
    }

    fn stages(&self, pace: Pace) -> Vec<Stage> {
        pace.stages(&self.demand.diff).unwrap_or_default()
    }

    /// The first stage that takes more than is `free`.
    fn stuck_at(&self, pace: Pace, free: i128) -> Option<Stage> {
        let is_refused = |stage: &Stage| {
            self.each > 0 && stage.needs > self.demand.existing && self.at(*stage) > free
        };
        self.stages(pace).into_iter().find(is_refused)
    }

    /// The most that it can keep from others for good: at its end, or while it waits for quota
    /// itself.
    fn most_kept(&self) -> i128 {
        let waiting = self.stages(self.demand.workload.pace()).into_iter();
        let waiting = waiting.map(|stage| Stage {
            needs: stage.needs.saturating_sub(1),
            ..stage
        });
        waiting
            .chain([self.end()])
            .map(|stage| self.at(stage))
            .fold(0, i128::max)
    }
}

impl Kubernetes {
    /// For each of a change's deploys.
    pub(super) fn check_quotas(&self, change: &Change<'_, Workload>) -> Vec<Admission> {
        let deploys = change.deploys.iter();
        let own = deploys
            .map(|deploy| self.demand(deploy.job, self.diff(deploy)))
            .collect_vec();
        let mut admissions = vec![Admission::ACCEPTED; own.len()];
        let by_namespace = (0..own.len()).into_group_map_by(|&number| own[number].pod.namespace());
        for (namespace, numbers) in by_namespace {
            if self.snapshot.is_failing(Kind::ResourceQuota) {
                for &number in numbers
                    .iter()
                    .filter(|&&number| own[number].diff.starts() > 0)
                {
                    admissions[number].quota_verdict =
                        Verdict::CannotTell(Uncertainty::Missing(Kind::ResourceQuota.resource()));
                }
                continue;
            }
            let lines = self.lines(namespace, change);
            if lines.is_empty() {
                continue;
            }
            let rivals = self.rival_demands(namespace, change);
            let demands = numbers.iter().map(|&number| &own[number]).collect_vec();
            for line in &lines {
                for (&number, outcome) in
                    numbers.iter().zip(self.check_line(line, &demands, &rivals))
                {
                    keep_the_worse(&mut admissions[number], outcome);
                }
            }
            for &number in &numbers {
                describe_amounts(&mut admissions[number], &lines);
            }
        }
        for admission in &mut admissions {
            admission.verdict = admission.quota_verdict;
        }
        admissions
    }

    fn demand<'a>(&self, workload: &'a Workload, diff: Diff) -> Demand<'a> {
        let replaces = workload.size().replaces();
        Demand {
            existing: if replaces {
                self.pending_and_up_to_date(workload)
            } else {
                0
            },
            pod: self.admitted(workload).pod,
            workload,
            diff,
        }
    }

    /// The holds, and the rollouts under way. Pending pods are counted as used already.
    fn rival_demands<'a>(
        &'a self,
        namespace: &str,
        change: &Change<'a, Workload>,
    ) -> Vec<Demand<'a>> {
        let held = change.held();
        let is_replaced = |workload: &Workload| {
            let deploys = change
                .deploys
                .iter()
                .filter(|deploy| deploy.size.replaces());
            deploys
                .map(|deploy| deploy.job.key())
                .chain(change.stops)
                .contains(workload.key())
        };
        let under_way = self.claims().with_ids().filter(|(id, claim)| {
            let is_held = || held.iter().any(|held| held.covers.contains(id));
            change.rigour.counts_claims
                && claim.kind == ClaimKind::Update
                && !is_held()
                && !is_replaced(&claim.job)
        });
        let claims = under_way
            .map(|(_, claim)| claim)
            .chain(held.iter().map(|held| &held.claim));
        let local = claims.filter(|claim| claim.job.key().role == namespace);
        local
            .map(|claim| self.demand(&claim.job, claim.diff.clone()))
            .collect()
    }

    fn lines<'a>(&'a self, namespace: &str, change: &Change<'_, Workload>) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        for quota in self.snapshot.objects.quotas.within(namespace) {
            for key in quota.spec.hard.names() {
                let of_stopped = self.summed_use(quota, key, |pod| change.stops.contains(&pod.key));
                lines.push(Line {
                    quota,
                    key,
                    hard: quota.spec.hard.amount(key),
                    used: self.quota_used(quota, key).saturating_sub(of_stopped),
                });
            }
        }
        lines
    }

    /// The watch on quotas can lag behind that on pods, and the reverse.
    pub fn quota_used(&self, quota: &ResourceQuota, key: &str) -> u64 {
        quota
            .status
            .used
            .amount(key)
            .max(self.summed_use(quota, key, |_| true))
    }

    fn summed_use(&self, quota: &ResourceQuota, key: &str, counts: impl Fn(&Pod) -> bool) -> u64 {
        let residents = &self.snapshot.residents;
        let namespace = &quota.metadata.namespace;
        let mut sum = 0_u64;
        for config in residents.with(Token::namespace(namespace)) {
            let pod = &residents.pods[config];
            if pod.namespace() == namespace && pod.state != State::Terminating && counts(pod) {
                let pods = residents.nodes_of(config).len() as u64
                    + u64::from(residents.pending_of(config));
                sum = sum.saturating_add(quota.cost(key, pod).saturating_mul(pods));
            }
        }
        sum
    }

    fn bill<'a>(&self, line: &Line<'_>, demand: &'a Demand<'a>) -> Bill<'a> {
        let pods = &self.snapshot.residents.pods;
        let mut known = foldhash::HashMap::default();
        let mut cost = |old: &OldInstance| {
            let config = self.config_of(old);
            let cost = || config.map_or(0, |config| line.quota.cost(line.key, &pods[config]));
            i128::from(*known.entry(config).or_insert_with(cost))
        };
        let old = &demand.diff.old;
        let copies: i128 = old
            .iter()
            .filter(|old| old.copy_of.is_some())
            .map(&mut cost)
            .sum();
        let mut refunds = old.iter().map(cost).collect_vec();
        if let Some(manifest) = demand
            .workload
            .manifest()
            .filter(|own| own.kind == WorkloadKind::DaemonSet && surges(own))
        {
            // Each old pod goes only once its successor runs.
            let cheapest = self
                .pods_of(manifest)
                .map(|(_, pod)| line.quota.cost(line.key, pod))
                .min();
            refunds
                .iter_mut()
                .skip(1)
                .for_each(|refund| *refund = cheapest.unwrap_or(0).into());
        }
        if !demand.diff.is_ordered {
            refunds.sort_unstable();
        }
        let mut of_old = vec![copies];
        for refund in refunds {
            of_old.push(of_old[of_old.len() - 1] - refund);
        }
        Bill {
            demand,
            each: line.quota.cost(line.key, &demand.pod).into(),
            of_old,
        }
    }

    /// For each of `own`, beside the others and the rivals. `None` if the line is not about it.
    fn check_line(
        &self,
        line: &Line<'_>,
        own: &[&Demand<'_>],
        rivals: &[Demand<'_>],
    ) -> Vec<Option<(Verdict, QuotaCheck)>> {
        let bills = own
            .iter()
            .copied()
            .chain(rivals)
            .map(|demand| self.bill(line, demand))
            .collect_vec();
        let kept = bills.iter().map(Bill::most_kept).collect_vec();
        let unused = i128::from(line.hard) - i128::from(line.used);
        let unclaimed = unused - kept.iter().sum::<i128>();

        // A hold's surge needs more for a moment than it keeps, and that must stay free too.
        let surge = |number: usize| {
            let bill = &bills[number];
            let peak = bill
                .stages(bill.demand.workload.pace())
                .into_iter()
                .map(|stage| bill.at(stage))
                .max();
            (peak.unwrap_or(0) - kept[number]).max(0)
        };
        let reserve = (own.len()..bills.len()).map(surge).max().unwrap_or(0);
        let of_rivals: i128 = kept[own.len()..].iter().sum();

        let objects = own
            .iter()
            .filter(|demand| self.creates_object(demand.workload, line.key))
            .count() as u64;
        let check = |(bill, own_kept): (&Bill<'_>, &i128)| {
            let free = unclaimed + own_kept;
            let reserve = if *own_kept > 0 { reserve } else { 0 };
            let is_one_too_many = line.used.saturating_add(objects) > line.hard
                && self.creates_object(bill.demand.workload, line.key);
            let objection = objection(line, bill.demand, is_one_too_many);
            let (verdict, mut check) = self.check_bill(line, bill, (free, reserve), objection)?;
            check.includes_holds = of_rivals > 0;
            if is_one_too_many {
                let excess = line.used.saturating_add(objects) - line.hard;
                check.lacks.set(line.key.to_owned(), excess);
            }
            check.used.set(
                line.key.to_owned(),
                line.used.saturating_add(clamp(of_rivals)),
            );
            Some((verdict, check))
        };
        bills.iter().zip(&kept).take(own.len()).map(check).collect()
    }

    /// The `reserve` has to be left when it is done.
    fn check_bill(
        &self,
        line: &Line<'_>,
        bill: &Bill<'_>,
        (free, reserve): (i128, i128),
        objection: Option<String>,
    ) -> Option<(Verdict, QuotaCheck)> {
        let Demand {
            workload,
            diff,
            pod,
            existing,
        } = bill.demand;

        if bill.each == 0 && objection.is_none() {
            return None;
        }
        let at_end = free - reserve;
        let more = (at_end - bill.of_old[diff.old.len()])
            .checked_div(bill.each)
            .unwrap_or(0);
        let allows = if objection.is_some() {
            0
        } else {
            clamp(more) + u64::from(*existing)
        };
        let mut check = QuotaCheck {
            role: pod.namespace().into(),
            name: Some(line.quota.metadata.name.clone()),
            allows: allows + u64::from(diff.untouched),
            scarcest: line.key.into(),
            limit: Resources::default(),
            used: Resources::default(),
            includes_holds: false,
            lacks: Resources::default(),
            stall: None,
            objection,
        };

        let pace = workload.pace();
        let stuck_at = bill.stuck_at(pace, free);
        let verdict = match stuck_at {
            _ if allows < diff.starts().into() || check.objection.is_some() => {
                Verdict::No(Cause::Quota)
            }
            None => return Some((Verdict::Yes, check)),
            Some(Stage { stopped, needs }) => {
                let way_out = pace.way_out(|pace| bill.stuck_at(pace, free).is_none());
                let created = (free - bill.of_old[stopped as usize]) / bill.each;
                check.stall = Some(Stall {
                    strategy: pace.to_string(),
                    launched: needs.into(),
                    stopped: stopped.into(),
                    placed: clamp(created) + u64::from(*existing),
                    way_out: way_out.map(Pace::setting),
                    is_suspected: false,
                    is_sla_aware: false,
                });
                Verdict::No(Cause::Stall)
            }
        };
        let excesses = bill
            .stages(pace)
            .into_iter()
            .map(|stage| bill.at(stage) - free);
        let lacks = excesses.fold(bill.at(bill.end()) - at_end, i128::max);
        check.lacks.set(line.key.to_owned(), clamp(lacks));
        Some((verdict, check))
    }

    /// Whether a deploy adds one of the objects that a key such as `count/jobs.batch` is about.
    fn creates_object(&self, workload: &Workload, key: &str) -> bool {
        let Some((manifest, counted)) = workload.manifest().zip(key.strip_prefix("count/")) else {
            return false;
        };
        // A gang's parts are only written as Jobs.
        if manifest.key.is_complete() && manifest.key.environment != manifest.kind.name() {
            return false;
        }
        let (group, _) = manifest
            .kind
            .api_version()
            .split_once('/')
            .unwrap_or_default();
        let is_new = self.controller(manifest).is_none() && self.pods_of(manifest).next().is_none();
        match (manifest.kind, counted) {
            (WorkloadKind::Deployment, "replicasets.apps") => {
                self.running_revision(manifest).is_none()
            }
            (WorkloadKind::CronJob, "jobs.batch") => true,
            (kind, _) => is_new && counted == format!("{}s.{group}", kind.name().to_lowercase()),
        }
    }
}

/// Why a line refuses a workload whatever its pods cost.
fn objection(line: &Line<'_>, demand: &Demand<'_>, is_one_too_many: bool) -> Option<String> {
    let key = line.key;
    if demand.diff.starts() > demand.existing
        && line.quota.unstated_key(&demand.pod.spec) == Some(key)
    {
        return Some(format!(
            "has `{key}`, which every container then has to state"
        ));
    }
    is_one_too_many.then(|| format!("has reached its `{key}`"))
}

/// The line that refuses, or else the one that allows the fewest. What each lacks is kept.
fn keep_the_worse(admission: &mut Admission, outcome: Option<(Verdict, QuotaCheck)>) {
    let Some((verdict, check)) = outcome else {
        return;
    };
    let rank = |verdict, check: &QuotaCheck| {
        (
            verdict != Verdict::No(Cause::Quota),
            verdict == Verdict::Yes,
            check.allows,
        )
    };
    let (mut worse, other) = match admission.quota.take() {
        Some(known) if rank(admission.quota_verdict, &known) <= rank(verdict, &check) => {
            (known, Some(check))
        }
        known => {
            admission.quota_verdict = verdict;
            (check, known)
        }
    };
    for (key, amount) in other.iter().flat_map(|other| other.lacks.iter()) {
        worse
            .lacks
            .set(key.to_owned(), amount.max(worse.lacks.get(key)));
    }
    admission.quota = Some(worse);
}

/// Gives the check all the keys of its quota.
fn describe_amounts(admission: &mut Admission, lines: &[Line<'_>]) {
    let Some(check) = &mut admission.quota else {
        return;
    };
    for line in lines
        .iter()
        .filter(|line| Some(&line.quota.metadata.name) == check.name.as_ref())
    {
        check.limit.set(line.key.to_owned(), line.hard);
        check
            .used
            .set(line.key.to_owned(), line.used.max(check.used.get(line.key)));
    }
}

fn clamp(amount: i128) -> u64 {
    amount.clamp(0, i64::MAX.into()) as u64
}
