//! How many of a job's tasks a drain may kill (`SlaManager`).

use std::time::Duration;

use itertools::Itertools;

use super::Aurora;
use super::job::{Job, SlaPolicy};
use super::snapshot::{Flags, RunningSince, Source, Trust};
use crate::model::{Allowance, HostId, JobKey, LeastUp, Sla, Standing, Uncertainty, Unproved};

/// A job's active tasks, as far as they are known.
struct Census {
    placed: u32,
    pending: u32,
    /// The host and the start of each task that has a place, in order of host. Empty if they are
    /// not known.
    starts: Vec<(HostId, RunningSince)>,
    doubt: Option<Uncertainty>,
}

impl Census {
    fn hosts_where(&self, holds: impl Fn(RunningSince) -> bool) -> Vec<HostId> {
        let matching = self.starts.iter().filter(|&&(_, since)| holds(since));
        matching.map(|&(host, _)| host).collect()
    }
}

impl Aurora {
    /// Each task is judged by its own config, so a job in an update can have several policies.
    pub(super) fn standing_of(&self, key: &JobKey, default: Sla) -> Standing {
        let configs = self.snapshot.details.tasks.configs_of_job(key);
        let configs = configs
            .map(|config| &self.snapshot.configs()[config])
            .collect_vec();
        let Some(census) = configs.first().map(|job| self.census(job)) else {
            return Standing::default();
        };

        let total = census.placed + census.pending;
        let policies = configs
            .iter()
            .filter_map(|job| self.policy_in_force(job, default, total));
        let policies = policies.dedup().collect_vec();
        let doubt = if policies.contains(&SlaPolicy::Coordinator) {
            Some(Uncertainty::Unproved(Unproved::Coordinator))
        } else {
            census.doubt.filter(|_| !policies.is_empty())
        };
        Standing {
            pending: census.pending,
            starting: census.hosts_where(|since| since == RunningSince::NEVER),
            allowances: policies
                .iter()
                .map(|&policy| self.allowance(policy, &census))
                .collect(),
            doubt,
        }
    }

    /// `None` if a job of this config and size is exempt.
    fn policy_in_force(&self, job: &Job, default: Sla, total: u32) -> Option<SlaPolicy> {
        let stock = Flags::default();
        let flags = self.snapshot.policy.flags.as_deref().unwrap_or(&stock);
        let policy = job.sla.unwrap_or(default.into());
        let tier = self.snapshot.tier_of(job);
        let is_production = !tier.preemptible && !tier.revocable;
        let is_covered =
            (is_production || flags.sla_outside_production) && total >= flags.least_for_sla;
        (is_covered || policy == SlaPolicy::Coordinator).then_some(policy)
    }

    fn allowance(&self, policy: SlaPolicy, census: &Census) -> Allowance {
        let now = self.snapshot.clock(self.assumptions.now).wall;
        let duration = Duration::from_secs(policy.seconds().unwrap_or(0));
        let young = census.hosts_where(|since| !since.has_run_longer_than(duration, now));
        let total = census.placed + census.pending;
        let least_up = (0..total)
            .find(|&up| policy.allows_stop(up, total))
            .unwrap_or(total);
        Allowance {
            spare: (census.placed - young.len() as u32).checked_sub(least_up),
            spare_once_up: census.placed.saturating_sub(least_up),
            young,
        }
    }

    fn census(&self, job: &Job) -> Census {
        let placed = self.snapshot.details.tasks.count_of(&job.key) as u32;
        if let Some(known) = self.instances_of(job) {
            let instances = known.instances.iter();
            let starts = instances
                .filter_map(|instance| Some((instance.task?.host, instance.running_since)));
            return Census {
                placed,
                pending: known.instances.len() as u32 - placed,
                starts: starts.sorted_unstable().collect(),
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
            starts: Vec::new(),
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
