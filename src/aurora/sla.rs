//! How many of a job's tasks a drain may kill (`SlaManager`).

use std::time::Duration;

use super::Aurora;
use super::job::{Job, SlaPolicy};
use super::snapshot::{Flags, Source, Trust};
use crate::model::{Allowance, HostId, JobKey, LeastUp, Sla, Uncertainty, Unproved};

/// A job's active tasks, as far as they are known.
struct Census {
    placed: u32,
    pending: u32,
    /// In rising order.
    young: Vec<HostId>,
    doubt: Option<Uncertainty>,
}

impl Aurora {
    /// Each task is judged by its own config, so in an update the strictest counts.
    pub(super) fn allowance_of(&self, key: &JobKey, default: Sla) -> Option<Allowance> {
        let configs = self.snapshot.details.tasks.configs_of_job(key);
        let allowances = configs
            .filter_map(|config| self.allowance_under(&self.snapshot.configs()[config], default));
        allowances.min_by_key(|allowance| (allowance.spare, allowance.once_settled))
    }

    fn allowance_under(&self, job: &Job, default: Sla) -> Option<Allowance> {
        let stock = Flags::default();
        let flags = self.snapshot.policy.flags.as_deref().unwrap_or(&stock);
        let policy = job.sla.unwrap_or(default.into());
        let asks_coordinator = policy == SlaPolicy::Coordinator;
        let tier = self.snapshot.tier_of(job);
        let is_production = !tier.preemptible && !tier.revocable;
        if !(asks_coordinator || is_production || flags.sla_outside_production) {
            return None;
        }

        let census = self.census(job, Duration::from_secs(policy.seconds().unwrap_or(0)));
        let total = census.placed + census.pending;
        if !asks_coordinator && total < flags.least_for_sla {
            return None;
        }
        let least_up = (0..total)
            .find(|&up| policy.allows_stop(up, total))
            .unwrap_or(total);
        let coordinator = asks_coordinator.then_some(Uncertainty::Unproved(Unproved::Coordinator));
        Some(Allowance {
            spare: (census.placed - census.young.len() as u32).checked_sub(least_up),
            once_settled: census.placed.saturating_sub(least_up),
            young: census.young,
            doubt: coordinator.or(census.doubt),
        })
    }

    fn census(&self, job: &Job, duration: Duration) -> Census {
        let placed = self.snapshot.details.tasks.count_of(&job.key) as u32;
        if let Some(known) = self.instances_of(job) {
            let now = self.snapshot.clock(self.assumptions.now).wall;
            let not_up = known
                .instances
                .iter()
                .filter(|instance| !instance.running_since.has_run_longer_than(duration, now));
            let mut young: Vec<_> = not_up
                .filter_map(|instance| Some(instance.task?.host))
                .collect();
            young.sort_unstable();
            return Census {
                placed,
                pending: known.instances.len() as u32 - placed,
                young,
                doubt: None,
            };
        }

        let source = Source::Instances;
        let doubt = match self.trust(source) {
            Trust::Off => Uncertainty::Unproved(Unproved::UnknownUptime),
            Trust::Doubtful => Uncertainty::Missing(source.path()),
            Trust::Fresh => Uncertainty::Unmatched(source.path()),
        };
        let name = job.key.to_string();
        let waiting = self
            .snapshot
            .details
            .pending
            .iter()
            .filter(|pending| pending.name == name);
        Census {
            placed,
            pending: waiting.map(|pending| pending.task_ids.len() as u32).sum(),
            young: Vec::new(),
            doubt: Some(doubt),
        }
    }
}

impl From<Sla> for SlaPolicy {
    fn from(sla: Sla) -> Self {
        let seconds = sla.duration.as_secs();
        match sla.least_up {
            LeastUp::Count(count) => Self::Count {
                count: count.into(),
                seconds,
            },
            LeastUp::Percentage(percentage) => Self::Percentage {
                percentage,
                seconds,
            },
        }
    }
}
