//! A replica's copy of the ledger, kept fresh by a watch; and the one way to change the stored one.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use foldhash::HashMap;
use tokio::sync::{Mutex, watch};

use super::ledger::Ledger;
use super::store::{self, Store, Stored};
use crate::config::{ClusterSettings, StoreSettings};
use crate::model::Moment;
use crate::service::{Error, Result};

/// Between two tries of a store that cannot be read.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The ledger as it was last read, or why it could not be.
pub type Reading = std::result::Result<Arc<LedgerCopy>, String>;

pub struct Keeper {
    store: ArcSwap<Box<dyn Store>>,
    /// `None` until the first attempt.
    reading: watch::Sender<Option<Reading>>,
    /// Held from a read until its result is published, so that an older one never follows a newer.
    /// It has the last good copy.
    last_good: Mutex<Arc<LedgerCopy>>,
}

#[derive(Default)]
pub struct LedgerCopy {
    pub ledger: Ledger,
    /// By id. They are on this replica's own clock, so that clocks need not agree for them.
    pub sightings: HashMap<String, Sighting>,
    stored: Stored,
}

/// When this replica learnt of a hold, and of its fulfilment.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub granted: Moment,
    pub fulfilled: Option<Moment>,
}

impl Keeper {
    pub fn new(store: Box<dyn Store>) -> Self {
        Self {
            store: ArcSwap::from_pointee(store),
            reading: watch::Sender::new(None),
            last_good: Mutex::default(),
        }
    }

    /// For a reload: the store anew, if it is reached with a cluster's settings, which may have changed.
    pub fn reopen(
        settings: &StoreSettings,
        clusters: &[ClusterSettings],
    ) -> anyhow::Result<Option<Box<dyn Store>>> {
        settings
            .goes_through_a_cluster()
            .then(|| store::open(settings, clusters))
            .transpose()
    }

    pub fn switch_to(&self, store: Box<dyn Store>) {
        self.store.store(Arc::new(store));
    }

    /// Never waits for the store.
    pub fn cached(&self) -> Reading {
        let not_yet = || {
            Err(format!(
                "the holds in {} have not been read yet",
                self.store.load().name()
            ))
        };
        self.reading.borrow().clone().unwrap_or_else(not_yet)
    }

    pub async fn tried(&self) {
        let _ = self.reading.subscribe().wait_for(Option::is_some).await;
    }

    pub async fn keep_fresh(&self) {
        loop {
            match self.refresh().await {
                Ok(copy) => self.store.load_full().changed(&copy.stored).await,
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    /// Reads the store now.
    pub async fn refresh(&self) -> Reading {
        let mut last_good = self.last_good.lock().await;
        let outcome = self
            .store
            .load_full()
            .read()
            .await
            .and_then(|stored| last_good.successor(stored));
        if let Ok(copy) = &outcome {
            *last_good = copy.clone();
        }
        let reading = outcome.map_err(|error| {
            format!(
                "the holds in {} cannot be read: {error:#}",
                self.store.load().name()
            )
        });

        let before = self.reading.send_replace(Some(reading.clone()));
        match (before.and_then(std::result::Result::err), &reading) {
            (Some(_), Ok(_)) => tracing::info!("the holds can be read again"),
            (before, Err(error)) if before.as_ref() != Some(error) => tracing::error!("{error}"),
            _ => {}
        }
        reading
    }

    /// Stores `ledger`, unless the store has changed since `base` was read. Returns whether it did.
    pub async fn replace(&self, base: &LedgerCopy, mut ledger: Ledger) -> Result<bool> {
        ledger.forget_ended(SystemTime::now());
        let bytes = ledger
            .encode()
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        let swapped = self
            .store
            .load_full()
            .swap(&base.stored, bytes.into())
            .await;
        // So that the next question here sees it. Any error is in the reading.
        let _ = self.refresh().await;
        swapped.map_err(|error| {
            Error::Unavailable(format!(
                "the holds in {} cannot be written: {error:#}; ask again",
                self.store.load().name()
            ))
        })
    }
}

impl LedgerCopy {
    fn successor(self: &Arc<Self>, stored: Stored) -> anyhow::Result<Arc<Self>> {
        if stored == self.stored {
            return Ok(self.clone());
        }
        let ledger = Ledger::decode(&stored.bytes)?;
        let now = Moment::now();
        let mut sightings = HashMap::default();
        for hold in &ledger.holds {
            let before = self.sightings.get(&hold.id);
            let sighting = Sighting {
                granted: before.map_or(now, |before| before.granted),
                fulfilled: hold
                    .fulfilled_at
                    .and(before.and_then(|before| before.fulfilled).or(Some(now))),
            };
            sightings.insert(hold.id.clone(), sighting);
        }
        Ok(Arc::new(Self {
            ledger,
            sightings,
            stored,
        }))
    }
}
