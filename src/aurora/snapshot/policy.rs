//! What holds for a cluster: the scheduler's flags, with our own settings laid over them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Flags, Revocable};
use crate::aurora::job::DEFAULT_EXECUTOR;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::config::FlagSettings;
use crate::model::{Resources, Thousandths};

#[derive(Clone, Debug)]
pub struct Policy {
    /// What each executor adds to a task.
    pub executors: BTreeMap<String, ResourceBag>,
    pub unavailability_threshold: Duration,
    /// `None` if offers are held for ever.
    pub offer_hold_time: Option<Duration>,
    /// `None` if the scheduler does not show them. It is then taken to refuse nothing.
    pub flags: Option<Arc<Flags>>,
    /// A sentence for each setting that differs from the scheduler's flag.
    pub differences: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Policy {
    /// Without flags, Aurora's stock values stand in.
    pub fn new(flags: Option<Arc<Flags>>) -> Self {
        let stock = Flags::default();
        let values = flags.as_deref().unwrap_or(&stock);
        Self {
            executors: BTreeMap::from([(DEFAULT_EXECUTOR.to_owned(), default_overhead(values))]),
            unavailability_threshold: values.unavailability_threshold,
            offer_hold_time: values.offer_hold_time,
            flags,
            differences: Vec::new(),
        }
    }

    /// Lays what was configured over the flags, or over what a saved cluster recorded.
    pub fn overridden_by(mut self, settings: &FlagSettings) -> Self {
        for (name, given) in &settings.executors {
            // The default executor keeps the scheduler's own amounts where none is given.
            let mut overhead = match name.as_str() {
                DEFAULT_EXECUTOR => {
                    default_overhead(self.flags.as_deref().unwrap_or(&Flags::default()))
                }
                _ => ResourceBag::default(),
            };
            for (resource, amount) in given.iter() {
                if let Some(resource) = ResourceType::named(resource) {
                    overhead[resource] = amount;
                }
            }
            self.executors.insert(name.clone(), overhead);
        }
        if let Some(threshold) = settings.unavailability_threshold {
            self.unavailability_threshold = threshold;
        }
        self.offer_hold_time = settings.min_offer_hold_time.or(self.offer_hold_time);
        self.differences = self
            .flags
            .iter()
            .flat_map(|flags| self.differences_from(flags))
            .collect();
        self
    }

    pub fn revocable(&self) -> Revocable {
        self.flags
            .as_ref()
            .map(|flags| flags.revocable)
            .unwrap_or_default()
    }

    fn differences_from(&self, flags: &Flags) -> Vec<String> {
        let amounts = |overhead: ResourceBag| match overhead.is_zero() {
            true => "nothing".to_owned(),
            false => Resources::from(overhead).to_string(),
        };
        let time = |time: Option<Duration>| match time {
            Some(time) => humantime::format_duration(time).to_string(),
            None => "for ever".to_owned(),
        };
        let overhead = self
            .executors
            .get(DEFAULT_EXECUTOR)
            .copied()
            .unwrap_or_default();
        let pairs = [
            (
                "executors.AuroraExecutor",
                amounts(overhead),
                amounts(default_overhead(flags)),
            ),
            (
                "unavailability_threshold",
                time(Some(self.unavailability_threshold)),
                time(Some(flags.unavailability_threshold)),
            ),
            (
                "min_offer_hold_time",
                time(self.offer_hold_time),
                time(flags.offer_hold_time),
            ),
        ];
        let differing = pairs.into_iter().filter(|(_, ours, theirs)| ours != theirs);
        let describe = |(key, ours, theirs)| {
            format!(
                "The setting `{key}` says {ours}, and is used, although the scheduler's flags say {theirs}."
            )
        };
        differing.map(describe).collect()
    }
}

fn default_overhead(flags: &Flags) -> ResourceBag {
    ResourceBag::default()
        .with(
            ResourceType::Cpus,
            Thousandths::nearest(flags.executor_cpus).0,
        )
        .with(ResourceType::Ram, flags.executor_ram_mb)
}
