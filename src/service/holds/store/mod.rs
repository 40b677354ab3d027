//! Where holds are kept: one document, replaced by compare-and-swap.

#[cfg(feature = "kubernetes")]
mod config_map;
mod file;
mod memory;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::config::{ClusterSettings, StoreSettings};

/// The document, as it was read.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Stored {
    /// Empty if nothing has been stored yet.
    pub bytes: Bytes,
    /// Where the store counts writes, and there is a document.
    pub revision: Option<i32>,
}

pub trait Store: Send + Sync {
    /// For messages.
    fn name(&self) -> String;

    /// Sees every write that has been confirmed.
    fn read(&self) -> BoxFuture<'_, anyhow::Result<Stored>>;

    /// Makes `bytes` the document, durably, if it is still as `expected`. Returns whether it was.
    /// After an error, either may be so.
    fn swap<'a>(
        &'a self,
        expected: &'a Stored,
        bytes: Bytes,
    ) -> BoxFuture<'a, anyhow::Result<bool>>;

    /// Waits until the document may no longer be as `known`, or the store cannot be reached.
    fn changed<'a>(&'a self, known: &'a Stored) -> BoxFuture<'a, ()>;
}

#[cfg_attr(not(feature = "kubernetes"), expect(unused_variables))]
pub fn open(
    settings: &StoreSettings,
    clusters: &[ClusterSettings],
) -> anyhow::Result<Box<dyn Store>> {
    Ok(match settings {
        #[cfg(feature = "kubernetes")]
        StoreSettings::ConfigMap(settings) => {
            Box::new(config_map::ConfigMap::new(settings, clusters)?)
        }
        StoreSettings::Memory => Box::new(memory::Memory::default()),
        StoreSettings::File(path) => Box::new(file::File::new(path.clone())),
        #[cfg(feature = "zookeeper")]
        StoreSettings::ZooKeeper { servers, path } => {
            Box::new(zookeeper::ZooKeeper::new(servers, path))
        }
    })
}
