//! An Aurora snapshot, as the listings show it.

use std::collections::BTreeMap;

use super::unread;
use crate::api::{CachedOffer, Capture, Decimal, HostsInMaintenance};
use crate::aurora::inventory::{self, Grouping};
use crate::aurora::job::DEDICATED;
use crate::aurora::snapshot::{AgentFlags, Mode, Snapshot, Source, TaskKind, Trust};
use crate::aurora::{ResourceType, hints, saved};
use crate::model::text::{counted, did_you_mean};
use crate::model::{Code, Consumption, HostId, Hosts, Moment, Overview, Report, Totals, Warning};
use crate::service::schedulers::{Inventory, Topic, attributes_of};
use crate::service::{Error, Result};

impl Inventory for Snapshot {
    fn hosts(&self) -> &Hosts {
        self.hosts()
    }

    fn taken_at(&self) -> Moment {
        self.taken_at
    }

    fn is_saved(&self) -> bool {
        self.saved
    }

    fn sources(&self) -> Vec<(&'static str, Option<Moment>, Option<String>)> {
        let always_read = [Source::Offers, Source::Maintenance]
            .map(|source| (source.name(), Some(self.taken_at), None));
        let details = self
            .details
            .readings
            .iter()
            .map(|(source, reading)| (source.name(), reading.read_at, reading.error.clone()));
        always_read.into_iter().chain(details).collect()
    }

    fn moving_offers(&self) -> (u64, u64) {
        (self.carried_offers, self.skipped_offers)
    }

    fn partial_data(&self, topic: Topic, now: Moment) -> Vec<Warning> {
        let sources: &[Source] = match topic {
            Topic::Hosts => &[Source::Agents],
            Topic::Usage => &[Source::State, Source::Agents, Source::Tiers, Source::Quotas],
            Topic::Pending => &[Source::PendingTasks],
            Topic::Placement => &Source::OF_PLACEMENT,
            Topic::Watches => &[
                Source::Flags,
                Source::State,
                Source::Agents,
                Source::Tiers,
                Source::PendingTasks,
            ],
            Topic::Everything => Source::DETAILS,
        };
        let mut warnings = hints::partial_data(self, sources, now);
        if matches!(topic, Topic::Pending) && self.trust(Source::PendingTasks, now) == Trust::Off {
            warnings.push(Warning::new(
                Code::PartialData,
                "/pendingtasks is not read, since `detail_interval` is off.",
            ));
        }
        warnings
    }

    fn own_warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.skipped_offers > 0 {
            let skipped = counted(self.skipped_offers, "malformed offer");
            warnings.push(Warning::new(
                Code::SkippedOffers,
                format!("{skipped} skipped, so there may be more room than this."),
            ));
        }
        warnings.extend(
            self.policy
                .differences
                .iter()
                .map(|sentence| Warning::new(Code::SettingDiffers, sentence)),
        );
        warnings
    }

    fn unknown_attribute(&self, name: &str) -> Option<Warning> {
        hints::unknown_attribute(self, name)
    }

    fn default_grouping(&self) -> Option<&'static str> {
        Some(DEDICATED)
    }

    fn failure_domain(&self) -> &'static str {
        "rack"
    }

    fn overview(&self, attributes: &[String], now: Moment) -> Overview {
        inventory::overview(self, attributes, now)
    }

    fn totals(&self, by: Option<&str>) -> Totals {
        inventory::totals(self, by)
    }

    fn report(&self, by: Option<&str>) -> Report {
        inventory::report(self, by)
    }

    fn consumption(&self, by: &str) -> Result<Vec<Consumption>> {
        let choices: Vec<_> = inventory::OWNERS
            .into_iter()
            .chain(self.hosts().attribute_names().iter())
            .collect();
        if !choices.contains(&by) {
            let advice = did_you_mean(by, choices).unwrap_or_default();
            return Err(Error::Invalid(format!(
                "`by`: `{by}` is not `role`, `job`, `tier` or an attribute of any agent{advice}"
            )));
        }
        if self.details.read_at(Source::State).is_none() {
            return Err(unread(Source::State));
        }
        Ok(inventory::consumption(self, by))
    }

    fn job_sizes(&self) -> Option<BTreeMap<String, u64>> {
        let jobs = self
            .details
            .tasks
            .jobs()
            .map(|job| (job.key.to_string(), job.tasks as u64));
        (self.trust(Source::State, self.taken_at) == Trust::Fresh).then(|| jobs.collect())
    }

    fn has_offer(&self, agent: HostId) -> bool {
        self.agents.has_offer(agent)
    }

    fn group_of(&self, agent: HostId) -> String {
        Grouping::new(self, None).of(agent).into()
    }

    fn free_cpus_and_ram(&self, agent: HostId) -> (u64, u64) {
        let free = self.agents.free().get(agent).seen_by(TaskKind::Ordinary);
        (free[ResourceType::Cpus], free[ResourceType::Ram])
    }

    fn offer(&self, agent: HostId) -> CachedOffer {
        let agents = &self.agents;
        let flags = agents.flags()[agent];
        let mode = Mode::ALL
            .into_iter()
            .find(|mode| flags.contains(mode.flag()));
        let unavailable_from = agents
            .unavailability()
            .get(&agent)
            .copied()
            .map(humantime::format_rfc3339_seconds);
        let resources = agents.offered(agent).into_iter();
        CachedOffer {
            id: agents.offer_id(agent),
            agent_id: agents.hosts.id(agent).into(),
            hostname: agents.hosts.hostname(agent).into(),
            group: self.group_of(agent),
            maintenance: mode.map_or("none", Mode::name),
            carried: flags.contains(AgentFlags::CARRIED),
            unavailable_from: unavailable_from.map(|start| start.to_string()),
            resources: resources
                .map(|(resource, amount)| (resource.to_string(), Decimal(amount)))
                .collect(),
            attributes: attributes_of(&agents.hosts, agent),
        }
    }

    fn maintenance(&self) -> HostsInMaintenance {
        let hosts = &self.maintenance.hosts;
        let in_mode = |wanted: Mode| hosts.iter().filter(move |(_, (mode, _))| *mode == wanted);
        let [scheduled, draining, drained] =
            Mode::ALL.map(|mode| in_mode(mode).map(|(host, _)| host.clone()).collect());
        let draining_tasks = in_mode(Mode::Draining)
            .map(|(host, (_, tasks))| (host.clone(), tasks.clone()))
            .collect();
        HostsInMaintenance {
            scheduled,
            draining,
            drained,
            draining_tasks,
        }
    }

    fn capture(&self, now: Moment) -> Capture {
        let (files, optional_files) = saved::save(self, now)
            .into_iter()
            .partition(|(name, _)| saved::is_basic(name));
        Capture {
            files,
            optional_files,
        }
    }
}
