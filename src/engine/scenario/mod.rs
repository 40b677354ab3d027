//! A simulation that is set up for one question: its task groups, and the jobs that it stops.

mod claims;
mod contest;
mod holds;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

pub use self::contest::Contest;
pub use self::holds::Contests;
use super::evacuate::Rankings;
use super::launch::{Launch, Origin};
use crate::model::{
    Change, Checkpoint, ClaimId, ClaimKind, ConfigId, Deadline, Diff, GroupId, HeldDeploy, HostId,
    IdVec, JobKey, JobSpec, Presence, Result, Scheduler, Simulation, Task,
};

pub struct Scenario<'a, S: Scheduler + 'a> {
    pub scheduler: &'a S,
    pub simulation: S::Simulation<'a>,
    pub rankings: Rankings,
    pub deadline: Deadline<'a>,
    /// The hosts that are closed now, in rising order.
    pub lost: Vec<HostId>,
    /// Each task group's job. Those of the deploys come first.
    pub jobs: IdVec<GroupId, &'a S::Job>,
    pub holds: &'a [Arc<HeldDeploy<S::Job>>],
    pub is_sequence: bool,
    pub spare: u32,
    deploys: Vec<Launch>,
    /// The group of each of `holds`.
    held_groups: Vec<GroupId>,
    /// The running configs whose tasks are placed again if their host is lost.
    movable: HashMap<ConfigId, GroupId>,
    /// Those of their groups that may go without a place.
    dispensable: HashSet<GroupId>,
    /// The configs of the jobs that the question stops. Their tasks are gone from the start.
    stopped: HashSet<ConfigId>,
    /// The hosts of those tasks.
    vacated: Vec<HostId>,
    /// The claims that have a group.
    claim_groups: Vec<(ClaimId, GroupId)>,
    /// The jobs that are deployed in place of what runs, each with the number of its deploy.
    replaced_jobs: HashMap<&'a JobKey, usize>,
    counts_claims: bool,
    /// The hosts that leave the cluster when they are lost, in rising order.
    retired: Vec<HostId>,
    start: Checkpoint,
}

impl<'a, S: Scheduler> Scenario<'a, S> {
    /// `may_move` are the configs of the tasks on every host that is going to be lost.
    pub fn new(
        scheduler: &'a S,
        change: &Change<'a, S::Job>,
        may_move: impl IntoIterator<Item = ConfigId>,
        deadline: Deadline<'a>,
    ) -> Result<Self> {
        let mut jobs = IdVec::default();
        let mut deploys = Vec::new();
        let mut replaced_jobs = HashMap::default();
        for deploy in change.deploys {
            deadline.check()?;
            if deploy.size.replaces() {
                replaced_jobs.insert(deploy.job.key(), deploys.len());
            }
            let group = jobs.push(deploy.job);
            deploys.push(Launch::new(group, Origin::Deploy, scheduler.diff(deploy)));
        }

        let to_stop: Vec<Task> = change
            .stops
            .iter()
            .flat_map(|job| scheduler.tasks_of(job))
            .collect();
        let stopped: HashSet<_> = to_stop.iter().map(|task| task.config).collect();

        let unlocated = scheduler
            .unlocated_hosts()
            .iter()
            .flat_map(|&host| scheduler.tasks_on(host));
        let mut movable = HashMap::default();
        let old = deploys.iter().flat_map(|deploy| &deploy.diff.old);
        let copied = old.filter_map(|old| old.copy_of);
        for config in may_move.into_iter().chain(unlocated.copied()).chain(copied) {
            if !stopped.contains(&config) && scheduler.is_replaced(config) {
                movable
                    .entry(config)
                    .or_insert_with(|| jobs.push(&scheduler.configs()[config]));
            }
        }

        let is_dispensable = |&group: &GroupId| {
            let key = jobs[group].key();
            change
                .dispensable
                .iter()
                .any(|pattern| pattern.matches(key))
        };
        let dispensable = movable.values().copied().filter(is_dispensable).collect();

        let counts_claims = change.rigour.counts_claims;
        let stopped_jobs: HashSet<_> = change.stops.iter().collect();
        let mut claim_groups = Vec::new();
        for (id, claim) in scheduler.claims().with_ids() {
            let key = claim.job.key();
            if (counts_claims || replaced_jobs.contains_key(key)) && !stopped_jobs.contains(key) {
                claim_groups.push((id, jobs.push(&claim.job)));
            }
        }

        let holds = change.held();
        let held_groups = holds
            .iter()
            .map(|held| jobs.push(&held.claim.job))
            .collect();

        let mut simulation = scheduler.simulation(&jobs, deadline)?;
        for &task in &to_stop {
            simulation.stop(task);
        }
        Ok(Self {
            scheduler,
            start: simulation.checkpoint(),
            simulation,
            rankings: Rankings::new(),
            deadline,
            lost: Vec::new(),
            jobs,
            holds,
            is_sequence: change.is_sequence,
            spare: change.rigour.spare,
            deploys,
            held_groups,
            movable,
            dispensable,
            stopped,
            vacated: to_stop.iter().map(|task| task.host).collect(),
            claim_groups,
            replaced_jobs,
            counts_claims,
            retired: Vec::new(),
        })
    }

    /// What must find a place if these hosts, in rising order, are lost. The deploys come first.
    pub fn launches(&self, lost: &[HostId]) -> Vec<Launch> {
        let mut launches = self.deploys.clone();

        // A task that a deploy replaces does not have to be placed again.
        let mut replaced = HashMap::<ConfigId, usize>::default();
        for Launch { diff, .. } in &mut launches {
            for old in &mut diff.old {
                if let Some(task) = old.task.take_if(|task| is_among(lost, task.host)) {
                    *replaced.entry(task.config).or_default() += 1;
                }
            }
        }

        let displaced = lost.iter().flat_map(|&host| self.scheduler.tasks_on(host));
        for (count, config) in displaced.sorted_unstable().dedup_with_count() {
            let count = count - replaced.get(config).unwrap_or(&0);
            let group = self.group_of_config(*config);
            if let Some(group) =
                group.filter(|group| count > 0 && !self.dispensable.contains(group))
            {
                let diff = Diff::adding(count as u32);
                launches.push(Launch::new(group, Origin::Displaced, diff));
            }
        }

        for (number, deploy) in self.deploys.iter().enumerate() {
            for &(claim, count) in &deploy.diff.left_pending {
                let origin = Origin::LeftPending(number);
                let launch = |group| Launch::new(group, origin, Diff::adding(count));
                launches.extend(self.group_of(claim).map(launch));
            }
        }
        launches
    }

    /// `None` if its tasks are stopped, or are not expected to move.
    pub fn group_of_config(&self, config: ConfigId) -> Option<GroupId> {
        self.movable.get(&config).copied()
    }

    pub fn any_has_affinity(&self, launches: &[Launch]) -> bool {
        launches
            .iter()
            .any(|launch| self.simulation.has_affinity(launch.group))
    }

    pub fn is_stopped(&self, config: ConfigId) -> bool {
        self.stopped.contains(&config)
    }

    pub fn is_dispensable(&self, group: GroupId) -> bool {
        self.dispensable.contains(&group)
    }

    /// The tasks of the lost hosts that may go without a place.
    fn dispensable_launches(&self) -> impl Iterator<Item = Launch> {
        let displaced = self
            .lost
            .iter()
            .flat_map(|&host| self.scheduler.tasks_on(host));
        let groups = displaced.filter_map(|&config| self.group_of_config(config));
        let dispensable = groups.filter(|group| self.dispensable.contains(group));
        dispensable
            .sorted_unstable()
            .dedup_with_count()
            .map(|(count, group)| {
                Launch::new(
                    group,
                    Origin::Claim(ClaimKind::Draining),
                    Diff::adding(count as u32),
                )
            })
    }

    fn group_of(&self, claim: ClaimId) -> Option<GroupId> {
        let position = self
            .claim_groups
            .binary_search_by_key(&claim, |&(id, _)| id);
        Some(self.claim_groups[position.ok()?].1)
    }

    /// Rewinds to the start, and then closes these hosts and stops their tasks.
    pub fn restart_without(&mut self, lost: &[HostId]) {
        self.simulation.rewind(self.start);
        self.lost = lost.to_vec();
        let mut tasks = Vec::new();
        for &host in lost {
            self.simulation.close_host(host);
            self.simulation
                .set_presence(host, self.presence_once_lost(host));
            let configs = self.scheduler.tasks_on(host).iter();
            tasks.extend(configs.map(|&config| Task { host, config }));
        }
        tasks.retain(|task| !self.stopped.contains(&task.config));
        // Job by job, so that what is kept for each stays in the processor's cache.
        tasks.sort_unstable_by_key(|task| task.config);
        for task in tasks {
            self.simulation.stop(task);
        }
    }

    /// From now on it is these hosts that are gone for good when they are lost.
    pub fn retire(&mut self, hosts: &[HostId]) {
        self.retired = hosts.iter().copied().sorted_unstable().collect();
    }

    pub fn presence_once_lost(&self, host: HostId) -> Presence {
        if is_among(&self.retired, host) {
            Presence::Gone
        } else {
            Presence::Closed
        }
    }

    pub fn stop_replaced(&mut self, launches: &[Launch]) {
        for task in launches.iter().flat_map(|launch| launch.diff.stops()) {
            self.simulation.stop(task);
        }
    }

    /// Keeps the deploys, from the `first` on, within one value of an attribute.
    pub fn confine_deploys(&mut self, first: usize, attribute: &'a str, value: Option<&str>) {
        for deploy in &self.deploys[first..] {
            self.simulation.confine(deploy.group, attribute, value);
            self.rankings.forget(deploy.group);
        }
    }
}

fn is_among(sorted: &[HostId], host: HostId) -> bool {
    sorted.binary_search(&host).is_ok()
}
