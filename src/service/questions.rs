//! The questions that gate a deploy: fit and plan.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::gate::{Gate, check_can_hold, remedies};
use super::holds::Decided;
use super::schedulers::{Beside, Served, with_scheduler};
use super::{Error, Result, ServedCluster, Service, View};
use crate::api::{
    Answer, ClusterChoice, Fit, FitParams, JobParams, PlanAnswer, PlanParams, WhyParams,
    sla_warnings,
};
use crate::aurora::Aurora;
use crate::config::ClusterSettings;
use crate::engine;
use crate::kubernetes::Kubernetes;
use crate::model::{Code, Deadline, Deploy, FitOptions, JobKey, JobSpec, Plan, Verdict, Warning};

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
        let blamed = all
            .body
            .failures
            .first()
            .and_then(|failure| failure.job.as_deref());
        let shown = jobs
            .iter()
            .find(|job| Some(job.key().to_string().as_str()) == blamed)
            .unwrap_or(&jobs[0]);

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
                let key = JobKey::from_path(path)
                    .ok_or_else(|| Error::Invalid("`job`: expected ROLE/ENV/NAME".into()))?;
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

    /// With a hold, it blocks.
    pub fn plan(
        &self,
        file: &[u8],
        params: PlanParams,
        gate: &Gate,
        choice: &ClusterChoice,
        deadline: Deadline<'_>,
    ) -> Result<Answer<PlanAnswer>> {
        let cluster = self.cluster_for(choice, || cluster_named_by_plan(file))?;
        with_scheduler!(cluster.flavour(), S => {
            let mut plan = S::read_plan(file, gate.namespace.as_deref())?;
            let first_view = self.view_for::<S>(cluster, &mut plan.jobs, choice)?;
            let decide = |view: &View| view.plan::<S>(&plan, params, gate, deadline);
            let Some(request) = &gate.hold else {
                return Ok(decide(&first_view)?.0);
            };
            check_can_hold(&plan)?;
            let view = || cluster.fresh(choice.max_age);
            let (mut answer, hold) = self.decide_and_hold(request, gate.rigour, view, decide, deadline)?;
            answer.body.extras.hold = hold;
            Ok(answer)
        })
    }

    /// The cluster that was chosen, or else the one that the file is `named` for.
    fn cluster_for(
        &self,
        choice: &ClusterChoice,
        named: impl FnOnce() -> Option<String>,
    ) -> Result<&Arc<ServedCluster>> {
        let named = (choice.name.is_none() && self.clusters.len() > 1)
            .then(named)
            .flatten();
        self.cluster(choice.name.as_deref().or(named.as_deref()))
    }

    /// Also settles the jobs on it. One that is for another cluster gets a warning.
    fn view_for<S: Served>(
        &self,
        cluster: &Arc<ServedCluster>,
        jobs: &mut [S::Job],
        choice: &ClusterChoice,
    ) -> Result<View> {
        let view = cluster.fresh(choice.max_age)?;
        let scheduler: S = view.scheduler(false)?;
        for job in jobs {
            warn_if_misdirected::<S>(job, &cluster.settings, self.clusters.len());
            scheduler.settle(job);
        }
        Ok(view)
    }
}

impl View {
    fn plan<S: Served>(
        &self,
        plan: &Plan<S::Job>,
        params: PlanParams,
        gate: &Gate,
        deadline: Deadline<'_>,
    ) -> Result<Decided<PlanAnswer>> {
        let scheduler: S = self.scheduler(params.include_scheduled)?;
        let terms = self.terms::<S>(gate.rigour, &plan.jobs);
        let outcome = engine::plan(&scheduler, plan, terms.get(), deadline)?;
        let mut body = PlanAnswer::new(&outcome, params.placement);

        let mut warnings = outcome.warnings;
        warnings.extend(sla_warnings(&outcome.disruptions));
        warnings.extend(self.trouble_with_holds());
        warnings.extend(scheduler.caveats(
            self,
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

        let hold = |job: &S::Job| {
            let mut job = job.clone();
            if let Some((attribute, Some(value))) = &outcome.together {
                S::confine(&mut job, attribute, value);
            }
            scheduler.hold(&job, false)
        };
        let to_hold = (verdict == Verdict::Yes && gate.hold.is_some())
            .then(|| plan.jobs.iter().map(hold).collect());
        Ok((self.answer(body, warnings), to_hold))
    }
}

/// Warns if a job says that it is for another cluster.
pub(super) fn warn_if_misdirected<S: Served>(
    job: &mut S::Job,
    cluster: &ClusterSettings,
    cluster_count: usize,
) {
    let Some(own) = S::cluster_of(job) else {
        return;
    };
    if let Some(asked) = cluster.name_if_other_than(own, cluster_count) {
        let message =
            format!("The file is for the cluster {own}, and this answer is about {asked}.");
        S::warn(job, Warning::new(Code::OtherCluster, message));
    }
}

/// The cluster that a plan's jobs say they are for. `None` unless those that name one agree.
pub fn cluster_named_by_plan(file: &[u8]) -> Option<String> {
    fn read<S: Served>(file: &[u8]) -> Option<String> {
        let plan = S::read_plan(file, None).ok()?;
        plan.jobs
            .iter()
            .filter_map(S::cluster_of)
            .all_equal_value()
            .ok()
            .map(str::to_owned)
    }
    read::<Aurora>(file).or_else(|| read::<Kubernetes>(file))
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
