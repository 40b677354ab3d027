//! What `why` needs: the config of a job that the scheduler has, and how single agents fare with it.

use itertools::Itertools;

use super::Aurora;
use super::filter::Checklist;
use super::job::Job;
use crate::model::text::did_you_mean;
use crate::model::{Deadline, Error, HostChecks, JobKey, PerHost, Refusal, Result, Scheduler};

impl Aurora {
    /// That of most of its pending instances or, if none is, of most of its running ones.
    pub fn config_of(&self, key: &JobKey) -> Option<&Job> {
        let running = self
            .snapshot
            .tasks_of(key)
            .into_iter()
            .map(|task| task.config);
        let commonest = running.sorted_unstable().dedup_with_count().max();
        self.pending_config_of(key)
            .or(commonest.map(|(_, config)| &self.configs()[config]))
    }

    pub fn pending_config_of(&self, key: &JobKey) -> Option<&Job> {
        let waiting = self.snapshot.details.instances.unsettled.of_job(key);
        let pending = waiting
            .map(|(_, waiting)| waiting)
            .filter(|waiting| !waiting.pending.is_empty());
        Some(&pending.max_by_key(|waiting| waiting.pending.len())?.config)
    }

    pub fn refusals(&self, job: &Job) -> PerHost<Option<Refusal>> {
        let checklist = Checklist::new(self.filter(job, Deadline::NONE));
        self.hosts()
            .all()
            .map(|agent| checklist.refusal(agent))
            .collect()
    }

    /// Of two agents that share the hostname, the one that takes more.
    pub fn check_host(&self, job: &Job, hostname: &str) -> Result<HostChecks> {
        let hosts = self.hosts();
        let checklist = Checklist::new(self.filter(job, Deadline::NONE));
        let agents = hosts
            .all()
            .filter(|&agent| hosts.hostname(agent) == hostname);
        let best = agents
            .map(|agent| checklist.of(agent))
            .max_by_key(|host| host.fits);
        best.ok_or_else(|| {
            let is_its_short_form = |name: &&str| name.split('.').next() == Some(hostname);
            let advice = match hosts.hostnames().iter().find(is_its_short_form) {
                Some(whole) => Some(format!("; did you mean `{whole}`?")),
                None => did_you_mean(hostname, hosts.hostnames().iter()),
            };
            Error::invalid(
                "explain",
                format!(
                    "no agent has the hostname `{hostname}`{}",
                    advice.unwrap_or_default()
                ),
            )
        })
    }

    /// The agents that come nearest to taking a job, and do not.
    pub fn nearest_misses(&self, job: &Job, most: usize) -> Vec<HostChecks> {
        let hosts = self.hosts();
        let checklist = Checklist::new(self.filter(job, Deadline::NONE));
        let named = hosts
            .all()
            .filter(|&agent| !hosts.hostname(agent).is_empty());
        let misses = named
            .filter_map(|agent| Some((checklist.distance(agent)?, hosts.hostname(agent), agent)));
        misses
            .k_smallest(most)
            .map(|(.., agent)| checklist.of(agent))
            .collect()
    }
}
