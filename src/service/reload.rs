//! From a running service to one with other settings, with no gap in its answers.

use std::sync::Arc;

use anyhow::{bail, ensure};

use super::{Health, Running, Service};
use crate::config::{ClusterSettings, HoldSettings};

impl Service {
    /// The service that these settings give, once each of its clusters has been tried. It shares this
    /// one's holds, and the clusters that have not changed. This one goes on until it is dropped.
    pub async fn reloaded(
        &self,
        settings: Vec<ClusterSettings>,
        holds: &HoldSettings,
    ) -> anyhow::Result<Self> {
        ensure!(
            holds.store == self.hold_settings.store,
            "`holds`: another store takes a restart, since the open holds stay in the old one"
        );
        let cluster_count = settings.len();
        // A watch's warnings depend on whether its cluster is the only one.
        let is_as_alone = (cluster_count == 1) == (self.clusters.len() == 1);
        let mut started = Vec::new();
        for settings in settings {
            let old = self
                .running
                .iter()
                .find(|old| old.cluster.name() == settings.name);
            let is_unchanged =
                is_as_alone && old.is_some_and(|old| old.cluster.settings.is_written_as(&settings));
            let new = match old {
                Some(old) if is_unchanged && !settings.names_files() => old.clone(),
                // A saved cluster is loaded here and now.
                _ => tokio::task::block_in_place(|| self.shared.start(settings, cluster_count))?,
            };
            started.push((new, old, is_unchanged));
        }

        let mut running = Vec::new();
        for (new, old, is_unchanged) in started {
            running.push(better_of(new, old, is_unchanged).await?);
        }
        Ok(Self::of(running, self.shared.clone(), holds, self.started))
    }
}

/// A cluster that answers is never given up for one that does not.
async fn better_of(
    new: Running,
    old: Option<&Running>,
    is_unchanged: bool,
) -> anyhow::Result<Running> {
    if old.is_some_and(|old| Arc::ptr_eq(&old.cluster, &new.cluster)) {
        return Ok(new);
    }
    new.cluster.tried().await;
    let name = new.cluster.name();
    match (
        new.cluster.health(),
        old.filter(|old| old.cluster.fresh(None).is_ok()),
    ) {
        (Health::Down { error }, Some(old)) if is_unchanged => {
            tracing::warn!(
                cluster = name,
                error,
                "cannot be read afresh, and goes on with the files that it had"
            );
            Ok(old.clone())
        }
        (Health::Down { error }, Some(_)) => {
            bail!("the cluster {name} cannot be read with its new settings: {error}")
        }
        _ => Ok(new),
    }
}
