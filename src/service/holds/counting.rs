//! Which holds count against one snapshot, and how much of each.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::keeper::LedgerCopy;
use super::ledger::Hold;
use crate::model::{HeldDeploy, JobSpec};
use crate::service::View;
use crate::service::schedulers::{Served, with_scheduler};

type Deploys<Job> = Arc<[Arc<HeldDeploy<Job>>]>;

/// What is left of each hold in one snapshot, by the hold's id. Each takes a pass over all hosts.
pub struct Remainders<Job>(Mutex<HashMap<String, Deploys<Job>>>);

impl<Job> Default for Remainders<Job> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Job> Remainders<Job> {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Deploys<Job>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl View {
    /// Those that a question about `jobs` has to respect, the first to expire first. A job's own
    /// hold is not among them.
    ///
    /// `None` if one of the jobs has launched instances that this snapshot has yet to show.
    pub(in crate::service) fn held_deploys<S: Served>(
        &self,
        copy: &LedgerCopy,
        jobs: &[S::Job],
    ) -> Option<Vec<Arc<HeldDeploy<S::Job>>>> {
        let scheduler: S = self.scheduler(false).ok()?;
        // Another replica may have seen instances that have taken room since our snapshot.
        let counts = |hold: &&Hold| match hold
            .fulfilled_at
            .and_then(|_| copy.sightings.get(&hold.id)?.fulfilled)
        {
            Some(learnt_at) => !scheduler.is_read_after(learnt_at),
            None => hold.is_live(self.now.wall),
        };
        let own: HashSet<_> = jobs.iter().map(JobSpec::key).collect();
        let mut deploys = Vec::new();
        for hold in self.own_holds(copy).filter(counts) {
            for held in self.remainder::<S>(hold)?.iter() {
                // With nothing left, it still stands for quota that has yet to be read.
                let is_done = held.claim.diff.is_empty();
                match (own.contains(held.claim.job.key()), hold.fulfilled_at) {
                    (true, Some(_)) if !is_done => return None,
                    (true, None) if !is_done => {}
                    _ => deploys.push(held.clone()),
                }
            }
        }
        Some(deploys)
    }

    pub(super) fn own_holds<'a>(&self, copy: &'a LedgerCopy) -> impl Iterator<Item = &'a Hold> {
        copy.ledger
            .holds
            .iter()
            .filter(|hold| hold.cluster == self.cluster.name() && hold.is_kept(self.now.wall))
    }

    fn remainder<S: Served>(&self, hold: &Hold) -> Option<Deploys<S::Job>> {
        let cache = &self.current::<S>().ok()?.remainders;
        // A hold changes only by losing jobs to a later one.
        let cached = cache
            .lock()
            .get(&hold.id)
            .filter(|deploys| deploys.len() == hold.jobs.len())
            .cloned();
        if cached.is_some() {
            return cached;
        }
        let scheduler: S = self.scheduler(false).ok()?;
        let label = hold.label();
        let remainders = hold
            .jobs
            .iter()
            .filter_map(|held| scheduler.remainder(held, label.clone(), hold.counts_claims));
        let deploys: Deploys<S::Job> = remainders.map(Arc::new).collect();
        cache.lock().insert(hold.id.clone(), deploys.clone());
        Some(deploys)
    }

    /// How many instances a hold has yet to launch.
    pub(super) fn remaining(&self, hold: &Hold) -> u64 {
        with_scheduler!(self.flavour(), S => {
            let deploys = self.remainder::<S>(hold).unwrap_or_default();
            deploys.iter().map(|held| u64::from(held.claim.diff.starts())).sum()
        })
    }

    /// Works out the remainders, so that no request has to. A saved cluster has one snapshot for
    /// good, so those of holds that have ended must not pile up.
    pub(super) fn refresh_remainders(&self, copy: &LedgerCopy) {
        with_scheduler!(self.flavour(), S => {
            if let Ok(current) = self.current::<S>() {
                current.remainders.lock().retain(|id, _| copy.sightings.contains_key(id));
            }
            self.held_deploys::<S>(copy, &[]);
        });
    }

    /// Whether the snapshot has all of a hold's instances. A list from before the hold could be of
    /// others, which have gone since.
    pub(super) fn shows_fulfilled(&self, hold: &Hold, copy: &LedgerCopy) -> bool {
        with_scheduler!(self.flavour(), S => {
            let read_at = self.scheduler::<S>(false).ok().and_then(|scheduler| Served::tasks_read_at(&scheduler));
            let times = copy.sightings.get(&hold.id).zip(read_at);
            let is_later = times.is_some_and(|(sighting, read_at)| sighting.granted.is_before(read_at));
            is_later && self.remainder::<S>(hold).is_some_and(|deploys| deploys.iter().all(|held| held.claim.diff.is_empty()))
        })
    }
}
