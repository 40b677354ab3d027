//! A stand-in scheduler over virtual pools, for the demo, tests and benchmarks. It uses none of the rules that it is there to test.

mod server;
mod spec;
mod world;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use server::Misbehaviour;
use spec::Spec;
use world::{Host, World};

use crate::aurora::snapshot::{Maintenance, Offer};
use crate::aurora::virtual_hosts::entries;
use crate::aurora::wire;
use crate::document::{self, Field};
use crate::model::JobKey;

/// A virtual cluster and its schedulers. Clones share them.
#[derive(Clone)]
pub struct Simulator {
    world: Arc<Mutex<World>>,
    election: Arc<Mutex<Election>>,
}

#[derive(Default)]
struct Election {
    schedulers: Vec<SocketAddr>,
    leader: Option<usize>,
    misbehaviours: BTreeMap<String, Misbehaviour>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Simulator {
    /// Builds the cluster that a pools file describes.
    pub fn new(pools: impl AsRef<[u8]>) -> anyhow::Result<Self> {
        let world = World::new(Spec::read(&Field::root(&document::parse(pools.as_ref())?))?)?;
        let election = Election {
            leader: Some(0),
            ..Election::default()
        };
        Ok(Self {
            world: Arc::new(Mutex::new(world)),
            election: Arc::new(Mutex::new(election)),
        })
    }

    /// Launches a job, and returns how many of its instances found a place.
    pub fn launch(&self, job: &str) -> anyhow::Result<u32> {
        let job = spec::read_job(&Field::root(&document::parse(job.as_bytes())?))?;
        Ok(lock(&self.world).launch(job))
    }

    /// Stops the job `role/environment/name`.
    pub fn kill(&self, job: &str) {
        lock(&self.world).kill(&JobKey::from_path(job).unwrap_or_default());
    }

    /// Makes the scheduler that was started `leader`-th the leader, or none. A new leader starts with no offers.
    pub fn elect(&self, leader: Option<usize>) {
        let mut world = lock(&self.world);
        let until = Instant::now() + world.spec.offer_gap;
        world
            .hosts
            .iter_mut()
            .for_each(|host| host.lose_offer(until));
        lock(&self.election).leader = leader;
    }

    /// Makes the leader answer `path`, such as `/offers`, badly or, with `None`, well again.
    pub fn misbehave(&self, path: &str, how: Option<Misbehaviour>) {
        let misbehaviours = &mut lock(&self.election).misbehaviours;
        misbehaviours.remove(path);
        misbehaviours.extend(how.map(|how| (path.to_owned(), how)));
    }

    /// What the leader answers at `path` now. `request` is the body of a POST.
    pub fn reply(&self, path: &str, request: &[u8]) -> Option<String> {
        fn attributes(host: &Host) -> impl Iterator<Item = (&str, &str)> {
            host.attributes
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()))
        }
        let world = lock(&self.world);
        Some(match path.strip_prefix('/')? {
            "offers" => {
                let (mut offers, now) = (wire::offers::Writer::new(), Instant::now());
                for host in &world.hosts {
                    let Some(id) = host.offer_id(now, world.spec.offer_gap) else {
                        continue;
                    };
                    let offer = Offer {
                        id: &id,
                        entries: entries(host.free, host.revocable_cpus),
                        unavailable_from: None,
                    };
                    offers.push(&host.agent_id, &host.hostname, attributes(host), offer);
                }
                offers.finish()
            }
            "agents" => {
                let mut page = wire::agents::Writer::new();
                world.hosts.iter().for_each(|host| {
                    page.push(&host.agent_id, &host.hostname, host.mode, attributes(host))
                });
                page.finish()
            }
            "state" => {
                let tasks = world
                    .hosts
                    .iter()
                    .map(|host| (host.agent_id.as_str(), &host.tasks[..]));
                let data: String = "./run --secret hunter2 "
                    .chars()
                    .cycle()
                    .take(world.spec.executor_data_bytes)
                    .collect();
                wire::state::write(&world.configs, tasks, &data)
            }
            "maintenance" => wire::maintenance::write(&Maintenance {
                hosts: world.maintenance(),
            }),
            "tiers" => wire::tiers::write(&world.tiers),
            "pendingtasks" => wire::pending::write(&world.pending),
            "quotas" => {
                wire::quotas::write(world.spec.quotas.iter().map(|(role, &limit)| (role, limit)))
            }
            wire::quotas::GET_QUOTA => {
                let request: serde_json::Value = serde_json::from_slice(request).ok()?;
                let role = request["ownerRole"].as_str()?;
                wire::quotas::write_role(
                    world.spec.quotas.get(role).copied().unwrap_or_default(),
                    world.quota_used(role),
                )
            }
            _ => return None,
        })
    }
}
