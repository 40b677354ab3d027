//! A Kubernetes snapshot, as the listings show it. An offer is what one node has free.

use std::collections::BTreeMap;

use crate::api::{CachedOffer, Capture, Decimal, HostsInMaintenance};
use crate::kubernetes::inventory::{self, Maintenance};
use crate::kubernetes::snapshot::Snapshot;
use crate::kubernetes::{hints, label, saved};
use crate::model::resource::exact;
use crate::model::text::did_you_mean;
use crate::model::{Consumption, HostId, Hosts, Moment, Overview, Report, Totals, Warning};
use crate::service::schedulers::{Inventory, Topic, attributes_of};
use crate::service::{Error, Result};

impl Inventory for Snapshot {
    fn hosts(&self) -> &Hosts {
        &self.nodes.hosts
    }

    fn taken_at(&self) -> Moment {
        self.taken_at
    }

    fn is_saved(&self) -> bool {
        self.is_saved
    }

    fn sources(&self) -> Vec<(&'static str, Option<Moment>, Option<String>)> {
        self.readings
            .iter()
            .map(|(kind, reading)| (kind.resource(), reading.read_at, reading.error.clone()))
            .collect()
    }

    fn partial_data(&self, topic: Topic, _: Moment) -> Vec<Warning> {
        match topic {
            Topic::Hosts | Topic::Pending => Vec::new(),
            Topic::Usage | Topic::Placement | Topic::Watches | Topic::Everything => {
                hints::partial_data(self)
            }
        }
    }

    fn unknown_attribute(&self, name: &str) -> Option<Warning> {
        hints::unknown_label(self, name)
    }

    fn failure_domain(&self) -> &'static str {
        label::ZONE
    }

    fn overview(&self, labels: &[String], _: Moment) -> Overview {
        inventory::overview(self, labels)
    }

    fn totals(&self, by: Option<&str>) -> Totals {
        inventory::totals(self, by)
    }

    fn report(&self, by: Option<&str>) -> Report {
        inventory::report(self, by)
    }

    fn consumption(&self, by: &str) -> Result<Vec<Consumption>> {
        if inventory::OWNERS.contains(&by) || self.hosts().attribute(by).is_some() {
            return Ok(inventory::consumption(self, by));
        }
        let advice = did_you_mean(by, inventory::OWNERS)
            .or_else(|| did_you_mean(by, self.hosts().attribute_names().iter()))
            .unwrap_or_default();
        Err(Error::Invalid(format!(
            "`by`: `{by}` is not `role`, `job`, `tier` or a label of any node{advice}"
        )))
    }

    fn job_sizes(&self) -> Option<BTreeMap<String, u64>> {
        Some(
            inventory::consumption(self, "job")
                .into_iter()
                .map(|job| (job.key, job.tasks))
                .collect(),
        )
    }

    fn has_offer(&self, _: HostId) -> bool {
        true
    }

    fn group_of(&self, node: HostId) -> String {
        inventory::group_of(self, None, node)
    }

    fn free_cpus_and_ram(&self, node: HostId) -> (u64, u64) {
        (
            self.free_on(node, exact::CPU),
            self.free_on(node, exact::MEMORY) / exact::MB,
        )
    }

    fn offer(&self, node: HostId) -> CachedOffer {
        let name = self.hosts().hostname(node);
        CachedOffer {
            id: name.into(),
            agent_id: name.into(),
            hostname: name.into(),
            group: self.group_of(node),
            maintenance: Maintenance::name(inventory::maintenance(self, node)),
            carried: false,
            unavailable_from: None,
            resources: inventory::offered(self, node)
                .into_iter()
                .map(|(name, amount)| (name, Decimal(amount)))
                .collect(),
            attributes: attributes_of(self.hosts(), node),
        }
    }

    fn maintenance(&self) -> HostsInMaintenance {
        let hosts = self.hosts();
        let in_state = |state| {
            hosts
                .all()
                .filter(move |&node| inventory::maintenance(self, node) == Some(state))
        };
        let name = |node| hosts.hostname(node).to_owned();
        let workloads = |node| {
            self.residents
                .movable_on_node(node)
                .iter()
                .map(|&config| self.residents.pods[config].key.to_string())
                .collect()
        };
        HostsInMaintenance {
            scheduled: Vec::new(),
            draining: in_state(Maintenance::Draining).map(name).collect(),
            drained: in_state(Maintenance::Drained).map(name).collect(),
            draining_tasks: in_state(Maintenance::Draining)
                .map(|node| (name(node), workloads(node)))
                .collect(),
        }
    }

    fn capture(&self, _: Moment) -> Capture {
        Capture {
            files: saved::save(self),
            optional_files: BTreeMap::new(),
        }
    }
}
