//! The running tasks, indexed by agent and by job once for each reading.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Tiers;
use super::storage::{Names, Rows};
use crate::job::{Job, JobKey};
use crate::resources::Resources;

#[derive(Default)]
pub struct Tasks {
    configs: Vec<Job>,
    /// One row for each agent that runs anything.
    agent_ids: Names,
    by_row: Rows<u32>,
    /// Each job's (row, config) pairs.
    by_job: HashMap<JobKey, Vec<(u32, u32)>>,
}

impl Tasks {
    /// Takes, for each agent id, one index into `configs` for each of its tasks.
    pub fn new(configs: Vec<Job>, agents: impl IntoIterator<Item = (String, Vec<u32>)>) -> Self {
        let mut jobs = HashMap::default();
        let job_of_config: Vec<usize> = configs
            .iter()
            .map(|config| {
                let next = jobs.len();
                *jobs.entry(&config.key).or_insert(next)
            })
            .collect();

        let (mut agent_ids, mut by_row) = (Names::default(), Rows::default());
        let mut instances = vec![Vec::new(); jobs.len()];
        for (id, tasks) in agents {
            let row = by_row.len() as u32;
            if !tasks.is_empty() && agent_ids.intern(&id) == row {
                tasks.iter().for_each(|&config| instances[job_of_config[config as usize]].push((row, config)));
                by_row.push(tasks);
            }
        }
        let by_job = jobs.into_iter().map(|(key, job)| (key.clone(), std::mem::take(&mut instances[job]))).collect();
        Self { configs, agent_ids, by_row, by_job }
    }

    pub fn configs(&self) -> &[Job] {
        &self.configs
    }

    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.agent_ids.iter()
    }

    pub(super) fn on(&self, row: usize) -> &[u32] {
        self.by_row.get(row)
    }

    /// By role, what the running tasks count for against quota.
    pub fn quota_use(&self, tiers: &Tiers) -> BTreeMap<String, Resources> {
        let mut used = BTreeMap::<String, Resources>::new();
        for (key, instances) in &self.by_job {
            let configs = instances.iter().map(|&(_, config)| &self.configs[config as usize]);
            let charged =
                configs.filter(|config| tiers.find(config.tier.as_deref()).unwrap_or_default().needs_quota(config));
            let total = used.entry(key.role.clone()).or_default();
            *total = *total + charged.map(|config| config.resources).sum();
        }
        used
    }

    pub(super) fn of_job(&self, key: &JobKey) -> &[(u32, u32)] {
        self.by_job.get(key).map_or(&[], Vec::as_slice)
    }
}
