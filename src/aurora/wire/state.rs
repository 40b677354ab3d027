//! `/state`: the running tasks. It is streamed, and executor data is skipped without being held.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use super::{Body, Fault, stream};
use crate::aurora::job::{Constraint, Job, Test};
use crate::aurora::resources::ResourceType;
use crate::aurora::snapshot::{Tasks, TasksBuilder};
use crate::model::storage::Names;
use crate::model::{ConfigId, JobKey};

const FIELDS: [(ResourceType, &str); 6] = [
    (ResourceType::Cpus, "NUM_CPUS"),
    (ResourceType::Ram, "RAM_MB"),
    (ResourceType::Disk, "DISK_MB"),
    (ResourceType::Ports, "NAMED_PORT"),
    (ResourceType::Gpus, "NUM_GPUS"),
    (ResourceType::Ips, "IP_ADDR"),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    job: Key,
    tier: Option<String>,
    #[serde(default)]
    priority: i32,
    resources: Vec<ResourceUnion>,
    #[serde(default)]
    constraints: Vec<NamedConstraint>,
    executor_config: Option<Executor>,
}

#[derive(Deserialize)]
struct Key {
    role: String,
    environment: String,
    name: String,
}

#[derive(Deserialize)]
struct Executor {
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceUnion {
    set_field: String,
    value: Value,
}

#[derive(Deserialize)]
struct NamedConstraint {
    name: String,
    constraint: ConstraintUnion,
}

#[derive(Deserialize)]
#[serde(tag = "setField", content = "value", rename_all = "UPPERCASE")]
enum ConstraintUnion {
    Value { negated: bool, values: Vec<String> },
    Limit { limit: i32 },
}

impl TryFrom<Config> for Job {
    type Error = &'static str;

    fn try_from(config: Config) -> Result<Self, Self::Error> {
        let constraint = |NamedConstraint { name, constraint }| match constraint {
            ConstraintUnion::Value { negated, values } => Constraint {
                name,
                test: Test::Values { values, negated },
            },
            ConstraintUnion::Limit { limit } => Constraint {
                name,
                test: Test::Limit(limit),
            },
        };
        let Key {
            role,
            environment,
            name,
        } = config.job;
        let mut job = Job {
            key: JobKey {
                role,
                environment,
                name,
            },
            tier: config.tier.filter(|tier| !tier.is_empty()),
            priority: config.priority,
            executor: config
                .executor_config
                .map(|executor| executor.name.unwrap_or_default()),
            constraints: config.constraints.into_iter().map(constraint).collect(),
            ..Job::default()
        };
        for ResourceUnion { set_field, value } in config.resources {
            let Some(&(resource, _)) = FIELDS.iter().find(|(_, field)| *field == set_field) else {
                continue;
            };
            let amount = value.as_f64().unwrap_or(0.0).max(0.0);
            match resource {
                ResourceType::Ports => job.resources[ResourceType::Ports] += 1,
                _ if !super::is_plausible(Some(resource), amount) => {
                    return Err("a task has an absurd amount");
                }
                ResourceType::Cpus => job.set_cpus(amount),
                _ => job.resources[resource] = amount as u64,
            }
        }
        Ok(job)
    }
}

pub fn read(body: Body<'_>, tasks: TasksBuilder) -> Result<Tasks, Fault> {
    let mut read = SoFar {
        keys: Names::default(),
        tasks,
    };
    stream(body, State(&mut read))?;
    read.tasks
        .finish()
        .ok_or(Fault::Shape("a task has no config".into()))
}

/// Config keys repeat once for each task, so they are numbered as they stream past rather than kept as strings.
struct SoFar {
    keys: Names,
    tasks: TasksBuilder,
}

struct State<'a>(&'a mut SoFar);
struct Configs<'a>(&'a mut SoFar);
struct TasksByAgent<'a>(&'a mut SoFar);
struct ConfigKeys<'a>(&'a mut Names);
struct ConfigKey<'a>(&'a mut Names);

/// Makes `$seed` its own visitor, with one `visit_` method.
macro_rules! seed {
    ($seed:ident, $deserialize:ident, $value:ty, $visit:item) => {
        impl<'de> DeserializeSeed<'de> for $seed<'_> {
            type Value = $value;

            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                deserializer.$deserialize(self)
            }
        }

        impl<'de> Visitor<'de> for $seed<'_> {
            type Value = $value;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($seed))
            }

            $visit
        }
    };
}

seed!(
    State,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (mut configs, mut agents) = (None, None);
        while let Some(field) = map.next_key::<String>()? {
            match field.as_str() {
                "taskConfigs" => configs = Some(map.next_value_seed(Configs(self.0))?),
                "agents" => agents = Some(map.next_value_seed(TasksByAgent(self.0))?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        configs
            .ok_or(de::Error::missing_field("taskConfigs"))
            .and(agents.ok_or(de::Error::missing_field("agents")))
    }
);

seed!(
    Configs,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key_seed(ConfigKey(&mut self.0.keys))? {
            let config = map
                .next_value::<Config>()?
                .try_into()
                .map_err(de::Error::custom)?;
            self.0.tasks.set_config(key, config);
        }
        Ok(())
    }
);

seed!(
    TasksByAgent,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(agent_id) = map.next_key::<String>()? {
            self.0.tasks.push_agent(
                &agent_id,
                map.next_value_seed(ConfigKeys(&mut self.0.keys))?,
            );
        }
        Ok(())
    }
);

seed!(
    ConfigKeys,
    deserialize_seq,
    Vec<ConfigId>,
    fn visit_seq<A: SeqAccess<'de>>(self, mut keys: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| keys.next_element_seed(ConfigKey(self.0)).transpose()).collect()
    }
);

seed!(
    ConfigKey,
    deserialize_str,
    ConfigId,
    fn visit_str<E: de::Error>(self, key: &str) -> Result<ConfigId, E> {
        Ok(ConfigId::new(self.0.intern(key) as usize))
    }
);

/// `agents` has each agent id with the config of each of its tasks.
pub fn write<'a>(
    configs: &[Job],
    agents: impl Iterator<Item = (&'a str, &'a [ConfigId])>,
    executor_data: &str,
) -> String {
    use itertools::Itertools;
    let keys: Vec<_> = configs
        .iter()
        .enumerate()
        .map(|(number, config)| json!(format!("{}-{number}", config.key)))
        .collect();
    let mut used = vec![false; configs.len()];
    let agents = agents
        .filter(|(_, tasks)| !tasks.is_empty())
        .map(|(id, tasks)| {
            tasks.iter().for_each(|&config| used[config.index()] = true);
            format!(
                "{}:[{}]",
                json!(id),
                tasks
                    .iter()
                    .map(|&config| &keys[config.index()])
                    .format(",")
            )
        });
    let agents = agents.format(",").to_string();
    let configs = configs
        .iter()
        .zip(&keys)
        .zip(used)
        .filter(|(_, used)| *used);
    let configs =
        configs.map(|((config, key), _)| format!("{key}:{}", write_config(config, executor_data)));
    format!(
        r#"{{"taskConfigs":{{{}}},"agents":{{{agents}}}}}"#,
        configs.format(",")
    )
}

fn write_config(config: &Job, executor_data: &str) -> Value {
    let union = |field: &str, value: Value| json!({"setField": field, "value": value});
    let resources = FIELDS.iter().flat_map(|&(resource, field)| {
        let values = match (resource, config.resources[resource]) {
            (_, 0) => Vec::new(),
            (ResourceType::Cpus, _) => vec![json!(config.exact_cpus)],
            (ResourceType::Ports, ports) => (0..ports)
                .map(|port| json!(format!("port{port}")))
                .collect(),
            (_, amount) => vec![json!(amount)],
        };
        values.into_iter().map(move |value| union(field, value))
    });
    let constraints = config.constraints.iter().map(|Constraint { name, test }| match test {
        Test::Limit(limit) => json!({"name": name, "constraint": union("LIMIT", json!({"limit": limit}))}),
        Test::Values { values, negated } => {
            json!({"name": name, "constraint": union("VALUE", json!({"negated": negated, "values": values}))})
        }
    });
    let JobKey {
        role,
        environment,
        name,
    } = &config.key;
    json!({
        "job": {"role": role, "environment": environment, "name": name},
        "tier": config.tier,
        "priority": config.priority,
        "resources": resources.collect::<Vec<_>>(),
        "constraints": constraints.collect::<Vec<_>>(),
        "executorConfig": config.executor.as_ref().map(|name| json!({"name": name, "data": executor_data})),
    })
}
