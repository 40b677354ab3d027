//! What holds take of a role's quota.
//!
//! A hold shrinks by what `/state` lists, while the use of quota is read apart, and may lag.

use super::quota::total;
use crate::aurora::Aurora;
use crate::aurora::job::Job;
use crate::aurora::resources::ResourceBag;
use crate::model::{Change, Claim, Deploy, HeldDeploy, JobSpec};

/// The parts of what is held.
#[derive(Default)]
pub(super) struct HeldQuota {
    /// What the scheduler's figure does not have.
    pub unbilled: ResourceBag,
    /// What has launched since that figure was read, and so may be missing from it.
    pub just_launched: ResourceBag,
    /// The rest of updates that are under way. Aurora charges an update whole, from its start.
    pub under_way: ResourceBag,
}

impl HeldQuota {
    /// The role's use with its holds. `listed` is what its running and pending tasks are charged.
    pub fn added_to(&self, used: ResourceBag, listed: ResourceBag) -> ResourceBag {
        let by_the_scheduler = used + self.just_launched;
        let by_the_list = listed + self.under_way;
        by_the_scheduler + by_the_list.less(by_the_scheduler) + self.unbilled
    }
}

impl Aurora {
    /// `None` if the role has no hold that needs quota.
    pub(super) fn held_quota(&self, role: &str, change: &Change<'_, Job>) -> Option<HeldQuota> {
        let mut quota = None;
        for held in change
            .held()
            .iter()
            .filter(|held| held.claim.job.key.role == role && self.is_charged(&held.claim.job))
        {
            self.add_held(held, quota.get_or_insert_default());
        }
        quota
    }

    fn add_held(&self, held: &HeldDeploy<Job>, quota: &mut HeldQuota) {
        let Claim { job, diff, .. } = &held.claim;
        let snapshot = &self.snapshot;
        let waiting = held.covers.iter().filter_map(|claim| {
            snapshot
                .details
                .instances
                .unsettled
                .waiting
                .get(claim.index())
        });
        let pending: u64 = waiting.map(|waiting| waiting.pending.len() as u64).sum();
        let credit = total(&self.replaced_tasks(
            &Deploy {
                job,
                size: job.size(),
            },
            diff,
        ));
        let to_come = job
            .resources
            .times(u64::from(diff.starts()).saturating_sub(pending))
            .less(credit);

        let mut tasks = snapshot.tasks_of(&job.key);
        tasks.retain(|task| snapshot.configs()[task.config].has_amounts_of(job));
        let recent = tasks
            .iter()
            .filter(|task| snapshot.movement.unbilled.contains(&task.host))
            .count();
        let update = snapshot
            .details
            .updates
            .get(&job.key)
            .and_then(|update| update.desired.as_ref());
        let has_begun = update.is_some_and(|desired| desired.config.has_amounts_of(job));
        // If all its tasks are newer than the figure, so may the update be.
        if has_begun && (recent == 0 || recent < tasks.len()) {
            quota.under_way = quota.under_way + to_come;
        } else {
            quota.unbilled = quota.unbilled + to_come;
            quota.just_launched = quota.just_launched + job.resources.times(recent as u64);
        }
    }
}
