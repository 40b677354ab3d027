//! Remedies that change one job.

use std::mem::discriminant;

use super::{Remedy, Revision, Search, failing_jobs, least_that_works};
use crate::engine::PlanOutcome;
use crate::model::{Alteration, Plan, Result, Scheduler};

const MOST_JOBS_ADJUSTED: usize = 3;

/// A remedy, and how much it changes: from 0 for nothing to 1 for all that it could.
type Found<Job> = (f64, Remedy<Job>);

impl<S: Scheduler> Search<'_, S> {
    pub(super) fn try_adjustments(&mut self, outcome: &PlanOutcome) -> Result<()> {
        let mut found = Vec::new();
        let mut jobs = failing_jobs(outcome).into_iter().take(MOST_JOBS_ADJUSTED);
        let in_time = jobs.try_for_each(|job| self.adjust(job, &mut found));
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.found
            .extend(found.into_iter().map(|(_, remedy)| remedy));
        in_time
    }

    fn adjust(&self, job: usize, found: &mut Vec<Found<S::Job>>) -> Result<()> {
        let mut kinds_that_help = Vec::new();
        for adjustment in self.scheduler.adjustments(&self.plan.jobs[job]) {
            let at = |step| -> (Plan<S::Job>, Alteration) {
                let (changed, alteration) = (adjustment.apply)(step);
                let mut plan = self.plan.clone();
                plan.jobs[job] = changed;
                (plan, alteration)
            };
            let is_needless =
                || adjustment.is_last_resort && kinds_that_help.contains(&discriminant(&at(1).1));
            if adjustment.steps == 0 || is_needless() {
                continue;
            }
            let Some(step) =
                least_that_works(adjustment.steps, |step| self.seems_to_succeed(&at(step).0))?
            else {
                continue;
            };
            let (plan, alteration) = at(step);
            if !self.succeeds(&plan)? {
                continue;
            }

            let size = match alteration {
                // The job ends up as it was meant to.
                Alteration::Strategy { .. } => 0.0,
                _ => f64::from(step) / (f64::from(adjustment.steps) + 1.0),
            };
            kinds_that_help.push(discriminant(&alteration));
            let name = self.plan.job_name(job);
            found.push((
                size,
                Remedy::Retry(Revision::Job { name, alteration }, plan.into()),
            ));
        }
        Ok(())
    }
}
