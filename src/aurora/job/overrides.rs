//! Flags and query parameters that take the place of what a job file says.

use super::draft::Draft;
use super::{Constraint, Job, misplaced, short};
use crate::aurora::resources::ResourceType;
use crate::document::{Field, Result, Value, same_key};
use crate::model::JobKey;

#[derive(Default)]
pub struct Overrides {
    /// Keys of the short form.
    pub entries: Vec<(String, Value)>,
    /// Whether the question has a size of its own.
    pub has_size: bool,
}

impl Overrides {
    /// The job that the overrides are by themselves, with no file.
    pub fn into_job(self) -> Result<Job> {
        Job::read(&Field::root(&Value::map(self.entries)))
    }

    /// Whether a value takes the place of the file's `key`, in any of its spellings.
    pub(super) fn fills(&self, key: &str) -> bool {
        if misplaced::is_size(key) {
            return self.has_size;
        }
        match misplaced::resource_of(key) {
            Some(resource) => self.gives(resource),
            None => self.entries.iter().any(|(name, _)| same_key(name, key)),
        }
    }

    fn gives(&self, resource: ResourceType) -> bool {
        self.entries
            .iter()
            .any(|(name, _)| misplaced::resource_of(name) == Some(resource))
    }

    pub(super) fn apply(&self, draft: &mut Draft<'_>) -> Result<()> {
        if self.has_size && draft.job.instances == Some(0) {
            draft.job.instances = None;
        }
        if self.entries.is_empty() {
            return Ok(());
        }
        let flags = Value::map(self.entries.clone());
        let given = short::read(&Field::root(&flags))?.job;
        let job = &mut draft.job;

        for resource in ResourceType::ALL {
            if self.gives(resource) {
                job.resources[resource] = given.resources[resource];
            }
        }
        if self.gives(ResourceType::Cpus) {
            job.set_cpus(given.exact_cpus);
        }
        override_key(&mut job.key, given.key);
        if self.fills("priority") {
            job.priority = given.priority;
        }
        override_constraints(&mut job.constraints, given.constraints);

        if given.tier.is_some() {
            job.tier = given.tier;
            draft.has_empty_tier = false;
        }
        if self.fills("executor") {
            draft.set_executor(given.executor, false);
            draft.has_nameless_executor = false;
        }
        Ok(())
    }
}

fn override_key(key: &mut JobKey, given: JobKey) {
    for (part, given) in [
        (&mut key.role, given.role),
        (&mut key.environment, given.environment),
        (&mut key.name, given.name),
    ] {
        if !given.is_empty() {
            *part = given;
        }
    }
}

/// A limit replaces the file's limit on that attribute, and values replace its values. The others
/// stay.
fn override_constraints(constraints: &mut Vec<Constraint>, given: Vec<Constraint>) {
    for new in &given {
        constraints.retain(|old| old.name != new.name || old.is_limit() != new.is_limit());
    }
    constraints.extend(given);
}
