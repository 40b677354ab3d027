//! A log line and the metrics of each request.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use tower_http::request_id::{MakeRequestId, RequestId};

use super::State;

#[derive(Clone)]
pub struct RandomId;

impl MakeRequestId for RandomId {
    fn make_request_id<B>(&mut self, _: &axum::http::Request<B>) -> Option<RequestId> {
        format!("{:016x}", fastrand::u64(..)).parse().ok().map(RequestId::new)
    }
}

pub(super) async fn record(app: State, request: Request, next: Next) -> Response {
    let (started, method) = (Instant::now(), request.method().clone());
    let (route, id) =
        (request.extensions().get::<MatchedPath>().cloned(), request.extensions().get::<RequestId>().cloned());
    app.service.traffic.count_request();
    let response = next.run(request).await;

    // The pattern, never the path itself, so that requests cannot make up series.
    let (route, status) = (route.as_ref().map_or("unmatched", MatchedPath::as_str), response.status());
    let (took, request_id) = (started.elapsed(), id.as_ref().and_then(|id| id.header_value().to_str().ok()));
    app.service.instruments.record_request(route, status.as_str(), took);
    let (status, micros) = (status.as_u16(), took.as_micros() as u64);
    if matches!(route, "/healthz" | "/readyz" | "/metrics") {
        tracing::debug!(request_id, %method, route, status, micros, "request");
    } else {
        tracing::info!(request_id, %method, route, status, micros, "request");
    }
    response
}
