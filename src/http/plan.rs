//! `/v1/plan` and `/v1/resilience`.

use std::sync::Arc;
use std::time::Instant;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::answer::Answer;
use super::fit::required;
use super::request::{ClusterParams, Query, Upload};
use super::spec::PlanFile;
use super::{App, Problem, State};
use crate::capacity::{self, Deadline, Plan, PlanAnswer, Resilience};

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct PlanParams {
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    include_scheduled: bool,
    /// Add where each instance went in the worst order.
    #[arg(long)]
    placement: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503.
    #[arg(long)]
    require: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ResilienceParams {
    /// The attribute whose values are the failure domains. `rack`, if left out.
    #[arg(long, value_name = "ATTRIBUTE")]
    #[param(example = "rack")]
    by: Option<String>,
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    include_scheduled: bool,
}

/// What if hosts were added or drained, jobs stopped, and several jobs launched at once.
#[utoipa::path(
    post, path = "/v1/plan", tag = "planning", params(PlanParams, ClusterParams), request_body = PlanFile,
    responses(
        (status = OK, body = Answer<PlanAnswer>, description = "The answer, whether yes or no."),
        (status = CONFLICT, body = Problem, content_type = "application/problem+json",
            description = "With `require`, a no. The problem has the answer's fields too."),
    ),
)]
pub async fn plan(app: State, mut query: Query, Upload(body): Upload) -> Result<Response, Problem> {
    let params: PlanParams = query.take()?;
    let view = query.view(&app)?;
    within_deadline(&app, move |deadline| {
        let (snapshot, assumptions) = (&view.published.snapshot, view.assuming(params.include_scheduled));
        let answer =
            view.answer(capacity::plan(snapshot, &Plan::parse(&body)?, params.placement, assumptions, deadline)?);
        Ok(required(params.require, answer.body.ok, &answer.body.summary, &answer))
    })
    .await
}

/// For each value of an attribute, whether its tasks could all be placed elsewhere if it were lost.
#[utoipa::path(
    get, path = "/v1/resilience", tag = "planning", params(ResilienceParams, ClusterParams),
    responses((status = OK, body = Answer<Resilience>, description = "The domains, worst first.")),
)]
pub async fn resilience(app: State, mut query: Query) -> Result<Answer<Resilience>, Problem> {
    let ResilienceParams { by, include_scheduled } = query.take()?;
    let view = query.view(&app)?;
    within_deadline(&app, move |deadline| {
        let by = by.as_deref().unwrap_or("rack");
        Ok(view.answer(capacity::resilience(&view.published.snapshot, by, view.assuming(include_scheduled), deadline)?))
    })
    .await
}

/// The work stops when its time is up, or when the client has gone.
async fn within_deadline<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(Deadline<'_>) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let (request, allowed) = (Arc::new(()), app.limits.plan_deadline);
    let client = Arc::downgrade(&request);
    app.plans
        .run(move || {
            let started = Instant::now();
            work(Deadline(&|| started.elapsed() > allowed || client.strong_count() == 0))
        })
        .await
}
