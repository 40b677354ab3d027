//! The running tasks, indexed by agent and by job once for each reading.

use super::Tiers;
use super::storage::{EmptyLike, Names, Rows};
use crate::job::{Job, JobKey};
use crate::resources::Resources;

/// One row for each agent that runs anything, with a config's number for each of its tasks.
#[derive(Default)]
pub struct TaskRows {
    agent_ids: Names,
    configs: Rows<u32>,
}

impl TaskRows {
    pub fn push(&mut self, agent_id: &str, configs: Vec<u32>) {
        if !configs.is_empty() && self.agent_ids.intern(agent_id) as usize == self.configs.len() {
            self.configs.push(configs);
        }
    }

    fn tasks(&self) -> impl Iterator<Item = (u32, usize)> {
        let of_row = |row: usize| self.configs.get(row).iter().map(move |&config| (row as u32, config as usize));
        (0..self.configs.len()).flat_map(of_row)
    }
}

#[derive(Default)]
pub struct Tasks {
    configs: Vec<Job>,
    rows: TaskRows,
    /// The configs' numbers, in order of job key.
    by_key: Vec<u32>,
    /// The row of each task, config after config, and where each config's start.
    rows_by_config: Vec<u32>,
    starts: Vec<u32>,
}

impl Tasks {
    pub fn new(configs: Vec<Job>, rows: TaskRows) -> Self {
        let mut by_key: Vec<u32> = (0..configs.len() as u32).collect();
        by_key.sort_by_key(|&config| &configs[config as usize].key);

        // A counting sort.
        let mut starts = vec![0; configs.len() + 1];
        rows.tasks().for_each(|(_, config)| starts[config + 1] += 1);
        (1..starts.len()).for_each(|config| starts[config] += starts[config - 1]);
        let (mut next, mut rows_by_config) = (starts.clone(), vec![0; starts[configs.len()] as usize]);
        for (row, config) in rows.tasks() {
            rows_by_config[next[config] as usize] = row;
            next[config] += 1;
        }
        Self { configs, rows, by_key, rows_by_config, starts }
    }

    /// Rows for the next reading.
    pub fn empty_rows(&self) -> TaskRows {
        TaskRows { agent_ids: self.rows.agent_ids.empty_like(), configs: self.rows.configs.empty_like() }
    }

    pub fn configs(&self) -> &[Job] {
        &self.configs
    }

    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.rows.agent_ids.iter()
    }

    /// What a role's running tasks count for against quota.
    pub fn quota_use(&self, role: &str, tiers: &Tiers) -> Resources {
        let first = JobKey { role: role.to_owned(), ..JobKey::default() };
        let of_role = self.configs_from(&first).take_while(|(config, _)| config.key.role == role);
        let charged =
            of_role.filter(|(config, _)| tiers.find(config.tier.as_deref()).unwrap_or_default().needs_quota(config));
        charged.map(|(config, rows)| config.resources.times(rows.len() as u64)).sum()
    }

    pub(super) fn on(&self, row: usize) -> &[u32] {
        self.rows.configs.get(row)
    }

    /// Each config of a job, with the row of each of its tasks.
    pub(super) fn of_job(&self, key: &JobKey) -> Vec<(&Job, &[u32])> {
        self.configs_from(key).take_while(|(config, _)| config.key == *key).collect()
    }

    fn configs_from(&self, key: &JobKey) -> impl Iterator<Item = (&Job, &[u32])> + use<'_> {
        let first = self.by_key.partition_point(|&config| self.configs[config as usize].key < *key);
        self.by_key[first..].iter().map(|&config| {
            let [start, end] = [config, config + 1].map(|config| self.starts[config as usize] as usize);
            (&self.configs[config as usize], &self.rows_by_config[start..end])
        })
    }
}
