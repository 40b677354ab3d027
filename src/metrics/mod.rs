//! What `/metrics` shows. Series are built afresh from each snapshot, so a label value that is gone
//! leaves no trace.

mod capacity;
mod instruments;
mod process;
mod scrape;

use std::collections::BTreeMap;

pub use instruments::Instruments;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};
pub use scrape::render;

/// Collects the gauges of one cluster.
struct Gauges<'a> {
    cluster: &'a str,
    families: BTreeMap<String, MetricFamily>,
}

impl<'a> Gauges<'a> {
    pub fn new(cluster: &'a str) -> Self {
        Self {
            cluster,
            families: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) {
        let mut pairs = vec![label_pair("cluster", self.cluster)];
        for (label, text) in labels {
            pairs.push(label_pair(label, text));
        }
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        let mut metric = Metric::from_label(pairs);
        metric.set_gauge(gauge);

        let family = self
            .families
            .entry(name.into())
            .or_insert_with(|| gauge_family(name, help));
        family.mut_metric().push(metric);
    }

    pub fn finish(self) -> Vec<MetricFamily> {
        self.families.into_values().collect()
    }
}

fn label_pair(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.into());
    pair.set_value(value.into());
    pair
}

fn gauge_family(name: &str, help: &str) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("headroom_{name}"));
    family.set_help(help.into());
    family.set_field_type(MetricType::GAUGE);
    family
}
