//! The questions about the jobs that the scheduler has: who uses what, and why some wait.

use std::cmp::Reverse;

use super::schedulers::{Served, Topic, with_scheduler};
use super::{Result, View};
use crate::api::{Answer, Pending, PendingJob, Usage, UsageParams};
use crate::model::{Deadline, Deploy, FitOptions, Size};

/// Each takes a pass over all hosts.
const MOST_PENDING_JOBS_EXPLAINED: usize = 500;

impl View {
    pub fn usage(&self, params: &UsageParams) -> Result<Answer<Usage>> {
        let by = params.by.as_deref().unwrap_or(Usage::BY_ROLE);
        let usage = Usage::new(
            by,
            self.snapshot().consumption(by)?,
            &self.overview().quotas,
        );
        Ok(self.answer(usage, self.partial_data(Topic::Usage)))
    }

    pub fn pending(&self, deadline: Deadline<'_>) -> Result<Answer<Pending>> {
        // Aurora does use SCHEDULED hosts.
        let jobs = with_scheduler!(self.flavour(), S => explain_pending(&self.scheduler::<S>(true)?, deadline))?;
        let tasks = jobs.iter().map(|job| job.tasks as u64).sum();
        Ok(self.answer(Pending { tasks, jobs }, self.partial_data(Topic::Pending)))
    }
}

/// The job with the most tasks is first.
fn explain_pending(scheduler: &impl Served, deadline: Deadline<'_>) -> Result<Vec<PendingJob>> {
    let mut jobs = scheduler.pending_jobs();
    jobs.sort_by_key(|(pending, _)| Reverse(pending.tasks));
    for (pending, config) in jobs.iter_mut().take(MOST_PENDING_JOBS_EXPLAINED) {
        if let Some(job) = *config {
            let deploy = Deploy {
                job,
                size: Size::Add(pending.tasks as u32),
            };
            pending.explain(&scheduler.fit(&deploy, FitOptions::default(), deadline).now);
            deadline.check()?;
        }
    }
    Ok(jobs.into_iter().map(|(pending, _)| pending).collect())
}
