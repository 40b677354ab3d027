//! The spec at `/openapi.json`, and Swagger UI at `/docs`. Every link is relative, for a path prefix.

use std::sync::{Arc, LazyLock};

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::Value;
use utoipa_swagger_ui::Config;

use super::{App, Problem, State, guarded_routes, probes, spec};

/// Made on first use, since every command builds a router and none asks for this.
static SPEC: LazyLock<Value> =
    LazyLock::new(|| spec::finish(guarded_routes().merge(probes()).into_openapi()));

/// The validator would send the spec's address to a third party.
static CONFIG: LazyLock<Arc<Config<'static>>> = LazyLock::new(|| {
    Arc::new(
        Config::from("../openapi.json")
            .validator_url("none")
            .use_base_layout()
            .deep_linking(false),
    )
});

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/openapi.json", get(spec))
        .route("/docs", get(Redirect::to("docs/")))
        .route("/docs/", get(Html(include_str!("docs.html"))))
        .route("/docs/{*rest}", get(file))
}

/// With several clusters a question has to name one, so the examples do, for a client that may know them.
async fn spec(app: State, headers: HeaderMap) -> Response {
    let clusters = &app.service.clusters;
    if clusters.len() == 1 || !app.access.admits(&headers) {
        return Json(&*SPEC).into_response();
    }
    let names: Vec<_> = clusters.iter().map(|cluster| cluster.name()).collect();
    Json(spec::with_clusters(SPEC.clone(), &names)).into_response()
}

async fn file(Path(name): Path<String>) -> Result<Response, Problem> {
    let found = utoipa_swagger_ui::serve(&name, CONFIG.clone()).map_err(|_| Problem::bug())?;
    let file = found
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "there is no such file; see /docs"))?;
    Ok(([(header::CONTENT_TYPE, file.content_type)], file.bytes).into_response())
}
