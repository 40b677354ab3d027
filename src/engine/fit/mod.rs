//! Whether one job's deploy completes.
//!
//! The scheduler's own count settles most questions. Only where a claim could tip the balance, or
//! the count errs low, does it take a simulation.

mod evictions;
mod margin;

use super::decide::{Decision, Finding, decide};
use super::evacuate::{Detail, Obstruction, evacuate};
use super::scenario::Scenario;
use crate::model::{
    Admission, Change, ClaimCounts, Deadline, Deploy, Diff, Error, Fit, FitOptions, JobSpec,
    Result, Scheduler, Size, Terms, Verdict, Warning,
};

pub struct FitOutcome {
    pub decision: Decision,
    /// On the room alone.
    pub room_verdict: Verdict,
    pub job: String,
    pub size: Size,
    pub spare: u32,
    pub diff: Diff,
    pub room: Room,
    pub admission: Admission,
    pub warnings: Vec<Warning>,
}

/// What there is for a deploy, taking the snapshot at its word.
pub struct Room {
    /// With no regard to claims.
    pub fit: Fit,
    pub claims: ClaimCounts,
    /// How many instances find no place, claims and all.
    pub shortfall: u64,
    /// Those of them that are pending already, and that the deploy leaves as they are.
    pub left_pending: u64,
    /// Those of them that were asked for as spare.
    pub spare_missing: u64,
    pub obstruction: Option<Obstruction>,
    finding: Finding,
}

pub fn fit<S: Scheduler>(
    scheduler: &S,
    deploy: &Deploy<'_, S::Job>,
    options: FitOptions,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<FitOutcome> {
    let mut warnings = scheduler.review_job(deploy.job)?;
    let question = Question {
        deploy,
        change: Change {
            preempts: options.preemption,
            ..Change::deploying(std::slice::from_ref(deploy), terms)
        },
        options,
        deadline,
    };

    let diff = scheduler.diff(deploy);
    let room = question.room(scheduler, &diff)?;
    let ask = |cluster: &S| Ok(question.room(cluster, &cluster.diff(deploy))?.finding);
    let on_room = decide(scheduler, &question.change, room.finding, ask)?;
    // A count that ran out of time errs low, and must not pass for an answer.
    deadline.check()?;

    let admission = scheduler
        .admit(&question.change)
        .pop()
        .unwrap_or(Admission::ACCEPTED);
    warnings.extend(admission.warning.clone());
    Ok(FitOutcome {
        decision: on_room.and_admission(admission.verdict, room.obstruction.is_some()),
        room_verdict: on_room.verdict,
        job: deploy.job.key().to_string(),
        size: deploy.size,
        spare: terms.rigour.spare,
        diff,
        room,
        admission,
        warnings,
    })
}

struct Question<'a, Job> {
    deploy: &'a Deploy<'a, Job>,
    change: Change<'a, Job>,
    options: FitOptions,
    deadline: Deadline<'a>,
}

impl<Job: JobSpec> Question<'_, Job> {
    fn room<S: Scheduler<Job = Job>>(&self, scheduler: &S, diff: &Diff) -> Result<Room> {
        let fit = scheduler.fit(self.deploy, self.options, self.deadline);
        let mut room = Room {
            finding: Finding {
                spare_hosts: fit.spare_hosts,
                ..Finding::new(fit.failure(), true)
            },
            claims: ClaimCounts::default(),
            shortfall: fit.shortfall,
            left_pending: 0,
            spare_missing: 0,
            obstruction: None,
            fit,
        };
        let preempts = room
            .fit
            .preemption
            .as_ref()
            .is_some_and(|preemption| preemption.is_needed);
        if preempts {
            self.allow_for_claims_with_evictions(scheduler, diff, &mut room);
        } else if !self.settle_by_count(scheduler, diff, &mut room) {
            self.simulate(scheduler, diff, &mut room)?;
            if self.options.preemption && room.obstruction.is_some() {
                self.evict_claims(scheduler, diff, &mut room);
            }
        }
        Ok(room)
    }

    fn simulate<S: Scheduler<Job = Job>>(
        &self,
        scheduler: &S,
        diff: &Diff,
        room: &mut Room,
    ) -> Result<()> {
        if self.options.counts_only {
            return Err(Error::OutOfTime);
        }
        let mut scenario = Scenario::new(scheduler, &self.change, [], self.deadline)?;
        let detail = if self.options.placement {
            Detail::Reasons
        } else {
            Detail::Counts
        };
        let evacuation = evacuate(&mut scenario, &[], detail)?;
        room.claims = evacuation.claims;
        room.left_pending = evacuation.left_pending(0);
        // The old instances that an update creates itself are rivals, and no claims.
        let has_copies = diff.old.iter().any(|old| old.copy_of.is_some());
        let key = self.deploy.job.key().to_string();
        let blames_others = evacuation.obstruction.as_ref().is_some_and(|obstruction| {
            let mut claimants = obstruction.claimants.iter().chain(&obstruction.endangered);
            !has_copies || claimants.any(|claimant| claimant.job != key)
        });
        let count_stands =
            room.fit.failure().is_some() && evacuation.failure().is_some() && !blames_others;
        if count_stands {
            room.shortfall += room.left_pending;
            return Ok(());
        }

        let has_other_end =
            room.fit.shortfall > 0 || evacuation.groups.iter().any(|group| group.shortfall > 0);
        if self.options.placement && has_other_end {
            room.fit.placement = evacuation
                .groups
                .first()
                .map(|own| own.placement(scheduler.hosts()));
        }
        room.fit.shortfall = 0;
        room.fit.stall = None;
        room.spare_missing = evacuation
            .spare_missing
            .iter()
            .map(|&(_, missing)| missing)
            .sum();
        room.shortfall = evacuation
            .groups
            .iter()
            .map(|group| group.shortfall)
            .sum::<u64>()
            + room.spare_missing;
        room.finding = evacuation.finding();
        room.obstruction = evacuation.obstruction;
        Ok(())
    }
}
