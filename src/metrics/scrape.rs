//! The text of `/metrics`: each cluster's gauges, and the service's own counters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use prometheus::TextEncoder;
use prometheus::proto::MetricFamily;

use super::{Gauges, Instruments};
use crate::api::{ClusterChoice, Holds, Level, Watches};
use crate::service::{Health, ServedCluster, Service};

pub fn render(service: &Service, instruments: &Instruments) -> prometheus::Result<String> {
    let gauges = service
        .clusters
        .iter()
        .flat_map(|cluster| of_cluster(service, cluster));
    // Each cluster has its own family of each name, but the text may list a name only once.
    let mut merged = BTreeMap::<String, MetricFamily>::new();
    for mut family in gauges.chain(of_the_service(service, instruments)) {
        if let Some(first) = merged.get_mut(family.name()) {
            first.mut_metric().append(family.mut_metric());
        } else {
            merged.insert(family.name().into(), family);
        }
    }
    let families: Vec<_> = merged.into_values().collect();
    TextEncoder.encode_to_string(&families)
}

/// Without the series of clusters that a reload has taken out.
fn of_the_service(service: &Service, instruments: &Instruments) -> Vec<MetricFamily> {
    let is_served = |name: &str| {
        service
            .clusters
            .iter()
            .any(|cluster| cluster.name() == name)
    };
    let mut families = instruments.gather();
    for family in &mut families {
        family.mut_metric().retain(|series| {
            let mut labels = series.get_label().iter();
            labels.all(|label| label.name() != "cluster" || is_served(label.value()))
        });
    }
    families.retain(|family| !family.get_metric().is_empty());
    families
}

/// Capacity series are absent without a fresh snapshot, since zero would read as "full".
fn of_cluster(service: &Service, cluster: &Arc<ServedCluster>) -> Vec<MetricFamily> {
    let mut gauges = Gauges::new(cluster.name());
    let up = matches!(cluster.health(), Health::Up { .. });
    gauges.add(
        "aurora_up",
        "Whether the last poll of offers and maintenance succeeded.",
        &[],
        f64::from(up),
    );
    if let Some(latest) = cluster.latest() {
        let since_epoch = latest.taken_at().duration_since(UNIX_EPOCH);
        let seconds = since_epoch.unwrap_or_default().as_secs_f64();
        gauges.add(
            "snapshot_timestamp_seconds",
            "When the last snapshot was taken.",
            &[],
            seconds,
        );
    }
    add_watches(&mut gauges, &cluster.watches(None));
    let choice = ClusterChoice {
        name: Some(cluster.name().into()),
        max_age: None,
    };
    add_holds(
        &mut gauges,
        service.holds(&choice).ok().map(|answer| answer.body),
    );
    if let Ok(view) = cluster.fresh(None) {
        gauges.add_overview(view.overview());
        for (attribute, failing) in cluster.failing_domains() {
            gauges.add(
                "resilience_failing_domains",
                "How many values of the attribute could not be lost without stranding a task.",
                &[("attribute", &attribute)],
                failing as f64,
            );
        }
    }
    gauges.finish()
}

fn add_holds(gauges: &mut Gauges<'_>, holds: Option<Holds>) {
    gauges.add(
        "holds_store_up",
        "Whether the store of holds can be read.",
        &[],
        f64::from(holds.is_some()),
    );
    if let Some(Holds { holds }) = holds {
        let instances: u64 = holds.iter().map(|hold| hold.remaining).sum();
        gauges.add("holds", "How many holds are open.", &[], holds.len() as f64);
        gauges.add(
            "held_instances",
            "How many instances the open holds have yet to launch.",
            &[],
            instances as f64,
        );
    }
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
        gauges.add(
            "watch_level",
            "The watch's level: -1 unknown, 0 perfect, 1 good, 2 poor.",
            &labels,
            level,
        );
        if let Some(score) = watch.score {
            gauges.add(
                "watch_score",
                "The watch's score, from 0 at poor to 100 at perfect.",
                &labels,
                score,
            );
        }
        if let Some(fits) = watch.fits {
            gauges.add(
                "watch_fits",
                "How many more instances of the watch's job fit.",
                &labels,
                fits as f64,
            );
        }
    }
}
