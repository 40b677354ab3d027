//! One cluster at one moment, and what every answer says about its data.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::published::Published;
use super::{Health, ServedCluster, holds};
use crate::api::{self, Answer, Envelope, SnapshotInfo, SourceInfo};
use crate::aurora::snapshot::{Reading, Snapshot, Source};
use crate::aurora::{Assumptions, Aurora, hints};
use crate::model::text::counted;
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
        self.snapshot().saved
    }

    pub fn taken_at(&self) -> SystemTime {
        self.snapshot().taken_at.wall
    }

    pub fn age(&self) -> Duration {
        self.now.since(self.snapshot().taken_at)
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.published.snapshot
    }

    pub(super) fn scheduler(&self, include_scheduled: bool) -> Aurora {
        Aurora::new(
            self.published.snapshot.clone(),
            Assumptions {
                include_scheduled,
                ..Assumptions::at(self.now)
            },
        )
    }

    /// The warnings of an answer that uses `sources`.
    pub(super) fn partial_data(&self, sources: &[Source]) -> Vec<Warning> {
        hints::partial_data(self.snapshot(), sources, self.now)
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
        let mut warnings = Vec::new();
        if self.snapshot().skipped_offers > 0 {
            let skipped = counted(self.snapshot().skipped_offers, "malformed offer");
            let message = format!("{skipped} skipped, so there may be more room than this.");
            warnings.push(Warning::new(Code::SkippedOffers, message));
        }
        let differences = self.snapshot().policy.differences.iter();
        warnings.extend(differences.map(|sentence| Warning::new(Code::SettingDiffers, sentence)));
        if let Health::Down { error } = self.cluster.health() {
            let message = format!("This is the last good snapshot; the last poll failed: {error}.");
            warnings.push(Warning::new(Code::PollFailing, message));
        }
        warnings
    }

    pub(super) fn info(&self) -> SnapshotInfo {
        let snapshot = self.snapshot();
        let polled = Reading {
            read_at: Some(snapshot.taken_at),
            error: None,
        };
        let always_read = [(&Source::Offers, &polled), (&Source::Maintenance, &polled)];
        let describe = |(source, reading): (&Source, &Reading)| {
            let age_seconds = reading.read_at.map(|read_at| self.seconds_since(read_at));
            (
                source.name().to_owned(),
                SourceInfo {
                    age_seconds,
                    error: reading.error.clone(),
                },
            )
        };
        SnapshotInfo {
            cluster: self.cluster.name().into(),
            taken_at: humantime::format_rfc3339_millis(self.taken_at()).to_string(),
            age_seconds: self.seconds_since(snapshot.taken_at),
            carried_offers: snapshot.carried_offers,
            skipped_offers: snapshot.skipped_offers,
            offer_grace_seconds: seconds(self.cluster.settings.schedule.offer_grace),
            sources: always_read
                .into_iter()
                .chain(&snapshot.details.readings)
                .map(describe)
                .collect(),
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
