//! What came of some requests.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::api::table;

#[derive(Clone)]
pub struct Outcomes {
    /// Of successes alone: a server that refuses everything at once must not look fast.
    micros: Histogram<u64>,
    errors: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct Figures {
    requests: u64,
    /// Successes.
    per_second: f64,
    errors: u64,
    /// By HTTP status, or by what the connection met.
    errors_by_kind: BTreeMap<String, u64>,
    /// `None` without a success.
    latency_ms: Option<BTreeMap<&'static str, f64>>,
}

impl Outcomes {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self {
            micros: Histogram::new(3)?,
            errors: BTreeMap::new(),
        })
    }

    pub fn record(&mut self, outcome: Result<Duration, String>) {
        match outcome {
            // It grows as needed, so only a latency of ages could fail.
            Ok(latency) => _ = self.micros.record(latency.as_micros() as u64),
            Err(kind) => *self.errors.entry(kind).or_default() += 1,
        }
    }

    pub fn add(&mut self, other: &Self) -> anyhow::Result<()> {
        other
            .errors
            .iter()
            .for_each(|(kind, count)| *self.errors.entry(kind.clone()).or_default() += count);
        Ok(self.micros.add(&other.micros)?)
    }

    pub fn figures(&self, took: Duration) -> Figures {
        let quantiles = [
            ("p50", 0.5),
            ("p90", 0.9),
            ("p99", 0.99),
            ("p99.9", 0.999),
            ("max", 1.0),
        ];
        let latency = |(name, quantile)| {
            (
                name,
                self.micros.value_at_quantile(quantile) as f64 / 1000.0,
            )
        };
        let (successes, errors) = (self.micros.len(), self.errors.values().sum());
        Figures {
            requests: successes + errors,
            per_second: (successes as f64 / took.as_secs_f64() * 10.0).round() / 10.0,
            errors,
            errors_by_kind: self.errors.clone(),
            latency_ms: (successes > 0).then(|| quantiles.map(latency).into()),
        }
    }
}

pub fn summary<'a>(rows: impl Iterator<Item = &'a (&'a str, Figures)>) -> String {
    let row = |(
        name,
        Figures {
            requests,
            errors,
            per_second,
            latency_ms,
            ..
        },
    ): &(&str, Figures)| {
        let counts = [
            name.to_string(),
            requests.to_string(),
            errors.to_string(),
            per_second.to_string(),
        ];
        let latency = |quantile| {
            latency_ms
                .as_ref()
                .map_or("-".into(), |latencies| latencies[quantile].to_string())
        };
        counts
            .into_iter()
            .chain(["p50", "p99", "max"].map(latency))
            .collect()
    };
    table(
        &[
            "REQUEST",
            "SENT",
            "ERRORS",
            "PER SECOND",
            "P50 MS",
            "P99 MS",
            "MAX MS",
        ],
        rows.map(row),
    )
}
