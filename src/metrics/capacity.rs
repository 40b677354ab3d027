//! The gauges that depend on nothing but a snapshot.

use prometheus::proto::MetricFamily;

use super::Gauges;
use crate::capacity::Census;
use crate::clock::Moment;
use crate::cluster::{Mode, Snapshot, Source, Trust};
use crate::config::ClusterSettings;
use crate::resources::{Resource, Resources};

const MB: f64 = 1024.0 * 1024.0;
/// A resource, its name in a metric, and the factor and divisor that give base units.
type Unit = (Resource, &'static str, f64, f64);
const CPUS: Unit = (Resource::Cpus, "cpu_cores", 1.0, 1000.0);
const RAM: Unit = (Resource::Ram, "memory_bytes", MB, 1.0);
const DISK: Unit = (Resource::Disk, "disk_bytes", MB, 1.0);
const GPUS: Unit = (Resource::Gpus, "gpus", 1.0, 1.0);
const PORTS: Unit = (Resource::Ports, "ports", 1.0, 1.0);
const ALL: &[Unit] = &[CPUS, RAM, DISK, GPUS, PORTS];
const BUT_PORTS: &[Unit] = &[CPUS, RAM, DISK, GPUS];
const OF_QUOTA: &[Unit] = &[CPUS, RAM, DISK];
/// An attribute with more values than this would make series by the host.
const MOST_VALUES: usize = 500;

impl Gauges<'_> {
    fn add_resources(
        &mut self,
        prefix: &str,
        help: &str,
        labels: &[(&str, &str)],
        amounts: Resources,
        units: &[Unit],
    ) {
        for &(resource, unit, times, per) in units {
            self.add(
                &format!("{prefix}_{unit}"),
                help,
                labels,
                amounts[resource] as f64 * times / per,
            );
        }
    }
}

pub fn capacity(
    settings: &ClusterSettings,
    snapshot: &Snapshot,
    census: &Census,
    now: Moment,
) -> Vec<MetricFamily> {
    let mut gauges = Gauges::new(&settings.name);
    let trust = |source| snapshot.trust(source, now);
    for (group, counted) in &census.0 {
        let labels = &[("group", group.as_str())];
        gauges.add(
            "offers",
            "Offers from hosts that are not in maintenance.",
            labels,
            counted.offers as f64,
        );
        gauges.add_resources(
            "allocatable",
            "On offer from hosts that are not in maintenance.",
            labels,
            counted.free,
            ALL,
        );
        gauges.add_resources(
            "largest_offer",
            "The most in any one offer.",
            labels,
            counted.largest_offer,
            BUT_PORTS,
        );
        gauges.add_resources(
            "maintenance",
            "On offer from hosts in maintenance.",
            labels,
            counted.in_maintenance,
            BUT_PORTS,
        );
        gauges.add_resources(
            "stranded",
            "Free cpus on hosts that are out of memory, or the reverse.",
            labels,
            counted.stranded,
            &[CPUS, RAM],
        );
        if trust(Source::State) == Trust::Fresh {
            gauges.add_resources(
                "allocated",
                "Held by running tasks and their executors.",
                labels,
                counted.allocated,
                ALL,
            );
        }
    }
    for name in &settings.metric_attributes {
        if snapshot
            .agents
            .attribute(name)
            .is_some_and(|attribute| attribute.values.len() <= MOST_VALUES)
        {
            for (value, counted) in &Census::new(snapshot, Some(name)).0 {
                let labels = &[("attribute", name.as_str()), ("value", value)];
                gauges.add_resources(
                    "attribute_allocatable",
                    "On offer outside maintenance, by attribute.",
                    labels,
                    counted.free,
                    ALL,
                );
            }
        }
    }

    let (hosts, help) = (
        &snapshot.maintenance.hosts,
        "Known hosts, by maintenance state.",
    );
    gauges.add(
        "hosts",
        help,
        &[("state", "none")],
        snapshot.host_count().saturating_sub(hosts.len()) as f64,
    );
    for mode in Mode::ALL {
        gauges.add(
            "hosts",
            help,
            &[("state", mode.name())],
            hosts.values().filter(|(other, _)| *other == mode).count() as f64,
        );
    }
    gauges.add(
        "carried_offers",
        "Offers that have vanished, and are expected back.",
        &[],
        snapshot.carried_offers as f64,
    );
    gauges.add(
        "skipped_offers",
        "Malformed offers in the last poll.",
        &[],
        snapshot.skipped_offers as f64,
    );
    if trust(Source::PendingTasks) == Trust::Fresh {
        gauges.add(
            "pending_tasks",
            "Tasks that wait for a place.",
            &[],
            snapshot.details.pending_tasks() as f64,
        );
    }
    for source in Source::DETAILS
        .into_iter()
        .filter(|&source| trust(source) != Trust::Off)
    {
        let up = f64::from(u8::from(trust(source) == Trust::Fresh));
        gauges.add(
            "source_up",
            "Whether a detail source is neither failing nor stale.",
            &[("source", source.name())],
            up,
        );
    }
    for (role, quota) in snapshot.quotas(now).into_iter().flatten() {
        gauges.add_resources(
            "quota",
            "A role's quota.",
            &[("role", role)],
            quota.limit,
            OF_QUOTA,
        );
        if let Some(used) = quota.used {
            gauges.add_resources(
                "quota_used",
                "What a role uses of its quota.",
                &[("role", role)],
                used,
                OF_QUOTA,
            );
        }
    }
    gauges.finish()
}
