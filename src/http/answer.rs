//! What every JSON answer has besides its own fields.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::request::View;
use crate::capacity::Warned;
use crate::clock::Moment;
use crate::cluster::{Reading, Source};
use crate::service::Health;
use crate::warning::{Code, Warning};
use crate::words::counted;

#[derive(Serialize, ToSchema)]
pub struct Answer<T> {
    #[serde(flatten)]
    pub body: T,
    #[serde(flatten)]
    pub envelope: Envelope,
}

#[derive(Serialize, ToSchema)]
pub struct Envelope {
    pub warnings: Vec<Warning>,
    /// `null` only from the routes that answer without one.
    #[schema(required)]
    pub snapshot: Option<SnapshotInfo>,
}

#[derive(Serialize, ToSchema)]
pub struct SnapshotInfo {
    pub cluster: String,
    #[schema(format = DateTime)]
    pub taken_at: String,
    pub age_seconds: f64,
    /// Offers that have vanished and are still counted, since Aurora gives each back for a few seconds now and then.
    pub carried_offers: u64,
    /// Malformed offers that were left out.
    pub skipped_offers: u64,
    /// For how long a vanished offer is carried.
    pub offer_grace_seconds: f64,
    /// By endpoint. Sources that are turned off are absent.
    pub sources: BTreeMap<String, SourceInfo>,
}

#[derive(Serialize, ToSchema)]
pub struct SourceInfo {
    /// `null` if it has never been read.
    #[schema(required)]
    pub age_seconds: Option<f64>,
    /// What the last attempt met, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl<T: Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl View {
    pub fn answer<T>(&self, (body, warnings): Warned<T>) -> Answer<T> {
        Answer {
            body,
            envelope: Envelope {
                warnings: self.with_own_warnings(warnings),
                snapshot: Some(self.info()),
            },
        }
    }

    pub fn with_own_warnings(&self, mut warnings: Vec<Warning>) -> Vec<Warning> {
        if let skipped @ 1.. = self.published.snapshot.skipped_offers {
            let message = format!(
                "{} skipped, so there may be more room than this.",
                counted(skipped, "malformed offer")
            );
            warnings.push(Warning::new(Code::SkippedOffers, message));
        }
        if let Health::Down { error } = self.cluster.health() {
            warnings.push(Warning::new(
                Code::PollFailing,
                format!("This is the last good snapshot; the last poll failed: {error}."),
            ));
        }
        warnings
    }

    pub fn info(&self) -> SnapshotInfo {
        let snapshot = &self.published.snapshot;
        let seconds = |time: Duration| time.as_millis() as f64 / 1000.0;
        // A saved cluster was read before this process started, so only the wall clock can say when.
        let age = |time: Moment| match snapshot.saved {
            true => seconds(self.now.wall.duration_since(time.wall).unwrap_or_default()),
            false => seconds(self.now.since(time)),
        };
        let polled = Reading {
            read_at: Some(snapshot.taken_at),
            error: None,
        };
        let readings = [(&Source::Offers, &polled), (&Source::Maintenance, &polled)]
            .into_iter()
            .chain(&snapshot.details.readings);
        let source = |(source, reading): (&Source, &Reading)| {
            (
                source.name().to_owned(),
                SourceInfo {
                    age_seconds: reading.read_at.map(age),
                    error: reading.error.clone(),
                },
            )
        };
        SnapshotInfo {
            cluster: self.cluster.name().into(),
            taken_at: humantime::format_rfc3339_millis(snapshot.taken_at.wall).to_string(),
            age_seconds: age(snapshot.taken_at),
            carried_offers: snapshot.carried_offers,
            skipped_offers: snapshot.skipped_offers,
            offer_grace_seconds: seconds(self.cluster.settings.schedule.offer_grace),
            sources: readings.map(source).collect(),
        }
    }
}
