//! The questions about the jobs that the scheduler has: who uses what, and why some wait.

use std::cmp::Reverse;

use super::{Error, Result, View};
use crate::api::{Answer, Pending, PendingJob, Usage, UsageParams};
use crate::aurora::inventory;
use crate::aurora::job::Job;
use crate::aurora::snapshot::{Source, Trust};
use crate::model::text::did_you_mean;
use crate::model::{Code, Deadline, Deploy, FitOptions, JobKey, JobSpec, Scheduler, Size, Warning};

/// Each takes a pass over all hosts.
const MOST_PENDING_JOBS_EXPLAINED: usize = 500;

impl View {
    pub fn usage(&self, params: &UsageParams) -> Result<Answer<Usage>> {
        let snapshot = self.snapshot();
        let by = params.by.as_deref().unwrap_or(Usage::BY_ROLE);
        let attributes = snapshot.hosts().attribute_names().iter();
        let choices: Vec<_> = inventory::OWNERS.into_iter().chain(attributes).collect();
        if !choices.contains(&by) {
            let advice = did_you_mean(by, choices).unwrap_or_default();
            return Err(Error::Invalid(format!(
                "`by`: `{by}` is not `role`, `job`, `tier` or an attribute of any agent{advice}"
            )));
        }
        if snapshot.details.read_at(Source::State).is_none() {
            return Err(unread(Source::State));
        }
        let usage = Usage::new(
            by,
            inventory::consumption(snapshot, by),
            &self.overview().quotas,
        );
        Ok(self.answer(
            usage,
            self.partial_data(&[Source::State, Source::Agents, Source::Tiers, Source::Quotas]),
        ))
    }

    pub fn pending(&self, deadline: Deadline<'_>) -> Result<Answer<Pending>> {
        let details = &self.snapshot().details;
        let mut jobs = Vec::new();
        for job in details.pending.iter() {
            jobs.push(PendingJob {
                job: job.name.clone(),
                tasks: job.task_ids.len(),
                reason: job.reason.clone(),
                explanation: None,
                blocked_by: Vec::new(),
            });
        }
        jobs.sort_by_key(|job| Reverse(job.tasks));

        // Aurora does use SCHEDULED hosts.
        let scheduler = self.scheduler(true);
        for pending in jobs.iter_mut().take(MOST_PENDING_JOBS_EXPLAINED) {
            if let Some(job) =
                JobKey::from_path(&pending.job).and_then(|key| scheduler.pending_config_of(&key))
            {
                let deploy = Deploy {
                    job,
                    size: Size::Add(pending.tasks as u32),
                };
                pending.explain(&scheduler.fit(&deploy, FitOptions::default(), deadline).now);
                deadline.check()?;
            }
        }

        let mut warnings = self.partial_data(&[Source::PendingTasks]);
        if self.snapshot().trust(Source::PendingTasks, self.now) == Trust::Off {
            warnings.push(Warning::new(
                Code::PartialData,
                "/pendingtasks is not read, since `detail_interval` is off.",
            ));
        }
        Ok(self.answer(
            Pending {
                tasks: details.pending_tasks(),
                jobs,
            },
            warnings,
        ))
    }

    /// One more instance of a job that runs or is pending.
    pub(super) fn known_job(&self, path: &str) -> Result<Job> {
        let invalid = |problem: String| Error::Invalid(format!("`job`: {problem}"));
        let key =
            JobKey::from_path(path).ok_or_else(|| invalid("expected ROLE/ENV/NAME".into()))?;
        let scheduler = self.scheduler(false);
        if let Some(config) = scheduler.config_of(&key) {
            return Ok(config.adding(1));
        }
        let details = &self.snapshot().details;
        if details.pending.iter().any(|job| job.name == path) {
            return Err(unread(Source::Instances));
        }
        if !scheduler.knows_tasks() {
            return Err(unread(Source::State));
        }
        let running = details.tasks.jobs().map(|job| job.key.to_string());
        let known: Vec<_> = running
            .chain(details.pending.iter().map(|job| job.name.clone()))
            .collect();
        let advice = did_you_mean(path, known.iter().map(String::as_str)).unwrap_or_default();
        Err(invalid(format!(
            "{key} neither runs nor is pending{advice}"
        )))
    }
}

fn unread(source: Source) -> Error {
    Error::Unavailable(format!(
        "the answer depends on {}, of which there is no fresh reading",
        source.path()
    ))
}
