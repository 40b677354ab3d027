//! Aurora as a [`Simulation`]: what is free on each agent, and where each job's instances are.

mod groups;

use foldhash::HashMap;

use self::groups::{Groups, JobState, TaskGroup};
use super::Aurora;
use super::deploy::{DeployCheck, Instances, Supply};
use super::filter::Filter;
use super::job::Job;
use super::snapshot::{Free, FreeColumns};
use crate::model::{
    Checkpoint, ConfigId, Deadline, Diff, Fit, GroupId, HostId, IdVec, JobId, Limit, PerHost,
    Refusal, ResourceId, Result, Scheduler, Simulation, Task,
};

/// A longer one recounts job by job, so that each job's tally stays in the processor's cache.
const LONGEST_REWIND_IN_ORDER: usize = 100_000;

pub struct AuroraSimulation<'a> {
    aurora: &'a Aurora,
    groups: IdVec<GroupId, TaskGroup<'a>>,
    jobs: IdVec<JobId, JobState<'a>>,
    job_of_config: IdVec<ConfigId, Option<JobId>>,
    /// By agent rather than by column, since a simulation looks at one agent at a time.
    free: PerHost<Free>,
    /// Where it is no longer the snapshot's. See [`Supply::debt`].
    debts: HashMap<HostId, Free>,
    is_closed: PerHost<bool>,
    /// All that has been done, oldest first, so that it can be undone.
    log: Vec<Event>,
}

enum Event {
    Placed {
        job: JobId,
        agent: HostId,
        count: u32,
        free_before: Free,
    },
    Removed {
        job: JobId,
        agent: HostId,
        free_before: Free,
    },
    Stopped {
        task: Task,
        free_before: Free,
    },
    DebtChanged {
        agent: HostId,
        before: Free,
    },
    Closed(HostId),
}

impl<'a> AuroraSimulation<'a> {
    pub fn new(aurora: &'a Aurora, specs: &[&'a Job], deadline: Deadline<'a>) -> Result<Self> {
        let Groups {
            groups,
            jobs,
            job_of_config,
        } = Groups::new(aurora, specs, deadline)?;
        let columns = aurora.free();
        Ok(Self {
            aurora,
            groups,
            jobs,
            job_of_config,
            free: aurora
                .hosts()
                .all()
                .map(|agent| columns.get(agent))
                .collect(),
            debts: HashMap::default(),
            is_closed: vec![false; aurora.hosts().len()].into(),
            log: Vec::new(),
        })
    }

    #[inline]
    fn room_limits_aside(&self, filter: &Filter<'_>, agent: HostId) -> u32 {
        if self.is_closed[agent] {
            return 0;
        }
        let room = filter.request.count(agent, &self.free[agent]);
        if room > 0 && filter.vetoes.allow(agent) {
            room
        } else {
            0
        }
    }

    fn debt(&self, agent: HostId) -> Free {
        self.debts
            .get(&agent)
            .copied()
            .unwrap_or_else(|| self.aurora.debt(agent))
    }

    fn set_debt(&mut self, agent: HostId, debt: Free) {
        self.log.push(Event::DebtChanged {
            agent,
            before: self.debt(agent),
        });
        self.debts.insert(agent, debt);
    }

    /// Undoes all but the count of instances, and returns what that needs.
    #[inline]
    fn undo(&mut self, event: Event) -> Option<(JobId, HostId, i32)> {
        match event {
            Event::Placed {
                job,
                agent,
                count,
                free_before,
            } => {
                self.free[agent] = free_before;
                Some((job, agent, -(count as i32)))
            }
            Event::Removed {
                job,
                agent,
                free_before,
            } => {
                self.free[agent] = free_before;
                Some((job, agent, 1))
            }
            Event::Stopped { task, free_before } => {
                self.free[task.host] = free_before;
                Some((self.job_of_config[task.config]?, task.host, 1))
            }
            Event::DebtChanged { agent, before } => {
                self.debts.insert(agent, before);
                None
            }
            Event::Closed(agent) => {
                self.is_closed[agent] = false;
                None
            }
        }
    }

    /// A job's tasks that have not been stopped, and the agent of each that has been placed.
    fn instances_of(&self, wanted: JobId) -> (Vec<Task>, Vec<HostId>) {
        let mut stopped = Vec::new();
        let mut placed = self.jobs[wanted].unseen.clone();
        for event in &self.log {
            match *event {
                Event::Placed {
                    job, agent, count, ..
                } if job == wanted => {
                    placed.extend(std::iter::repeat_n(agent, count as usize));
                }
                Event::Removed { job, agent, .. } if job == wanted => {
                    if let Some(position) = placed.iter().rposition(|&other| other == agent) {
                        placed.swap_remove(position);
                    }
                }
                Event::Stopped { task, .. } if self.job_of_config[task.config] == Some(wanted) => {
                    stopped.push(task);
                }
                _ => {}
            }
        }
        (Task::all_but(&self.jobs[wanted].running, stopped), placed)
    }

    /// Hands the cluster as it is now to the column-wise count.
    fn check(&self, group: GroupId, diff: &Diff) -> (DeployCheck, FreeColumns, usize) {
        let TaskGroup { filter, job, .. } = &self.groups[group];
        let (running, placed) = self.instances_of(*job);
        let free = FreeColumns::from_rows(&self.free);
        let closed: Vec<_> = self
            .is_closed
            .ids()
            .filter(|&agent| self.is_closed[agent])
            .collect();
        let supply = Supply {
            free: &free,
            debt: &|agent| self.debt(agent),
            closed: &closed,
        };
        let check = DeployCheck::new(
            filter,
            supply,
            Instances {
                running: &running,
                placed: &placed,
            },
            diff,
        );
        (check, free, running.len())
    }

    /// Whether taking the agents in turn places so many tasks.
    fn some_order_places(&mut self, group: GroupId, mut wanted: u64) -> bool {
        let before = self.checkpoint();
        for agent in self.free.ids() {
            let count = wanted.min(self.room(group, agent).into());
            if count > 0 {
                self.place(group, agent, count as u32);
                wanted -= count;
            }
            if wanted == 0 {
                break;
            }
        }
        self.rewind(before);
        wanted == 0
    }
}

impl<'a> Simulation<'a> for AuroraSimulation<'a> {
    #[inline]
    fn room(&self, group: GroupId, agent: HostId) -> u32 {
        let TaskGroup { filter, job, .. } = &self.groups[group];
        match self.room_limits_aside(filter, agent) {
            0 => 0,
            room => room.min(self.jobs[*job].tally.allows(&filter.limits, agent)),
        }
    }

    fn explain(&self, group: GroupId, agent: HostId) -> Option<Refusal> {
        if self.room(group, agent) > 0 {
            return None;
        }
        let (check, free, _) = self.check(group, &Diff::adding(1));
        Some(self.groups[group].filter.refusal(&check.now, &free, agent))
    }

    fn fit(&self, group: GroupId, diff: &Diff) -> Fit {
        let (check, free, running) = self.check(group, diff);
        check.to_fit(&self.groups[group].filter, &free, running, diff)
    }

    #[inline]
    fn place(&mut self, group: GroupId, agent: HostId, count: u32) {
        let TaskGroup { footprint, job, .. } = self.groups[group];
        let taken = if count == 1 {
            footprint
        } else {
            footprint.times(count)
        };
        let free_before = self.free[agent];
        let overdrawn = taken.less(free_before);
        if !overdrawn.is_zero() {
            self.set_debt(agent, self.debt(agent).plus(overdrawn));
        }
        self.free[agent] = free_before.less(taken);
        self.jobs[job].count(agent, count as i32);
        self.log.push(Event::Placed {
            job,
            agent,
            count,
            free_before,
        });
    }

    fn remove(&mut self, group: GroupId, agent: HostId) {
        let TaskGroup { footprint, job, .. } = self.groups[group];
        let free_before = self.free[agent];
        self.free[agent] = free_before.plus(footprint);
        self.jobs[job].count(agent, -1);
        self.log.push(Event::Removed {
            job,
            agent,
            free_before,
        });
    }

    fn stop(&mut self, task: Task) {
        let agent = task.host;
        let free_before = self.free[agent];
        if !self.is_closed[agent] {
            // With a debt of 3 cpus, a task of 4 frees one, and the next task frees all of its own.
            let held = self.aurora.snapshot.held_by(task.config);
            let debt = self.debt(agent);
            if !debt.is_zero() {
                self.set_debt(agent, debt.less(held));
            }
            self.free[agent] = free_before.plus(held.less(debt));
        }
        if let Some(job) = self.job_of_config[task.config] {
            self.jobs[job].count(agent, -1);
        }
        self.log.push(Event::Stopped { task, free_before });
    }

    fn close_host(&mut self, agent: HostId) {
        if !self.is_closed[agent] {
            self.is_closed[agent] = true;
            self.log.push(Event::Closed(agent));
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.log.len())
    }

    fn rewind(&mut self, Checkpoint(length): Checkpoint) {
        let is_long = self.log.len() > length + LONGEST_REWIND_IN_ORDER;
        let mut put_off = Vec::new();
        while self.log.len() > length
            && let Some(event) = self.log.pop()
        {
            match self.undo(event) {
                Some(recount) if is_long => put_off.push(recount),
                Some((job, agent, instances)) => self.jobs[job].count(agent, instances),
                None => {}
            }
        }
        // The sort is stable, so no count dips below zero on the way.
        put_off.sort_by_key(|&(job, ..)| job);
        for (job, agent, instances) in put_off {
            self.jobs[job].count(agent, instances);
        }
    }

    fn confine(&mut self, group: GroupId, attribute: &'a str, value: Option<&str>) {
        self.groups[group].filter.vetoes.confine(attribute, value);
        self.groups[group].find_candidates();
    }

    fn request(&self, group: GroupId) -> &[(ResourceId, u64)] {
        &self.groups[group].request
    }

    fn takes(&self, group: GroupId, resource: ResourceId) -> u64 {
        self.groups[group].footprint.get(resource)
    }

    fn free(&self, agent: HostId, resource: ResourceId) -> u64 {
        self.free[agent].get(resource)
    }

    fn potential(&self, group: GroupId, agent: HostId) -> u32 {
        let filter = &self.groups[group].filter;
        match self.room_limits_aside(filter, agent) {
            0 => 0,
            room => room.min(filter.tightest_limit()),
        }
    }

    fn admits(&self, group: GroupId, agent: HostId) -> bool {
        !self.is_closed[agent] && self.groups[group].filter.vetoes.allow(agent)
    }

    fn job_of(&self, group: GroupId) -> JobId {
        self.groups[group].job
    }

    fn limits(&self, group: GroupId) -> &[Limit<'a>] {
        &self.groups[group].filter.limits
    }

    fn counted(&self, group: GroupId, limit: &Limit<'_>, value: u32) -> u32 {
        self.jobs[self.job_of(group)].tally.count(limit, value)
    }

    fn instances(&self, group: GroupId) -> u32 {
        self.jobs[self.job_of(group)].instances
    }

    fn unlocated(&self, group: GroupId) -> u32 {
        if self.limits(group).is_empty() {
            0
        } else {
            self.jobs[self.job_of(group)].unlocated
        }
    }

    fn candidates(&self, group: GroupId) -> Option<&[HostId]> {
        self.groups[group].candidates.as_deref()
    }

    fn is_stricter(&self, group: GroupId, other: GroupId) -> bool {
        let own = &self.groups[group].filter;
        let other = &self.groups[other].filter;
        // A limit is used up by the other job's instances, which say nothing of this one's.
        other.limits.is_empty()
            && own.request.covers(&other.request)
            && !other.vetoes.is_confined()
            && own.job.is_dedicated() == other.job.is_dedicated()
            && other
                .job
                .constraints
                .iter()
                .all(|constraint| own.job.constraints.contains(constraint))
    }

    fn order_matters(&self, group: GroupId) -> bool {
        self.groups[group].order_matters
    }

    fn worst_shortfall(&mut self, group: GroupId, count: u32) -> u64 {
        // A task stands in the way of at most `reach` others. So if some order places `reach` times
        // as many as are wanted, every order places enough, and there is no need to count.
        let reach = self.groups[group].filter.reach().max(1);
        let plenty = (u64::from(count) + u64::from(self.unlocated(group)) * reach) * reach;
        if self.some_order_places(group, plenty) {
            return 0;
        }
        let (check, ..) = self.check(group, &Diff::adding(count));
        check.shortfall
    }
}
