//! Settles a fit without a simulation, where it has more hosts to spare than its rivals have tasks.
//!
//! Each task closes one host at most. The same margin shows that a hold stays safe.

use foldhash::HashSet;

use super::{Question, Room};
use crate::model::{Claim, Diff, HeldDeploy, JobSpec, Scheduler};

impl<Job: JobSpec> Question<'_, Job> {
    /// Counts the claims on the job's hosts. Returns false, if it takes a simulation to go on.
    pub(super) fn settle_by_count<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        diff: &Diff,
        room: &mut Room,
    ) -> bool {
        let fit = &room.fit;
        let fails = fit.failure().is_some();
        let wants_spare = self.change.rigour.spare > 0 && !fails;
        if !diff.left_pending.is_empty() || (fails && !fit.is_exact) || wants_spare {
            return false;
        }
        let rivals = self.rivals(scheduler);
        if rivals.is_empty() || diff.is_empty() {
            return true;
        }
        // A claim could use what an update frees, or use up a limit of its own job.
        let key = self.deploy.job.key();
        let has_own = key.is_complete() && rivals.iter().any(|claim| claim.job.key() == key);
        let is_related = |claim: &&Claim<Job>| scheduler.are_related(self.deploy.job, &claim.job);
        if !diff.old.is_empty() || has_own || rivals.iter().any(is_related) {
            return false;
        }

        let shares_a_host = |claim: &Claim<Job>| claim.hosts.overlaps(&fit.open_hosts);
        for claim in rivals.iter().filter(|claim| shares_a_host(claim)) {
            room.claims.add(claim.kind, claim.diff.starts());
        }
        // What a held update frees can open a host to any rival.
        let holds = self.change.held();
        let opens_hosts = holds.iter().any(|held| !held.claim.diff.old.is_empty());
        let all_tasks = tasks(&rivals);
        let competing = if opens_hosts {
            all_tasks
        } else {
            room.claims.total()
        };

        let at_risk = holds
            .iter()
            .filter(|held| opens_hosts || shares_a_host(&held.claim));
        let margins = at_risk.filter_map(|held| margin_of(held, all_tasks, diff));
        room.finding.spare_hosts =
            margins.fold(fit.spare_hosts.saturating_sub(competing), u64::min);
        room.finding.spare_hosts > 0 || competing == 0 || fails
    }

    /// The claims that count, and the holds, with nothing twice.
    pub(super) fn rivals<'s, S: Scheduler<Job = Job>>(
        &'s self,
        scheduler: &'s S,
    ) -> Vec<&'s Claim<Job>> {
        let holds = self.change.held();
        let mut rivals: Vec<_> = holds
            .iter()
            .map(|held| &held.claim)
            .filter(|claim| !claim.diff.is_empty())
            .collect();
        if self.change.rigour.counts_claims {
            let covered: HashSet<_> = holds.iter().flat_map(|held| &held.covers).collect();
            let claims = scheduler
                .claims()
                .with_ids()
                .filter(|(id, _)| !covered.contains(id));
            rivals.extend(claims.map(|(_, claim)| claim));
        }
        rivals
    }
}

pub(super) fn tasks<Job>(claims: &[&Claim<Job>]) -> u64 {
    claims
        .iter()
        .map(|claim| u64::from(claim.diff.starts()))
        .sum()
}

/// The hosts that a hold has left beside our deploy and `all_tasks`, its own among them. `None` if
/// it needs none.
pub(super) fn margin_of<Job>(held: &HeldDeploy<Job>, all_tasks: u64, ours: &Diff) -> Option<u64> {
    let own = u64::from(held.claim.diff.starts());
    let others = all_tasks - own + u64::from(ours.starts());
    (own > 0).then(|| held.spare_hosts.saturating_sub(others))
}
