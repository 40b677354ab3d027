//! The list and the watch of each kind, over HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, timeout_at};

use super::world::World;
use crate::kubernetes::Kind;

const LONGEST_WATCH_SECONDS: u64 = 3600;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    limit: Option<usize>,
    r#continue: String,
    watch: bool,
    resource_version: u64,
    timeout_seconds: Option<u64>,
}

pub fn router(world: Arc<Sender<World>>) -> Router {
    Kind::all().fold(Router::new(), |router, kind| {
        let world = world.clone();
        router.route(
            &kind.path(),
            get(move |Query(params)| async move { reply(&world, kind, params) }),
        )
    })
}

fn status(code: StatusCode) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code.as_u16(), "message": code.canonical_reason()})
}

fn reply(sender: &Sender<World>, kind: Kind, params: Params) -> Response {
    let refuse = |code| (code, Json(status(code))).into_response();
    let world = sender.borrow();
    if world.forbidden.contains(&kind) {
        return refuse(StatusCode::FORBIDDEN);
    }
    if params.watch && world.cuts_watches_short {
        return StatusCode::OK.into_response();
    }
    if params.watch {
        let seconds = params
            .timeout_seconds
            .unwrap_or(u64::MAX)
            .min(LONGEST_WATCH_SECONDS);
        let watcher = Watcher {
            world: sender.subscribe(),
            kind,
            version: Some(params.resource_version),
            end: Instant::now() + Duration::from_secs(seconds),
        };
        return Body::from_stream(futures_util::stream::unfold(watcher, Watcher::next))
            .into_response();
    }

    let (version, after) = params.r#continue.split_once(':').unwrap_or_default();
    let version = version.parse().unwrap_or(world.version);
    if world.events_since(kind, version).is_none() {
        return refuse(StatusCode::GONE);
    }
    let limit = params
        .limit
        .filter(|&limit| limit > 0)
        .unwrap_or(usize::MAX);
    world.page(kind, after, limit, version).0.into_response()
}

struct Watcher {
    world: Receiver<World>,
    kind: Kind,
    /// `None` once it has failed.
    version: Option<u64>,
    end: Instant,
}

impl Watcher {
    async fn next(mut self) -> Option<(Result<String, Infallible>, Self)> {
        loop {
            if self.world.borrow_and_update().is_silent {
                std::future::pending::<()>().await;
            }
            let (lines, latest) = {
                let world = self.world.borrow();
                (world.events_since(self.kind, self.version?), world.version)
            };
            self.version = lines.is_some().then_some(latest);
            let gone = || {
                format!(
                    "{}\n",
                    json!({"type": "ERROR", "object": status(StatusCode::GONE)})
                )
            };
            let lines = lines.unwrap_or_else(gone);
            if !lines.is_empty() {
                return Some((Ok(lines), self));
            }
            timeout_at(self.end, self.world.changed())
                .await
                .ok()?
                .ok()?;
        }
    }
}
