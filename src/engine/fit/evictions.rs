//! Claims, for a deploy that may preempt.
//!
//! The simulation knows no evictions. But the scheduler keeps a victim's room for the task that
//! evicted it, and a claim that the job could evict in its turn is harmless. Each other claim is
//! taken to spoil as many places as a task of its size can.

use std::cmp::Reverse;

use itertools::Itertools;

use super::margin::{margin_of, tasks};
use super::{Question, Room};
use crate::engine::decide::Finding;
use crate::engine::evacuate::{Claimant, Obstruction};
use crate::model::{
    Cause, Claim, ClaimKind, Deadline, Diff, Fit, GroupId, JobSpec, Scheduler, Simulation, Task,
};

impl<Job: JobSpec> Question<'_, Job> {
    /// For a deploy that needs evictions even without claims.
    pub(super) fn allow_for_claims_with_evictions<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        diff: &Diff,
        room: &mut Room,
    ) {
        if room.finding.failure.is_some() {
            return;
        }
        // Nothing shows that the job's own pending instances will find a place.
        room.left_pending = diff
            .left_pending
            .iter()
            .map(|&(_, count)| u64::from(count))
            .sum();
        if room.left_pending > 0 {
            room.shortfall = room.left_pending;
            room.finding = Finding::new(Some(Cause::Capacity), false);
            return;
        }
        let lasting = self.lasting_claims(scheduler, diff);
        let mut spoilt = 0;
        for claim in &lasting {
            room.claims.add(claim.kind, claim.diff.starts());
            spoilt += self.places_spoilt(scheduler, claim, &room.fit);
        }
        let starts = u64::from(diff.starts());
        let spare = u64::from(self.change.rigour.spare);
        let short_of = |wanted: u64| {
            (wanted + spoilt)
                .saturating_sub(room.fit.end.guaranteed)
                .min(wanted)
        };
        room.shortfall = short_of(starts + spare);
        if short_of(starts) == 0 {
            room.spare_missing = room.shortfall;
        }
        let obstruction = Obstruction {
            claimants: if room.shortfall > 0 {
                self.describe(&lasting)
            } else {
                Vec::new()
            },
            is_race: false,
            endangered: self.endangered(scheduler, diff, &lasting),
        };
        if room.shortfall == 0 && obstruction.endangered.is_empty() {
            room.finding.is_proved = lasting.is_empty() || diff.old.is_empty();
            return;
        }
        room.finding = Finding::new(Some(Cause::Capacity), true);
        room.obstruction = (!lasting.is_empty()).then_some(obstruction);
    }

    /// For a deploy that only claims stand in the way of: it succeeds if it may evict them, or
    /// enough else.
    pub(super) fn evict_claims<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        diff: &Diff,
        room: &mut Room,
    ) {
        let lasting = self.lasting_claims(scheduler, diff);
        let spoilt: u64 = lasting
            .iter()
            .map(|claim| self.places_spoilt(scheduler, claim, &room.fit))
            .sum();
        let with_evictions = room
            .fit
            .preemption
            .as_ref()
            .map_or(0, |preemption| preemption.fits);
        let wanted = u64::from(diff.starts()) + u64::from(self.change.rigour.spare);
        let has_enough = room.fit.running == 0 && with_evictions >= wanted + spoilt;
        let has_no_rival = lasting.is_empty() && room.fit.end.guaranteed >= wanted;
        let spares_holds = self.endangered(scheduler, diff, &lasting).is_empty();
        if room.left_pending == 0 && spares_holds && (has_no_rival || has_enough) {
            room.spare_missing = 0;
            room.finding = Finding::new(None, true);
            room.shortfall = 0;
            room.obstruction = None;
        }
    }

    /// The claims that it may not evict, on the job's hosts or in the room that it frees.
    fn lasting_claims<'s, S: Scheduler<Job = Job>>(
        &'s self,
        scheduler: &'s S,
        diff: &Diff,
    ) -> Vec<&'s Claim<Job>> {
        let job = self.deploy.job;
        let is_safe = |claim: &&Claim<Job>| {
            claim.kind == ClaimKind::Held
                || claim.job.key() == job.key()
                || !scheduler.may_evict(job, &claim.job)
        };
        let claims: Vec<_> = self.rivals(scheduler).into_iter().filter(is_safe).collect();
        let jobs: Vec<_> = claims.iter().map(|claim| &claim.job).chain([job]).collect();
        let Ok(mut simulation) = scheduler.simulation(&jobs, Deadline::NONE) else {
            return claims;
        };
        for task in diff.stops() {
            simulation.stop(task);
        }

        let own = GroupId::new(claims.len());
        let competes = |&(number, claim): &(usize, &Claim<Job>)| {
            let mut hosts = claim.hosts.iter(scheduler.hosts().len());
            let takes_freed_room =
                |task: Task| simulation.room(GroupId::new(number), task.host) > 0;
            hosts.any(|host| simulation.admits(own, host)) || diff.stops().any(takes_freed_room)
        };
        claims
            .into_iter()
            .enumerate()
            .filter(competes)
            .map(|(_, claim)| claim)
            .collect()
    }

    fn places_spoilt<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        claim: &Claim<Job>,
        fit: &Fit,
    ) -> u64 {
        let takes = scheduler.needs(&claim.job);
        let each = fit
            .needs
            .iter()
            .map(|(name, need)| takes.get(name).div_ceil(need));
        each.max().unwrap_or(0).max(1) * u64::from(claim.diff.starts())
    }

    /// A deploy that preempts may take any room, so a hold on its hosts is safe only by its margin.
    fn endangered<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        diff: &Diff,
        lasting: &[&Claim<Job>],
    ) -> Vec<Claimant> {
        let all_tasks = tasks(&self.rivals(scheduler));
        let holds = self.change.held().iter();
        let competing = holds.filter(|held| {
            lasting
                .iter()
                .any(|&claim| std::ptr::eq(claim, &held.claim))
        });
        let without_margin = competing.filter(|held| margin_of(held, all_tasks, diff) == Some(0));
        self.describe(&without_margin.map(|held| &held.claim).collect_vec())
    }

    fn describe(&self, claims: &[&Claim<Job>]) -> Vec<Claimant> {
        let describe = |&claim: &&Claim<Job>| {
            let held = self
                .change
                .held()
                .iter()
                .find(|held| std::ptr::eq(claim, &held.claim));
            Claimant {
                job: claim.job.key().to_string(),
                kind: claim.kind,
                tasks: claim.diff.starts().into(),
                is_ignored: false,
                hold: held.map(|held| held.hold.clone()),
            }
        };
        claims
            .iter()
            .map(describe)
            .sorted_by_key(|claimant| Reverse(claimant.tasks))
            .collect()
    }
}
