//! Reads a task config. Of executor data only a digest is taken, as it streams past.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use serde_json::Value;

use super::RESOURCE_FIELDS;
use crate::aurora::job::{Constraint, Digest, Job, SlaPolicy, Test};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::wire::clip::SURELY_WHOLE;
use crate::aurora::wire::is_plausible;
use crate::model::JobKey;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    job: Key,
    tier: Option<String>,
    #[serde(default)]
    priority: i32,
    resources: Vec<ResourceUnion>,
    #[serde(default)]
    constraints: Vec<NamedConstraint>,
    executor_config: Option<Executor>,
    /// A saved cluster has this in place of what it was made from.
    headroom_digest: Option<String>,

    owner: Option<Value>,
    is_service: Option<Value>,
    max_task_failures: Option<Value>,
    mesos_fetcher_uris: Option<Value>,
    task_links: Option<Value>,
    contact_email: Option<Value>,
    metadata: Option<Value>,
    partition_policy: Option<Value>,
    sla_policy: Option<Value>,
    container: Option<Value>,
}

/// Just enough of a config to pair its task with one of `/state`.
#[derive(Deserialize)]
pub struct SizedConfig {
    job: Key,
    resources: Vec<ResourceUnion>,
}

#[derive(Deserialize)]
pub struct Key {
    role: String,
    environment: String,
    name: String,
}

#[derive(Deserialize)]
struct Executor {
    name: Option<String>,
    data: Option<ExecutorData>,
}

/// Its digest, unless it is too long to have come through whole.
#[derive(Clone, Copy)]
struct ExecutorData(Option<Digest>);

impl<'de> Deserialize<'de> for ExecutorData {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(None))
    }
}

impl Visitor<'_> for ExecutorData {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, data: &str) -> Result<Self, E> {
        Ok(Self(
            (data.len() < SURELY_WHOLE).then(|| Digest::of_text(data)),
        ))
    }
}

/// `/state` has the first two, and `/apibeta` one of the others.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceUnion {
    set_field: Option<String>,
    value: Option<Value>,
    num_cpus: Option<Value>,
    ram_mb: Option<Value>,
    disk_mb: Option<Value>,
    named_port: Option<Value>,
    num_gpus: Option<Value>,
    ip_addr: Option<Value>,
}

#[derive(Deserialize)]
struct NamedConstraint {
    name: String,
    constraint: ConstraintUnion,
}

/// In both spellings a value constraint is under `value`. In `/state` a limit is too.
#[derive(Deserialize)]
struct ConstraintUnion {
    #[serde(alias = "limit")]
    value: ConstraintFields,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ConstraintFields {
    Values {
        #[serde(default)]
        negated: bool,
        values: Vec<String>,
    },
    Limit {
        limit: i32,
    },
}

impl From<Key> for JobKey {
    fn from(key: Key) -> Self {
        Self {
            role: key.role,
            environment: key.environment,
            name: key.name,
        }
    }
}

impl Config {
    pub fn into_job(mut self) -> Result<Job, &'static str> {
        let mut job = sized(&self.resources)?;
        job.is_service = self.is_service == Some(Value::Bool(true));
        job.sla = self.sla_policy.as_ref().map(SlaPolicy::read);
        job.digest = self.take_digest();
        job.key = self.job.into();
        job.tier = self.tier.filter(|tier| !tier.is_empty());
        job.priority = self.priority;
        job.executor = self
            .executor_config
            .map(|executor| executor.name.unwrap_or_default());
        job.constraints = self.constraints.into_iter().map(Constraint::from).collect();
        Ok(job)
    }

    /// `None` if the executor's data was left out.
    fn take_digest(&mut self) -> Option<Digest> {
        if let Some(saved) = &self.headroom_digest {
            return Digest::parse(saved);
        }
        let executor_data = match &self.executor_config {
            Some(executor) => Some(executor.data?.0?),
            None => None,
        };
        let fields = [
            &mut self.owner,
            &mut self.is_service,
            &mut self.max_task_failures,
            &mut self.mesos_fetcher_uris,
            &mut self.task_links,
            &mut self.contact_email,
            &mut self.metadata,
            &mut self.partition_policy,
            &mut self.sla_policy,
            &mut self.container,
        ];
        let fields = fields.map(|field| field.take().unwrap_or_default());

        let entries = self.resources.iter().filter_map(ResourceUnion::entry);
        let ports = entries.filter(|&(resource, _)| resource == ResourceType::Ports);
        let ports: Vec<_> = ports.filter_map(|(_, name)| name.as_str()).collect();
        Some(Digest::of_config(fields, &ports, executor_data))
    }
}

impl SizedConfig {
    pub fn into_parts(self) -> Result<(JobKey, ResourceBag), &'static str> {
        Ok((self.job.into(), sized(&self.resources)?.resources))
    }
}

/// A job with nothing but these resources.
fn sized(resources: &[ResourceUnion]) -> Result<Job, &'static str> {
    let mut job = Job::default();
    for (resource, value) in resources.iter().filter_map(ResourceUnion::entry) {
        // Each port is an entry of its own, whose value is its name.
        if resource == ResourceType::Ports {
            job.resources[resource] += 1;
            continue;
        }
        let amount = value.as_f64().unwrap_or(0.0).max(0.0);
        if !is_plausible(Some(resource), amount) {
            return Err("a task has an absurd amount");
        }
        match resource {
            ResourceType::Cpus => job.set_cpus(amount),
            _ => job.resources[resource] = amount as u64,
        }
    }
    Ok(job)
}

impl ResourceUnion {
    /// `None` for a resource that we do not know.
    fn entry(&self) -> Option<(ResourceType, &Value)> {
        if let Some(choice) = &self.set_field {
            let &(resource, _) = RESOURCE_FIELDS.iter().find(|(_, field)| field == choice)?;
            return Some((resource, self.value.as_ref()?));
        }
        let choices = [
            &self.num_cpus,
            &self.ram_mb,
            &self.disk_mb,
            &self.named_port,
            &self.num_gpus,
            &self.ip_addr,
        ];
        let mut choices = ResourceType::ALL.into_iter().zip(choices);
        choices.find_map(|(resource, value)| Some((resource, value.as_ref()?)))
    }
}

impl From<NamedConstraint> for Constraint {
    fn from(named: NamedConstraint) -> Self {
        let test = match named.constraint.value {
            ConstraintFields::Values { negated, values } => Test::Values { values, negated },
            ConstraintFields::Limit { limit } => Test::Limit(limit),
        };
        Self {
            name: named.name,
            test,
        }
    }
}
