//! One task config of `/state`. Executor data has no field here, so it is skipped without being
//! held.

use serde::Deserialize;
use serde_json::Value;

use super::RESOURCE_FIELDS;
use crate::aurora::job::{Constraint, Job, Test};
use crate::aurora::resources::ResourceType;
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

impl Config {
    pub fn into_job(self) -> Result<Job, &'static str> {
        let constraints = self
            .constraints
            .into_iter()
            .map(NamedConstraint::into_constraint);
        let mut job = Job {
            key: JobKey {
                role: self.job.role,
                environment: self.job.environment,
                name: self.job.name,
            },
            tier: self.tier.filter(|tier| !tier.is_empty()),
            priority: self.priority,
            executor: self
                .executor_config
                .map(|executor| executor.name.unwrap_or_default()),
            constraints: constraints.collect(),
            ..Job::default()
        };
        for resource in self.resources {
            resource.add_to(&mut job)?;
        }
        Ok(job)
    }
}

impl ResourceUnion {
    /// A resource that we do not know is left out.
    fn add_to(&self, job: &mut Job) -> Result<(), &'static str> {
        let known = RESOURCE_FIELDS
            .iter()
            .find(|(_, field)| *field == self.set_field);
        let Some(&(resource, _)) = known else {
            return Ok(());
        };
        // Each port is an entry of its own, whose value is its name.
        if resource == ResourceType::Ports {
            job.resources[resource] += 1;
            return Ok(());
        }

        let amount = self.value.as_f64().unwrap_or(0.0).max(0.0);
        if !is_plausible(Some(resource), amount) {
            return Err("a task has an absurd amount");
        }
        match resource {
            ResourceType::Cpus => job.set_cpus(amount),
            _ => job.resources[resource] = amount as u64,
        }
        Ok(())
    }
}

impl NamedConstraint {
    fn into_constraint(self) -> Constraint {
        let test = match self.constraint {
            ConstraintUnion::Value { negated, values } => Test::Values { values, negated },
            ConstraintUnion::Limit { limit } => Test::Limit(limit),
        };
        Constraint {
            name: self.name,
            test,
        }
    }
}
