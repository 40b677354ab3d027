//! A stand-in scheduler over virtual pools, for the demo, tests and benchmarks. It uses none of the
//! rules that it is there to test.

mod filler;
mod host;
mod replies;
mod server;
mod spec;
mod world;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub use server::Misbehaviour;
use spec::Spec;
use world::World;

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
        let file = document::parse(pools.as_ref())?;
        let spec = Spec::read(&Field::root(&file))?;
        let world = World::new(spec)?;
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
        let file = document::parse(job.as_bytes())?;
        let job = spec::read_job(&Field::root(&file))?;
        Ok(lock(&self.world).launch(job))
    }

    /// Stops the job `role/environment/name`.
    pub fn kill(&self, job: &str) {
        let key = JobKey::from_path(job).unwrap_or_default();
        lock(&self.world).kill(&key);
    }

    /// Makes the scheduler that was started `leader`-th the leader, or none. A new leader starts
    /// with no offers.
    pub fn elect(&self, leader: Option<usize>) {
        let mut world = lock(&self.world);
        let until = Instant::now() + world.spec.offer_gap;
        for host in &mut world.hosts {
            host.lose_offer(until);
        }
        lock(&self.election).leader = leader;
    }

    /// Makes the leader answer `path`, such as `/offers`, badly or, with `None`, well again.
    pub fn misbehave(&self, path: &str, how: Option<Misbehaviour>) {
        let misbehaviours = &mut lock(&self.election).misbehaviours;
        if let Some(how) = how {
            misbehaviours.insert(path.to_owned(), how);
        } else {
            misbehaviours.remove(path);
        }
    }

    /// What the leader answers at `path` now. `request` is the body of a POST.
    pub fn reply(&self, path: &str, request: &[u8]) -> Option<String> {
        replies::reply(&lock(&self.world), path, request)
    }
}
