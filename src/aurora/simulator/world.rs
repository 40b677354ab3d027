//! A virtual cluster. It places tasks in its own plain way, so that the engine can be tested
//! against it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use foldhash::HashMap;

use super::host::{Host, LimitCounts, Needs};
use super::spec::Spec;
use crate::aurora::job::{IdRange, Job};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{
    InstanceConfig, Maintenance, Mode, PendingJob, Policy, Tiers, Update, UpdateStatus, Updates,
};
use crate::aurora::wire;
use crate::document::{Error, Result};
use crate::model::{ConfigId, JobKey};

pub struct World {
    pub spec: Spec,
    pub hosts: Vec<Host>,
    pub configs: Vec<Job>,
    pub pending: Vec<PendingTasks>,
    pub updates: Updates,
    /// What the scheduler makes of its flags.
    policy: Policy,
    /// For each job, the id of its next instance.
    next_ids: HashMap<JobKey, u32>,
    pub tiers: Tiers,
    limit_counts: HashMap<JobKey, LimitCounts>,
    random: Rng,
}

/// Instances of one config that found no host.
pub struct PendingTasks {
    pub config: ConfigId,
    pub ids: Range<u32>,
}

impl World {
    pub fn new(spec: Spec) -> Result<Self> {
        let mut random = Rng::with_seed(spec.seed);
        let hosts = make_hosts(&spec, &mut random);
        let vars = wire::vars::write(&spec.command_line());
        let flags = wire::vars::read(&mut vars.as_bytes())
            .map_err(|fault| Error::invalid("flags", fault))?;
        let mut world = Self {
            spec,
            policy: Policy::new(flags.map(Arc::new)),
            updates: Updates::new(),
            next_ids: HashMap::default(),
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
        for job in world.spec.updates.clone() {
            world.begin_update(job);
        }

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

        let next_id = self.next_ids.entry(job.key.clone()).or_default();
        let first_id = std::mem::replace(next_id, next_id.saturating_add(wanted));
        let mut launched = 0;
        while launched < wanted {
            let takes_it = |host: &Host| host.has_room_for(needs) && host.accepts(&job, counts);
            let Some(host) = pick_host(&mut self.hosts, &mut self.random, takes_it) else {
                break;
            };
            host.allocate(needs);
            host.tasks.push(config);
            host.instance_ids.push(first_id + launched);
            host.lose_offer(Instant::now() + self.spec.offer_gap);
            host.count_instance(&job, counts);
            launched += 1;
        }

        if launched < wanted {
            let ids = first_id + launched..first_id + wanted;
            self.pending.push(PendingTasks { config, ids });
        }
        self.configs.push(job);
        launched
    }

    /// Lists an update of a job to this config as rolling. It is never run.
    fn begin_update(&mut self, job: Job) {
        let first_ids = |count: u32| {
            Vec::from_iter(count.checked_sub(1).map(|last| IdRange { first: 0, last }))
        };
        let running = self.configs.iter().rfind(|config| config.key == job.key);
        let size = self.next_ids.get(&job.key).copied().unwrap_or(0);
        let initial = running.map(|config| InstanceConfig {
            config: config.clone(),
            ids: first_ids(size),
        });
        let update = Update {
            status: UpdateStatus::RollingForward,
            initial: Vec::from_iter(initial),
            desired: Some(InstanceConfig {
                ids: first_ids(job.instances.unwrap_or(1)),
                config: job.clone(),
            }),
        };
        self.updates.insert(job.key, update);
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
            let ids = std::mem::take(&mut host.instance_ids);
            for (config, id) in std::mem::take(&mut host.tasks).into_iter().zip(ids) {
                if let Some(needs) = freed[config.index()] {
                    host.release(needs);
                    host.lose_offer(Instant::now());
                } else {
                    host.tasks.push(config);
                    host.instance_ids.push(id);
                }
            }
        }
        self.limit_counts.remove(key);
        self.next_ids.remove(key);
        self.updates.remove(key);
        self.pending
            .retain(|tasks| self.configs[tasks.config.index()].key != *key);
    }

    fn needs(&self, job: &Job) -> Needs {
        let overhead = job
            .executor
            .as_ref()
            .and_then(|name| self.policy.executors.get(name).copied());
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
            .zip(&host.instance_ids)
            .map(|(config, &id)| task_id(&self.configs[config.index()].key, id))
            .collect()
    }

    pub fn pending_jobs(&self) -> Vec<PendingJob> {
        let describe = |tasks: &PendingTasks| {
            let key = &self.configs[tasks.config.index()].key;
            PendingJob {
                name: key.to_string(),
                task_ids: tasks.ids.clone().map(|id| task_id(key, id)).collect(),
                reason: "[No host takes it]".into(),
            }
        };
        self.pending.iter().map(describe).collect()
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
        let pending = self
            .pending
            .iter()
            .flat_map(|tasks| tasks.ids.clone().map(|_| &tasks.config));
        tasks
            .chain(pending)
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

fn task_id(key: &JobKey, instance: u32) -> String {
    format!("{}-{instance}", key.parts().join("-"))
}
