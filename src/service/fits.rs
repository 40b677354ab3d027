//! The question about one file: whether its deploy completes.

use std::sync::Arc;
use std::time::Duration;

use super::gate::{Gate, check_can_hold, refuse_doubts_about_the_file, remedies};
use super::holds::Decided;
use super::schedulers::{Beside, Served, with_scheduler};
use super::{Error, Result, ServedCluster, Service, View};
use crate::api::{
    Answer, ClusterChoice, Failure, Fit, FitParams, JobParams, PlanParams, WhyParams,
};
use crate::aurora::Aurora;
use crate::engine;
use crate::kubernetes::Kubernetes;
use crate::model::{
    Deadline, Deploy, FitOptions, JobKey, JobSpec, PerHost, Plan, Refusal, Size, Verdict,
};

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
    jobs: Box<dyn Jobs>,
    gate: Gate,
    why: WhyParams,
    pub params: FitParams,
}

/// The jobs of a fit, whichever scheduler's they are.
trait Jobs: Send + Sync {
    fn is_quick(&self, question: &FitQuestion, options: FitOptions) -> bool;
    fn check_can_hold(&self) -> Result<()>;
    fn subject(&self, answer: &Fit) -> (&JobKey, Size);
    fn refusals(
        &self,
        question: &FitQuestion,
        answer: &Fit,
        deadline: Deadline<'_>,
    ) -> Result<PerHost<Option<Refusal>>>;
    fn decide(
        &self,
        question: &FitQuestion,
        view: &View,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Result<Decided<Fit>>;
}

/// There is at least one.
struct JobsOf<S: Served>(Vec<S::Job>);

impl FitRequest<'_> {
    /// The cluster that the file says it is for, and its first job's key. No cluster is at hand to
    /// say which scheduler's it is.
    pub fn own_cluster_and_key(&self) -> Option<(Option<String>, JobKey)> {
        fn read<S: Served>(request: &FitRequest<'_>) -> Option<(Option<String>, JobKey)> {
            let job = request.jobs::<S>().ok()?.into_iter().next()?;
            Some((S::cluster_of(&job).map(str::to_owned), job.key().clone()))
        }
        read::<Aurora>(self).or_else(|| read::<Kubernetes>(self))
    }

    fn jobs<S: Served>(&self) -> Result<Vec<S::Job>> {
        let beside = Beside {
            entries: self.job.clone().into_entries()?,
            has_size: self.params.has_size(),
            namespace: self.gate.namespace.as_deref(),
        };
        Ok(S::read_jobs(self.file, beside)?)
    }
}

impl FitQuestion {
    /// The answer, if it is so brief that it is not worth another thread.
    pub fn answer_quickly(&self) -> Option<Result<Answer<Fit>>> {
        let options = FitOptions {
            counts_only: true,
            ..self.params.options()
        };
        let looks_at_hosts = self.why.explain.is_some() || self.why.misses;
        if self.gate.wants_remedies || looks_at_hosts || !self.jobs.is_quick(self, options) {
            return None;
        }
        let decided = self.jobs.decide(self, &self.view, options, Deadline::NONE);
        Some(decided.map(|(answer, _)| answer))
            .filter(|answer| !matches!(answer, Err(Error::OutOfTime)))
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// The job that the answer's counts are of.
    pub fn subject(&self, answer: &Fit) -> &JobKey {
        self.jobs.subject(answer).0
    }

    /// Whether its size is a total, and not so many more.
    pub fn is_a_deploy(&self, answer: &Fit) -> bool {
        self.jobs.subject(answer).1.replaces()
    }

    /// Why each host does not take one more instance of that job now, if it does not.
    pub fn refusals(
        &self,
        answer: &Fit,
        deadline: Deadline<'_>,
    ) -> Result<PerHost<Option<Refusal>>> {
        self.jobs.refusals(self, answer, deadline)
    }

    /// Without taking a hold.
    pub fn answer(&self, deadline: Deadline<'_>) -> Result<Answer<Fit>> {
        Ok(self
            .jobs
            .decide(self, &self.view, self.params.options(), deadline)?
            .0)
    }

    fn decide_one<S: Served>(
        &self,
        view: &View,
        job: &S::Job,
        gate: &Gate,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Result<Decided<Fit>> {
        let scheduler: S = view.scheduler(self.params.include_scheduled)?;
        let terms = view.terms::<S>(gate.rigour, std::slice::from_ref(job));
        let deploy = Deploy {
            job,
            size: job.size(),
        };
        let outcome = engine::fit(&scheduler, &deploy, options, terms.get(), deadline)?;
        let mut body = Fit::from(&outcome);
        if let Some(hostname) = &self.why.explain {
            body.host = Some(scheduler.check_host(job, hostname)?.into());
        }
        if self.why.misses {
            let misses = scheduler.nearest_misses(job, NEAREST_MISSES);
            body.nearest_misses = Some(misses.into_iter().map(Into::into).collect());
        }

        let mut warnings = outcome.warnings;
        warnings.extend(view.trouble_with_holds());
        warnings.extend(scheduler.caveats(
            view,
            &[deploy],
            outcome.room.claims.pending,
            gate.rigour,
        ));
        if outcome.room.fit.running == 0 && !outcome.size.replaces() {
            warnings.extend(scheduler.similar_job(job.key()));
        }
        if self.params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        let verdict = outcome.decision.verdict;
        if gate.wants_remedies && matches!(verdict, Verdict::No(_)) {
            let plan = Plan::deploying(vec![job.clone()]);
            body.extras.remedies = Some(remedies(
                &scheduler,
                &plan,
                terms.get(),
                deadline,
                &mut warnings,
            ));
        }
        let to_hold = (verdict == Verdict::Yes && gate.hold.is_some())
            .then(|| vec![scheduler.hold(job, self.params.preemption)]);
        Ok((view.answer(body, warnings), to_hold))
    }

    /// The verdict is that of a plan, and the counts are of the job that matters most.
    fn decide_together<S: Served>(
        &self,
        view: &View,
        jobs: &[S::Job],
        deadline: Deadline<'_>,
    ) -> Result<Decided<Fit>> {
        let params = PlanParams {
            include_scheduled: self.params.include_scheduled,
            placement: self.params.placement,
            require: false,
            strict: self.params.strict,
        };
        let (all, to_hold) = view.plan::<S>(
            &Plan::deploying(jobs.to_vec()),
            params,
            &self.gate,
            deadline,
        )?;
        let shown = first_to_fail(jobs, &all.body.failures);

        let plain = Gate {
            rigour: self.gate.rigour,
            ..Gate::default()
        };
        let (one, _) =
            self.decide_one::<S>(view, shown, &plain, self.params.options(), deadline)?;
        Ok((
            Answer {
                body: one.body.among(all.body),
                envelope: all.envelope,
            },
            to_hold,
        ))
    }
}

/// Or else the first. There is at least one.
fn first_to_fail<'a, Job: JobSpec>(jobs: &'a [Job], failures: &[Failure]) -> &'a Job {
    let blamed = failures.first().and_then(|failure| failure.job.as_ref());
    let is_blamed = |job: &&Job| Some(&job.key().to_string()) == blamed;
    jobs.iter().find(is_blamed).unwrap_or(&jobs[0])
}

impl<S: Served> Jobs for JobsOf<S> {
    fn is_quick(&self, question: &FitQuestion, options: FitOptions) -> bool {
        let scheduler = question
            .view
            .scheduler::<S>(question.params.include_scheduled);
        matches!((&self.0[..], scheduler), ([only], Ok(scheduler)) if scheduler.is_quick(only, options))
    }

    fn check_can_hold(&self) -> Result<()> {
        check_can_hold(&Plan::deploying(self.0.clone()))
    }

    fn subject(&self, answer: &Fit) -> (&JobKey, Size) {
        let job = first_to_fail(&self.0, &answer.failures);
        (job.key(), job.size())
    }

    fn refusals(
        &self,
        question: &FitQuestion,
        answer: &Fit,
        deadline: Deadline<'_>,
    ) -> Result<PerHost<Option<Refusal>>> {
        let scheduler: S = question.view.scheduler(question.params.include_scheduled)?;
        Ok(scheduler.refusals(first_to_fail(&self.0, &answer.failures), deadline)?)
    }

    fn decide(
        &self,
        question: &FitQuestion,
        view: &View,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Result<Decided<Fit>> {
        match &self.0[..] {
            [only] => question.decide_one::<S>(view, only, &question.gate, options, deadline),
            several => question.decide_together::<S>(view, several, deadline),
        }
    }
}

impl Service {
    pub fn fit(&self, request: FitRequest<'_>, choice: &ClusterChoice) -> Result<FitQuestion> {
        let cluster = self.cluster_for(choice, || request.own_cluster_and_key()?.0)?;
        with_scheduler!(cluster.flavour(), S => self.fit_on::<S>(cluster, request, choice))
    }

    fn fit_on<S: Served>(
        &self,
        cluster: &Arc<ServedCluster>,
        request: FitRequest<'_>,
        choice: &ClusterChoice,
    ) -> Result<FitQuestion> {
        let params = request.params;
        let mut jobs = match &request.why.job {
            Some(_)
                if request.file.is_some() || !request.job.clone().into_entries()?.is_empty() =>
            {
                return Err(Error::Invalid("`job`: takes the config that the job has, so it cannot go with a file or a short job".into()));
            }
            Some(path) => {
                let key = JobKey::from_path(path).ok_or_else(|| {
                    Error::Invalid(format!("`job`: expected {}", S::FORM_OF_KEYS))
                })?;
                vec![
                    cluster
                        .fresh(choice.max_age)?
                        .scheduler::<S>(false)?
                        .known_job(&key)?,
                ]
            }
            None => request.jobs::<S>()?,
        };
        let view = self.view_for::<S>(cluster, &mut jobs, choice)?;
        match &mut jobs[..] {
            [only] if params.has_size() => {
                S::set_size(only, params.size(only.size())?);
                view.scheduler::<S>(false)?.settle(only);
            }
            [_, _, ..] if params.has_size() || params.preemption => {
                return Err(Error::Invalid("`instances`, `add` and `preemption` are for one workload, and the file has several".into()));
            }
            _ => {}
        }
        Ok(FitQuestion {
            view,
            max_age: choice.max_age,
            jobs: Box::new(JobsOf::<S>(jobs)),
            params,
            gate: request.gate,
            why: request.why,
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
        question.jobs.check_can_hold()?;
        let view = || question.view.cluster.fresh(question.max_age);
        let decide = |view: &View| {
            question
                .jobs
                .decide(question, view, question.params.options(), deadline)
        };
        let (mut answer, hold) =
            self.decide_and_hold(request, question.gate.rigour, view, decide, deadline)?;
        answer.body.extras.hold = hold;
        Ok(answer)
    }
}
