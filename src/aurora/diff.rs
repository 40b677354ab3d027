//! Which instances an update touches, in what order, and at what pace (`JobDiff`, `UpdateFactory`,
//! `SlaKillController`).

use itertools::Itertools;

use super::Aurora;
use super::job::{IdRange, Job};
use super::snapshot::{Footprint, Place, Policy, RunningSince, Snapshot, Source, Trust};
use crate::model::{ClaimId, Deploy, Diff, OldInstance, Progress, Scheduler, Size, Step, Task};

/// One of a job's active instances.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub id: u32,
    pub config: &'a Job,
    /// If it has a place.
    pub task: Option<Task>,
    pub running_since: RunningSince,
    /// If it has none, the claim that it is part of.
    pub claim: Option<ClaimId>,
    /// Whether it is known to have the config that it is compared with.
    pub is_up_to_date: bool,
}

pub(super) struct JobInstances<'a> {
    /// By rising id.
    pub instances: Vec<Instance<'a>>,
    /// Some tasks of one size on one agent are up to date and some are not. Updates go by rising
    /// id, so the lowest ids were taken to be those that are.
    pub has_guess: bool,
}

impl Snapshot {
    /// A job's instances, each compared with `job`. `None` if the ids that were read are not those
    /// of the tasks that `/state` lists.
    pub(super) fn instances_of(&self, job: &Job) -> Option<JobInstances<'_>> {
        let known = &self.details.instances;
        let place = |task: &Task| {
            Place::new(
                self.hosts().id(task.host),
                self.configs()[task.config].resources,
            )
        };
        let mut tasks = Vec::new();
        for of_config in self
            .tasks_of(&job.key)
            .chunk_by(|a, b| a.config == b.config)
        {
            let is_outdated = !self.is_same_config(&self.configs()[of_config[0].config], job);
            tasks.extend(
                of_config
                    .iter()
                    .map(|task| (place(task), is_outdated, *task)),
            );
        }
        tasks.sort_unstable();

        let footprint: Footprint = tasks.iter().map(|&(place, ..)| place).collect();
        let ids = match known.placed.get(&job.key) {
            Some(placed) if placed.footprint == footprint => &placed.ids[..],
            None if tasks.is_empty() => &[],
            _ => return None,
        };
        let placed = |(&(id, running_since), &(_, is_outdated, task)): (
            &(u32, RunningSince),
            &(_, bool, Task),
        )| Instance {
            id,
            running_since,
            config: &self.configs()[task.config],
            task: Some(task),
            claim: None,
            is_up_to_date: !is_outdated,
        };
        let mut instances = ids.iter().zip(&tasks).map(placed).collect_vec();

        for (number, waiting) in known.unsettled.of_job(&job.key) {
            let is_up_to_date = self.is_same_config(&waiting.config, job);
            instances.extend(waiting.pending.iter().map(|&id| Instance {
                id,
                config: &waiting.config,
                task: None,
                running_since: RunningSince::NEVER,
                claim: Some(ClaimId::new(number)),
                is_up_to_date,
            }));
        }
        instances.sort_by_key(|instance| instance.id);

        // An id is listed twice if its task stopped or launched between two calls.
        let is_consistent = instances
            .iter()
            .map(|instance| instance.id)
            .tuple_windows()
            .all(|(a, b)| a != b);
        let has_guess = tasks
            .iter()
            .tuple_windows()
            .any(|(a, b)| a.0 == b.0 && a.1 != b.1);
        is_consistent.then_some(JobInstances {
            instances,
            has_guess,
        })
    }

    /// What is not known to be the same counts as changed.
    fn is_same_config(&self, running: &Job, job: &Job) -> bool {
        let tiers = &self.details.tiers;
        let has_same_tier = tiers.name_of(running) == tiers.name_of(job);
        job.digest.is_some()
            && running.digest == job.digest
            && has_same_tier
            && running.is_placed_like(job)
    }

    /// The moves of a deploy that ends with `size` instances or, for a canary, with its part of
    /// them.
    pub(super) fn diff_to_size(&self, job: &Job, size: u32, instances: &[Instance<'_>]) -> Diff {
        let is_touched = |id| job.canary.is_empty() || IdRange::any_has(&job.canary, id);
        let wanted = if job.canary.is_empty() {
            size
        } else {
            count_below(&job.canary, size)
        };
        let is_wanted = |id| id < size && is_touched(id);
        self.diff_by_id(job, instances, (wanted, is_wanted), is_touched)
    }

    /// The moves that bring so many ids to `job`'s config: those that `is_wanted`, some of which
    /// may not be there yet. Any other instance that `is_touched` is removed.
    pub(super) fn diff_by_id(
        &self,
        job: &Job,
        instances: &[Instance<'_>],
        (wanted, is_wanted): (u32, impl Fn(u32) -> bool),
        is_touched: impl Fn(u32) -> bool,
    ) -> Diff {
        let mut diff = Diff {
            creates: wanted,
            ..Diff::default()
        };
        let mut replaced = Vec::new();
        let mut removed = Vec::new();
        let mut left_pending = Vec::new();
        for instance in instances {
            let is_wanted = is_wanted(instance.id);
            diff.creates = diff.creates.saturating_sub(is_wanted.into());
            if is_wanted && !instance.is_up_to_date {
                replaced.push(instance);
            } else if !is_wanted && is_touched(instance.id) {
                removed.push(instance);
            } else {
                diff.untouched += 1;
                left_pending.extend(instance.claim);
            }
        }
        let by_claim = left_pending
            .into_iter()
            .sorted_unstable()
            .dedup_with_count();
        diff.left_pending = by_claim
            .map(|(count, claim)| (claim, count as u32))
            .collect();

        // A reserved agent is of no use to a successor whose limit another new instance has used up
        // meanwhile.
        let has_affinity = self
            .policy
            .flags
            .as_ref()
            .is_some_and(|flags| flags.update_affinity);
        let is_reserved = |old: &&Instance<'_>| {
            has_affinity
                && old.task.is_some()
                && job.resources.less(old.config.resources).is_zero()
                && job.has_constraints_of(old.config)
        };
        let is_undisturbed =
            !job.has_limits() || (diff.creates == 0 && replaced.iter().all(is_reserved));
        let old = |instance: &Instance<'_>, keeps_place| OldInstance {
            task: instance.task,
            claim: instance.claim,
            copy_of: None,
            keeps_place,
        };
        diff.replacements = replaced.len() as u32;
        diff.old.extend(
            replaced
                .iter()
                .map(|instance| old(instance, is_undisturbed && is_reserved(instance))),
        );
        diff.old
            .extend(removed.iter().map(|instance| old(instance, false)));

        let tasks = instances.iter().filter_map(|instance| instance.task);
        diff.unreachable = tasks
            .filter(|task| self.partitioned.contains(&task.host))
            .count() as u32;
        diff.is_ordered = !sla_may_reorder(job, &self.policy, &diff);
        diff
    }
}

impl Aurora {
    pub(super) fn diff_of(&self, &Deploy { job, size }: &Deploy<'_, Job>) -> Diff {
        let Size::Total(size) = size else {
            return Diff::adding(size.launches());
        };
        if !self.outlook.trusts_ids || !self.outlook.trusts_tasks {
            return Diff::adding(size);
        }
        let Some(known) = self.instances_of(job) else {
            return Diff::replacing(&self.tasks_of(&job.key), size);
        };

        self.snapshot.diff_to_size(job, size, &known.instances)
    }

    /// `None` unless the ids are there, and can be trusted.
    pub(super) fn instances_of(&self, job: &Job) -> Option<JobInstances<'_>> {
        let is_fresh = self.trust(Source::Instances) == Trust::Fresh;
        is_fresh.then(|| self.snapshot.instances_of(job)).flatten()
    }
}

/// How many ids below `end` are in any of the ranges.
pub(super) fn count_below(ranges: &[IdRange], end: u32) -> u32 {
    let mut count = 0;
    let mut counted_to = 0;
    for range in ranges.iter().sorted_by_key(|range| range.first) {
        let range_end = range.last.saturating_add(1).min(end);
        count += range_end.saturating_sub(range.first.max(counted_to));
        counted_to = counted_to.max(range_end);
    }
    count
}

/// The strategy's next step, as far as the SLA lets it be taken.
pub(super) fn next_step(job: &Job, policy: &Policy, progress: Progress) -> Option<Step> {
    if !job.is_sla_aware {
        return job.strategy.next_step(progress, u32::MAX);
    }
    let step = job.strategy.next_step(progress, 1)?;
    let down = progress.pending + progress.old_pending;
    let is_checked = step.stop > 0 && progress.stops_placed_next;
    (!is_checked || sla_allows_stop(job, policy, progress.size, down)).then_some(step)
}

/// An instance that has a place is up sooner or later, so only those without one are `down`.
fn sla_allows_stop(job: &Job, policy: &Policy, size: u32, down: u32) -> bool {
    let least = policy.flags.as_ref().map_or(0, |flags| flags.least_for_sla);
    job.sla.is_none_or(|sla| {
        let is_exempt = size < least && sla.seconds().is_some();
        is_exempt || sla.allows_stop(size.saturating_sub(down + 1), size)
    })
}

/// Of the stops that wait for the SLA, any may get through first.
fn sla_may_reorder(job: &Job, policy: &Policy, diff: &Diff) -> bool {
    let width = job
        .strategy
        .width()
        .min(diff.creates + diff.old.len() as u32);
    if !job.is_sla_aware || width <= 1 {
        return false;
    }
    let start = Progress::new(diff);
    let largest = start.size + diff.creates;
    let smallest = diff.untouched + diff.starts();
    let down = width - 1 + start.old_pending;
    (smallest.max(1)..=largest).any(|size| !sla_allows_stop(job, policy, size, down))
}
