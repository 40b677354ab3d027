//! A virtual cluster. It places tasks in its own plain way, so that the engine can be tested
//! against it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;
use foldhash::HashMap;

use super::host::{Host, LimitCounts, Needs};
use super::spec::Spec;
use crate::aurora::job::Job;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Maintenance, Mode, PendingJob, Policy, Tiers};
use crate::document::{Error, Result};
use crate::model::{ConfigId, JobKey};

pub struct World {
    pub spec: Spec,
    pub hosts: Vec<Host>,
    pub configs: Vec<Job>,
    pub pending: Vec<PendingJob>,
    pub tiers: Tiers,
    limit_counts: HashMap<JobKey, LimitCounts>,
    random: Rng,
}

impl World {
    pub fn new(spec: Spec) -> Result<Self> {
        let mut random = Rng::with_seed(spec.seed);
        let hosts = make_hosts(&spec, &mut random);
        let mut world = Self {
            spec,
            hosts,
            configs: Vec::new(),
            pending: Vec::new(),
            tiers: Tiers::default(),
            limit_counts: HashMap::default(),
            random,
        };

        // Tasks land on a host before it starts to drain, and have all left one that is drained.
        world.enter_maintenance(|mode| mode == Mode::Drained)?;
        let mut jobs = world.spec.jobs.clone();
        jobs.extend(world.spec.filler.make_jobs(&world.hosts, &mut world.random));
        for job in jobs {
            world.launch(job);
        }
        world.enter_maintenance(|mode| mode != Mode::Drained)?;

        // The launches used up offers, but the cluster should start with all of them.
        let now = Instant::now();
        for host in &mut world.hosts {
            host.restart_offers(now);
        }
        Ok(world)
    }

    /// Applies the spec's selectors for the `wanted` modes. A host keeps the first mode that it
    /// gets.
    fn enter_maintenance(&mut self, wanted: impl Fn(Mode) -> bool) -> Result<()> {
        for (mode, selector) in &self.spec.maintenance {
            if !wanted(*mode) {
                continue;
            }
            let mut has_matched = false;
            for host in self.hosts.iter_mut().filter(|host| host.matches(selector)) {
                host.mode.get_or_insert(*mode);
                has_matched = true;
            }
            if !has_matched {
                return Err(Error::invalid(&selector.path, "matches no host"));
            }
        }
        Ok(())
    }

    /// Places each instance on a random host that takes it. Those that find none are pending.
    /// Returns how many ran.
    pub fn launch(&mut self, job: Job) -> u32 {
        let config = ConfigId::new(self.configs.len());
        let wanted = job.instances.unwrap_or(1);
        let needs = self.needs(&job);
        let counts = self.limit_counts.entry(job.key.clone()).or_default();

        let mut launched = 0;
        while launched < wanted {
            let takes_it = |host: &Host| host.has_room_for(needs) && host.accepts(&job, counts);
            let Some(host) = pick_host(&mut self.hosts, &mut self.random, takes_it) else {
                break;
            };
            host.allocate(needs);
            host.tasks.push(config);
            host.lose_offer(Instant::now() + self.spec.offer_gap);
            host.count_instance(&job, counts);
            launched += 1;
        }

        if launched < wanted {
            self.pending.push(pending_job(&job.key, launched..wanted));
        }
        self.configs.push(job);
        launched
    }

    /// Stops every instance of a job.
    pub fn kill(&mut self, key: &JobKey) {
        // By config, what stopping one task frees. `None` for the configs of other jobs.
        let freed: Vec<Option<Needs>> = self
            .configs
            .iter()
            .map(|config| (config.key == *key).then(|| self.needs(config)))
            .collect();
        for host in &mut self.hosts {
            for config in std::mem::take(&mut host.tasks) {
                if let Some(needs) = freed[config.index()] {
                    host.release(needs);
                    host.lose_offer(Instant::now());
                } else {
                    host.tasks.push(config);
                }
            }
        }
        self.limit_counts.remove(key);
        self.pending.retain(|job| job.name != key.to_string());
    }

    fn needs(&self, job: &Job) -> Needs {
        let overhead = job
            .executor
            .as_ref()
            .and_then(|name| Policy::default().executors.remove(name));
        let resources = job.resources + overhead.unwrap_or_default();
        match self.tiers.of(job) {
            Some(tier) if tier.revocable => Needs {
                resources: resources.with(ResourceType::Cpus, 0),
                revocable_cpus: resources[ResourceType::Cpus],
            },
            _ => Needs {
                resources,
                revocable_cpus: 0,
            },
        }
    }

    pub fn maintenance(&self) -> Maintenance {
        let mut hosts = BTreeMap::new();
        for host in &self.hosts {
            let Some(mode) = host.mode else { continue };
            // Like Aurora, leave out a draining host that has no tasks.
            if mode == Mode::Draining && host.tasks.is_empty() {
                continue;
            }
            hosts.insert(host.hostname.clone(), (mode, self.task_ids_on(host)));
        }
        Maintenance { hosts }
    }

    fn task_ids_on(&self, host: &Host) -> Vec<String> {
        host.tasks
            .iter()
            .enumerate()
            .map(|(number, config)| task_id(&self.configs[config.index()].key, number))
            .collect()
    }

    pub fn quota_used(&self, role: &str) -> ResourceBag {
        let is_charged = |job: &Job| {
            job.key.role == role && self.tiers.of(job).is_some_and(|tier| tier.needs_quota(job))
        };
        let charge_by_config: Vec<_> = self
            .configs
            .iter()
            .map(|job| is_charged(job).then_some(job.resources))
            .collect();
        let tasks = self.hosts.iter().flat_map(|host| &host.tasks);
        tasks
            .filter_map(|config| charge_by_config[config.index()])
            .sum()
    }
}

fn make_hosts(spec: &Spec, random: &mut Rng) -> Vec<Host> {
    let master_id = format!(
        "{:08x}-0000-4000-8000-{:012x}",
        random.u32(..),
        random.u64(..1 << 48)
    );
    let mut hosts = Vec::new();
    for pool in &spec.pools {
        for index in 0..pool.count {
            let agent_id = format!("{master_id}-S{}", hosts.len());
            // Up to a fifth longer, so that offers are not all declined at once.
            let hold_time = spec.offer_hold_time.mul_f64(1.0 + random.f64() / 5.0);
            hosts.push(Host::new(agent_id, pool, index, hold_time));
        }
    }
    // Aurora lists its offers in no particular order.
    random.shuffle(&mut hosts);
    hosts
}

/// The first suitable host, going round the list from a random start.
fn pick_host<'a>(
    hosts: &'a mut [Host],
    random: &mut Rng,
    is_suitable: impl Fn(&Host) -> bool,
) -> Option<&'a mut Host> {
    let start = random.usize(..hosts.len());
    let (before, after) = hosts.split_at_mut(start);
    after
        .iter_mut()
        .chain(before)
        .find(|host| is_suitable(host))
}

fn pending_job(key: &JobKey, instances: Range<u32>) -> PendingJob {
    let task_ids = instances.map(|instance| task_id(key, instance as usize));
    PendingJob {
        name: key.to_string(),
        task_ids: task_ids.collect(),
        reason: "[No host takes it]".into(),
    }
}

fn task_id(key: &JobKey, instance: usize) -> String {
    format!("{}-{instance}", key.parts().join("-"))
}
