//! The counts and latencies of a load test's requests.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::api::table;

const QUANTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];

#[derive(Clone)]
pub struct Outcomes {
    /// The latencies of successes only: a server that refuses everything at once must not look
    /// fast.
    micros: Histogram<u64>,
    errors: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct Figures {
    requests: u64,
    /// Counts only successes.
    per_second: f64,
    errors: u64,
    /// By HTTP status, or by the connection's error.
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
            Ok(latency) => {
                // The histogram grows as needed, so only an absurdly long latency could fail.
                let _ = self.micros.record(latency.as_micros() as u64);
            }
            Err(kind) => *self.errors.entry(kind).or_default() += 1,
        }
    }

    pub fn add(&mut self, other: &Self) -> anyhow::Result<()> {
        for (kind, count) in &other.errors {
            *self.errors.entry(kind.clone()).or_default() += count;
        }
        self.micros.add(&other.micros)?;
        Ok(())
    }

    pub fn figures(&self, took: Duration) -> Figures {
        let successes = self.micros.len();
        let errors = self.errors.values().sum();
        let per_second = successes as f64 / took.as_secs_f64();
        Figures {
            requests: successes + errors,
            per_second: (per_second * 10.0).round() / 10.0,
            errors,
            errors_by_kind: self.errors.clone(),
            latency_ms: self.latency_ms(),
        }
    }

    fn latency_ms(&self) -> Option<BTreeMap<&'static str, f64>> {
        if self.micros.is_empty() {
            return None;
        }
        let mut latencies = BTreeMap::new();
        for (name, quantile) in QUANTILES {
            let micros = self.micros.value_at_quantile(quantile);
            latencies.insert(name, micros as f64 / 1000.0);
        }
        Some(latencies)
    }
}

pub fn summary<'a>(named: impl Iterator<Item = &'a (&'a str, Figures)>) -> String {
    let header = [
        "REQUEST",
        "SENT",
        "ERRORS",
        "PER SECOND",
        "P50 MS",
        "P99 MS",
        "MAX MS",
    ];
    let rows = named.map(|(name, figures)| summary_row(name, figures));
    table(&header, rows)
}

fn summary_row(name: &str, figures: &Figures) -> Vec<String> {
    let mut row = vec![
        name.to_owned(),
        figures.requests.to_string(),
        figures.errors.to_string(),
        figures.per_second.to_string(),
    ];
    for quantile in ["p50", "p99", "max"] {
        match &figures.latency_ms {
            Some(latencies) => row.push(latencies[quantile].to_string()),
            None => row.push("-".to_owned()),
        }
    }
    row
}
