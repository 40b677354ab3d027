//! Health and metrics.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;

use super::{Problem, State};
use crate::model::Deadline;

/// Whether the process is alive. It never needs a token.
#[utoipa::path(get, path = "/healthz", tag = "operations", responses((status = OK, body = String, description = "`ok`")))]
pub async fn healthz() -> &'static str {
    "ok"
}

/// Whether some cluster has a snapshot within its `max_age`. It never needs a token.
#[utoipa::path(
    get, path = "/readyz", tag = "operations",
    responses(
        (status = OK, body = String, description = "`ok`"),
        (status = SERVICE_UNAVAILABLE, body = Problem, content_type = "application/problem+json", description = "Not ready."),
    ),
)]
pub async fn readyz(app: State) -> Result<&'static str, Problem> {
    match (app.service.is_ready(), &app.access.tokens) {
        (true, _) => Ok("ok"),
        // The reasons name clusters and schedulers, and this route is open.
        (false, Some(_)) => Err(Problem::unavailable(
            "no fresh snapshot; /v1/clusters says why",
        )),
        (false, None) => Err(Problem::unavailable(
            app.service
                .clusters
                .iter()
                .filter_map(|cluster| cluster.fresh(None).err())
                .join(". "),
        )),
    }
}

/// Metrics, in Prometheus' text format.
#[utoipa::path(get, path = "/metrics", tag = "operations", responses((status = OK, body = String, description = "The metrics.")))]
pub async fn metrics(app: State) -> Result<Response, Problem> {
    let shared = app.0.clone();
    let work = move |_: Deadline<'_>| {
        let text = crate::metrics::render(&shared.service, &shared.instruments)
            .map_err(|_| Problem::bug())?;
        Ok((
            [(
                header::CONTENT_TYPE,
                "text/plain; version=0.0.4; charset=utf-8",
            )],
            text,
        )
            .into_response())
    };
    app.scrapes.reply(work).await
}
