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
    /// Starts one more scheduler, which runs as long as the async runtime does. The first is the leader.
    pub async fn listen(&self, address: SocketAddr) -> io::Result<SocketAddr> {
        let listener = TcpListener::bind(address).await?;
        let (address, simulator) = (listener.local_addr()?, self.clone());
        lock(&self.election).schedulers.push(address);
        let answer =
            move |uri: Uri, request: Bytes| simulator.clone().answer(address, uri, request);
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Ok(address)
    }

    async fn answer(self, own_address: SocketAddr, uri: Uri, request: Bytes) -> Response {
        let path = uri.path().to_owned();
        let (leader, misbehaviour) = {
            let election = lock(&self.election);
            let leader = election
                .leader
                .and_then(|leader| election.schedulers.get(leader).copied());
            (leader, election.misbehaviours.get(&path).cloned())
        };
        let redirect =
            |to: SocketAddr| Redirect::temporary(&format!("http://{to}{path}")).into_response();
        match (leader, &misbehaviour) {
            (None, _) => {
                return (
                    StatusCode::SERVICE_UNAVAILABLE,
                    Html("<html><body>No leader</body></html>"),
                )
                    .into_response();
            }
            (Some(leader), _) if leader != own_address => return redirect(leader),
            (_, Some(Misbehaviour::RedirectLoop)) => return redirect(own_address),
            (_, Some(Misbehaviour::Hang)) => std::future::pending().await,
            (_, Some(Misbehaviour::Reply(status, body))) => {
                return (
                    StatusCode::from_u16(*status).unwrap_or_default(),
                    body.clone(),
                )
                    .into_response();
            }
            (_, None | Some(Misbehaviour::Trickle | Misbehaviour::Truncate)) => {}
        }

        let content_type = [(
            header::CONTENT_TYPE,
            if path == "/agents" {
                "text/html"
            } else {
                "application/json"
            },
        )];
        let Ok(Some(body)) = tokio::task::spawn_blocking(move || self.reply(&path, &request)).await
        else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let body = Bytes::from(body);
        let pause = || tokio::time::sleep(Duration::from_millis(100));
        let body = match misbehaviour {
            Some(Misbehaviour::Trickle) => {
                Body::from_stream(stream::iter(body).then(move |byte| async move {
                    pause().await;
                    Ok::<_, Infallible>(vec![byte])
                }))
            }
            Some(Misbehaviour::Truncate) => {
                let cut = stream::once(async move {
                    tokio::task::yield_now().await;
                    Err(io::Error::other("cut on purpose"))
                });
                Body::from_stream(stream::iter([Ok(body.slice(..body.len() / 2))]).chain(cut))
            }
            _ => body.into(),
        };
        (content_type, body).into_response()
    }
}
