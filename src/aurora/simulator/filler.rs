//! Made-up jobs of all sizes, no two of one shape, so that hosts end up partly used and all
//! different.
//!
//! The examples in the docs depend on the order in which random numbers are drawn here.

use fastrand::Rng;

use super::host::Host;
use crate::aurora::job::{Constraint, DEFAULT_EXECUTOR, Job, Test};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::model::JobKey;

const ROLES: [&str; 6] = ["ads", "analytics", "batch", "media", "search", "tools"];

/// How much to make up.
#[derive(Clone, Copy, Default)]
pub struct Filler {
    pub jobs: u32,
    /// About so many in all. Never fewer than `jobs`.
    pub tasks: u32,
}

impl Filler {
    pub fn make_jobs(self, hosts: &[Host], random: &mut Rng) -> Vec<Job> {
        let has_racks = hosts.iter().take(100).all(|host| host.has("rack"));
        let sizes = self.sizes(random);

        let mut jobs = Vec::new();
        for (number, instances) in sizes.into_iter().enumerate() {
            let constraints = random_limits(instances, hosts.len() as u32, has_racks, random);
            let resources = ResourceBag::from_fn(|resource| random_amount(resource, random));
            let cpus = f64::from(random.u32(10..350)) / 100.0;
            let mut job = Job {
                key: JobKey {
                    role: ROLES[number % ROLES.len()].into(),
                    environment: "prod".into(),
                    name: format!("job{number}"),
                },
                instances: Some(instances),
                resources,
                executor: Some(DEFAULT_EXECUTOR.into()),
                constraints,
                ..Job::default()
            };
            job.set_cpus(cpus);
            jobs.push(job);
        }
        jobs
    }

    /// Each job gets one instance, and a share of the rest by a weight that makes a few jobs large.
    ///
    /// The running total is rounded, rather than each size, so that errors do not add up: shares of
    /// 1.4, 1.4 and 1.4 become 1, 2 and 1.
    fn sizes(self, random: &mut Rng) -> Vec<u32> {
        let weights: Vec<f64> = (0..self.jobs)
            .map(|_| 0.02 + random.f64().powi(4))
            .collect();
        let total_weight: f64 = weights.iter().sum();
        let tasks_per_weight = f64::from(self.tasks - self.jobs) / total_weight;

        let mut sizes = Vec::new();
        let mut exact_total = 0.0;
        let mut rounded_total = 0;
        for weight in weights {
            exact_total += 1.0 + weight * tasks_per_weight;
            let size = (exact_total.round() as u32)
                .saturating_sub(rounded_total)
                .max(1);
            rounded_total += size;
            sizes.push(size);
        }
        sizes
    }
}

/// Half of the jobs limit `host` and a quarter limit `rack`, where the cluster allows it.
fn random_limits(instances: u32, hosts: u32, has_racks: bool, random: &mut Rng) -> Vec<Constraint> {
    let limit = |name: &str, most: u32| Constraint {
        name: name.into(),
        test: Test::Limit(most as i32),
    };
    let wants_host_limit = random.bool();
    let wants_rack_limit = random.u8(..4) == 0;

    let mut limits = Vec::new();
    if wants_host_limit && instances < hosts / 4 {
        limits.push(limit("host", 1));
    }
    if wants_rack_limit && has_racks {
        limits.push(limit("rack", 2 + instances * 120 / hosts));
    }
    limits
}

fn random_amount(resource: ResourceType, random: &mut Rng) -> u64 {
    match resource {
        ResourceType::Ram => random.u64(256..12_288),
        ResourceType::Disk => random.u64(512..40_960),
        ResourceType::Ports => random.u64(0..4),
        ResourceType::Cpus | ResourceType::Gpus | ResourceType::Ips => 0,
    }
}
