//! The doubts that take the proof from a yes, and leave the yes.

use super::{Offers, Outlook, beyond_telling, updates};
use crate::aurora::Aurora;
use crate::aurora::job::{Job, SlaPolicy};
use crate::aurora::snapshot::{Source, Trust};
use crate::model::{Change, Deadline, Doubt, Uncertainty, Unproved};

impl Aurora {
    /// `outlook` has all the graver doubts come true.
    pub(super) fn doubts_about_a_proof(
        &self,
        change: &Change<'_, Job>,
        outlook: Outlook,
    ) -> Option<Doubt<Self>> {
        let asks_coordinator =
            |job: &Job| job.is_sla_aware && job.sla == Some(SlaPolicy::Coordinator);
        let reason = if updates(change).any(|job| self.assumes_update(job) || self.guesses_ids(job))
        {
            Unproved::AssumedUpdate
        } else if updates(change).any(|job| asks_coordinator(job) && self.is_running(job)) {
            Unproved::Coordinator
        } else if self.launches_may_exhaust_quota(change) {
            Unproved::RecentChanges
        } else {
            return self.recent_changes(change, outlook);
        };
        Some(beyond_telling(Uncertainty::Unproved(reason)))
    }

    /// Whether a deploy of this job would be an update, of which the scheduler keeps something from
    /// us.
    pub fn assumes_update(&self, job: &Job) -> bool {
        let is_off = |&source: &Source| self.trust(source) == Trust::Off;
        let may_run = self.is_running(job) || self.trust(Source::State) != Trust::Fresh;
        job.key.is_complete() && may_run && Source::OF_UPDATES.iter().any(is_off)
    }

    fn guesses_ids(&self, job: &Job) -> bool {
        job.digest.is_some() && self.instances_of(job).is_some_and(|known| known.has_guess)
    }

    fn recent_changes(
        &self,
        change: &Change<'_, Job>,
        mut outlook: Outlook,
    ) -> Option<Doubt<Self>> {
        let snapshot = &self.snapshot;
        let movement = &snapshot.movement;
        let fears_drains = movement.idle_hosts_may_drain && snapshot.idle_agents > 0;
        let has_limits = change.drains
            || change
                .deploys
                .iter()
                .any(|deploy| deploy.job.has_limits() && deploy.job.key.is_complete());
        outlook.fears_launches = has_limits && !movement.launched.is_empty();
        if !(fears_drains || outlook.fears_launches) {
            return None;
        }

        let is_countable =
            outlook.trusts_tasks && outlook.trusts_ids && outlook.offers != Offers::HeldAndBusy;
        let mut hosts = snapshot.carried_offers;
        if fears_drains {
            outlook.offers = Offers::HeldAndBusy;
            hosts += snapshot.idle_agents;
        }
        let mut doubt = self.doubt(Uncertainty::Unproved(Unproved::RecentChanges), outlook);
        if let (Some(feared), [deploy], true) = (&doubt.if_true, change.deploys, is_countable) {
            let unseen = feared.unseen_instances(deploy.job).len() as u64;
            for limit in self
                .filter(deploy.job, Deadline::NONE)
                .limits
                .iter()
                .filter(|_| unseen > 0)
            {
                // The first may fill a value that was all but full.
                hosts += limit.hosts_shut_by(unseen + u64::from(limit.most));
            }
            doubt.hosts_at_stake = Some(hosts);
        }
        Some(doubt)
    }
}
