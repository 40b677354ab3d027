//! The levels of a cluster's watches.

use serde::Serialize;
use utoipa::ToSchema;

use super::Warning;
use super::names::{Indicator, Level};
use crate::engine::{Grade, IndicatorOutcome, WatchOutcome};

#[derive(Clone, Serialize, ToSchema)]
pub struct Watches {
    /// The worst of the watches'. `unknown` if there are none.
    pub level: Level,
    #[schema(required)]
    pub score: Option<f64>,
    pub watches: Vec<WatchReading>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct WatchReading {
    pub name: String,
    pub level: Level,
    #[schema(required)]
    pub score: Option<f64>,
    /// How many more instances of the watch's job fit.
    #[schema(required)]
    pub fits: Option<u64>,
    /// For a job that needs quota: how many more that allows. The indicator `fits` is the lesser of
    /// the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_allows: Option<u64>,
    pub indicators: Vec<IndicatorReading>,
    /// What is doubtful about the job, or why the cluster refuses it.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct IndicatorReading {
    pub name: Indicator,
    #[schema(required)]
    pub value: Option<f64>,
    pub level: Level,
    /// From 0 at `poor` to 100 at `perfect`.
    #[schema(required)]
    pub score: Option<f64>,
    pub poor: f64,
    pub perfect: f64,
}

impl FromIterator<WatchOutcome> for Watches {
    fn from_iter<T: IntoIterator<Item = WatchOutcome>>(outcomes: T) -> Self {
        let outcomes = Vec::from_iter(outcomes);
        let worst = Grade::worst(outcomes.iter().map(|watch| watch.grade));
        let watches = outcomes.into_iter().map(WatchReading::from).collect();
        Self {
            level: worst.level.into(),
            score: worst.score,
            watches,
        }
    }
}

impl From<WatchOutcome> for WatchReading {
    fn from(watch: WatchOutcome) -> Self {
        Self {
            name: watch.name,
            level: watch.grade.level.into(),
            score: watch.grade.score,
            fits: watch.fits,
            quota_allows: watch.quota_allows,
            indicators: watch
                .indicators
                .into_iter()
                .map(IndicatorReading::from)
                .collect(),
            warnings: Warning::all(watch.warnings),
        }
    }
}

impl From<IndicatorOutcome> for IndicatorReading {
    fn from(
        IndicatorOutcome {
            bounds,
            value,
            grade,
        }: IndicatorOutcome,
    ) -> Self {
        Self {
            name: bounds.indicator.into(),
            value,
            level: grade.level.into(),
            score: grade.score,
            poor: bounds.poor,
            perfect: bounds.perfect,
        }
    }
}
