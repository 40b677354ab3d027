//! SIGHUP: new settings, tokens and certificates, all of them or none.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::ensure;
use arc_swap::ArcSwap;
use futures_util::stream::{self, BoxStream, StreamExt};

use super::{Args, Guards, log_warnings};
use crate::config::{LogFormat, Settings};
use crate::http::server::Site;
use crate::metrics::Instruments;
use crate::service::Service;

/// The settings that take a restart.
#[derive(Clone, Copy, PartialEq)]
pub struct Fixed {
    listen: SocketAddr,
    log_format: LogFormat,
    connections: usize,
}

impl Fixed {
    pub fn of(settings: &Settings) -> Self {
        Self {
            listen: settings.listen,
            log_format: settings.log_format,
            connections: settings.limits.connections,
        }
    }
}

pub struct Reloader {
    pub args: Args,
    pub fixed: Fixed,
    pub has_tokens: bool,
    pub service: Arc<Service>,
    pub instruments: Arc<Instruments>,
    pub site: Arc<ArcSwap<Site>>,
}

/// Listens from now on. Signals that come during a reload make one more.
pub fn hangups() -> std::io::Result<BoxStream<'static, ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut hangups = signal(SignalKind::hangup())?;
        Ok(stream::poll_fn(move |context| hangups.poll_recv(context)).boxed())
    }
    #[cfg(not(unix))]
    Ok(stream::pending().boxed())
}

impl Reloader {
    pub async fn run(mut self, mut hangups: BoxStream<'static, ()>) {
        while hangups.next().await.is_some() {
            let outcome = self.reload().await;
            self.instruments.record_reload(outcome.is_ok());
            match outcome {
                Ok(()) => tracing::info!("reloaded the settings"),
                Err(error) => tracing::error!(
                    error = format!("{error:#}"),
                    "reload failed, so the old settings stay"
                ),
            }
        }
    }

    async fn reload(&mut self) -> anyhow::Result<()> {
        let settings = self.args.settings().await?;
        let guards = Guards::read(&settings, self.fixed.listen)?;
        // A file that is caught while it is being written can look just like that.
        let old = self.site.load_full();
        ensure!(
            guards.tls.is_some() == old.tls.is_some(),
            "`tls`: turning it on or off takes a restart"
        );
        ensure!(
            guards.access.tokens.is_some() || !self.has_tokens,
            "`auth`: turning it off takes a restart"
        );
        log_warnings(&settings);
        if self.fixed != Fixed::of(&settings) {
            tracing::warn!(
                "a change to `listen`, `log_format` or `limits.connections` takes a restart"
            );
        }

        self.service = Arc::new(
            self.service
                .reloaded(settings.clusters, &settings.holds)
                .await?,
        );
        self.has_tokens = guards.access.tokens.is_some();
        self.site
            .store(Arc::new(guards.around(&self.service, &self.instruments)));
        Ok(())
    }
}
