//! The HTTP API. One registration gives both the router and the OpenAPI spec, and the CLI goes
//! through it too.

mod auth;
mod budget;
mod connection;
mod console;
mod docs;
mod holds;
mod lanes;
mod listings;
mod operations;
mod problem;
mod query;
mod questions;
pub mod server;
mod spec;
mod trace;
mod upload;
mod writes;

use std::sync::Arc;

pub use auth::{Access, Tokens};
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Router, middleware};
use budget::Budget;
use lanes::Lane;
use problem::Problem;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
pub use writes::Writers;

use crate::config::Limits;
use crate::metrics::Instruments;
use crate::service::Service;

struct App {
    service: Arc<Service>,
    instruments: Arc<Instruments>,
    limits: Limits,
    access: Access,
    bodies: Budget,
    // Each kind of work has a lane, so that neither a deploy nor Prometheus queues behind a what-if
    // or a long list.
    questions: Lane,
    plans: Lane,
    listings: Lane,
    scrapes: Lane,
    /// One at a time, since each has to see the last.
    holds: Lane,
}

type State = axum::extract::State<Arc<App>>;

pub fn router(
    service: Arc<Service>,
    instruments: Arc<Instruments>,
    limits: Limits,
    access: Access,
) -> Router {
    let lane = || Lane::new(limits.heavy_requests, limits.plan_deadline);
    let app = Arc::new(App {
        service,
        instruments,
        limits,
        access,
        bodies: Budget::of_megabytes(upload::BODIES_MB),
        questions: lane(),
        plans: lane(),
        listings: lane(),
        scrapes: lane(),
        holds: Lane::new(1, limits.plan_deadline).waiting_up_to(holds::LONGEST_WAIT),
    });

    Router::from(guarded_routes())
        .merge(console::pages())
        .route_layer(middleware::from_fn_with_state(
            app.clone(),
            auth::require_token,
        ))
        .merge(probes())
        .merge(docs::routes())
        .route("/console.js", axum::routing::get(console::script))
        .fallback(no_such_route)
        .method_not_allowed_fallback(method_not_allowed)
        .layer(CatchPanicLayer::custom(|_| Problem::bug().into_response()))
        .layer(middleware::from_fn_with_state(app.clone(), trace::record))
        .with_state(app)
}

fn probes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
}

/// The routes that need a token, if tokens are on.
fn guarded_routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(spec::Spec::openapi())
        .routes(routes!(questions::post_fit, questions::get_fit))
        .routes(routes!(listings::report))
        .routes(routes!(questions::plan))
        .routes(routes!(questions::resilience))
        .routes(routes!(questions::waves))
        .routes(routes!(listings::usage))
        .routes(routes!(holds::list))
        .routes(routes!(holds::release))
        .routes(routes!(listings::offers))
        .routes(routes!(listings::maintenance))
        .routes(routes!(listings::pending))
        .routes(routes!(listings::capture))
        .routes(routes!(listings::clusters))
        .routes(routes!(listings::watches))
        .routes(routes!(operations::metrics))
}

async fn no_such_route(uri: Uri) -> Problem {
    let detail = format!("there is no route {}; see /docs", uri.path());
    Problem::new(StatusCode::NOT_FOUND, detail)
}

async fn method_not_allowed(method: Method, uri: Uri) -> Problem {
    let detail = format!("{} does not take {method}", uri.path());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
}
