//! A simulation that is set up for one question: its task groups, and the jobs that it stops.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::evacuate::Rankings;
use crate::model::{
    Change, Checkpoint, ConfigId, Deadline, GroupId, HostId, IdVec, JobSpec, Result, Scheduler,
    Simulation, Size, Task,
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
    deploys: Vec<Launch>,
    /// The running configs whose tasks are placed again if their host is lost.
    movable: HashMap<ConfigId, GroupId>,
    /// The configs of the jobs that the question stops. Their tasks are gone from the start.
    stopped: HashSet<ConfigId>,
    start: Checkpoint,
}

/// Tasks of one group that need a place: a deploy's, or those that a lost host leaves behind.
#[derive(Clone)]
pub struct Launch {
    pub group: GroupId,
    pub size: Size,
    /// The running tasks that they take the place of.
    pub replaces: Vec<Task>,
    pub is_deploy: bool,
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
        for deploy in change.deploys {
            let replaces = if deploy.size.replaces() {
                scheduler.tasks_of(deploy.job.key())
            } else {
                Vec::new()
            };
            let group = jobs.push(deploy.job);
            deploys.push(Launch {
                group,
                size: deploy.size,
                replaces,
                is_deploy: true,
            });
        }
        let to_stop: Vec<Task> = change
            .stops
            .iter()
            .flat_map(|job| scheduler.tasks_of(job))
            .collect();

        // A job that is stopped or replaced does not need its old tasks placed again.
        let replaced = deploys.iter().flat_map(|deploy| &deploy.replaces);
        let leaving: HashSet<_> = replaced.chain(&to_stop).map(|task| task.config).collect();
        let unlocated = scheduler
            .unlocated_hosts()
            .iter()
            .flat_map(|&host| scheduler.tasks_on(host));
        let mut movable = HashMap::default();
        for config in may_move.into_iter().chain(unlocated.copied()) {
            if !leaving.contains(&config) {
                movable
                    .entry(config)
                    .or_insert_with(|| jobs.push(&scheduler.configs()[config]));
            }
        }

        let mut simulation = scheduler.simulation(&jobs, deadline)?;
        for &task in &to_stop {
            simulation.stop(task);
        }
        Ok(Self {
            scheduler,
            start: simulation.checkpoint(),
            simulation,
            rankings: Rankings::new(scheduler.hosts()),
            deadline,
            lost: Vec::new(),
            jobs,
            deploys,
            movable,
            stopped: to_stop.iter().map(|task| task.config).collect(),
        })
    }

    /// What needs a place if these hosts, in rising order, are lost. The deploys come first.
    pub fn launches(&self, lost: &[HostId]) -> Vec<Launch> {
        let mut launches = self.deploys.clone();
        for deploy in &mut launches {
            deploy
                .replaces
                .retain(|task| lost.binary_search(&task.host).is_err());
        }
        let displaced = lost.iter().flat_map(|&host| self.scheduler.tasks_on(host));
        for (count, config) in displaced.sorted_unstable().dedup_with_count() {
            if let Some(&group) = self.movable.get(config) {
                let size = Size::Add(count as u32);
                launches.push(Launch {
                    group,
                    size,
                    replaces: Vec::new(),
                    is_deploy: false,
                });
            }
        }
        launches
    }

    /// Rewinds to the start, and then closes these hosts and stops their tasks.
    pub fn restart_without(&mut self, lost: &[HostId]) {
        self.simulation.rewind(self.start);
        self.lost = lost.to_vec();
        for &host in lost {
            self.simulation.close_host(host);
            for &config in self.scheduler.tasks_on(host) {
                if !self.stopped.contains(&config) {
                    self.simulation.stop(Task { host, config });
                }
            }
        }
    }

    pub fn stop_replaced(&mut self, launches: &[Launch]) {
        for &task in launches.iter().flat_map(|launch| &launch.replaces) {
            self.simulation.stop(task);
        }
    }

    /// Keeps every deploy within one value of an attribute.
    pub fn confine_deploys(&mut self, attribute: &'a str, value: Option<&str>) {
        for deploy in &self.deploys {
            self.simulation.confine(deploy.group, attribute, value);
            self.rankings.forget(deploy.group);
        }
    }
}
