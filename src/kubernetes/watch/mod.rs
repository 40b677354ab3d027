//! Keeps a copy of a live cluster: a list and then a watch for each kind, and a snapshot when
//! anything has changed.

mod client;
mod config_map;
mod reflector;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use client::{Client, namespace_of};
pub use config_map::ConfigMapEntry;
use tokio::sync::{Mutex, Notify};
use tokio::task::{JoinSet, spawn_blocking};

use self::reflector::Reflector;
use super::Kind;
use super::snapshot::{Reading, Snapshot};
use super::store::Store;
use crate::config::Schedule;

const LEAST_TIME_BETWEEN_SNAPSHOTS: Duration = Duration::from_secs(1);

pub trait Observer: Send + Sync + 'static {
    /// Called off the async workers.
    fn publish(&self, snapshot: Arc<Snapshot>);
    fn attempted(&self, kind: Kind, took: Duration, error: Option<&str>);
    /// With the API server's address, or why nodes or pods cannot be read.
    fn polled(&self, outcome: Result<&str, &str>);
}

/// What the reflectors write, and the snapshots are made from.
#[derive(Default)]
struct Cache {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    store: Store,
    /// While they are being listed.
    lacks_pods: bool,
    /// A kind is absent until it has been tried.
    readings: BTreeMap<Kind, Reading>,
}

/// It never returns.
pub async fn watch(client: Client, schedule: Schedule, observer: Arc<dyn Observer>) {
    let client = Arc::new(client);
    let cache = Arc::new(Cache::default());
    let mut reflectors = JoinSet::new();
    for kind in Kind::all() {
        reflectors.spawn(
            Reflector::new(
                kind,
                &schedule,
                client.clone(),
                cache.clone(),
                observer.clone(),
            )
            .run(),
        );
    }

    let mut previous = None;
    loop {
        cache.changed.notified().await;
        let (trouble, are_all_tried) = {
            let readings = &cache.state.lock().await.readings;
            let trouble = Kind::ESSENTIAL
                .iter()
                .find_map(|kind| readings.get(kind)?.error.clone());
            (trouble, readings.len() == Kind::all().count())
        };
        if let Some(error) = trouble {
            // The last snapshot stays, and grows old.
            observer.polled(Err(&error));
        } else if are_all_tried {
            previous = publish(cache.clone(), previous, observer.clone()).await;
            observer.polled(Ok(&client.address().await));
            tokio::time::sleep(LEAST_TIME_BETWEEN_SNAPSHOTS).await;
        }
    }
}

async fn publish(
    cache: Arc<Cache>,
    previous: Option<Arc<Snapshot>>,
    observer: Arc<dyn Observer>,
) -> Option<Arc<Snapshot>> {
    let work = move || {
        let mut state = cache.state.blocking_lock();
        if state.lacks_pods {
            return previous;
        }
        state.store.pods.sweep();
        let snapshot = Arc::new(Snapshot::new(
            &state.store,
            state.readings.clone(),
            previous.as_deref(),
        ));
        drop(state);
        observer.publish(snapshot.clone());
        Some(snapshot)
    };
    spawn_blocking(work).await.ok().flatten()
}
