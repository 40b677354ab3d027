//! The questions that get a verdict: fit, plan and resilience.

use itertools::Itertools;

use super::{Error, Result, Service, View};
use crate::api::{
    Answer, ClusterChoice, Fit, FitParams, JobParams, PlanAnswer, PlanParams, Resilience,
    ResilienceParams, read_plan,
};
use crate::aurora::job::{Job, Overrides, parse_document};
use crate::aurora::snapshot::Source;
use crate::aurora::{Aurora, hints};
use crate::engine;
use crate::model::{Deadline, Deploy, FitOptions, JobSpec, Plan, Rigour, Size, Warning};

pub struct FitRequest<'a> {
    pub file: Option<&'a [u8]>,
    /// A short job or, beside a file, what to change in it.
    pub job: JobParams,
    pub params: FitParams,
    pub rigour: Rigour,
}

/// A fit that has been read, and knows its snapshot.
pub struct FitQuestion {
    view: View,
    job: Job,
    size: Size,
    rigour: Rigour,
    pub params: FitParams,
}

impl FitRequest<'_> {
    /// The cluster that the file says it is for.
    pub fn own_cluster(self) -> Option<String> {
        self.into_job().ok()?.cluster
    }

    fn into_job(self) -> Result<Job> {
        let overrides = Overrides {
            entries: self.job.into_entries()?,
            has_size: self.params.has_size(),
        };
        let job = match self.file {
            Some(file) => Job::parse(file, &overrides)?,
            None => overrides.into_job()?,
        };
        Ok(job)
    }
}

impl FitQuestion {
    /// The answer, if it is so brief that it is not worth another thread.
    pub fn answer_quickly(&self) -> Option<Result<Answer<Fit>>> {
        let options = FitOptions {
            counts_only: true,
            ..self.params.options()
        };
        if !self.scheduler().is_quick(&self.job, options) {
            return None;
        }
        Some(self.answer_with(options, Deadline::NONE))
            .filter(|answer| !matches!(answer, Err(Error::OutOfTime)))
    }

    pub fn answer(&self, deadline: Deadline<'_>) -> Result<Answer<Fit>> {
        self.answer_with(self.params.options(), deadline)
    }

    fn answer_with(&self, options: FitOptions, deadline: Deadline<'_>) -> Result<Answer<Fit>> {
        let scheduler = self.scheduler();
        let deploy = Deploy {
            job: &self.job,
            size: self.size,
        };
        let outcome = engine::fit(&scheduler, &deploy, options, self.rigour, deadline)?;
        let body = Fit::from(&outcome);

        let mut warnings = outcome.warnings;
        warnings.extend(self.view.caveats(
            &scheduler,
            &[deploy],
            outcome.room.claims.pending,
            self.rigour,
        ));
        if outcome.room.fit.running == 0 && !self.size.replaces() {
            warnings.extend(hints::similar_job(self.view.snapshot(), &self.job.key));
        }
        if self.params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        Ok(self.view.answer(body, warnings))
    }

    fn scheduler(&self) -> Aurora {
        self.view.scheduler(self.params.include_scheduled)
    }
}

impl Service {
    pub fn fit(&self, request: FitRequest<'_>, choice: &ClusterChoice) -> Result<FitQuestion> {
        let (params, rigour) = (request.params, request.rigour);
        let mut job = request.into_job()?;
        let view = self.view_for(std::slice::from_mut(&mut job), choice)?;
        Ok(FitQuestion {
            view,
            size: params.size(job.size())?,
            job,
            params,
            rigour,
        })
    }

    pub fn plan(
        &self,
        file: &[u8],
        params: PlanParams,
        rigour: Rigour,
        choice: &ClusterChoice,
        deadline: Deadline<'_>,
    ) -> Result<Answer<PlanAnswer>> {
        let mut plan = parse_plan(file)?;
        let view = self.view_for(&mut plan.jobs, choice)?;
        let scheduler = view.scheduler(params.include_scheduled);
        let outcome = engine::plan(&scheduler, &plan, rigour, deadline)?;
        let body = PlanAnswer::new(&outcome, params.placement);

        let mut warnings = outcome.warnings;
        warnings.extend(view.caveats(&scheduler, &plan.deploys(), outcome.claims.pending, rigour));
        if params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        Ok(view.answer(body, warnings))
    }

    /// The cluster that was chosen or else the one that the jobs name. A job for another gets a
    /// warning.
    fn view_for(&self, jobs: &mut [Job], choice: &ClusterChoice) -> Result<View> {
        let cluster_count = self.clusters.len();
        let named = cluster_named_by(jobs).filter(|_| cluster_count > 1);
        let cluster = self.cluster(choice.name.as_deref().or(named))?;
        for job in jobs {
            job.warn_if_asked_of(|own| cluster.settings.name_if_other_than(own, cluster_count));
        }
        cluster.fresh(choice.max_age)
    }
}

impl View {
    pub fn resilience(
        &self,
        params: &ResilienceParams,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Resilience>> {
        let by = params.by.as_deref().unwrap_or("rack");
        let outcome = engine::resilience(
            &self.scheduler(params.include_scheduled),
            by,
            rigour,
            deadline,
        )?;
        Ok(self.answer(
            Resilience::new(by, outcome),
            self.partial_data(&Source::OF_PLACEMENT),
        ))
    }

    /// What an answer about these deploys assumes, and which of its sources are in trouble.
    /// `pending` tasks are known to compete.
    fn caveats(
        &self,
        scheduler: &Aurora,
        deploys: &[Deploy<'_, Job>],
        pending: u64,
        rigour: Rigour,
    ) -> Vec<Warning> {
        let snapshot = self.snapshot();
        let mut warnings = Vec::new();
        if rigour.counts_claims {
            warnings.extend(hints::competition(snapshot, pending, self.now));
        }
        let mut updates = deploys
            .iter()
            .filter(|deploy| deploy.size.replaces())
            .map(|deploy| deploy.job);
        warnings.extend(
            updates
                .clone()
                .find_map(|job| hints::whole_canary(snapshot, job, self.now)),
        );
        if updates.any(|job| scheduler.assumes_update(job)) {
            warnings.push(hints::assumptions_about_update(snapshot, self.now));
        }

        warnings.extend(self.partial_data(&Source::OF_PLACEMENT));
        if deploys.iter().any(|deploy| deploy.job.key.is_complete()) {
            warnings.extend(self.partial_data(&[Source::CronJobs]));
        }
        if deploys
            .iter()
            .any(|deploy| scheduler.checks_quota_of(deploy.job))
        {
            warnings.extend(self.partial_data(&[Source::Quotas]));
        }
        warnings
    }
}

pub fn parse_plan(file: &[u8]) -> Result<Plan<Job>> {
    Ok(parse_document(file, |file| read_plan(file, Job::read))?)
}

/// The cluster that a plan's jobs say they are for.
pub fn cluster_named_by_plan(file: &[u8]) -> Option<String> {
    cluster_named_by(&parse_plan(file).ok()?.jobs).map(str::to_owned)
}

/// `None` unless those that name one agree.
fn cluster_named_by(jobs: &[Job]) -> Option<&str> {
    jobs.iter()
        .filter_map(|job| job.cluster.as_deref())
        .all_equal_value()
        .ok()
}

/// What `strict` does.
fn refuse_doubts_about_the_file(warnings: &[Warning]) -> Result<()> {
    let doubts = warnings
        .iter()
        .filter(|warning| warning.code.doubts_the_file());
    let messages = doubts.map(|warning| &warning.message).join(" ");
    if messages.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`strict` allows no doubt about the file: {messages}"
    )))
}
