//! `headroom serve`.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::source::SourceFlags;
use super::{log, print, stop_signal};
use crate::config::{Feed, LogFormat, Settings, parse_address};
use crate::http::{self, Tokens, Writers, server};
use crate::metrics::Instruments;
use crate::net::KeyPair;
use crate::service::Service;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1:8642]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// How to write the log, which goes to standard error. HEADROOM_LOG sets the level [default:
    /// text]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let demo = args.source.demo;
    let settings = args.source.settings().await?;
    let listen = args.listen.unwrap_or(settings.listen);
    let log_format = args.log_format.unwrap_or(settings.log_format);

    let _log = log::start(log_format);
    let tokens = settings.tokens.as_ref().map(Tokens::read).transpose()?;
    let tls = tls_acceptor(&settings).context("`tls`")?;
    log_warnings(&settings);

    let instruments = Arc::new(Instruments::new()?);
    let service = Arc::new(Service::start(
        settings.clusters,
        &settings.holds,
        instruments.clone(),
    )?);
    service.tried_holds().await;
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}"))?;

    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", listener.local_addr()?);
    tracing::info!(url, version = env!("CARGO_PKG_VERSION"), "listening");
    if log_format == LogFormat::Text {
        let mut banner = format!("Listening on {url}\n");
        if let Some(demo) = demo {
            banner += &demo.things_to_try(&url);
        }
        print(banner)?;
    }

    let writers = if tokens.is_some() || settings.holds.anonymous {
        Writers::Anyone
    } else if listen.ip().is_loopback() {
        Writers::Loopback
    } else {
        Writers::Nobody(
            "holding and releasing need tokens, or `holds.anonymous = true`, on a service that listens beyond loopback",
        )
    };
    let router = http::router(service, instruments, settings.limits, tokens, writers);
    server::serve(listener, tls, router, settings.limits, stop).await;
    tracing::info!("stopped");
    Ok(())
}

fn tls_acceptor(settings: &Settings) -> anyhow::Result<Option<TlsAcceptor>> {
    let Some((cert, key)) = &settings.tls else {
        return Ok(None);
    };
    let acceptor = KeyPair::read(cert, key)?.acceptor()?;
    Ok(Some(acceptor))
}

fn log_warnings(settings: &Settings) {
    for note in &settings.notes {
        tracing::warn!("{note}");
    }
    for cluster in &settings.clusters {
        let Feed::Live(upstream) = &cluster.feed else {
            continue;
        };
        if upstream.tls.insecure {
            tracing::warn!(
                cluster = cluster.name,
                "`tls.insecure` is on: the scheduler's certificate is not checked"
            );
        }
        if cluster.max_age <= cluster.schedule.poll_interval {
            tracing::warn!(
                cluster = cluster.name,
                "`max_age` is not above `poll_interval`: each snapshot goes stale before the next"
            );
        }
    }
}
