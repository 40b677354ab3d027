//! Writes `/state`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::aurora::job::Job;
use crate::aurora::wire::config::{self, Style};
use crate::model::ConfigId;

/// `agents` has each agent id with the config of each of its tasks. Idle agents and unused configs
/// are left out.
pub fn write<'a>(
    configs: &[Job],
    agents: impl Iterator<Item = (&'a str, &'a [ConfigId])>,
    executor_data: &str,
) -> String {
    let keys: Vec<Value> = configs
        .iter()
        .enumerate()
        .map(|(number, config)| json!(format!("{}-{number}", config.key)))
        .collect();

    let mut is_used = vec![false; configs.len()];
    let mut agent_entries = String::new();
    for (id, tasks) in agents.filter(|(_, tasks)| !tasks.is_empty()) {
        for config in tasks {
            is_used[config.index()] = true;
        }
        let task_keys = tasks.iter().map(|config| &keys[config.index()]);
        let entry = format!("{}:[{}]", json!(id), task_keys.format(","));
        if !agent_entries.is_empty() {
            agent_entries.push(',');
        }
        agent_entries.push_str(&entry);
    }

    // Written one at a time, since executor data can make them large.
    let config_entry = |number: usize| {
        let config = config::write(&configs[number], Some(executor_data), Style::State);
        format!("{}:{config}", keys[number])
    };
    let used = (0..configs.len()).filter(|&number| is_used[number]);
    let config_entries = used.map(config_entry).format(",");
    format!(r#"{{"taskConfigs":{{{config_entries}}},"agents":{{{agent_entries}}}}}"#)
}
