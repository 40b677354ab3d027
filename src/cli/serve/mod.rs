//! `headroom serve`.

mod check;
mod reload;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use self::reload::{Fixed, Reloader};
use super::source::SourceFlags;
use super::{log, print, stop_signal};
use crate::config::{Feed, Limits, LogFormat, Settings, parse_address};
use crate::http::server::{self, Site};
use crate::http::{self, Access, Tokens, Writers};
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
    /// Validate the settings, try each source, and exit. Exit 0: all is well. 1: a source fails. 2:
    /// the settings are wrong
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    source: SourceFlags,
}

/// All that the settings say about clients, with the files that it names read.
struct Guards {
    access: Access,
    tls: Option<TlsAcceptor>,
    limits: Limits,
}

pub async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.check {
        return check::run(args.settings().await?).await;
    }
    let stop = stop_signal()?;
    let hangups = reload::hangups()?;
    let settings = args.settings().await?;
    let (listen, log_format) = (settings.listen, settings.log_format);
    let fixed = Fixed::of(&settings);

    let _log = log::start(log_format);
    let guards = Guards::read(&settings, listen)?;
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

    let scheme = if guards.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let url = format!("{scheme}://{}", listener.local_addr()?);
    tracing::info!(url, version = env!("CARGO_PKG_VERSION"), "listening");
    if log_format == LogFormat::Text {
        let mut banner = format!("Listening on {url}\n");
        if let Some(demo) = args.source.demo {
            banner += &demo.things_to_try(&url);
        }
        print(banner)?;
    }

    let has_tokens = guards.access.tokens.is_some();
    let site = Arc::new(ArcSwap::from_pointee(guards.around(&service, &instruments)));
    let reloader = Reloader {
        args,
        fixed,
        has_tokens,
        service,
        instruments,
        site: site.clone(),
    };
    tokio::spawn(reloader.run(hangups));
    server::serve(listener, site, stop).await;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// As the files are now.
    async fn settings(&mut self) -> anyhow::Result<Settings> {
        let mut settings = self.source.settings().await?;
        settings.listen = self.listen.unwrap_or(settings.listen);
        settings.log_format = self.log_format.unwrap_or(settings.log_format);
        Ok(settings)
    }
}

impl Guards {
    /// For a service that listens on this address.
    fn read(settings: &Settings, listen: SocketAddr) -> anyhow::Result<Self> {
        let tokens = settings.tokens.as_ref().map(Tokens::read).transpose()?;
        let tls = settings
            .tls
            .as_ref()
            .map(|(cert, key)| KeyPair::read(cert, key)?.acceptor());
        let tls = tls.transpose().context("`tls`")?;
        let writers = if tokens.is_some() || settings.holds.anonymous {
            Writers::Anyone
        } else if listen.ip().is_loopback() {
            Writers::Loopback
        } else {
            Writers::Nobody(
                "holding and releasing need tokens, or `holds.anonymous = true`, on a service that listens beyond loopback",
            )
        };
        Ok(Self {
            access: Access {
                tokens,
                writers,
                is_https: tls.is_some(),
            },
            tls,
            limits: settings.limits,
        })
    }

    fn around(self, service: &Arc<Service>, instruments: &Arc<Instruments>) -> Site {
        Site {
            router: http::router(
                service.clone(),
                instruments.clone(),
                self.limits,
                self.access,
            ),
            tls: self.tls,
            limits: self.limits,
        }
    }
}

fn log_warnings(settings: &Settings) {
    for warning in warnings(settings) {
        tracing::warn!("{warning}");
    }
}

fn warnings(settings: &Settings) -> Vec<String> {
    let mut warnings = settings.notes.clone();
    for cluster in &settings.clusters {
        let Feed::Live(upstream) = &cluster.feed else {
            continue;
        };
        let name = &cluster.name;
        if upstream.tls.insecure {
            warnings.push(format!("in the cluster {name}, `tls.insecure` is on: the scheduler's certificate is not checked"));
        }
        if cluster.max_age <= cluster.schedule.poll_interval {
            warnings.push(format!("in the cluster {name}, `max_age` is not above `poll_interval`: each snapshot goes stale before the next"));
        }
    }
    warnings
}
