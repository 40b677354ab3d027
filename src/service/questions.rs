//! The questions that gate a deploy: fit and plan.

use std::time::Duration;

use itertools::Itertools;

use super::gate::{Gate, check_can_hold, remedies};
use super::holds::Decided;
use super::{Error, Result, Service, View};
use crate::api::{
    Answer, ClusterChoice, Fit, FitParams, JobParams, PlanAnswer, PlanParams, WhyParams, read_plan,
    sla_warnings,
};
use crate::aurora::job::{Job, Overrides, parse_document};
use crate::aurora::snapshot::Source;
use crate::aurora::{Aurora, hints};
use crate::engine;
use crate::model::{Deadline, Deploy, FitOptions, JobKey, JobSpec, Plan, Rigour, Verdict, Warning};

const NEAREST_MISSES: usize = 5;

#[derive(Default)]
pub struct FitRequest<'a> {
    pub file: Option<&'a [u8]>,
    /// A short job or, beside a file, what to change in it.
    pub job: JobParams,
    pub params: FitParams,
    pub gate: Gate,
    pub why: WhyParams,
}

/// A fit that has been read, and knows its snapshot.
pub struct FitQuestion {
    view: View,
    max_age: Option<Duration>,
    job: Job,
    gate: Gate,
    why: WhyParams,
    pub params: FitParams,
}

impl FitRequest<'_> {
    /// The cluster that the file says it is for, and its job's key.
    pub fn own_cluster_and_key(self) -> Option<(Option<String>, JobKey)> {
        let job = self.into_job().ok()?;
        Some((job.cluster, job.key))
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
        let scheduler = self.view.scheduler(self.params.include_scheduled);
        let looks_at_hosts = self.why.explain.is_some() || self.why.misses;
        if self.gate.wants_remedies || looks_at_hosts || !scheduler.is_quick(&self.job, options) {
            return None;
        }
        Some(self.answer_on(&self.view, options, Deadline::NONE))
            .filter(|answer| !matches!(answer, Err(Error::OutOfTime)))
    }

    /// Without taking a hold.
    pub fn answer(&self, deadline: Deadline<'_>) -> Result<Answer<Fit>> {
        self.answer_on(&self.view, self.params.options(), deadline)
    }

    fn answer_on(
        &self,
        view: &View,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Fit>> {
        let scheduler = view.scheduler(self.params.include_scheduled);
        let terms = view.terms(self.gate.rigour, std::slice::from_ref(&self.job));
        let deploy = Deploy {
            job: &self.job,
            size: self.job.size(),
        };
        let outcome = engine::fit(&scheduler, &deploy, options, terms.get(), deadline)?;
        let mut body = Fit::from(&outcome);
        if let Some(hostname) = &self.why.explain {
            body.host = Some(scheduler.check_host(&self.job, hostname)?.into());
        }
        if self.why.misses {
            let misses = scheduler.nearest_misses(&self.job, NEAREST_MISSES);
            body.nearest_misses = Some(misses.into_iter().map(Into::into).collect());
        }

        let mut warnings = outcome.warnings;
        warnings.extend(view.caveats(
            &scheduler,
            &[deploy],
            outcome.room.claims.pending,
            self.gate.rigour,
        ));
        if outcome.room.fit.running == 0 && !outcome.size.replaces() {
            warnings.extend(hints::similar_job(view.snapshot(), &self.job.key));
        }
        if self.params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        if self.gate.wants_remedies && matches!(outcome.decision.verdict, Verdict::No(_)) {
            body.extras.remedies = Some(remedies(
                &scheduler,
                &self.as_plan(),
                terms.get(),
                deadline,
                &mut warnings,
            ));
        }
        Ok(view.answer(body, warnings))
    }

    fn as_plan(&self) -> Plan<Job> {
        Plan::deploying(vec![self.job.clone()])
    }
}

impl Service {
    pub fn fit(&self, request: FitRequest<'_>, choice: &ClusterChoice) -> Result<FitQuestion> {
        let (params, gate, why) = (request.params, request.gate.clone(), request.why.clone());
        let (view, mut job) = match &why.job {
            Some(key) => {
                if request.file.is_some() || !request.job.into_entries()?.is_empty() {
                    return Err(Error::Invalid("`job`: takes the config that the job has, so it cannot go with a file or a short job".into()));
                }
                let view = self.view(choice)?;
                let job = view.known_job(key)?;
                (view, job)
            }
            None => {
                let mut job = request.into_job()?;
                (self.view_for(std::slice::from_mut(&mut job), choice)?, job)
            }
        };
        job.set_size(params.size(job.size())?);
        Ok(FitQuestion {
            view,
            max_age: choice.max_age,
            job,
            params,
            gate,
            why,
        })
    }

    /// Answers a fit, and takes the hold that it asks for. With a hold, it blocks.
    pub fn answer_fit(
        &self,
        question: &FitQuestion,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Fit>> {
        let Some(request) = &question.gate.hold else {
            return question.answer(deadline);
        };
        check_can_hold(&question.as_plan())?;
        let view = || question.view.cluster.fresh(question.max_age);
        let decide = |view: &View| {
            let answer = question.answer_on(view, question.params.options(), deadline)?;
            let mut held = view.scheduler(false).hold(&question.job);
            held.may_evict = question.params.preemption;
            let jobs = (answer.body.ok == Some(true)).then(|| vec![held]);
            Ok((answer, jobs))
        };
        let (mut answer, hold) =
            self.decide_and_hold(request, question.gate.rigour, view, decide, deadline)?;
        answer.body.extras.hold = hold;
        Ok(answer)
    }

    /// With a hold, it blocks.
    pub fn plan(
        &self,
        file: &[u8],
        params: PlanParams,
        gate: &Gate,
        choice: &ClusterChoice,
        deadline: Deadline<'_>,
    ) -> Result<Answer<PlanAnswer>> {
        let mut plan = parse_plan(file)?;
        let first_view = self.view_for(&mut plan.jobs, choice)?;
        let decide = |view: &View| view.plan(&plan, params, gate, deadline);
        let Some(request) = &gate.hold else {
            return Ok(decide(&first_view)?.0);
        };
        check_can_hold(&plan)?;
        let view = || first_view.cluster.fresh(choice.max_age);
        let (mut answer, hold) =
            self.decide_and_hold(request, gate.rigour, view, decide, deadline)?;
        answer.body.extras.hold = hold;
        Ok(answer)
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
    fn plan(
        &self,
        plan: &Plan<Job>,
        params: PlanParams,
        gate: &Gate,
        deadline: Deadline<'_>,
    ) -> Result<Decided<PlanAnswer>> {
        let scheduler = self.scheduler(params.include_scheduled);
        let terms = self.terms(gate.rigour, &plan.jobs);
        let outcome = engine::plan(&scheduler, plan, terms.get(), deadline)?;
        let mut body = PlanAnswer::new(&outcome, params.placement);

        let mut warnings = outcome.warnings;
        warnings.extend(sla_warnings(&outcome.disruptions));
        warnings.extend(self.caveats(
            &scheduler,
            &plan.deploys(),
            outcome.claims.pending,
            gate.rigour,
        ));
        if params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        let verdict = outcome.decision.verdict;
        if gate.wants_remedies && matches!(verdict, Verdict::No(_)) {
            body.extras.remedies = Some(remedies(
                &scheduler,
                plan,
                terms.get(),
                deadline,
                &mut warnings,
            ));
        }

        let hold = |job: &Job| {
            let mut job = job.clone();
            if let Some((attribute, Some(value))) = &outcome.together {
                job.confine(attribute, value);
            }
            scheduler.hold(&job)
        };
        let to_hold = (verdict == Verdict::Yes && gate.hold.is_some())
            .then(|| plan.jobs.iter().map(hold).collect());
        Ok((self.answer(body, warnings), to_hold))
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
        let mut warnings = Vec::from_iter(self.trouble_with_holds());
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
