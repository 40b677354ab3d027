//! What `/metrics` shows. Series are built afresh from each snapshot, so a label value that is gone leaves no trace.

mod capacity;
mod instruments;
mod process;

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

pub use capacity::capacity;
pub use instruments::Instruments;
use prometheus::TextEncoder;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::capacity::{Level, Watches};
use crate::service::{Cluster, Health, Service};

/// Collects the gauges of one cluster.
struct Gauges<'a> {
    cluster: &'a str,
    families: BTreeMap<String, MetricFamily>,
}

impl<'a> Gauges<'a> {
    fn new(cluster: &'a str) -> Self {
        Self { cluster, families: BTreeMap::new() }
    }

    fn add(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) {
        let label = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        let mut metric = Metric::from_label([("cluster", self.cluster)].iter().chain(labels).map(label).collect());
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
        let family = self.families.entry(name.into()).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("headroom_{name}"));
            family.set_help(help.into());
            family.set_field_type(MetricType::GAUGE);
            family
        });
        family.mut_metric().push(metric);
    }

    fn finish(self) -> Vec<MetricFamily> {
        self.families.into_values().collect()
    }
}

pub fn render(service: &Service) -> prometheus::Result<String> {
    let mut merged = BTreeMap::<String, MetricFamily>::new();
    for mut family in
        service.clusters.iter().flat_map(|cluster| of_cluster(cluster)).chain(service.instruments.gather())
    {
        match merged.get_mut(family.name()) {
            Some(first) => first.mut_metric().append(family.mut_metric()),
            None => drop(merged.insert(family.name().into(), family)),
        }
    }
    TextEncoder.encode_to_string(&merged.into_values().collect::<Vec<_>>())
}

/// Capacity series are absent without a fresh snapshot, since zero would read as "full".
fn of_cluster(cluster: &Cluster) -> Vec<MetricFamily> {
    let mut gauges = Gauges::new(cluster.name());
    let up = matches!(cluster.health(), Health::Up { .. });
    gauges.add("aurora_up", "Whether the last poll of offers and maintenance succeeded.", &[], f64::from(u8::from(up)));
    if let Some(latest) = cluster.latest() {
        let seconds = latest.snapshot.taken_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        gauges.add("snapshot_timestamp_seconds", "When the last snapshot was taken.", &[], seconds);
    }
    add_watches(&mut gauges, &cluster.watches(None));
    let fresh = cluster.fresh(None);
    gauges.finish().into_iter().chain(fresh.iter().flat_map(|fresh| fresh.gauges.iter().cloned())).collect()
}

fn add_watches(gauges: &mut Gauges<'_>, watches: &Watches) {
    for watch in &watches.watches {
        let labels = [("watch", watch.name.as_str())];
        let level = match watch.level {
            Level::Unknown => -1.0,
            Level::Perfect => 0.0,
            Level::Good => 1.0,
            Level::Poor => 2.0,
        };
        gauges.add("watch_level", "The watch's level: -1 unknown, 0 perfect, 1 good, 2 poor.", &labels, level);
        if let Some(score) = watch.score {
            gauges.add("watch_score", "The watch's score, from 0 at poor to 100 at perfect.", &labels, score);
        }
        if let Some(fits) = watch.fits {
            gauges.add("watch_fits", "How many more instances of the watch's job fit.", &labels, fits as f64);
        }
    }
}
