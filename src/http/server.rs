//! Accepting connections: TLS, limits on slow and numerous clients, and a clean stop.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use super::connection::Connection;
use crate::config::Limits;

const MAX_HEADER_BYTES: usize = 64 * 1024;
/// How long requests under way get to finish.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// What is served. A reload replaces it: each connection and each request takes it as it is then.
pub struct Site {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub limits: Limits,
}

type Current = Arc<ArcSwap<Site>>;

pub async fn serve(listener: TcpListener, site: Current, stop: impl Future) {
    let graceful = GracefulShutdown::new();
    tokio::select! {
        () = accept_connections(&listener, site, &graceful) => {}
        _ = stop => {}
    }

    // New connections are refused while the open ones finish.
    drop(listener);
    let _ = tokio::time::timeout(STOP_GRACE, graceful.shutdown()).await;
}

async fn accept_connections(listener: &TcpListener, site: Current, graceful: &GracefulShutdown) {
    // Past the limit, connections wait in the kernel's queue.
    let permits = Arc::new(Semaphore::new(site.load().limits.connections));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);

        let site = site.clone();
        let watcher = graceful.watcher();
        tokio::spawn(async move {
            serve_connection(stream, site, watcher).await;
            drop(permit);
        });
    }
}

async fn serve_connection(stream: TcpStream, site: Current, watcher: Watcher) {
    let Some(tls) = site.load().tls.clone() else {
        return serve_http(stream, site, watcher).await;
    };
    let handshake = tokio::time::timeout(site.load().limits.read_timeout, tls.accept(stream));
    if let Ok(Ok(stream)) = handshake.await {
        serve_http(stream, site, watcher).await;
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    site: Current,
    watcher: Watcher,
) {
    let limits = site.load().limits;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits.read_timeout)
        .max_buf_size(MAX_HEADER_BYTES);
    let connection = Connection::new(stream, limits.write_timeout);
    let progress = connection.progress();
    let service = service_fn(move |request| {
        let router = TowerToHyperService::new(site.load().router.clone());
        progress.clone().track(router.call(request))
    });
    let serving = http.serve_connection(TokioIo::new(connection), service);
    if let Err(error) = watcher.watch(serving).await {
        tracing::debug!(%error, "connection ended");
    }
}
