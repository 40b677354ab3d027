//! What Aurora is going to place whatever we answer: pending tasks, the rest of each update that is
//! rolling, and the tasks of hosts that are draining.
//!
//! They are worked out once for each snapshot, with the hosts that each could use.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::diff::{Instance, count_below};
use super::filter::{Assumptions, Filter, Occupancy};
use super::job::{IdRange, Job};
use super::snapshot::{AgentFlags, FreeColumns, InstanceConfig, Snapshot, Update, UpdateStatus};
use crate::model::{
    Claim, ClaimId, ClaimKind, ConfigId, Deadline, Diff, HostSet, IdVec, JobKey, Task,
};

/// Finding a claim's hosts takes a pass over all. After so many hosts in all, each further claim is
/// taken to be able to use any.
const MOST_HOSTS_LOOKED_AT: usize = 50_000_000;

/// The pending ones come first, in the order of the instances that are waiting.
pub(super) fn of(snapshot: &Snapshot) -> IdVec<ClaimId, Claim<Job>> {
    let mut claims = IdVec::default();
    for waiting in &snapshot.details.instances.unsettled.waiting {
        let tasks = waiting.pending.len() as u32 + waiting.restarting;
        claims.push(claim(
            ClaimKind::Pending,
            &waiting.config,
            Diff::adding(tasks),
        ));
    }

    let mut draining = BTreeMap::<ConfigId, Vec<Task>>::new();
    for (host, _) in snapshot
        .agents
        .flags()
        .with_ids()
        .filter(|(_, flags)| flags.contains(AgentFlags::DRAINING))
    {
        for &config in snapshot.tasks_on(host) {
            draining
                .entry(config)
                .or_default()
                .push(Task { host, config });
        }
    }
    for (config, leaving) in draining {
        let diff = Diff::adding(leaving.len() as u32);
        claims.push(Claim {
            leaving,
            ..claim(ClaimKind::Draining, &snapshot.configs()[config], diff)
        });
    }

    for update in snapshot.details.updates.values() {
        match (update.status, &update.desired) {
            (UpdateStatus::RollingForward, Some(desired)) => {
                add_rest_of(snapshot, update, desired, &mut claims)
            }
            (UpdateStatus::RollingBack, _) => {
                for initial in &update.initial {
                    claims.push(rollback_to(snapshot, initial));
                }
            }
            (UpdateStatus::RollingForward, None) => {
                if let Some(initial) = update.initial.first() {
                    let none = InstanceConfig {
                        config: initial.config.clone(),
                        ids: Vec::new(),
                    };
                    add_rest_of(snapshot, update, &none, &mut claims);
                }
            }
            (UpdateStatus::Paused, _) => {}
        }
    }

    find_hosts(snapshot, &mut claims);
    claims
}

pub(super) fn claim(kind: ClaimKind, config: &Job, diff: Diff) -> Claim<Job> {
    Claim {
        kind,
        job: Job {
            is_claim: true,
            ..config.clone()
        },
        diff,
        leaving: Vec::new(),
        hosts: HostSet::ALL,
    }
}

fn add_rest_of(
    snapshot: &Snapshot,
    update: &Update,
    desired: &InstanceConfig,
    claims: &mut IdVec<ClaimId, Claim<Job>>,
) {
    let job = &desired.config;
    let wanted = count_below(&desired.ids, u32::MAX);
    // Without ids, it may have all its instances yet to start, and no room to free.
    let Some(known) = snapshot.instances_of(job) else {
        claims.push(claim(ClaimKind::Update, job, Diff::adding(wanted)));
        return;
    };
    let is_wanted = |id| IdRange::any_has(&desired.ids, id);
    let initial_ids = update
        .initial
        .iter()
        .flat_map(|initial| initial.ids.iter().copied());
    let touched = initial_ids.chain(desired.ids.iter().copied()).collect_vec();

    // A new instance that is pending holds up its update, so it counts as one that is yet to be
    // created.
    let is_under_way = |instance: &mut Instance<'_>| {
        instance.task.is_none() && is_wanted(instance.id) && instance.config.is_placed_like(job)
    };
    let mut instances = known.instances;
    for claim in instances
        .extract_if(.., is_under_way)
        .filter_map(|instance| instance.claim)
    {
        claims[claim].diff.creates -= 1;
    }

    let mut diff = snapshot.diff_by_id(job, &instances, (wanted, is_wanted), |id| {
        IdRange::any_has(&touched, id)
    });
    diff.moves_done =
        count_below(&touched, u32::MAX).saturating_sub(diff.creates + diff.old.len() as u32);
    // A task on a draining host is a claim of its own, and frees nothing.
    for old in &mut diff.old {
        old.task
            .take_if(|task| snapshot.agents.flags()[task.host].contains(AgentFlags::DRAINING));
    }
    claims.push(claim(ClaimKind::Update, job, diff));
}

/// Rollbacks are rare and short, so the room that one frees is not followed.
fn rollback_to(snapshot: &Snapshot, initial: &InstanceConfig) -> Claim<Job> {
    let instances = snapshot
        .instances_of(&initial.config)
        .into_iter()
        .flat_map(|known| known.instances);
    let restored = instances
        .filter(|instance| instance.is_up_to_date && IdRange::any_has(&initial.ids, instance.id));
    let left = count_below(&initial.ids, u32::MAX).saturating_sub(restored.count() as u32);
    claim(ClaimKind::Update, &initial.config, Diff::adding(left))
}

/// Each claim's hosts, once every task that any claim stops has gone.
fn find_hosts(snapshot: &Snapshot, claims: &mut [Claim<Job>]) {
    let after = AfterStops::new(snapshot, claims.iter());
    let affordable = MOST_HOSTS_LOOKED_AT / snapshot.hosts().len().max(1);
    for claim in claims.iter_mut().take(affordable) {
        claim.hosts = after.hosts_of(&claim.job);
    }
}

/// The same for one more claim.
pub(super) fn hosts_beside(
    snapshot: &Snapshot,
    claim: &Claim<Job>,
    others: &[Claim<Job>],
) -> HostSet {
    AfterStops::new(snapshot, others.iter().chain([claim])).hosts_of(&claim.job)
}

/// A cluster from which every task that some claims stop has gone.
struct AfterStops<'a> {
    snapshot: &'a Snapshot,
    free: Cow<'a, FreeColumns>,
    stopped: HashMap<JobKey, Vec<Task>>,
}

impl<'a> AfterStops<'a> {
    fn new<'c>(snapshot: &'a Snapshot, claims: impl Iterator<Item = &'c Claim<Job>>) -> Self {
        let mut free = Cow::Borrowed(snapshot.agents.free());
        let mut stopped = HashMap::<JobKey, Vec<Task>>::default();
        for claim in claims.filter(|claim| !(claim.diff.old.is_empty() && claim.leaving.is_empty()))
        {
            for task in claim.diff.stops() {
                let freed = free.get(task.host).plus(snapshot.held_by(task.config));
                free.to_mut().set(task.host, freed);
            }
            let tasks = claim.diff.stops().chain(claim.leaving.iter().copied());
            stopped
                .entry(claim.job.key.clone())
                .or_default()
                .extend(tasks);
        }
        Self {
            snapshot,
            free,
            stopped,
        }
    }

    fn hosts_of(&self, job: &Job) -> HostSet {
        let mut occupied = Vec::new();
        if job.has_limits() {
            let stopped = self.stopped.get(&job.key).into_iter().flatten().copied();
            let staying = Task::all_but(&self.snapshot.tasks_of(&job.key), stopped);
            occupied.extend(staying.iter().map(|task| task.host));
        }
        let filter = Filter::new(
            self.snapshot,
            job,
            Assumptions::at(self.snapshot.taken_at),
            Deadline::NONE,
        );
        filter.open_hosts(
            &filter.rooms(&self.free),
            Occupancy {
                occupied: &occupied,
                closed: &[],
            },
        )
    }
}
