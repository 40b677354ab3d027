//! Writes a task config.

use serde_json::{Value, json};

use super::RESOURCE_FIELDS;
use crate::aurora::job::{Constraint, Job, Test};
use crate::aurora::resources::ResourceType;
use crate::model::JobKey;

/// How a Thrift union is printed.
#[derive(Clone, Copy)]
pub enum Style {
    /// `{"setField": "NUM_CPUS", "value": 2}`
    State,
    /// `{"numCpus": 2}`
    Api,
}

impl Style {
    fn union(self, choice: &str, value: Value) -> Value {
        match self {
            Self::State => json!({"setField": choice, "value": value}),
            Self::Api => json!({camel_case(choice): value}),
        }
    }
}

fn camel_case(shouted: &str) -> String {
    let mut words = shouted.split('_');
    let mut name = words.next().unwrap_or_default().to_lowercase();
    for (initial, rest) in words.filter_map(|word| word.split_at_checked(1)) {
        name += initial;
        name += &rest.to_lowercase();
    }
    name
}

pub fn write(config: &Job, executor_data: Option<&str>, style: Style) -> Value {
    let constraints = config
        .constraints
        .iter()
        .map(|constraint| constraint_json(constraint, style));
    let mut written = json!({
        "job": write_key(&config.key),
        "tier": config.tier,
        "priority": config.priority,
        "isService": config.is_service,
        "resources": resources_json(config, style),
        "constraints": constraints.collect::<Value>(),
    });
    if let Some(name) = &config.executor {
        written["executorConfig"] = json!({"name": name, "data": executor_data});
    }
    if let Some((choice, fields)) = config.sla.map(|policy| policy.to_thrift()) {
        written["slaPolicy"] = style.union(choice, fields);
    }
    if let Some(digest) = config.digest {
        written["headroomDigest"] = digest.to_string().into();
    }
    written
}

/// Only its key and its resources, as `/apibeta` prints them.
pub fn write_sized(config: &Job) -> Value {
    json!({"job": write_key(&config.key), "resources": resources_json(config, Style::Api)})
}

pub fn write_key(key: &JobKey) -> Value {
    json!({"role": key.role, "environment": key.environment, "name": key.name})
}

fn resources_json(config: &Job, style: Style) -> Vec<Value> {
    let mut entries = Vec::new();
    for (resource, field) in RESOURCE_FIELDS {
        let amount = config.resources[resource];
        match resource {
            _ if amount == 0 => {}
            ResourceType::Cpus => entries.push(style.union(field, json!(config.exact_cpus))),
            ResourceType::Ports => {
                entries.extend(
                    (0..amount).map(|port| style.union(field, json!(format!("port{port}")))),
                );
            }
            _ => entries.push(style.union(field, json!(amount))),
        }
    }
    entries
}

fn constraint_json(constraint: &Constraint, style: Style) -> Value {
    let test = match &constraint.test {
        Test::Limit(limit) => style.union("LIMIT", json!({"limit": limit})),
        Test::Values { values, negated } => {
            style.union("VALUE", json!({"negated": negated, "values": values}))
        }
    };
    json!({"name": constraint.name, "constraint": test})
}
