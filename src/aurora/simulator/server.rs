//! The simulator's schedulers: a leader that answers, and standbys that redirect to it.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures_util::{StreamExt, stream};
use tokio::net::TcpListener;

use super::{Simulator, lock};

/// A way for a scheduler, or a proxy in front of it, to go wrong.
#[derive(Clone, Debug)]
pub enum Misbehaviour {
    /// Accepts the request, and never answers.
    Hang,
    /// Sends the body a byte at a time, ten a second.
    Trickle,
    /// Sends half of the body, and drops the connection.
    Truncate,
    /// Redirects to itself.
    RedirectLoop,
    /// Answers with this status and body.
    Reply(u16, Bytes),
}

impl Simulator {
    /// Starts one more scheduler, which runs as long as the async runtime does. The first is the
    /// leader.
    pub async fn listen(&self, address: SocketAddr) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        lock(&self.election).schedulers.push(address);

        let simulator = self.clone();
        let answer =
            move |uri: Uri, request: Bytes| simulator.clone().answer(address, uri, request);
        let router = Router::new().fallback(answer);
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(address)
    }

    async fn answer(self, own_address: SocketAddr, uri: Uri, request: Bytes) -> Response {
        let path = uri.path().to_owned();
        let (leader, misbehaviour) = self.leader_and_misbehaviour(&path);
        let Some(leader) = leader else {
            let page = Html("<html><body>No leader</body></html>");
            return (StatusCode::SERVICE_UNAVAILABLE, page).into_response();
        };
        if leader != own_address {
            return redirect(leader, &path);
        }

        match misbehaviour {
            None => self.respond(path, request, Body::from).await,
            Some(Misbehaviour::Trickle) => self.respond(path, request, trickled).await,
            Some(Misbehaviour::Truncate) => self.respond(path, request, truncated).await,
            Some(Misbehaviour::Hang) => std::future::pending().await,
            Some(Misbehaviour::RedirectLoop) => redirect(own_address, &path),
            Some(Misbehaviour::Reply(status, body)) => {
                let status = StatusCode::from_u16(status).unwrap_or_default();
                (status, body).into_response()
            }
        }
    }

    fn leader_and_misbehaviour(&self, path: &str) -> (Option<SocketAddr>, Option<Misbehaviour>) {
        let election = lock(&self.election);
        let leader = election
            .leader
            .and_then(|leader| election.schedulers.get(leader));
        (leader.copied(), election.misbehaviours.get(path).cloned())
    }

    /// The true reply, sent in the way that `deliver` chooses.
    async fn respond(self, path: String, request: Bytes, deliver: fn(Bytes) -> Body) -> Response {
        let content_type = match path.as_str() {
            "/agents" => "text/html",
            _ => "application/json",
        };
        let reply = tokio::task::spawn_blocking(move || self.reply(&path, &request)).await;
        let Ok(Some(reply)) = reply else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let headers = [(header::CONTENT_TYPE, content_type)];
        (headers, deliver(reply.into())).into_response()
    }
}

fn redirect(to: SocketAddr, path: &str) -> Response {
    Redirect::temporary(&format!("http://{to}{path}")).into_response()
}

fn trickled(body: Bytes) -> Body {
    let bytes = stream::iter(body).then(|byte| async move {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok::<_, Infallible>(vec![byte])
    });
    Body::from_stream(bytes)
}

fn truncated(body: Bytes) -> Body {
    let first_half = stream::iter([Ok(body.slice(..body.len() / 2))]);
    let cut = stream::once(async {
        // Lets the first half go out before the connection drops.
        tokio::task::yield_now().await;
        Err(io::Error::other("cut on purpose"))
    });
    Body::from_stream(first_half.chain(cut))
}
