//! The questions about single hosts, which the console's map and its page of one host show.

use foldhash::HashSet;
use itertools::Itertools;

use super::schedulers::{Served, with_scheduler};
use super::{Error, Result, View};
use crate::api::CachedOffer;
use crate::model::text::did_you_mean;
use crate::model::{ConfigId, HostId, HostNoun, Hosts, JobSpec, PerHost, Resources};

/// What one host has free.
#[derive(Clone, Copy)]
pub struct HostRoom {
    /// In thousandths.
    pub cpus: u64,
    pub ram_mb: u64,
    pub is_in_maintenance: bool,
}

pub struct HostDetails {
    /// With no resources, if the scheduler has been offered nothing there.
    pub offer: CachedOffer,
    /// In order of job.
    pub tasks: Vec<TasksOnHost>,
}

/// Alike tasks of one job.
pub struct TasksOnHost {
    pub job: String,
    pub count: usize,
    pub each_needs: Resources,
}

impl View {
    /// A message for each attribute that the settings name, and no host has.
    pub fn unknown_attributes(&self) -> Vec<String> {
        let settings = &self.cluster.settings;
        let known = self.hosts().attribute_names();
        let noun = self.hosts_are().as_str();
        let lists = [
            ("resilience_attributes", &settings.resilience_attributes),
            ("metric_attributes", &settings.metric_attributes),
        ];
        let mut messages = Vec::new();
        for (key, names) in lists {
            for name in names
                .iter()
                .filter(|name| known.iter().all(|other| other != *name))
            {
                let advice = did_you_mean(name, known.iter()).unwrap_or_default();
                messages.push(format!(
                    "no {noun} has `{name}`, which is in `{key}`{advice}"
                ));
            }
        }
        messages
    }

    pub fn hosts(&self) -> &Hosts {
        self.snapshot().hosts()
    }

    pub fn hosts_are(&self) -> HostNoun {
        self.cluster.hosts_are()
    }

    /// The attribute that resilience and the map go by, unless the question says.
    pub fn failure_domain(&self) -> &'static str {
        self.snapshot().failure_domain()
    }

    pub fn room_by_host(&self) -> PerHost<HostRoom> {
        let snapshot = self.snapshot();
        let states = snapshot.maintenance();
        let lists = [&states.scheduled, &states.draining, &states.drained];
        let in_maintenance: HashSet<_> = lists.into_iter().flatten().map(String::as_str).collect();
        let room = |host| {
            let (cpus, ram_mb) = snapshot.free_cpus_and_ram(host);
            let is_in_maintenance = in_maintenance.contains(self.hosts().hostname(host));
            HostRoom {
                cpus,
                ram_mb,
                is_in_maintenance,
            }
        };
        self.hosts().all().map(room).collect()
    }

    /// There is at least one. Two agents may share a hostname.
    pub fn hosts_named(&self, hostname: &str) -> Result<Vec<HostDetails>> {
        let hosts = self.hosts();
        let mut found = Vec::new();
        for host in hosts.all().filter(|&host| hosts.hostname(host) == hostname) {
            found.push(HostDetails {
                offer: self.snapshot().offer(host),
                tasks: with_scheduler!(self.flavour(), S => tasks_on(&self.scheduler::<S>(false)?, host)),
            });
        }
        if found.is_empty() {
            let advice = did_you_mean(hostname, hosts.hostnames().iter()).unwrap_or_default();
            let noun = self.hosts_are().as_str();
            return Err(Error::NotFound(format!(
                "there is no {noun} `{hostname}`{advice}"
            )));
        }
        Ok(found)
    }
}

fn tasks_on(scheduler: &impl Served, host: HostId) -> Vec<TasksOnHost> {
    let describe = |(count, &config): (usize, &ConfigId)| {
        let job = &scheduler.configs()[config];
        TasksOnHost {
            job: job.key().to_string(),
            count,
            each_needs: scheduler.needs(job),
        }
    };
    let configs = scheduler.tasks_on(host).iter().sorted().dedup_with_count();
    configs
        .map(describe)
        .sorted_by(|a, b| a.job.cmp(&b.job))
        .collect()
}
