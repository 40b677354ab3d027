//! `/v1/plan` and `/v1/resilience`.

use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::answer::Answer;
use super::fit::{refuse_doubts, required};
use super::request::{ClusterParams, Query, View};
use super::spec::PlanFile;
use super::upload::Upload;
use super::{Problem, State};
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
    /// Refuse a file about which there is any doubt, such as an unknown key, in place of a warning.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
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
pub async fn plan(app: State, mut query: Query, upload: Upload) -> Result<Response, Problem> {
    let params: PlanParams = query.take()?;
    let (cluster, max_age) = query.finish()?;
    let shared = app.0.clone();
    let work = move |deadline: Deadline<'_>| {
        let mut plan = Plan::parse(upload.file()?)?;
        drop(upload);
        let cluster = shared.cluster_for_file(cluster.as_deref(), plan.cluster())?;
        for job in &mut plan.jobs {
            shared.warn_if_for_another_cluster(job, cluster);
        }
        let view = View::fresh(cluster, max_age)?;
        let assumptions = view.assuming(params.include_scheduled);
        let answer = view.answer(capacity::plan(
            &view.published.snapshot,
            &plan,
            params.placement,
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
    };
    app.plans.reply(work).await
}

/// For each value of an attribute, whether its tasks could all be placed elsewhere if it were lost.
#[utoipa::path(
    get, path = "/v1/resilience", tag = "planning", params(ResilienceParams, ClusterParams),
    responses((status = OK, body = Answer<Resilience>, description = "The domains, worst first.")),
)]
pub async fn resilience(app: State, mut query: Query) -> Result<Response, Problem> {
    let ResilienceParams {
        by,
        include_scheduled,
    } = query.take()?;
    let view = query.view(&app)?;
    let work = move |deadline: Deadline<'_>| {
        let by = by.as_deref().unwrap_or("rack");
        let answer = capacity::resilience(
            &view.published.snapshot,
            by,
            view.assuming(include_scheduled),
            deadline,
        )?;
        Ok(view.answer(answer).into_response())
    };
    app.plans.reply(work).await
}
