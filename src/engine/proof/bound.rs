//! A sound bound: a launch is safe if it has a host left, however the others are placed.
//!
//! A launch is stuck only when every host that it could use is *closed* to it: other tasks have
//! eaten its resources, or its own job has used up a limit there. Give each such host a weight,
//! and each task the most weight that it could close. If the hosts outweigh the tasks, one stays
//! open. Any weights will do, so several are tried:
//!
//! | A host weighs | A task closes at most |
//! |---|---|
//! | 1 | 1 |
//! | The places that it has for the launch | The places that one task of its size can spoil |
//! | What it takes to close it, at some [`prices`](super::prices) | What the task takes, at the same prices |
//!
//! It counts on no room that a stop would free, and does not hold where there is affinity.

use foldhash::{HashMap, HashSet};

use super::prices::{self, Weights};
use crate::engine::rollout::Rollout;
use crate::model::{HostId, JobId, Limit, Result, Scheduler, Simulation};

/// With so many launches in danger, there is no need to look for more.
const MOST_IN_DANGER: usize = 8;
/// Weighing takes a pass over a launch's hosts. Beyond so many hosts in all there is no proof, and
/// only the largest launches are weighed, to find victims among them.
const MOST_HOSTS_WEIGHED: usize = 2_000_000;
const LAUNCHES_ALWAYS_WEIGHED: usize = 24;

/// The bound, for one state of one rollout.
pub struct Bound<'b, 'r, 'a, S: Scheduler> {
    rollout: &'b Rollout<'r, 'a, S>,
    /// All that any launch could use.
    hosts: &'b [HostId],
}

/// The launches that are required, and that the bound does not show to be safe.
pub(super) fn in_danger<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Result<Vec<usize>> {
    let mut open = left_open_by_count(rollout)?;
    let mut unweighed = Vec::new();
    if !is_affordable(rollout, &open) {
        let amounts = |launch| {
            rollout
                .simulation()
                .request(rollout.group(launch))
                .iter()
                .map(|&(_, amount)| amount)
        };
        open.sort_by(|&a, &b| amounts(b).cmp(amounts(a)));
        unweighed = open.split_off(LAUNCHES_ALWAYS_WEIGHED);
    }
    let mut in_danger = weigh(rollout, &open, MOST_IN_DANGER)?;
    in_danger.extend(unweighed.first());
    Ok(in_danger)
}

/// Whether the bound alone proves a rollout.
pub fn is_roomy<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
    let open = left_open_by_count(rollout)?;
    Ok(is_affordable(rollout, &open) && weigh(rollout, &open, 1)?.is_empty())
}

fn is_affordable<S: Scheduler>(rollout: &Rollout<'_, '_, S>, launches: &[usize]) -> bool {
    let all = rollout.scenario.scheduler.hosts().len();
    let hosts = |&launch: &usize| {
        rollout
            .simulation()
            .candidates(rollout.group(launch))
            .map_or(all, <[_]>::len)
    };
    launches.len() <= LAUNCHES_ALWAYS_WEIGHED
        || launches.iter().map(hosts).sum::<usize>() <= MOST_HOSTS_WEIGHED
}

/// The launches that are required, and that a mere count of hosts does not show to be safe.
fn left_open_by_count<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Result<Vec<usize>> {
    let mut unplaced_by_job = HashMap::<JobId, u64>::default();
    for launch in rollout.all() {
        let job = rollout.simulation().job_of(rollout.group(launch));
        *unplaced_by_job.entry(job).or_default() += u64::from(rollout.unplaced(launch));
    }
    let unplaced: u64 = unplaced_by_job.values().sum();

    let mut open = Vec::new();
    for launch in rollout.all() {
        if !rollout.is_unfinished(launch) {
            continue;
        }
        rollout.scenario.deadline.check()?;
        if is_within_reach(rollout, launch) {
            let job = rollout.simulation().job_of(rollout.group(launch));
            if has_hosts_to_spare(rollout, launch, unplaced, unplaced_by_job[&job]) {
                continue;
            }
        }
        open.push(launch);
    }
    Ok(open)
}

/// Up to `most` of these launches that no weights show to be safe.
fn weigh<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    launches: &[usize],
    most: usize,
) -> Result<Vec<usize>> {
    let mut all_hosts = Vec::new();
    let mut in_danger = Vec::new();
    for &launch in launches {
        rollout.scenario.deadline.check()?;
        if all_hosts.is_empty()
            && rollout
                .simulation()
                .candidates(rollout.group(launch))
                .is_none()
        {
            all_hosts.extend(rollout.scenario.scheduler.hosts().all());
        }
        if !Bound::new(rollout, &all_hosts).is_safe(launch) {
            in_danger.push(launch);
        }
        if in_danger.len() == most {
            break;
        }
    }
    Ok(in_danger)
}

/// Whether room is all that could hold a launch up. An SLA could too, if old instances are down.
fn is_within_reach<S: Scheduler>(rollout: &Rollout<'_, '_, S>, launch: usize) -> bool {
    let scheduler = rollout.scenario.scheduler;
    let mut progress = rollout.progress(launch);
    let job = rollout.scenario.jobs[rollout.group(launch)];
    while progress.old_pending > 0 && progress.has_steps_left() {
        progress.pending = 0;
        let Some(step) = scheduler.next_step(job, progress) else {
            return false;
        };
        progress.take(step, &rollout.launches[launch].diff);
    }
    !rollout.simulation().has_affinity(rollout.group(launch))
}

/// The first of the weights, from a count that is kept from one evacuation to the next.
fn has_hosts_to_spare<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    launch: usize,
    unplaced: u64,
    unplaced_of_job: u64,
) -> bool {
    let group = rollout.group(launch);
    let to_replace = rollout.progress(launch).to_replace;
    let scenario = &mut *rollout.scenario;
    let simulation = &scenario.simulation;
    let most_instances = u64::from(simulation.instances(group)) + unplaced_of_job;
    let beside_the_last = most_instances.saturating_sub(u64::from(to_replace) + 1);
    let limits = simulation.limits(group).iter();
    let shut: u64 = limits
        .map(|limit| limit.hosts_shut_by(beside_the_last))
        .sum();

    let needed = unplaced + shut + scenario.lost.len() as u64;
    let hosts = scenario.scheduler.hosts();
    scenario
        .rankings
        .has_openings(simulation, hosts, group, needed)
}

impl<'b, 'r, 'a, S: Scheduler> Bound<'b, 'r, 'a, S> {
    pub fn new(rollout: &'b Rollout<'r, 'a, S>, hosts: &'b [HostId]) -> Self {
        Self { rollout, hosts }
    }

    /// Whether a launch is sure to finish.
    pub fn is_safe(&self, launch: usize) -> bool {
        let rollout = self.rollout;
        if !is_within_reach(rollout, launch) {
            return false;
        }
        if rollout.unplaced(launch) == 0 {
            return true;
        }

        let simulation = rollout.simulation();
        let group = rollout.group(launch);
        let hosts = simulation.candidates(group).unwrap_or(self.hosts);
        let is_open = |&host: &HostId| simulation.potential(group, host) > 0;
        let open: Vec<_> = hosts.iter().copied().filter(is_open).collect();
        let is_rival = |&other: &usize| other != launch && rollout.unplaced(other) > 0;
        let rivals: Vec<_> = rollout.all().filter(is_rival).collect();

        let stops = rollout.all().flat_map(|launch| rollout.unstopped(launch));
        let to_be_freed: HashSet<_> = stops.filter_map(|old| Some(old.task?.host)).collect();
        let reaches = |rival: usize, host: HostId| {
            let group = rollout.group(rival);
            simulation.potential(group, host) > 0
                || (to_be_freed.contains(&host) && simulation.admits(group, host))
        };
        let comes_near = |&rival: &usize| match simulation.candidates(rollout.group(rival)) {
            Some(few) => few
                .iter()
                .any(|&host| is_open(&host) && reaches(rival, host)),
            None => open.iter().any(|&host| reaches(rival, host)),
        };
        let near: Vec<_> = rivals.into_iter().filter(comes_near).collect();
        if self.holds(launch, &open, &near) {
            return true;
        }

        let is_private = |&host: &HostId| !near.iter().any(|&rival| reaches(rival, host));
        let private: Vec<_> = open.iter().copied().filter(is_private).collect();
        private.len() < open.len() && self.holds(launch, &private, &[])
    }

    /// Whether one of `hosts` stays open to a launch, whatever `rivals` do.
    fn holds(&self, launch: usize, hosts: &[HostId], rivals: &[usize]) -> bool {
        if hosts.is_empty() {
            return false;
        }
        let rollout = self.rollout;
        let simulation = rollout.simulation();
        let group = rollout.group(launch);
        let limits = OwnLimits::new(rollout, launch, hosts);
        let rivals: Vec<_> = rivals
            .iter()
            .map(|&rival| (rollout.group(rival), f64::from(rollout.unplaced(rival))))
            .collect();

        // What is left open in the worst case, as a share of all weight. Above zero, it is a proof.
        let margin = |weights: &Weights| {
            let total: f64 = weights.hosts.iter().sum();
            let closed = weights.closed_by_rivals + limits.most_closed(weights);
            (total - closed) / total.max(f64::MIN_POSITIVE)
        };
        prices::some_weights_prove(simulation, group, hosts, &rivals, margin)
    }
}

/// What a launch's own job can close: by its resources, like any task, or by filling a limit.
struct OwnLimits {
    /// The instances that may be anywhere when the launch's last task looks for a place.
    instances: f64,
    /// Whether an instance can help to fill several values, none of which lies within another.
    is_counted_several_times: bool,
    /// For each limit, each value that those instances could fill.
    values: Vec<Vec<FillableValue>>,
    widths: Vec<f64>,
}

struct FillableValue {
    /// How many more instances fill it.
    left: u32,
    /// The positions of its hosts among those that are weighed.
    hosts: Vec<usize>,
}

impl OwnLimits {
    fn new<S: Scheduler>(rollout: &Rollout<'_, '_, S>, launch: usize, hosts: &[HostId]) -> Self {
        let simulation = rollout.simulation();
        let group = rollout.group(launch);
        let limits = simulation.limits(group);

        let mut instances = rollout.unplaced(launch) - 1;
        if !limits.is_empty() {
            let progress = rollout.progress(launch);
            let is_kin = |&other: &usize| other != launch && rollout.are_of_one_job(launch, other);
            let kin: u32 = rollout
                .all()
                .filter(is_kin)
                .map(|kin| rollout.unplaced(kin))
                .sum();
            // The old instances are left out of the counts. One that is replaced makes way for its
            // successor, so only those that are removed come on top.
            let to_remove = progress.to_stop - progress.to_replace;
            instances += kin + to_remove + simulation.unlocated(group);
        }

        let values = |limit| fillable_values(rollout, launch, limit, hosts, instances);
        Self {
            instances: instances.into(),
            is_counted_several_times: simulation.order_matters(group),
            values: limits.iter().map(values).collect(),
            widths: limits
                .iter()
                .map(|limit| limit.column.width() as f64)
                .collect(),
        }
    }

    fn most_closed(&self, weights: &Weights) -> f64 {
        let weigh = |value: &FillableValue| {
            let weight: f64 = value.hosts.iter().map(|&host| weights.hosts[host]).sum();
            (weight, f64::from(value.left))
        };
        if !self.is_counted_several_times {
            let values = self.values.iter().flatten().map(weigh);
            return best_use(values, self.instances, weights.own_task);
        }
        let by_limit =
            self.values.iter().zip(&self.widths).map(|(values, width)| {
                best_use(values.iter().map(weigh), self.instances * width, 0.0)
            });
        by_limit.sum::<f64>() + self.instances * weights.own_task
    }
}

fn fillable_values<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    launch: usize,
    limit: &Limit<'_>,
    hosts: &[HostId],
    instances: u32,
) -> Vec<FillableValue> {
    let mut leaving = HashMap::<u32, u32>::default();
    for task in rollout.unstopped(launch).iter().filter_map(|old| old.task) {
        for &value in limit.column.values_of(task.host) {
            *leaving.entry(value).or_default() += 1;
        }
    }

    let mut members = Vec::with_capacity(hosts.len());
    for (position, &host) in hosts.iter().enumerate() {
        members.extend(
            limit
                .column
                .values_of(host)
                .iter()
                .map(|&value| (value, position)),
        );
    }
    members.sort_unstable();

    let mut values = Vec::new();
    for of_value in members.chunk_by(|a, b| a.0 == b.0) {
        let value = of_value[0].0;
        let counted = rollout
            .simulation()
            .counted(rollout.group(launch), limit, value);
        let staying = counted.saturating_sub(leaving.get(&value).copied().unwrap_or(0));
        let left = limit.most.saturating_sub(staying);
        if left <= instances {
            let hosts = of_value.iter().map(|&(_, position)| position).collect();
            values.push(FillableValue { left, hosts });
        }
    }
    values
}

/// The most weight that so many instances can close, if each value has a weight and the instances
/// that fill it, and an instance that fills none closes `otherwise`. A value may be taken in part,
/// which errs high.
fn best_use(values: impl Iterator<Item = (f64, f64)>, mut instances: f64, otherwise: f64) -> f64 {
    let mut closed = 0.0;
    let mut worth_filling = Vec::new();
    for (weight, left) in values {
        if left == 0.0 {
            closed += weight;
        } else if weight / left > otherwise {
            worth_filling.push((weight / left, left));
        }
    }
    worth_filling.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));

    for (each, left) in worth_filling {
        let spent = left.min(instances);
        closed += spent * each;
        instances -= spent;
    }
    closed + instances * otherwise
}
