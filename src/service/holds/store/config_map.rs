//! Holds in a ConfigMap, for any number of replicas in a Kubernetes cluster.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use itertools::Itertools;

use super::{Store, Stored};
use crate::config::{ApiServer, ClusterSettings, ConfigMapSettings, Feed};
use crate::kubernetes::watch::{Client, ConfigMapEntry};

const KEY: &str = "holds.json";
const TIMEOUT: Duration = Duration::from_secs(5);
/// Without the right to watch, it is read this often.
const LEAST_TIME_BETWEEN_READS: Duration = Duration::from_millis(250);

pub struct ConfigMap(ConfigMapEntry);

impl ConfigMap {
    pub fn new(settings: &ConfigMapSettings, clusters: &[ClusterSettings]) -> anyhow::Result<Self> {
        let named = clusters.iter().filter(|cluster| {
            settings
                .cluster
                .as_ref()
                .is_none_or(|name| *name == cluster.name)
        });
        let servers = named.filter_map(|cluster| match &cluster.feed {
            Feed::Kubernetes(server) => Some(server),
            Feed::Live(_) | Feed::Saved(_) => None,
        });
        let server = servers.exactly_one().ok().context(
            "`holds.config_map` needs one live Kubernetes cluster; where there are several, name it in `holds.cluster`",
        )?;
        Ok(Self(ConfigMapEntry {
            client: Client::new(ApiServer {
                timeout: TIMEOUT,
                ..server.clone()
            })?,
            namespace: settings.namespace.clone(),
            name: settings.name.clone(),
            key: KEY,
        }))
    }
}

impl Store for ConfigMap {
    fn name(&self) -> String {
        format!("the ConfigMap {}/{}", self.0.namespace, self.0.name)
    }

    fn read(&self) -> BoxFuture<'_, anyhow::Result<Stored>> {
        Box::pin(async {
            Ok(Stored {
                bytes: self.0.read().await?.into(),
                revision: None,
            })
        })
    }

    fn swap<'a>(
        &'a self,
        expected: &'a Stored,
        bytes: Bytes,
    ) -> BoxFuture<'a, anyhow::Result<bool>> {
        Box::pin(async move {
            Ok(self
                .0
                .swap(&expected.bytes, str::from_utf8(&bytes)?)
                .await?)
        })
    }

    /// An error is for the read that follows to report.
    fn changed<'a>(&'a self, known: &'a Stored) -> BoxFuture<'a, ()> {
        Box::pin(async {
            let _ = tokio::join!(
                self.0.watch(&known.bytes),
                tokio::time::sleep(LEAST_TIME_BETWEEN_READS)
            );
        })
    }
}
