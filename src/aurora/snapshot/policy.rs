//! The scheduler's flags that bear on placement.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::aurora::job::DEFAULT_EXECUTOR;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::config::SchedulerFlags;

#[derive(Clone, Debug)]
pub struct Policy {
    /// What each executor adds to a task.
    pub executors: BTreeMap<String, ResourceBag>,
    pub unavailability_threshold: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            executors: BTreeMap::from([(DEFAULT_EXECUTOR.to_owned(), thermos_overhead())]),
            unavailability_threshold: Duration::from_secs(6 * 60),
        }
    }
}

impl Policy {
    /// Lays what was configured over Aurora's defaults, or over what a saved cluster recorded.
    pub fn overridden_by(mut self, flags: &SchedulerFlags) -> Self {
        for (name, given) in &flags.executors {
            // The default executor keeps Aurora's own amounts where none is given.
            let mut overhead = if name == DEFAULT_EXECUTOR {
                thermos_overhead()
            } else {
                ResourceBag::default()
            };
            for (resource, amount) in given.iter() {
                if let Some(resource) = ResourceType::named(resource) {
                    overhead[resource] = amount;
                }
            }
            self.executors.insert(name.clone(), overhead);
        }
        if let Some(threshold) = flags.unavailability_threshold {
            self.unavailability_threshold = threshold;
        }
        self
    }
}

fn thermos_overhead() -> ResourceBag {
    ResourceBag::default()
        .with(ResourceType::Cpus, 250)
        .with(ResourceType::Ram, 128)
}
