//! A virtual cluster. It places tasks in its own plain way, so that the engine can be tested against it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::spec::Spec;
use crate::aurora::job::{Constraint, DEDICATED, DEFAULT_EXECUTOR, Job, Test};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Mode, PendingJob, Policy, Tiers};
use crate::document::{Error, Result};
use crate::model::JobKey;
use crate::model::{ConfigId, Selector, resource};

pub struct Host {
    pub agent_id: String,
    pub hostname: String,
    pub attributes: Vec<(String, String)>,
    pub free: ResourceBag,
    pub revocable_cpus: u64,
    pub mode: Option<Mode>,
    /// Indexes into [`World::configs`].
    pub tasks: Vec<ConfigId>,
    /// Counts the times that its offer was used or lost.
    generation: u32,
    first_offered: Instant,
    hold_time: Duration,
}

pub struct World {
    pub spec: Spec,
    pub hosts: Vec<Host>,
    pub configs: Vec<Job>,
    pub pending: Vec<PendingJob>,
    pub tiers: Tiers,
    /// How many instances each job has on each (attribute, value) that it limits.
    counts: HashMap<JobKey, HashMap<(String, String), i32>>,
    random: fastrand::Rng,
}

impl Host {
    fn values(&self, name: &str) -> impl Iterator<Item = &String> {
        self.attributes
            .iter()
            .filter(move |(other, _)| other == name)
            .map(|(_, value)| value)
    }

    fn matches(&self, selector: &Selector) -> bool {
        selector
            .terms
            .iter()
            .all(|(name, wanted)| match name.as_str() {
                Selector::HOSTNAME => wanted.contains(&self.hostname),
                name => self.values(name).any(|value| wanted.contains(value)),
            })
    }

    /// The scheduler holds an offer for a while, declines it, and gets a new one after a gap.
    pub fn offer_id(&self, now: Instant, gap: Duration) -> Option<String> {
        let (elapsed, cycle) = (
            now.checked_duration_since(self.first_offered)?.as_nanos(),
            (self.hold_time + gap).as_nanos(),
        );
        let is_full = self.revocable_cpus == 0
            && self.free[ResourceType::Cpus] < 10
            && self.free[ResourceType::Ram] < 32;
        let is_held = elapsed % cycle < self.hold_time.as_nanos();
        (is_held && !is_full)
            .then(|| format!("{}-O{}.{}", self.agent_id, self.generation, elapsed / cycle))
    }

    pub fn lose_offer(&mut self, until: Instant) {
        (self.generation, self.first_offered) = (self.generation + 1, until);
    }
}

impl World {
    pub fn new(spec: Spec) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(spec.seed);
        let master = format!(
            "{:08x}-0000-4000-8000-{:012x}",
            random.u32(..),
            random.u64(..1 << 48)
        );
        let mut hosts = Vec::new();
        for (pool, index) in spec
            .pools
            .iter()
            .flat_map(|pool| (0..pool.count).map(move |index| (pool, index)))
        {
            hosts.push(Host {
                agent_id: format!("{master}-S{}", hosts.len()),
                hostname: format!("{}.example.net", pool.host(index)),
                attributes: pool.attributes_of(index),
                free: ResourceBag::from(&pool.resources),
                revocable_cpus: pool.resources.get(resource::REVOCABLE_CPUS),
                mode: None,
                tasks: Vec::new(),
                generation: 0,
                first_offered: Instant::now(),
                hold_time: spec.offer_hold_time.mul_f64(1.0 + random.f64() / 5.0),
            });
        }
        // Aurora lists its offers in no particular order.
        random.shuffle(&mut hosts);
        let (configs, pending, tiers, counts) = Default::default();
        let mut world = Self {
            spec,
            hosts,
            configs,
            pending,
            tiers,
            counts,
            random,
        };

        // Tasks land on a host before it starts to drain, and have all left one that is drained.
        world.enter_maintenance(|mode| mode == Mode::Drained)?;
        for job in [world.spec.jobs.clone(), world.filler()].concat() {
            world.launch(job);
        }
        world.enter_maintenance(|mode| mode != Mode::Drained)?;
        let now = Instant::now();
        world
            .hosts
            .iter_mut()
            .for_each(|host| (host.generation, host.first_offered) = (0, now));
        Ok(world)
    }

    fn enter_maintenance(&mut self, wanted: impl Fn(Mode) -> bool) -> Result<()> {
        for (mode, selector) in self
            .spec
            .maintenance
            .iter()
            .filter(|(mode, _)| wanted(*mode))
        {
            let mut chosen = self
                .hosts
                .iter_mut()
                .filter(|host| host.matches(selector))
                .peekable();
            chosen
                .peek()
                .ok_or_else(|| Error::invalid(&selector.path, "matches no host"))?;
            chosen.for_each(|host| host.mode = host.mode.or(Some(*mode)));
        }
        Ok(())
    }

    /// Jobs of all sizes, no two of one shape, so that hosts end up partly used and all different.
    fn filler(&mut self) -> Vec<Job> {
        const ROLES: [&str; 6] = ["ads", "analytics", "batch", "media", "search", "tools"];
        let ((jobs, tasks), random) = (self.spec.filler, &mut self.random);
        let weights: Vec<f64> = (0..jobs).map(|_| 0.02 + random.f64().powi(4)).collect();
        let (per_weight, mut due, mut given) = (
            f64::from(tasks - jobs) / weights.iter().sum::<f64>(),
            0.0,
            0,
        );
        let job = |(number, weight): (usize, &f64)| {
            due += 1.0 + weight * per_weight;
            let instances = (due.round() as u32).saturating_sub(given).max(1);
            given += instances;
            let limit = |name: &str, most: u32| Constraint {
                name: name.into(),
                test: Test::Limit(most as i32),
            };
            let hosts = self.hosts.len() as u32;
            let has_racks = self
                .hosts
                .iter()
                .take(100)
                .all(|host| host.values("rack").next().is_some());
            let limits = [
                (random.bool() && instances < hosts / 4).then(|| limit("host", 1)),
                (random.u8(..4) == 0 && has_racks)
                    .then(|| limit("rack", 2 + instances * 120 / hosts)),
            ];
            let mut job = Job {
                key: JobKey {
                    role: ROLES[number % ROLES.len()].into(),
                    environment: "prod".into(),
                    name: format!("job{number}"),
                },
                instances: Some(instances),
                executor: Some(DEFAULT_EXECUTOR.into()),
                constraints: limits.into_iter().flatten().collect(),
                ..Job::default()
            };
            job.resources = ResourceBag::from_fn(|resource| match resource {
                ResourceType::Ram => random.u64(256..12_288),
                ResourceType::Disk => random.u64(512..40_960),
                ResourceType::Ports => random.u64(0..4),
                ResourceType::Cpus | ResourceType::Gpus | ResourceType::Ips => 0,
            });
            job.set_cpus(f64::from(random.u32(10..350)) / 100.0);
            job
        };
        weights.iter().enumerate().map(job).collect()
    }

    /// Places each instance on a random host that takes it. Those that find none are pending. Returns how many ran.
    pub fn launch(&mut self, job: Job) -> u32 {
        let (config, wanted) = (
            ConfigId::new(self.configs.len()),
            job.instances.unwrap_or(1),
        );
        let (needs, revocable_cpus) = self.needs(&job);
        let counts = self.counts.entry(job.key.clone()).or_default();
        let mut launched = 0;
        while launched < wanted {
            let takes = |&index: &usize| {
                let host = &self.hosts[index];
                needs.less(host.free).is_zero()
                    && revocable_cpus <= host.revocable_cpus
                    && accepts(host, &job, counts)
            };
            let start = self.random.usize(..self.hosts.len());
            let Some(index) = (start..self.hosts.len()).chain(0..start).find(takes) else {
                break;
            };
            let host = &mut self.hosts[index];
            (host.free, host.revocable_cpus) =
                (host.free.less(needs), host.revocable_cpus - revocable_cpus);
            host.tasks.push(config);
            host.lose_offer(Instant::now() + self.spec.offer_gap);
            for Constraint { name, .. } in job
                .constraints
                .iter()
                .filter(|constraint| matches!(constraint.test, Test::Limit(_)))
            {
                host.values(name).for_each(|value| {
                    *counts.entry((name.clone(), value.clone())).or_default() += 1
                });
            }
            launched += 1;
        }
        if launched < wanted {
            let task_ids = (launched..wanted)
                .map(|instance| task_id(&job.key, instance as usize))
                .collect();
            self.pending.push(PendingJob {
                name: job.key.to_string(),
                task_ids,
                reason: "[No host takes it]".into(),
            });
        }
        self.configs.push(job);
        launched
    }

    /// Stops every instance of a job.
    pub fn kill(&mut self, key: &JobKey) {
        let freed: Vec<_> = self
            .configs
            .iter()
            .map(|config| (config.key == *key).then(|| self.needs(config)))
            .collect();
        for host in &mut self.hosts {
            let stopped: Vec<_> = host
                .tasks
                .extract_if(.., |config| freed[config.index()].is_some())
                .collect();
            for (needs, revocable_cpus) in stopped
                .into_iter()
                .filter_map(|config| freed[config.index()])
            {
                (host.free, host.revocable_cpus) =
                    (host.free + needs, host.revocable_cpus + revocable_cpus);
                host.lose_offer(Instant::now());
            }
        }
        self.counts.remove(key);
        self.pending.retain(|job| job.name != key.to_string());
    }

    /// Of ordinary resources, and of revocable cpus.
    fn needs(&self, job: &Job) -> (ResourceBag, u64) {
        let overhead = job
            .executor
            .as_ref()
            .and_then(|name| Policy::default().executors.remove(name));
        let needs = job.resources + overhead.unwrap_or_default();
        match self.tiers.of(job) {
            Some(tier) if tier.revocable => {
                (needs.with(ResourceType::Cpus, 0), needs[ResourceType::Cpus])
            }
            _ => (needs, 0),
        }
    }

    pub fn maintenance(&self) -> BTreeMap<String, (Mode, Vec<String>)> {
        let entry = |host: &Host| {
            let ids = host
                .tasks
                .iter()
                .enumerate()
                .map(|(number, &config)| task_id(&self.configs[config.index()].key, number));
            // Like Aurora, leave out a draining host that has no tasks.
            let mode = host
                .mode
                .filter(|&mode| mode != Mode::Draining || !host.tasks.is_empty())?;
            Some((host.hostname.clone(), (mode, ids.collect())))
        };
        self.hosts.iter().filter_map(entry).collect()
    }

    pub fn quota_used(&self, role: &str) -> ResourceBag {
        let is_charged = |job: &Job| {
            job.key.role == role && self.tiers.of(job).is_some_and(|tier| tier.needs_quota(job))
        };
        let charges: Vec<_> = self
            .configs
            .iter()
            .map(|job| is_charged(job).then_some(job.resources))
            .collect();
        self.hosts
            .iter()
            .flat_map(|host| &host.tasks)
            .filter_map(|&config| charges[config.index()])
            .sum()
    }
}

fn accepts(host: &Host, job: &Job, counts: &HashMap<(String, String), i32>) -> bool {
    let satisfies = |Constraint { name, test }: &Constraint| match test {
        Test::Values { values, negated } => {
            host.values(name).any(|value| values.contains(value)) != *negated
        }
        Test::Limit(most) => {
            let has_room =
                |value: &String| counts.get(&(name.clone(), value.clone())).unwrap_or(&0) < most;
            host.values(name).next().is_some() && host.values(name).all(has_room)
        }
    };
    matches!(host.mode, None | Some(Mode::Scheduled))
        && (job.is_dedicated() || host.values(DEDICATED).next().is_none())
        && job.constraints.iter().all(satisfies)
}

fn task_id(key: &JobKey, instance: usize) -> String {
    format!("{}-{instance}", key.parts().join("-"))
}
