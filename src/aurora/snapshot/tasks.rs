//! The running tasks, indexed by agent and by job once for each reading.

use super::{Footprint, Place, Tiers};
use crate::aurora::job::Job;
use crate::aurora::resources::ResourceBag;
use crate::model::storage::{EmptyLike, Names, Rows, a_little_more};
use crate::model::{ConfigId, IdVec, JobKey};

/// An agent's place among those that `/state` lists. Each snapshot maps these to its own agents.
pub(super) type Row = u32;

#[derive(Default)]
pub struct Tasks {
    configs: IdVec<ConfigId, Job>,
    /// The id of each row's agent.
    agent_ids: Names,
    /// For each row, the config of each of its tasks.
    by_row: Rows<ConfigId>,
    /// The configs in order of job key.
    by_key: Vec<ConfigId>,
    /// The same in order of name, and then of key.
    by_name: Vec<ConfigId>,
    /// The row of each task, config after config.
    rows_by_config: Vec<Row>,
    /// Where each config's rows start, and then where the last ones end.
    starts: Vec<u32>,
}

pub struct RunningJob<'a> {
    pub key: &'a JobKey,
    pub tasks: usize,
    pub footprint: Footprint,
    /// Whether any of its tasks is a bare Docker one.
    pub lacks_executor: bool,
}

/// Takes configs and agents in either order.
#[derive(Default)]
pub struct TasksBuilder {
    configs: Vec<Option<Job>>,
    tasks: Tasks,
}

impl TasksBuilder {
    pub fn set_config(&mut self, id: ConfigId, config: Job) {
        if self.configs.len() <= id.index() {
            self.configs.resize(id.index() + 1, None);
        }
        self.configs[id.index()] = Some(config);
    }

    pub fn push_agent(&mut self, id: &str, configs: Vec<ConfigId>) {
        if configs.is_empty() {
            return;
        }
        let is_new = self.tasks.agent_ids.intern(id) as usize == self.tasks.by_row.len();
        if is_new {
            self.tasks.by_row.push(configs);
        }
    }

    /// `None` if a task has no config.
    pub fn finish(self) -> Option<Tasks> {
        let mut tasks = self.tasks;
        tasks.configs = self.configs.into_iter().collect::<Option<_>>()?;
        tasks.by_key = tasks.configs.ids().collect();
        tasks
            .by_key
            .sort_by_key(|&config| &tasks.configs[config].key);
        tasks.by_name = tasks.by_key.clone();
        tasks
            .by_name
            .sort_by_key(|&config| &tasks.configs[config].key.name);
        tasks.sort_rows_by_config()?;
        Some(tasks)
    }
}

impl Tasks {
    /// A counting sort.
    fn sort_rows_by_config(&mut self) -> Option<()> {
        let mut starts = vec![0; self.configs.len() + 1];
        for row in 0..self.by_row.len() {
            for config in self.by_row.get(row) {
                *starts.get_mut(config.index() + 1)? += 1;
            }
        }
        for config in 1..starts.len() {
            starts[config] += starts[config - 1];
        }
        self.rows_by_config
            .resize(starts[self.configs.len()] as usize, 0);
        let mut next = starts.clone();
        for row in 0..self.by_row.len() {
            for config in self.by_row.get(row) {
                self.rows_by_config[next[config.index()] as usize] = row as Row;
                next[config.index()] += 1;
            }
        }
        self.starts = starts;
        Some(())
    }

    /// A builder for the next reading.
    pub fn successor(&self) -> TasksBuilder {
        let tasks = Self {
            agent_ids: self.agent_ids.empty_like(),
            by_row: self.by_row.empty_like(),
            rows_by_config: self.rows_by_config.empty_like(),
            ..Self::default()
        };
        TasksBuilder {
            configs: Vec::with_capacity(a_little_more(self.configs.len())),
            tasks,
        }
    }

    pub fn configs(&self) -> &IdVec<ConfigId, Job> {
        &self.configs
    }

    /// Row by row.
    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.agent_ids.iter()
    }

    /// The keys of a role's running jobs, in order.
    pub fn jobs_of(&self, role: &str) -> impl Iterator<Item = &JobKey> {
        self.configs_of_role(role).map(|config| self.key(config))
    }

    /// The keys of the running jobs of one name, in order.
    pub fn jobs_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a JobKey> {
        let first = self
            .by_name
            .partition_point(|&config| self.key(config).name.as_str() < name);
        let keys = self.by_name[first..].iter().map(|&config| self.key(config));
        keys.take_while(move |key| key.name == name)
    }

    /// What a role's running tasks count for against quota.
    pub fn quota_use(&self, role: &str, tiers: &Tiers) -> ResourceBag {
        self.configs_of_role(role)
            .map(|config| self.quota_use_of(config, tiers))
            .sum()
    }

    /// The same for one job.
    pub fn quota_use_of_job(&self, key: &JobKey, tiers: &Tiers) -> ResourceBag {
        self.configs_of_job(key)
            .map(|config| self.quota_use_of(config, tiers))
            .sum()
    }

    fn quota_use_of(&self, config: ConfigId, tiers: &Tiers) -> ResourceBag {
        let job = &self.configs[config];
        let is_charged = tiers.of(job).unwrap_or_default().needs_quota(job);
        let charged_tasks = if is_charged {
            self.rows_of(config).len()
        } else {
            0
        };
        job.resources.times(charged_tasks as u64)
    }

    pub fn count(&self) -> usize {
        self.rows_by_config.len()
    }

    pub fn count_of_config(&self, config: ConfigId) -> usize {
        self.rows_of(config).len()
    }

    /// How many instances of a job run.
    pub fn count_of(&self, key: &JobKey) -> usize {
        self.configs_of_job(key)
            .map(|config| self.rows_of(config).len())
            .sum()
    }

    /// Each running job, with what it takes to ask for its instance ids.
    pub fn jobs(&self) -> impl Iterator<Item = RunningJob<'_>> {
        let of_one_job = self
            .by_key
            .chunk_by(move |&a, &b| self.key(a) == self.key(b));
        of_one_job.map(move |configs| {
            let places = |&config: &ConfigId| {
                let resources = self.configs[config].resources;
                self.rows_of(config)
                    .iter()
                    .map(move |&row| Place::new(self.agent_ids.get(row), resources))
            };
            RunningJob {
                key: self.key(configs[0]),
                tasks: configs
                    .iter()
                    .map(|&config| self.rows_of(config).len())
                    .sum(),
                footprint: configs.iter().flat_map(places).collect(),
                lacks_executor: configs
                    .iter()
                    .any(|&config| self.configs[config].executor.is_none()),
            }
        })
    }

    /// A role's configs, each with the number of its tasks.
    pub fn counts_of_role(&self, role: &str) -> impl Iterator<Item = (&Job, usize)> {
        self.configs_of_role(role)
            .map(|config| (&self.configs[config], self.rows_of(config).len()))
    }

    /// Whether `/state` lists tasks of more than one job on an agent.
    pub fn runs_several_jobs(&self, agent_id: &str) -> bool {
        let configs = self
            .agent_ids
            .find(agent_id)
            .map_or(&[][..], |row| self.on(row));
        configs
            .windows(2)
            .any(|pair| self.key(pair[0]) != self.key(pair[1]))
    }

    pub(super) fn on(&self, row: Row) -> &[ConfigId] {
        self.by_row.get(row as usize)
    }

    /// The row of each of a config's tasks.
    pub(super) fn rows_of(&self, config: ConfigId) -> &[Row] {
        let start = self.starts[config.index()] as usize;
        let end = self.starts[config.index() + 1] as usize;
        &self.rows_by_config[start..end]
    }

    pub fn configs_of_job(&self, key: &JobKey) -> impl Iterator<Item = ConfigId> {
        let first = self
            .by_key
            .partition_point(|&config| self.key(config) < key);
        let from_first = self.by_key[first..].iter().copied();
        from_first.take_while(move |&config| self.key(config) == key)
    }

    fn configs_of_role(&self, role: &str) -> impl Iterator<Item = ConfigId> {
        let first = self
            .by_key
            .partition_point(|&config| self.key(config).role.as_str() < role);
        let from_first = self.by_key[first..].iter().copied();
        from_first.take_while(move |&config| self.key(config).role == role)
    }

    fn key(&self, config: ConfigId) -> &JobKey {
        &self.configs[config].key
    }
}
