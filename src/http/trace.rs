//! The id, the log line and the metrics of each request.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;

use super::State;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_ID: usize = 128;

pub(super) async fn record(app: State, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let request_id = id_of(&request);
    app.service.count_request();
    // A call and not a layer, since each layer is a cost to every fit.
    let mut response = super::console::problems_as_pages(request, next).await;
    if let Ok(id) = HeaderValue::from_str(&request_id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }

    // The pattern, never the path itself, so that requests cannot make up series.
    let route = route.as_ref().map_or("unmatched", MatchedPath::as_str);
    let took = started.elapsed();
    app.instruments
        .record_request(route, response.status().as_str(), took);
    let (status, micros) = (response.status().as_u16(), took.as_micros() as u64);
    if matches!(route, "/healthz" | "/readyz" | "/metrics" | "/status") {
        tracing::debug!(request_id, %method, route, status, micros, "request");
    } else {
        tracing::info!(request_id, %method, route, status, micros, "request");
    }
    response
}

/// The client's own id, cut short if it would flood the log, or else a random one.
fn id_of(request: &Request) -> String {
    match request
        .headers()
        .get(REQUEST_ID)
        .and_then(|id| id.to_str().ok())
    {
        Some(given) if !given.is_empty() => given.chars().take(LONGEST_ID).collect(),
        _ => format!("{:016x}", fastrand::u64(..)),
    }
}
