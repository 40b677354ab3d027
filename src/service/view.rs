//! One cluster at one moment, and what every answer says about its data.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::published::Published;
use super::schedulers::{Current, Flavour, Inventory, Served, Topic};
use super::{Error, Health, Result, ServedCluster, holds};
use crate::api::{self, Answer, Envelope, SnapshotInfo, SourceInfo};
use crate::model::{Code, Moment, Overview, Warning};

#[derive(Clone)]
pub struct View {
    pub(super) cluster: Arc<ServedCluster>,
    pub(super) published: Arc<Published>,
    pub(super) holds: holds::Reading,
    pub(super) now: Moment,
}

impl View {
    pub(super) fn new(cluster: Arc<ServedCluster>, published: Arc<Published>) -> Self {
        Self {
            holds: cluster.holds.cached(),
            cluster,
            published,
            now: Moment::now(),
        }
    }

    pub fn overview(&self) -> &Overview {
        &self.published.overview
    }

    pub fn host_count(&self) -> usize {
        self.snapshot().hosts().len()
    }

    pub fn is_saved(&self) -> bool {
        self.snapshot().is_saved()
    }

    pub fn taken_at(&self) -> SystemTime {
        self.snapshot().taken_at().wall
    }

    pub fn age(&self) -> Duration {
        self.now.since(self.snapshot().taken_at())
    }

    pub(super) fn snapshot(&self) -> &dyn Inventory {
        self.published.snapshot()
    }

    pub(super) fn flavour(&self) -> Flavour {
        self.cluster.flavour()
    }

    /// `S` is the scheduler of its [flavour](Self::flavour).
    pub(super) fn current<S: Served>(&self) -> Result<&Current<S>> {
        S::current(&self.published.current)
            .ok_or_else(|| Error::Invalid("the cluster has another scheduler".into()))
    }

    pub(super) fn scheduler<S: Served>(&self, include_scheduled: bool) -> Result<S> {
        Ok(S::new(
            &self.current::<S>()?.snapshot,
            self.now,
            include_scheduled,
        ))
    }

    /// The warnings of an answer about a topic.
    pub(super) fn partial_data(&self, topic: Topic) -> Vec<Warning> {
        self.snapshot().partial_data(topic, self.now)
    }

    pub(super) fn answer<T>(&self, body: T, warnings: Vec<Warning>) -> Answer<T> {
        Answer {
            body,
            envelope: self.envelope(warnings),
        }
    }

    pub(super) fn envelope(&self, mut warnings: Vec<Warning>) -> Envelope {
        warnings.extend(self.own_warnings());
        Envelope {
            warnings: api::Warning::all(warnings),
            snapshot: Some(self.info()),
        }
    }

    /// What is wrong with the snapshot, whatever is asked of it.
    pub(super) fn own_warnings(&self) -> Vec<Warning> {
        let mut warnings = self.snapshot().own_warnings();
        if let Health::Down { error } = self.cluster.health() {
            let message = format!("This is the last good snapshot; the last poll failed: {error}.");
            warnings.push(Warning::new(Code::PollFailing, message));
        }
        warnings
    }

    pub fn info(&self) -> SnapshotInfo {
        let snapshot = self.snapshot();
        let describe = |(name, read_at, error): (&str, Option<Moment>, _)| {
            let age_seconds = read_at.map(|read_at| self.seconds_since(read_at));
            (name.to_owned(), SourceInfo { age_seconds, error })
        };
        let (carried_offers, skipped_offers) = snapshot.moving_offers();
        SnapshotInfo {
            cluster: self.cluster.name().into(),
            taken_at: humantime::format_rfc3339_millis(self.taken_at()).to_string(),
            age_seconds: self.seconds_since(snapshot.taken_at()),
            carried_offers,
            skipped_offers,
            offer_grace_seconds: seconds(self.cluster.settings.schedule.offer_grace),
            sources: snapshot.sources().into_iter().map(describe).collect(),
        }
    }

    fn seconds_since(&self, earlier: Moment) -> f64 {
        if self.is_saved() {
            // It was read before this process started, so only the wall clock can say when.
            return seconds(
                self.now
                    .wall
                    .duration_since(earlier.wall)
                    .unwrap_or_default(),
            );
        }
        seconds(self.now.since(earlier))
    }
}

/// To the millisecond.
fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
