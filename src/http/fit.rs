//! `/v1/fit-tasks`.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::answer::Answer;
use super::request::{ClusterParams, Query, View};
use super::spec::JobFile;
use super::upload::Upload;
use super::{App, Problem, State};
use crate::capacity::{self, Deadline, Fit, Question, Size};
use crate::document::{self, Error, Value};
use crate::job::{Job, MAX_INSTANCES, Overrides};
use crate::warning::Warning;

/// A longer question is read off the async workers, and so is one that YAML aliases may make longer.
const LONGEST_QUICK_QUESTION: usize = 1024;

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct FitParams {
    /// The job's size after the deploy, in place of the file's.
    #[arg(long, value_name = "N", conflicts_with = "add")]
    #[param(minimum = 1, maximum = 1_000_000)]
    pub instances: Option<u32>,
    /// Ask for this many more beside the running instances. A question with no size is `add=1`.
    #[arg(long, value_name = "N")]
    #[param(minimum = 1, maximum = 1_000_000)]
    pub add: Option<u32>,
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    pub include_scheduled: bool,
    /// Count on the room of tasks that the job may evict.
    #[arg(long)]
    pub preemption: bool,
    /// Add one valid placement.
    #[arg(long)]
    pub placement: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503.
    #[arg(long)]
    pub require: bool,
    /// Refuse a file about which there is any doubt, such as an unknown key, in place of a warning.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

/// A short job or, beside a file, what to change in it.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct JobParams {
    /// Cpus for each instance, such as `0.5` or `500m`.
    #[serde(alias = "cpus")]
    #[arg(long, alias = "cpus")]
    #[param(example = "2")]
    cpu: Option<String>,
    /// Memory, in MB or with a unit.
    #[serde(alias = "mem", alias = "memory")]
    #[arg(long, aliases = ["mem", "memory"])]
    #[param(example = "4GB")]
    ram: Option<String>,
    /// Disk, in MB or with a unit.
    #[arg(long)]
    disk: Option<String>,
    /// How many ports.
    #[serde(alias = "port")]
    #[arg(long, alias = "port")]
    ports: Option<String>,
    /// How many gpus.
    #[serde(alias = "gpu")]
    #[arg(long, alias = "gpu")]
    gpus: Option<String>,
    /// How many IP addresses.
    #[arg(long)]
    ips: Option<String>,
    /// An attribute and one of Aurora's strings, as in `rack:limit:2` or `zone:!east`. Repeat it for more.
    #[serde(alias = "constraints")]
    #[arg(long, value_name = "NAME:VALUE")]
    constraint: Vec<String>,
    /// With `environment` and `name`, this finds the job's running instances.
    #[arg(long)]
    role: Option<String>,
    /// Part of the job's key.
    #[arg(long)]
    environment: Option<String>,
    /// Part of the job's key.
    #[arg(long)]
    name: Option<String>,
    /// The cluster's default, if left out.
    #[arg(long)]
    tier: Option<String>,
    /// Matters to preemption within a role.
    #[arg(long)]
    priority: Option<String>,
    /// `AuroraExecutor`, if left out.
    #[arg(long)]
    executor: Option<String>,
}

impl JobParams {
    pub fn into_overrides(self) -> document::Result<Overrides> {
        let Self {
            cpu,
            ram,
            disk,
            ports,
            gpus,
            ips,
            constraint,
            role,
            environment,
            name,
            tier,
            priority,
            executor,
        } = self;
        let constraints = constraint.iter().map(|text| {
            let expected = || {
                Error::invalid(
                    "constraint",
                    format!("expected NAME:VALUE, as in rack:limit:2, not `{text}`"),
                )
            };
            let (name, value) = text.split_once([':', '=']).ok_or_else(expected)?;
            Ok(Value::map(vec![(name.to_owned(), Value::text(value))]))
        });
        let amounts = [
            ("cpu", cpu),
            ("ram", ram),
            ("disk", disk),
            ("ports", ports),
            ("gpus", gpus),
            ("ips", ips),
        ];
        let key = [("role", role), ("environment", environment), ("name", name)];
        let given = amounts.into_iter().chain(key).chain([
            ("tier", tier),
            ("priority", priority),
            ("executor", executor),
        ]);
        let is_given = |(name, text): (&str, Option<String>)| {
            Some((
                name.to_owned(),
                Value::text(text.filter(|text| !text.is_empty())?),
            ))
        };
        let mut entries: Vec<_> = given.filter_map(is_given).collect();
        if !constraint.is_empty() {
            entries.push((
                "constraints".into(),
                Value::list(constraints.collect::<document::Result<_>>()?),
            ));
        }
        Ok(Overrides {
            entries,
            has_size: false,
        })
    }
}

impl FitParams {
    pub fn has_size(&self) -> bool {
        self.instances.is_some() || self.add.is_some()
    }

    pub(super) fn question(self, job: Job) -> document::Result<Question> {
        let (name, size) = match (self.instances, self.add) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "add",
                    "cannot go with `instances`; keep one",
                ));
            }
            (None, Some(more)) => ("add", Size::Add(more)),
            (instances, None) => ("instances", instances.map_or(Size::of(&job), Size::Total)),
        };
        if !(1..=MAX_INSTANCES.into()).contains(&size.launches()) {
            return Err(Error::invalid(
                name,
                format!("must be from 1 to {MAX_INSTANCES}"),
            ));
        }
        Ok(Question {
            job,
            size,
            preemption: self.preemption,
            placement: self.placement,
        })
    }
}

/// Whether a job's deploy will complete, how many instances fit, and why no more do.
#[utoipa::path(
    post, path = "/v1/fit-tasks", tag = "deploys", params(FitParams, JobParams, ClusterParams), request_body = JobFile,
    responses(
        (status = OK, body = Answer<Fit>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn post_fit(app: State, query: Query, upload: Upload) -> Result<Response, Problem> {
    respond(app.0, query, Some(upload)).await
}

/// The same for a short job that is given as parameters.
#[utoipa::path(
    get, path = "/v1/fit-tasks", tag = "deploys", params(JobParams, FitParams, ClusterParams),
    responses(
        (status = OK, body = Answer<Fit>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn get_fit(app: State, query: Query) -> Result<Response, Problem> {
    respond(app.0, query, None).await
}

async fn respond(app: Arc<App>, query: Query, upload: Option<Upload>) -> Result<Response, Problem> {
    let body = upload.as_ref().map_or(&[][..], |upload| &upload.bytes);
    if query.size() + body.len() > LONGEST_QUICK_QUESTION || body.contains(&b'*') {
        let shared = app.clone();
        return app
            .questions
            .reply(move |deadline| Asked::read(&shared, query, upload)?.answer(deadline))
            .await;
    }
    let asked = Asked::read(&app, query, upload)?;
    if asked.question.is_quick(&asked.view.published.snapshot) {
        return asked.answer(Deadline::NONE);
    }
    app.questions
        .reply(move |deadline| asked.answer(deadline))
        .await
}

/// A request that has been read.
struct Asked {
    view: View,
    question: Question,
    params: FitParams,
}

impl Asked {
    fn read(app: &App, mut query: Query, upload: Option<Upload>) -> Result<Self, Problem> {
        let job_params: JobParams = query.take()?;
        let params: FitParams = query.take()?;
        let (cluster, max_age) = query.finish()?;
        let overrides = Overrides {
            has_size: params.has_size(),
            ..job_params.into_overrides()?
        };
        let mut job = match upload {
            Some(upload) => Job::parse(upload.file()?, &overrides)?,
            None => overrides.into_job()?,
        };
        let cluster = app.cluster_for_file(cluster.as_deref(), job.cluster.as_deref())?;
        app.warn_if_for_another_cluster(&mut job, cluster);
        Ok(Self {
            view: View::fresh(cluster, max_age)?,
            question: params.question(job)?,
            params,
        })
    }

    fn answer(&self, deadline: Deadline<'_>) -> Result<Response, Problem> {
        let Self {
            view,
            question,
            params,
        } = self;
        let assumptions = view.assuming(params.include_scheduled);
        let answer = view.answer(capacity::fit(
            &view.published.snapshot,
            question,
            assumptions,
            deadline,
        )?);
        if params.strict {
            refuse_doubts(&answer.envelope.warnings)?;
        }
        Ok(required(
            params.require,
            answer.body.ok,
            &answer.body.summary,
            &answer,
        ))
    }
}

/// What `strict` does.
pub(super) fn refuse_doubts(warnings: &[Warning]) -> Result<(), Problem> {
    let doubts = warnings
        .iter()
        .filter(|warning| warning.code.doubts_the_file());
    let messages = doubts.map(|warning| &warning.message).join(" ");
    if messages.is_empty() {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::UNPROCESSABLE_ENTITY,
        format!("`strict` allows no doubt about the file: {messages}"),
    ))
}

/// With `require`, anything but a yes is an error, for `curl --fail --retry`.
pub(super) fn required(
    require: bool,
    ok: Option<bool>,
    summary: &str,
    answer: &impl Serialize,
) -> Response {
    match (require, ok) {
        (false, _) | (true, Some(true)) => axum::Json(answer).into_response(),
        (true, Some(false)) => Problem::new(StatusCode::CONFLICT, summary).with(answer),
        (true, None) => Problem::unavailable(summary).with(answer),
    }
}
