//! What every JSON answer has besides its own fields.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::names::WarningCode;
use crate::model;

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
    /// Offers that have vanished and are still counted, since Aurora gives each back for a few
    /// seconds now and then.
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

#[derive(Clone, Serialize, ToSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
}

impl Warning {
    pub fn all(warnings: Vec<model::Warning>) -> Vec<Self> {
        let convert = |warning: model::Warning| Self {
            code: warning.code.into(),
            message: warning.message,
        };
        warnings.into_iter().map(convert).collect()
    }
}
