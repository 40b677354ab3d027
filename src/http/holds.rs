//! The routes under `/v1/holds`. A hold is taken by a fit or a plan.

use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::query::Query;
use super::writes::MayWrite;
use super::{Problem, State};
use crate::api::{Answer, ClusterParams, Holds};
use crate::model::Deadline;

/// For its turn to hold. A release train may bring many at once.
pub const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The holds that are open, of every cluster unless one is named.
#[utoipa::path(
    get, path = "/v1/holds", tag = "deploys", params(ClusterParams),
    responses((status = OK, body = Answer<Holds>, description = "The holds.")),
)]
pub async fn list(app: State, query: Query) -> Result<Response, Problem> {
    let choice = query.finish()?;
    let service = app.service.clone();
    let work = move |_: Deadline<'_>| Ok(Json(service.holds(&choice)?).into_response());
    app.listings.reply(work).await
}

/// Ends a hold whose deploy is not going to happen. One whose deploy succeeds ends by itself.
#[utoipa::path(
    delete, path = "/v1/holds/{id}", tag = "deploys", params(("id" = String, Path, description = "As the answer gave it.")),
    responses(
        (status = NO_CONTENT, description = "It has been released."),
        (status = NOT_FOUND, body = Problem, content_type = "application/problem+json", description = "No such hold is open."),
    ),
)]
pub async fn release(
    app: State,
    may_write: MayWrite,
    id: Result<Path<String>, PathRejection>,
    query: Query,
) -> Result<StatusCode, Problem> {
    may_write.check()?;
    // An id is of no one cluster, but a client may name its cluster in every request.
    query.finish()?;
    let Path(id) = id.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    app.service.release(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}
