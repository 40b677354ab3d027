//! Accepting connections: TLS, limits on slow and numerous clients, and a clean stop.

use std::sync::Arc;
use std::time::Duration;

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

pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    limits: Limits,
    stop: impl Future,
) {
    let graceful = GracefulShutdown::new();
    tokio::select! {
        () = accept_connections(&listener, tls, router, limits, &graceful) => {}
        _ = stop => {}
    }

    // New connections are refused while the open ones finish.
    drop(listener);
    let _ = tokio::time::timeout(STOP_GRACE, graceful.shutdown()).await;
}

async fn accept_connections(
    listener: &TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    limits: Limits,
    graceful: &GracefulShutdown,
) {
    // Past the limit, connections wait in the kernel's queue.
    let permits = Arc::new(Semaphore::new(limits.connections));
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

        let tls = tls.clone();
        let router = router.clone();
        let watcher = graceful.watcher();
        tokio::spawn(async move {
            serve_connection(stream, tls, router, limits, watcher).await;
            drop(permit);
        });
    }
}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    limits: Limits,
    watcher: Watcher,
) {
    let Some(tls) = tls else {
        return serve_http(stream, router, limits, watcher).await;
    };
    let handshake = tokio::time::timeout(limits.read_timeout, tls.accept(stream));
    if let Ok(Ok(stream)) = handshake.await {
        serve_http(stream, router, limits, watcher).await;
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    limits: Limits,
    watcher: Watcher,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits.read_timeout)
        .max_buf_size(MAX_HEADER_BYTES);
    let connection = Connection::new(stream, limits.write_timeout);
    let progress = connection.progress();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| progress.clone().track(router.call(request)));
    let serving = http.serve_connection(TokioIo::new(connection), service);
    if let Err(error) = watcher.watch(serving).await {
        tracing::debug!(%error, "connection ended");
    }
}
