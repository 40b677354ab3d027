//! From a running service to one with other settings, with no gap in its answers.

use std::sync::Arc;

use anyhow::{bail, ensure};

use super::holds::Keeper;
use super::{Health, Running, ServedCluster, Service};
use crate::api::ClusterChoice;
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
        self.check_that_holds_stay(&settings)?;
        let store = Keeper::reopen(&holds.store, &settings)?;

        let cluster_count = settings.len();
        let mut running = Vec::new();
        for settings in settings {
            running.push(match self.unchanged(&settings, cluster_count) {
                Some(old) => old.clone(),
                // A saved cluster is loaded here and now.
                None => tokio::task::block_in_place(|| self.shared.start(settings, cluster_count))?,
            });
        }
        for new in &running {
            new.cluster.tried().await;
        }
        self.check_that_it_still_answers(&running)?;

        if let Some(store) = store {
            self.shared.holds.switch_to(store);
        }
        Ok(Self::of(running, self.shared.clone(), holds, self.started))
    }

    fn unchanged(&self, settings: &ClusterSettings, cluster_count: usize) -> Option<&Running> {
        // A watch's warnings depend on whether its cluster is the only one.
        let is_as_alone = (cluster_count == 1) == (self.clusters.len() == 1);
        let old = self
            .running
            .iter()
            .find(|old| old.cluster.name() == settings.name)?;
        let is_the_same = old.cluster.settings.is_written_as(settings) && !settings.names_files();
        (is_the_same && is_as_alone).then_some(old)
    }

    /// A hold knows its cluster by name, so under another name its room would be granted again.
    fn check_that_holds_stay(&self, settings: &[ClusterSettings]) -> anyhow::Result<()> {
        for name in self.clusters.iter().map(|cluster| cluster.name()) {
            if settings.iter().any(|new| new.name == name) {
                continue;
            }
            let choice = ClusterChoice {
                name: Some(name.into()),
                max_age: None,
            };
            ensure!(
                self.holds(&choice)?.body.holds.is_empty(),
                "the cluster {name} has open holds, so it cannot be taken out or renamed until they end"
            );
        }
        Ok(())
    }

    /// A cluster that answers is never given up for one that does not.
    fn check_that_it_still_answers(&self, running: &[Running]) -> anyhow::Result<()> {
        let answers = |cluster: &Arc<ServedCluster>| cluster.fresh(None).is_ok();
        let none_answers = !running.iter().any(|new| answers(&new.cluster));
        for new in running
            .iter()
            .map(|new| &new.cluster)
            .filter(|new| !answers(new))
        {
            let is_lost = |old: &Arc<ServedCluster>| {
                answers(old) && (none_answers || old.name() == new.name())
            };
            if let Health::Down { error } = new.health()
                && self.clusters.iter().any(is_lost)
            {
                bail!(
                    "the cluster {} cannot be read with the new settings: {error}",
                    new.name()
                );
            }
        }
        Ok(())
    }
}
