//! Counters and histograms of the service's own work.

use std::time::Duration;

use prometheus::proto::MetricFamily;
use prometheus::{HistogramVec, IntCounterVec, IntGauge, Registry, histogram_opts, opts};

use crate::service::PollRecorder;

const POLL_BUCKETS: &[f64] = &[0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];
const REQUEST_BUCKETS: &[f64] = &[
    0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0,
];

pub struct Instruments {
    registry: Registry,
    poll_seconds: HistogramVec,
    poll_errors: IntCounterVec,
    requests: IntCounterVec,
    request_seconds: HistogramVec,
    reload_succeeded: IntGauge,
}

impl Instruments {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        super::process::register(&registry)?;
        let poll_seconds = register_histogram(
            &registry,
            "headroom_poll_duration_seconds",
            "Time to fetch and decode one source.",
            POLL_BUCKETS,
            &["cluster", "source"],
        )?;
        let poll_errors = register_counter(
            &registry,
            "headroom_poll_errors_total",
            "Failed attempts to read a source.",
            &["cluster", "source"],
        )?;
        let requests = register_counter(
            &registry,
            "headroom_http_requests_total",
            "Requests answered.",
            &["route", "status"],
        )?;
        let request_seconds = register_histogram(
            &registry,
            "headroom_http_request_duration_seconds",
            "Time to answer a request.",
            REQUEST_BUCKETS,
            &["route"],
        )?;
        let reload_succeeded = IntGauge::new(
            "headroom_config_last_reload_successful",
            "Whether the last SIGHUP, if there was one, gave the service new settings.",
        )?;
        reload_succeeded.set(1);
        registry.register(Box::new(reload_succeeded.clone()))?;
        Ok(Self {
            registry,
            reload_succeeded,
            poll_seconds,
            poll_errors,
            requests,
            request_seconds,
        })
    }

    pub fn record_request(&self, route: &str, status: &str, took: Duration) {
        self.requests.with_label_values(&[route, status]).inc();
        self.request_seconds
            .with_label_values(&[route])
            .observe(took.as_secs_f64());
    }

    pub fn record_reload(&self, succeeded: bool) {
        self.reload_succeeded.set(succeeded.into());
    }

    /// True too if there has been no reload.
    pub fn has_reloaded_well(&self) -> bool {
        self.reload_succeeded.get() == 1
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

fn register_histogram(
    registry: &Registry,
    name: &str,
    help: &str,
    buckets: &[f64],
    labels: &[&str],
) -> prometheus::Result<HistogramVec> {
    let histogram = HistogramVec::new(histogram_opts!(name, help, buckets.to_vec()), labels)?;
    registry.register(Box::new(histogram.clone()))?;
    Ok(histogram)
}

fn register_counter(
    registry: &Registry,
    name: &str,
    help: &str,
    labels: &[&str],
) -> prometheus::Result<IntCounterVec> {
    let counter = IntCounterVec::new(opts!(name, help), labels)?;
    registry.register(Box::new(counter.clone()))?;
    Ok(counter)
}
