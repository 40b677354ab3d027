//! The questions that are answered even without a fresh snapshot, since that is part of what they
//! report.

use std::sync::Arc;
use std::time::Duration;

use super::schedulers::Topic;
use super::{Health, Result, ServedCluster, Service};
use crate::api::{self, Answer, ClusterChoice, ClusterStatus, Clusters, Envelope, Watches};
use crate::model::{Code, Warning};

impl Service {
    /// Of every cluster, or of the one that is named.
    pub fn status(&self, choice: &ClusterChoice) -> Result<Answer<Clusters>> {
        let chosen = match &choice.name {
            Some(name) => std::slice::from_ref(self.cluster(Some(name))?),
            None => &self.clusters,
        };
        let clusters = chosen
            .iter()
            .map(|cluster| cluster.status(choice.max_age))
            .collect();
        let warnings = chosen
            .iter()
            .flat_map(|cluster| cluster.troubles(choice.max_age))
            .collect();
        let snapshot = match chosen {
            [only] => only.latest().map(|view| view.info()),
            _ => None,
        };
        Ok(Answer {
            body: Clusters { clusters },
            envelope: Envelope { warnings, snapshot },
        })
    }

    pub fn watches(&self, choice: &ClusterChoice) -> Result<Answer<Watches>> {
        let cluster = self.cluster(choice.name.as_deref())?;
        let envelope = Envelope {
            warnings: cluster.troubles_with(Topic::Watches, choice.max_age),
            snapshot: cluster.latest().map(|view| view.info()),
        };
        Ok(Answer {
            body: cluster.watches(choice.max_age),
            envelope,
        })
    }
}

impl ServedCluster {
    /// Whatever is wrong with the cluster's data.
    pub fn troubles(self: &Arc<Self>, max_age: Option<Duration>) -> Vec<api::Warning> {
        self.troubles_with(Topic::Everything, max_age)
    }

    fn troubles_with(
        self: &Arc<Self>,
        topic: Topic,
        max_age: Option<Duration>,
    ) -> Vec<api::Warning> {
        api::Warning::all(match self.fresh(max_age) {
            Ok(view) => [
                view.partial_data(topic),
                view.own_warnings(),
                Vec::from_iter(view.trouble_with_holds()),
            ]
            .concat(),
            Err(why) => vec![Warning::new(
                Code::StaleData,
                format!("The data is stale: {why}."),
            )],
        })
    }

    fn status(self: &Arc<Self>, max_age: Option<Duration>) -> ClusterStatus {
        let (up, leader, error) = match self.health() {
            Health::Starting => (false, None, None),
            Health::Up { leader } => (true, leader.map(String::from), None),
            Health::Down { error } => (false, None, Some(error)),
        };
        let latest = self.latest();
        ClusterStatus {
            name: self.name().into(),
            up,
            fresh: self.fresh(max_age).is_ok(),
            leader,
            error,
            agents: latest.as_ref().map(|view| view.host_count()),
            snapshot: latest.map(|view| view.info()),
        }
    }
}
