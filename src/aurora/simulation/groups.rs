//! A simulation's task groups, and the jobs whose limits they count against.

use foldhash::HashMap;

use crate::aurora::Aurora;
use crate::aurora::doubts::Undescribed;
use crate::aurora::filter::{Filter, Tally, nest};
use crate::aurora::job::Job;
use crate::aurora::snapshot::Free;
use crate::model::{
    ConfigId, Deadline, GroupId, HostId, IdVec, JobId, Limit, ResourceId, Result, Scheduler, Task,
};

/// A group that can use more agents than this is as well served by a search of all.
const MOST_CANDIDATES: usize = 512;

pub struct Groups<'a> {
    pub groups: IdVec<GroupId, TaskGroup<'a>>,
    pub jobs: IdVec<JobId, JobState<'a>>,
    /// The job of each running config, if it has a group.
    pub job_of_config: IdVec<ConfigId, Option<JobId>>,
}

pub struct TaskGroup<'a> {
    pub filter: Filter<'a>,
    pub job: JobId,
    /// What one task takes from an agent.
    pub footprint: Free,
    pub request: Vec<(ResourceId, u64)>,
    pub candidates: Option<Vec<HostId>>,
    /// Its limits cross, or some of its job's instances could count against any value.
    pub order_matters: bool,
}

#[derive(Default)]
pub struct JobState<'a> {
    /// The limits of any of its groups.
    limits: Vec<Limit<'a>>,
    pub tally: Tally,
    /// As the snapshot has them, in order of agent.
    pub running: Vec<Task>,
    /// The agent of each instance that may have launched since.
    pub unseen: Vec<HostId>,
    /// How many have a place now.
    pub instances: u32,
    /// How many of the running are on undescribed agents.
    pub unlocated: u32,
}

impl JobState<'_> {
    /// Counts instances against the limits or, with a negative number, stops counting them.
    #[inline]
    pub fn count(&mut self, agent: HostId, instances: i32) {
        self.tally.add(&self.limits, agent, instances);
        self.instances = self.instances.saturating_add_signed(instances);
    }
}

impl TaskGroup<'_> {
    pub fn find_candidates(&mut self) {
        self.candidates = self.filter.vetoes.narrowest(MOST_CANDIDATES);
    }
}

impl<'a> Groups<'a> {
    pub fn new(aurora: &'a Aurora, specs: &[&'a Job], deadline: Deadline<'a>) -> Result<Self> {
        let mut all = Self {
            groups: IdVec::default(),
            jobs: IdVec::default(),
            job_of_config: vec![None; aurora.configs().len()].into(),
        };
        let mut job_of_key = HashMap::default();
        let mut crossings = HashMap::default();
        for &spec in specs {
            deadline.check()?;
            // Two jobs with no whole key are not the same job.
            let known = job_of_key.get(&spec.key).filter(|_| spec.key.is_complete());
            let job = known.copied().unwrap_or_else(|| all.add_job(aurora, spec));
            job_of_key.insert(&spec.key, job);

            let filter = aurora.filter(spec, deadline);
            let limits_cross = filter.reach() > 1 && {
                let attributes: Vec<_> = filter.limits.iter().map(|limit| limit.name).collect();
                *crossings
                    .entry(attributes)
                    .or_insert_with(|| !nest(&filter.limits, aurora.hosts().all()))
            };
            all.add_group(filter, job, limits_cross);
        }
        for job in all.jobs.iter_mut() {
            let running = job.running.iter().map(|task| task.host);
            for agent in running.chain(job.unseen.iter().copied()) {
                job.tally.add(&job.limits, agent, 1);
                job.instances += 1;
            }
        }
        Ok(all)
    }

    fn add_job(&mut self, aurora: &Aurora, spec: &Job) -> JobId {
        let mut running = aurora.tasks_of(&spec.key);
        if aurora.outlook.undescribed == Undescribed::Harmless {
            running.retain(|task| !aurora.snapshot.agents.is_undescribed(task.host));
        }
        let unlocated = running
            .iter()
            .filter(|task| aurora.snapshot.agents.is_undescribed(task.host));
        let job = self.jobs.push(JobState {
            unlocated: unlocated.count() as u32,
            unseen: aurora.unseen_instances(spec),
            running,
            ..JobState::default()
        });
        for task in &self.jobs[job].running {
            self.job_of_config[task.config] = Some(job);
        }
        job
    }

    fn add_group(&mut self, filter: Filter<'a>, job: JobId, limits_cross: bool) {
        let state = &mut self.jobs[job];
        for limit in &filter.limits {
            if state.limits.iter().all(|other| other.name != limit.name) {
                state.limits.push(*limit);
            }
        }
        let has_unlocated = !filter.limits.is_empty() && state.unlocated > 0;
        let kind = filter.request.kind;
        let needs = filter.request.needs;
        let mut group = TaskGroup {
            footprint: Free::held(kind, needs, filter.snapshot.policy.revocable()),
            filter,
            job,
            request: needs
                .present()
                .map(|(resource, amount)| (kind.column(resource), amount))
                .collect(),
            candidates: None,
            order_matters: limits_cross || has_unlocated,
        };
        group.find_candidates();
        self.groups.push(group);
    }
}
