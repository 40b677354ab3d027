//! The running tasks, indexed by agent and by job once for each reading.

use super::Tiers;
use super::storage::{EmptyLike, Names, Rows, a_little_more};
use crate::job::{Job, JobKey};
use crate::resources::Resources;

#[derive(Default)]
pub struct Tasks {
    configs: Vec<Job>,
    /// One row for each agent that runs anything, with a config's number for each of its tasks.
    agent_ids: Names,
    by_row: Rows<u32>,
    /// The configs' numbers, in order of job key.
    by_key: Vec<u32>,
    /// The same in order of name, and then of key.
    by_name: Vec<u32>,
    /// The row of each task, config after config, and where each config's start.
    rows_by_config: Vec<u32>,
    starts: Vec<u32>,
}

/// Takes configs and agents in either order.
#[derive(Default)]
pub struct TasksBuilder {
    configs: Vec<Option<Job>>,
    tasks: Tasks,
}

impl TasksBuilder {
    pub fn set_config(&mut self, number: u32, config: Job) {
        self.configs
            .resize(self.configs.len().max(number as usize + 1), None);
        self.configs[number as usize] = Some(config);
    }

    pub fn push_agent(&mut self, id: &str, configs: Vec<u32>) {
        if !configs.is_empty()
            && self.tasks.agent_ids.intern(id) as usize == self.tasks.by_row.len()
        {
            self.tasks.by_row.push(configs);
        }
    }

    /// `None` if a task has no config.
    pub fn finish(self) -> Option<Tasks> {
        let Tasks {
            agent_ids,
            by_row,
            mut rows_by_config,
            ..
        } = self.tasks;
        let configs: Vec<Job> = self.configs.into_iter().collect::<Option<_>>()?;
        let mut by_key: Vec<u32> = (0..configs.len() as u32).collect();
        by_key.sort_by_key(|&config| &configs[config as usize].key);
        let mut by_name = by_key.clone();
        by_name.sort_by_key(|&config| &configs[config as usize].key.name);

        // A counting sort.
        let tasks = || {
            (0..by_row.len()).flat_map(|row| {
                by_row
                    .get(row)
                    .iter()
                    .map(move |&config| (row as u32, config as usize))
            })
        };
        let mut starts = vec![0; configs.len() + 1];
        for (_, config) in tasks() {
            *starts.get_mut(config + 1)? += 1;
        }
        (1..starts.len()).for_each(|config| starts[config] += starts[config - 1]);
        rows_by_config.resize(starts[configs.len()] as usize, 0);
        let mut next = starts.clone();
        for (row, config) in tasks() {
            rows_by_config[next[config] as usize] = row;
            next[config] += 1;
        }
        Some(Tasks {
            configs,
            agent_ids,
            by_row,
            by_key,
            by_name,
            rows_by_config,
            starts,
        })
    }
}

impl Tasks {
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

    pub fn configs(&self) -> &[Job] {
        &self.configs
    }

    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.agent_ids.iter()
    }

    /// The keys of a role's running jobs, in order.
    pub fn jobs_of(&self, role: &str) -> impl Iterator<Item = &JobKey> {
        self.of_role(role).map(|(config, _)| &config.key)
    }

    /// The keys of the running jobs of one name, in order.
    pub fn jobs_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a JobKey> {
        let key = |&config: &u32| &self.configs[config as usize].key;
        let first = self
            .by_name
            .partition_point(|config| key(config).name.as_str() < name);
        self.by_name[first..]
            .iter()
            .map(key)
            .take_while(move |key| key.name == name)
    }

    /// What a role's running tasks count for against quota.
    pub fn quota_use(&self, role: &str, tiers: &Tiers) -> Resources {
        let charged = self
            .of_role(role)
            .filter(|(config, _)| tiers.of(config).unwrap_or_default().needs_quota(config));
        charged
            .map(|(config, rows)| config.resources.times(rows.len() as u64))
            .sum()
    }

    /// How many instances of a job run.
    pub fn count_of(&self, key: &JobKey) -> usize {
        self.of_job(key).iter().map(|(_, rows)| rows.len()).sum()
    }

    pub(super) fn on(&self, row: usize) -> &[u32] {
        self.by_row.get(row)
    }

    /// Each config of a job, with the row of each of its tasks.
    pub(super) fn of_job(&self, key: &JobKey) -> Vec<(&Job, &[u32])> {
        self.configs_from(key)
            .take_while(|(config, _)| config.key == *key)
            .collect()
    }

    fn of_role(&self, role: &str) -> impl Iterator<Item = (&Job, &[u32])> {
        let first = JobKey {
            role: role.to_owned(),
            ..JobKey::default()
        };
        self.configs_from(&first)
            .take_while(move |(config, _)| config.key.role == role)
    }

    fn configs_from(&self, key: &JobKey) -> impl Iterator<Item = (&Job, &[u32])> + use<'_> {
        let first = self
            .by_key
            .partition_point(|&config| self.configs[config as usize].key < *key);
        self.by_key[first..].iter().map(|&config| {
            let [start, end] =
                [config, config + 1].map(|config| self.starts[config as usize] as usize);
            (
                &self.configs[config as usize],
                &self.rows_by_config[start..end],
            )
        })
    }
}
