//! Counters and histograms of the service's own work.

use std::time::Duration;

use prometheus::proto::MetricFamily;
use prometheus::{HistogramVec, IntCounterVec, Registry, histogram_opts, opts};

use crate::service::PollRecorder;

pub struct Instruments {
    registry: Registry,
    poll_seconds: HistogramVec,
    poll_errors: IntCounterVec,
    requests: IntCounterVec,
    request_seconds: HistogramVec,
}

impl Instruments {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let histogram = |name: &str, help: &str, buckets: &[f64], labels: &[&str]| {
            let histogram =
                HistogramVec::new(histogram_opts!(name, help, buckets.to_vec()), labels)?;
            registry
                .register(Box::new(histogram.clone()))
                .map(|()| histogram)
        };
        let counter = |name: &str, help: &str, labels: &[&str]| {
            let counter = IntCounterVec::new(opts!(name, help), labels)?;
            registry
                .register(Box::new(counter.clone()))
                .map(|()| counter)
        };
        super::process::register(&registry)?;
        Ok(Self {
            poll_seconds: histogram(
                "headroom_poll_duration_seconds",
                "Time to fetch and decode one source.",
                &[0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0],
                &["cluster", "source"],
            )?,
            poll_errors: counter(
                "headroom_poll_errors_total",
                "Failed attempts to read a source.",
                &["cluster", "source"],
            )?,
            requests: counter(
                "headroom_http_requests_total",
                "Requests answered.",
                &["route", "status"],
            )?,
            request_seconds: histogram(
                "headroom_http_request_duration_seconds",
                "Time to answer a request.",
                &[
                    0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0,
                ],
                &["route"],
            )?,
            registry,
        })
    }

    pub fn record_request(&self, route: &str, status: &str, took: Duration) {
        self.requests.with_label_values(&[route, status]).inc();
        self.request_seconds
            .with_label_values(&[route])
            .observe(took.as_secs_f64());
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}

impl PollRecorder for Instruments {
    /// Starts the error counter at zero, so that the first error shows as a rise.
    fn expect(&self, cluster: &str, source: &str) {
        self.poll_errors.with_label_values(&[cluster, source]);
    }

    fn record(&self, cluster: &str, source: &str, took: Duration, failed: bool) {
        self.poll_seconds
            .with_label_values(&[cluster, source])
            .observe(took.as_secs_f64());
        self.poll_errors
            .with_label_values(&[cluster, source])
            .inc_by(failed.into());
    }
}
