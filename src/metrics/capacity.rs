//! The gauges that depend on nothing but a snapshot.

use super::Gauges;
use crate::model::{GroupTotals, Overview, Resources, resource};

const MB: f64 = 1024.0 * 1024.0;

/// A resource as metrics show it.
#[derive(Clone, Copy)]
struct Unit {
    resource: &'static str,
    suffix: &'static str,
    to_base_unit: fn(f64) -> f64,
}

const CPUS: Unit = Unit {
    resource: resource::CPUS,
    suffix: "cpu_cores",
    to_base_unit: |thousandths| thousandths / 1000.0,
};
const RAM: Unit = Unit {
    resource: resource::MEMORY,
    suffix: "memory_bytes",
    to_base_unit: |mb| mb * MB,
};
const DISK: Unit = Unit {
    resource: resource::DISK,
    suffix: "disk_bytes",
    to_base_unit: |mb| mb * MB,
};
const GPUS: Unit = Unit {
    resource: resource::GPUS,
    suffix: "gpus",
    to_base_unit: |count| count,
};
const PORTS: Unit = Unit {
    resource: resource::PORTS,
    suffix: "ports",
    to_base_unit: |count| count,
};

/// A gauge for each of some resources.
struct Family {
    prefix: &'static str,
    help: &'static str,
    units: &'static [Unit],
}

const ALLOCATABLE: Family = Family {
    prefix: "allocatable",
    help: "On offer from hosts that are not in maintenance.",
    units: &[CPUS, RAM, DISK, GPUS, PORTS],
};
const ATTRIBUTE_ALLOCATABLE: Family = Family {
    prefix: "attribute_allocatable",
    help: "On offer outside maintenance, by attribute.",
    units: ALLOCATABLE.units,
};
const ALLOCATED: Family = Family {
    prefix: "allocated",
    help: "Held by running tasks and their executors.",
    units: ALLOCATABLE.units,
};
const LARGEST_OFFER: Family = Family {
    prefix: "largest_offer",
    help: "The most in any one offer.",
    units: &[CPUS, RAM, DISK, GPUS],
};
const MAINTENANCE: Family = Family {
    prefix: "maintenance",
    help: "On offer from hosts in maintenance.",
    units: &[CPUS, RAM, DISK, GPUS],
};
const STRANDED: Family = Family {
    prefix: "stranded",
    help: "Free cpus on hosts that are out of memory, or the reverse.",
    units: &[CPUS, RAM],
};
const STRANDED_FOR_TASKS: Family = Family {
    prefix: "stranded_for_tasks",
    help: "Free in offers that a running task is too large for, averaged over the tasks.",
    units: STRANDED.units,
};
const ROLE_ALLOCATED: Family = Family {
    prefix: "role_allocated",
    help: "Held by a role's running tasks and their executors.",
    units: ALLOCATED.units,
};
const QUOTA: Family = Family {
    prefix: "quota",
    help: "A role's quota.",
    units: &[CPUS, RAM, DISK],
};
const QUOTA_USED: Family = Family {
    prefix: "quota_used",
    help: "What a role uses of its quota.",
    units: QUOTA.units,
};

impl Gauges<'_> {
    pub(super) fn add_overview(&mut self, overview: &Overview) {
        for (group, totals) in &overview.groups {
            self.add_group(group, totals, overview.knows_tasks);
        }
        for (attribute, by_value) in &overview.by_attribute {
            for (value, totals) in by_value {
                self.add_family(
                    &ATTRIBUTE_ALLOCATABLE,
                    &[("attribute", attribute), ("value", value)],
                    &totals.free,
                );
            }
        }
        if overview.knows_tasks {
            for role in &overview.roles {
                self.add_family(&ROLE_ALLOCATED, &[("role", &role.key)], &role.allocated);
            }
            for (group, stranded) in &overview.stranded_for_tasks {
                self.add_family(&STRANDED_FOR_TASKS, &[("group", group)], stranded);
            }
        }
        for quota in &overview.quotas {
            let labels = &[("role", quota.role.as_str())];
            let is_limited = |resource: &str| {
                !quota.is_partial || quota.limit.iter().any(|(name, _)| name == resource)
            };
            self.add_some_of(&QUOTA, labels, &quota.limit, is_limited);
            if let Some(used) = &quota.used {
                self.add_some_of(&QUOTA_USED, labels, used, is_limited);
            }
        }
        for &(state, hosts) in &overview.hosts {
            self.add(
                "hosts",
                "Known hosts, by maintenance state.",
                &[("state", state)],
                hosts as f64,
            );
        }
        for &(source, is_fresh) in &overview.sources {
            let help = "Whether a detail source is neither failing nor stale.";
            self.add(
                "source_up",
                help,
                &[("source", source)],
                f64::from(is_fresh),
            );
        }
        let help = "Offers that have vanished, and are expected back.";
        self.add("carried_offers", help, &[], overview.carried_offers as f64);
        self.add(
            "skipped_offers",
            "Malformed offers in the last poll.",
            &[],
            overview.skipped_offers as f64,
        );
        if let Some(pending) = overview.pending_tasks {
            self.add(
                "pending_tasks",
                "Tasks that wait for a place.",
                &[],
                pending as f64,
            );
        }
    }

    fn add_group(&mut self, group: &str, totals: &GroupTotals, knows_tasks: bool) {
        let labels = &[("group", group)];
        self.add(
            "offers",
            "Offers from hosts that are not in maintenance.",
            labels,
            totals.offers as f64,
        );
        self.add_family(&ALLOCATABLE, labels, &totals.free);
        self.add_family(&LARGEST_OFFER, labels, &totals.largest_offer);
        self.add_family(&MAINTENANCE, labels, &totals.in_maintenance);
        self.add_family(&STRANDED, labels, &totals.stranded);
        if knows_tasks {
            self.add_family(&ALLOCATED, labels, &totals.allocated);
        }
    }

    fn add_family(&mut self, family: &Family, labels: &[(&str, &str)], amounts: &Resources) {
        self.add_some_of(family, labels, amounts, |_| true);
    }

    fn add_some_of(
        &mut self,
        family: &Family,
        labels: &[(&str, &str)],
        amounts: &Resources,
        is_wanted: impl Fn(&str) -> bool,
    ) {
        for unit in family.units.iter().filter(|unit| is_wanted(unit.resource)) {
            let name = format!("{}_{}", family.prefix, unit.suffix);
            let value = (unit.to_base_unit)(amounts.get(unit.resource) as f64);
            self.add(&name, family.help, labels, value);
        }
    }
}
