//! The routes that give a verdict: `/v1/fit-tasks`, `/v1/plan`, `/v1/resilience` and `/v1/drain-waves`.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::query::Query;
use super::spec::{JobFile, PlanFile, WavesFile};
use super::upload::Upload;
use super::writes::MayWrite;
use super::{App, Problem, State};
use crate::api::{
    Answer, ClusterParams, Fit, FitParams, GateParams, JobParams, PlanAnswer, PlanParams,
    Resilience, ResilienceParams, RigourParams, Waves, WavesParams, WhyParams,
};
use crate::model::Deadline;
use crate::service::{FitQuestion, FitRequest, Gate};

/// A longer question is read off the async workers, and so is one that YAML aliases may make
/// longer.
const LONGEST_QUICK_QUESTION: usize = 1024;

/// Whether a job's deploy will complete, how many instances fit, and why no more do.
#[utoipa::path(
    post, path = "/v1/fit-tasks", tag = "deploys", params(FitParams, WhyParams, GateParams, RigourParams, JobParams, ClusterParams), request_body = JobFile,
    responses(
        (status = OK, body = Answer<Fit>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn post_fit(
    app: State,
    may_write: MayWrite,
    mut query: Query,
    upload: Upload,
) -> Result<Response, Problem> {
    let gate = read_gate(&mut query)?;
    if gate.hold.is_none() {
        return fit(app.0, gate, query, Some(upload)).await;
    }
    may_write.check()?;
    // A short job that is given as parameters has to be posted to be held, and has no body.
    let upload = Some(upload).filter(|upload| !upload.bytes.is_empty());
    let shared = app.0.clone();
    let work = move |deadline: Deadline<'_>| {
        answer_fit(&shared, &read_fit(&shared, gate, query, upload)?, deadline)
    };
    app.holds.reply(work).await
}

/// Whether the deploy of a short job, given as parameters, completes.
#[utoipa::path(
    get, path = "/v1/fit-tasks", tag = "deploys", params(JobParams, FitParams, WhyParams, GateParams, RigourParams, ClusterParams),
    responses(
        (status = OK, body = Answer<Fit>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn get_fit(app: State, mut query: Query) -> Result<Response, Problem> {
    let gate = read_gate(&mut query)?;
    if gate.hold.is_some() {
        return Err(Problem::bad_request(
            "`hold`: a GET never holds; send the same as a POST",
        ));
    }
    fit(app.0, gate, query, None).await
}

/// For a question that takes no hold.
async fn fit(
    app: Arc<App>,
    gate: Gate,
    query: Query,
    upload: Option<Upload>,
) -> Result<Response, Problem> {
    let shared = app.clone();
    let body = upload.as_ref().map_or(&[][..], |upload| &upload.bytes);
    // A search for remedies takes as long as a plan, and must not hold up other deploys.
    let lane = if gate.wants_remedies {
        &app.plans
    } else {
        &app.questions
    };
    if query.size() + body.len() > LONGEST_QUICK_QUESTION || body.contains(&b'*') {
        let work = move |deadline: Deadline<'_>| {
            answer_fit(&shared, &read_fit(&shared, gate, query, upload)?, deadline)
        };
        return lane.reply(work).await;
    }
    let question = read_fit(&app, gate, query, upload)?;
    if let Some(answer) = question.answer_quickly() {
        return Ok(respond_to_fit(&question, &answer?));
    }
    lane.reply(move |deadline| answer_fit(&shared, &question, deadline))
        .await
}

fn read_gate(query: &mut Query) -> Result<Gate, Problem> {
    Ok(Gate::new(&query.take()?, query.take()?)?)
}

fn read_fit(
    app: &App,
    gate: Gate,
    mut query: Query,
    upload: Option<Upload>,
) -> Result<FitQuestion, Problem> {
    let job: JobParams = query.take()?;
    let params: FitParams = query.take()?;
    let why: WhyParams = query.take()?;
    let choice = query.finish()?;
    let file = upload.as_ref().map(Upload::file).transpose()?;
    Ok(app.service.fit(
        FitRequest {
            file,
            job,
            params,
            gate,
            why,
        },
        &choice,
    )?)
}

fn answer_fit(
    app: &App,
    question: &FitQuestion,
    deadline: Deadline<'_>,
) -> Result<Response, Problem> {
    Ok(respond_to_fit(
        question,
        &app.service.answer_fit(question, deadline)?,
    ))
}

fn respond_to_fit(question: &FitQuestion, answer: &Answer<Fit>) -> Response {
    respond(
        question.params.require,
        answer.body.ok,
        &answer.body.summary,
        answer,
    )
}

/// What if hosts were added or drained, jobs stopped, and several jobs launched at once.
#[utoipa::path(
    post, path = "/v1/plan", tag = "planning", params(PlanParams, GateParams, RigourParams, ClusterParams), request_body = PlanFile,
    responses(
        (status = OK, body = Answer<PlanAnswer>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn plan(
    app: State,
    may_write: MayWrite,
    mut query: Query,
    upload: Upload,
) -> Result<Response, Problem> {
    let params: PlanParams = query.take()?;
    let gate = read_gate(&mut query)?;
    let choice = query.finish()?;
    let lane = match gate.hold {
        Some(_) => may_write.check().map(|()| &app.holds)?,
        None => &app.plans,
    };
    let service = app.service.clone();
    let work = move |deadline: Deadline<'_>| {
        let answer = service.plan(upload.file()?, params, &gate, &choice, deadline)?;
        Ok(respond(
            params.require,
            answer.body.ok,
            &answer.body.summary,
            &answer,
        ))
    };
    lane.reply(work).await
}

/// For each value of an attribute, whether its tasks could all be placed elsewhere if it were lost.
#[utoipa::path(
    get, path = "/v1/resilience", tag = "planning", params(ResilienceParams, RigourParams, ClusterParams),
    responses(
        (status = OK, body = Answer<Resilience>, description = "The domains, worst first."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn resilience(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: ResilienceParams = query.take()?;
    let rigour = query.take::<RigourParams>()?.into();
    let view = app.service.view(&query.finish()?)?;
    let work = move |deadline: Deadline<'_>| {
        let answer = view.resilience(&params, rigour, deadline)?;
        Ok(respond(
            params.require,
            answer.body.ok,
            &answer.body.summary,
            &answer,
        ))
    };
    app.plans.reply(work).await
}

/// The fewest waves that we can find to drain some hosts, with room for every task and no SLA broken.
#[utoipa::path(
    post, path = "/v1/drain-waves", tag = "planning", params(WavesParams, RigourParams, ClusterParams), request_body = WavesFile,
    responses(
        (status = OK, body = Answer<Waves>, description = "The waves, and the hosts that are in none."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn waves(app: State, mut query: Query, upload: Upload) -> Result<Response, Problem> {
    let params: WavesParams = query.take()?;
    let rigour = query.take::<RigourParams>()?.into();
    let view = app.service.view(&query.finish()?)?;
    let work = move |deadline: Deadline<'_>| {
        let answer = view.waves(upload.file()?, params, rigour, deadline)?;
        Ok(respond(
            params.require,
            answer.body.ok,
            &answer.body.summary,
            &answer,
        ))
    };
    app.plans.reply(work).await
}

/// With `require`, anything but a yes is an error, for `curl --fail --retry`.
fn respond(require: bool, ok: Option<bool>, summary: &str, answer: &impl Serialize) -> Response {
    match (require, ok) {
        (false, _) | (true, Some(true)) => Json(answer).into_response(),
        (true, Some(false)) => Problem::new(StatusCode::CONFLICT, summary).with(answer),
        (true, None) => Problem::unavailable(summary).with(answer),
    }
}
