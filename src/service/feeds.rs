//! Where a cluster's snapshots come from: a saved copy, Aurora's poller, or a watch on Kubernetes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use reqwest::Url;
use tokio::task::JoinSet;

use super::schedulers::{Either, Flavour};
use super::{Health, ServedCluster};
use crate::aurora::poll::{self, Client, Traffic};
use crate::aurora::snapshot::Source;
use crate::aurora::{self, Aurora};
use crate::config::{ApiServer, Feed};
use crate::kubernetes::{self, Kind, Kubernetes};

pub(super) fn flavour_of(feed: &Feed) -> Flavour {
    match feed {
        Feed::Kubernetes(_) => Either::Kubernetes(()),
        Feed::Saved(path) if kubernetes::saved::is_ours(path) => Either::Kubernetes(()),
        Feed::Saved(_) | Feed::Live(_) => Either::Aurora(()),
    }
}

pub(super) fn source_names(flavour: Flavour) -> Vec<&'static str> {
    match flavour {
        Either::Aurora(()) => Source::ALL.into_iter().map(Source::name).collect(),
        Either::Kubernetes(()) => Kind::all().map(Kind::resource).collect(),
    }
}

impl ServedCluster {
    /// Loads a saved cluster, or starts to read a live one.
    pub(super) fn start_feed(
        self: &Arc<Self>,
        traffic: &Traffic,
        pollers: &mut JoinSet<()>,
    ) -> anyhow::Result<()> {
        let settings = &self.settings;
        match (&settings.feed, self.flavour()) {
            (Feed::Saved(folder), Either::Aurora(())) => {
                poll::Observer::publish(
                    &**self,
                    Arc::new(aurora::saved::load(folder, &settings.flags)?),
                );
                self.set_health(Health::Up { leader: None });
            }
            (Feed::Saved(path), Either::Kubernetes(())) => {
                self.publish_kubernetes(Arc::new(kubernetes::saved::load(path)?));
                self.set_health(Health::Up { leader: None });
            }
            (Feed::Live(upstream), _) => {
                let client = Client::new((**upstream).clone(), traffic.clone());
                let client = client.with_context(|| format!("clusters.{}.tls", settings.name))?;
                pollers.spawn(poll::poll(
                    client,
                    settings.schedule,
                    settings.flags.clone(),
                    self.clone(),
                ));
            }
            (Feed::Kubernetes(server), _) => self.start_watch(server, pollers)?,
        }
        Ok(())
    }

    #[cfg(feature = "kubernetes")]
    fn start_watch(
        self: &Arc<Self>,
        server: &ApiServer,
        pollers: &mut JoinSet<()>,
    ) -> anyhow::Result<()> {
        let client = kubernetes::watch::Client::new(server.clone())?;
        pollers.spawn(kubernetes::watch::watch(
            client,
            self.settings.schedule,
            self.clone(),
        ));
        Ok(())
    }

    #[cfg(not(feature = "kubernetes"))]
    fn start_watch(self: &Arc<Self>, _: &ApiServer, _: &mut JoinSet<()>) -> anyhow::Result<()> {
        anyhow::bail!(
            "this build cannot reach an API server; use --from, or build with the `kubernetes` feature"
        )
    }

    fn publish_kubernetes(&self, snapshot: Arc<kubernetes::snapshot::Snapshot>) {
        if let Either::Kubernetes(watches) = &self.watches {
            self.publish::<Kubernetes>(snapshot, watches);
        }
    }
}

fn health_of(outcome: Result<Option<Url>, &str>) -> Health {
    match outcome {
        Ok(leader) => Health::Up { leader },
        Err(error) => Health::Down {
            error: error.into(),
        },
    }
}

impl poll::Observer for ServedCluster {
    fn publish(&self, snapshot: Arc<aurora::snapshot::Snapshot>) {
        if let Either::Aurora(watches) = &self.watches {
            self.publish::<Aurora>(snapshot, watches);
        }
    }

    fn attempted(&self, source: Source, took: Duration, error: Option<&str>) {
        self.record_attempt(source.name(), took, error);
    }

    fn polled(&self, outcome: Result<&Url, &str>) {
        self.set_health(health_of(outcome.map(|leader| Some(leader.clone()))));
    }
}

#[cfg(feature = "kubernetes")]
impl kubernetes::watch::Observer for ServedCluster {
    fn publish(&self, snapshot: Arc<kubernetes::snapshot::Snapshot>) {
        self.publish_kubernetes(snapshot);
    }

    fn attempted(&self, kind: Kind, took: Duration, error: Option<&str>) {
        self.record_attempt(kind.resource(), took, error);
    }

    fn polled(&self, outcome: Result<&str, &str>) {
        self.set_health(health_of(
            outcome.map(|address| crate::config::parse_url(address).ok()),
        ));
    }
}
