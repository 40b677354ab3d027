//! Writes `/state`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::RESOURCE_FIELDS;
use crate::aurora::job::{Constraint, Job, Test};
use crate::aurora::resources::ResourceType;
use crate::model::ConfigId;

/// `agents` has each agent id with the config of each of its tasks. Idle agents and unused configs are left out.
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
        let config = config_json(&configs[number], executor_data);
        format!("{}:{config}", keys[number])
    };
    let used = (0..configs.len()).filter(|&number| is_used[number]);
    let config_entries = used.map(config_entry).format(",");
    format!(r#"{{"taskConfigs":{{{config_entries}}},"agents":{{{agent_entries}}}}}"#)
}

fn config_json(config: &Job, executor_data: &str) -> Value {
    let key = &config.key;
    let constraints: Vec<_> = config.constraints.iter().map(constraint_json).collect();
    let executor = config
        .executor
        .as_ref()
        .map(|name| json!({"name": name, "data": executor_data}));
    json!({
        "job": {"role": key.role, "environment": key.environment, "name": key.name},
        "tier": config.tier,
        "priority": config.priority,
        "resources": resources_json(config),
        "constraints": constraints,
        "executorConfig": executor,
    })
}

fn resources_json(config: &Job) -> Vec<Value> {
    let mut entries = Vec::new();
    for (resource, field) in RESOURCE_FIELDS {
        let amount = config.resources[resource];
        if amount == 0 {
            continue;
        }
        match resource {
            ResourceType::Cpus => entries.push(thrift_union(field, json!(config.exact_cpus))),
            ResourceType::Ports => {
                for port in 0..amount {
                    entries.push(thrift_union(field, json!(format!("port{port}"))));
                }
            }
            _ => entries.push(thrift_union(field, json!(amount))),
        }
    }
    entries
}

fn constraint_json(constraint: &Constraint) -> Value {
    let test = match &constraint.test {
        Test::Limit(limit) => thrift_union("LIMIT", json!({"limit": limit})),
        Test::Values { values, negated } => {
            thrift_union("VALUE", json!({"negated": negated, "values": values}))
        }
    };
    json!({"name": constraint.name, "constraint": test})
}

fn thrift_union(field: &str, value: Value) -> Value {
    json!({"setField": field, "value": value})
}
