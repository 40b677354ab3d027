//! Which holds count against one snapshot, and how much of each.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::keeper::LedgerCopy;
use super::ledger::Hold;
use crate::aurora::job::Job;
use crate::model::HeldDeploy;
use crate::service::View;

type Deploys = Arc<[Arc<HeldDeploy<Job>>]>;

/// What is left of each hold in one snapshot, by the hold's id. Each takes a pass over all hosts.
#[derive(Default)]
pub struct Remainders(Mutex<HashMap<String, Deploys>>);

impl View {
    /// Those that a question about `jobs` has to respect, the first to expire first. A job's own
    /// hold is not among them.
    ///
    /// `None` if one of the jobs has launched instances that this snapshot has yet to show.
    pub(in crate::service) fn held_deploys(
        &self,
        copy: &LedgerCopy,
        jobs: &[Job],
    ) -> Option<Vec<Arc<HeldDeploy<Job>>>> {
        // Another replica may have seen instances that have taken room since our snapshot.
        let counts = |hold: &&Hold| match hold
            .fulfilled_at
            .and_then(|_| copy.sightings.get(&hold.id)?.fulfilled)
        {
            Some(learnt_at) => !self.scheduler(false).is_read_after(learnt_at),
            None => hold.is_live(self.now.wall),
        };
        let own: HashSet<_> = jobs.iter().map(|job| &job.key).collect();
        let mut deploys = Vec::new();
        for hold in self.own_holds(copy).filter(counts) {
            for held in self.remainder(hold).iter() {
                // With nothing left, it still stands for quota that has yet to be read.
                let is_done = held.claim.diff.is_empty();
                match (own.contains(&held.claim.job.key), hold.fulfilled_at) {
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

    pub(super) fn remainder(&self, hold: &Hold) -> Deploys {
        let cache = || {
            self.published
                .remainders
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        // A hold changes only by losing jobs to a later one.
        let cached = cache()
            .get(&hold.id)
            .filter(|deploys| deploys.len() == hold.jobs.len())
            .cloned();
        cached.unwrap_or_else(|| {
            let scheduler = self.scheduler(false);
            let label = hold.label();
            let remainders = hold
                .jobs
                .iter()
                .map(|held| scheduler.remainder(held, label.clone(), hold.counts_claims));
            let deploys: Deploys = remainders.map(Arc::new).collect();
            cache().insert(hold.id.clone(), deploys.clone());
            deploys
        })
    }

    /// A saved cluster has one snapshot for good, so its remainders must not pile up.
    pub(super) fn forget_remainders(&self, copy: &LedgerCopy) {
        let mut cache = self
            .published
            .remainders
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        cache.retain(|id, _| copy.sightings.contains_key(id));
    }

    /// Whether the snapshot has all of a hold's instances. A list from before the hold could be of
    /// others, which have gone since.
    pub(super) fn shows_fulfilled(&self, hold: &Hold, copy: &LedgerCopy) -> bool {
        let times = copy
            .sightings
            .get(&hold.id)
            .zip(self.scheduler(false).tasks_read_at());
        let is_later = times.is_some_and(|(sighting, read_at)| sighting.granted.is_before(read_at));
        is_later
            && self
                .remainder(hold)
                .iter()
                .all(|held| held.claim.diff.is_empty())
    }
}
