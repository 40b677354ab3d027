//! The questions that show a part of the snapshot as it is.

use std::collections::BTreeMap;

use super::{Result, View};
use crate::api::{
    Answer, CachedOffer, Capture, Decimal, Format, HostsInMaintenance, OfferParams, Offers,
    Rendered, ReportParams,
};
use crate::aurora::inventory::Grouping;
use crate::aurora::snapshot::{AgentFlags, Mode, Snapshot, Source, TaskKind};
use crate::aurora::{ResourceType, hints, saved};
use crate::document::{self, Field, Unit, Value};
use crate::model::{HostId, Thousandths};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 10_000;

impl View {
    pub fn report(&self, params: &ReportParams) -> std::io::Result<Rendered> {
        let by = params.group_by.as_deref();
        let mut warnings = self.partial_data(&[Source::Agents]);
        warnings.extend(by.and_then(|name| hints::unknown_attribute(self.snapshot(), name)));
        let format = params.format.unwrap_or(Format::Json);
        self.published
            .report(by)
            .render(format, self.envelope(warnings))
    }

    /// The size of the report in bytes, if all that is left to do is to copy it.
    pub fn size_of_ready_report(&self, params: &ReportParams) -> Option<usize> {
        let by = params.group_by.as_deref();
        let is_json = params.format.is_none_or(|format| format == Format::Json);
        let needs_hint = by.is_some_and(|name| self.snapshot().hosts().attribute(name).is_none());
        self.published
            .cached_report(by)?
            .json_size()
            .filter(|_| is_json && !needs_hint)
    }

    pub fn offers(&self, params: &OfferParams) -> Result<Answer<Offers>> {
        let snapshot = self.snapshot();
        let limit = params.limit.unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(
                document::Error::invalid("limit", format!("must be from 1 to {MAX_PAGE}")).into(),
            );
        }
        let grouping = Grouping::new(snapshot, None);
        let filter = OfferFilter::read(params)?;
        let offered = self.published.offers_by_hostname().iter().copied();
        let matching: Vec<_> = offered
            .filter(|&agent| filter.matches(snapshot, &grouping, agent))
            .collect();

        let page = matching
            .iter()
            .skip(params.offset as usize)
            .take(limit as usize);
        let next_offset = (params.offset as usize).saturating_add(limit as usize);
        let offers = Offers {
            total: matching.len(),
            next_offset: (next_offset < matching.len()).then_some(next_offset),
            offers: page
                .map(|&agent| describe_offer(snapshot, &grouping, agent))
                .collect(),
        };
        let mut warnings = self.partial_data(&[Source::Agents]);
        warnings.extend(
            filter
                .attributes
                .iter()
                .find_map(|(name, _)| hints::unknown_attribute(snapshot, name)),
        );
        Ok(self.answer(offers, warnings))
    }

    pub fn maintenance(&self) -> Answer<HostsInMaintenance> {
        let hosts = &self.snapshot().maintenance.hosts;
        let in_mode = |wanted: Mode| hosts.iter().filter(move |(_, (mode, _))| *mode == wanted);
        let [scheduled, draining, drained] =
            Mode::ALL.map(|mode| in_mode(mode).map(|(host, _)| host.clone()).collect());
        let draining_tasks = in_mode(Mode::Draining)
            .map(|(host, (_, tasks))| (host.clone(), tasks.clone()))
            .collect();
        let hosts = HostsInMaintenance {
            scheduled,
            draining,
            drained,
            draining_tasks,
        };
        self.answer(hosts, self.partial_data(&[Source::Agents]))
    }

    pub fn capture(&self) -> Answer<Capture> {
        let all = saved::save(self.snapshot(), self.now).into_iter();
        let (files, optional_files) = all.partition(|(name, _)| saved::is_basic(name));
        self.answer(
            Capture {
                files,
                optional_files,
            },
            self.partial_data(Source::DETAILS),
        )
    }
}

struct OfferFilter<'a> {
    params: &'a OfferParams,
    attributes: Vec<(&'a str, &'a str)>,
    least_cpus: u64,
    least_ram: u64,
}

impl<'a> OfferFilter<'a> {
    fn read(params: &'a OfferParams) -> document::Result<Self> {
        let or_zero = |text: &Option<String>| Value::text(text.as_deref().unwrap_or("0"));
        let cpus = Field::at("min_cpus", &or_zero(&params.min_cpus)).cpus()?;
        let least_ram =
            Field::at("min_ram", &or_zero(&params.min_ram)).megabytes(Unit::Megabytes)?;
        let mut attributes = Vec::new();
        for text in itertools::Itertools::unique(params.attribute.iter()) {
            let pair = text.split_once([':', '=']);
            attributes.push(
                pair.ok_or_else(|| document::Error::invalid("attribute", "expected NAME:VALUE"))?,
            );
        }
        Ok(Self {
            params,
            attributes,
            least_cpus: Thousandths::nearest(cpus).0,
            least_ram,
        })
    }

    fn matches(&self, snapshot: &Snapshot, grouping: &Grouping<'_>, agent: HostId) -> bool {
        let hosts = snapshot.hosts();
        let free = snapshot
            .agents
            .free()
            .get(agent)
            .seen_by(TaskKind::Ordinary);
        let has = |&wanted: &(&str, &str)| hosts.attributes(agent).any(|pair| pair == wanted);
        self.params
            .hostname
            .as_ref()
            .is_none_or(|part| hosts.hostname(agent).contains(part))
            && self
                .params
                .group
                .as_ref()
                .is_none_or(|group| grouping.of(agent) == group)
            && self.attributes.iter().all(has)
            && free[ResourceType::Cpus] >= self.least_cpus
            && free[ResourceType::Ram] >= self.least_ram
    }
}

fn describe_offer(snapshot: &Snapshot, grouping: &Grouping<'_>, agent: HostId) -> CachedOffer {
    let agents = &snapshot.agents;
    let flags = agents.flags()[agent];
    let mut attributes = BTreeMap::<String, Vec<String>>::new();
    for (name, value) in agents.hosts.attributes(agent) {
        attributes
            .entry(name.to_owned())
            .or_default()
            .push(value.to_owned());
    }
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
        group: grouping.of(agent).into(),
        maintenance: mode.map_or("none", Mode::name),
        carried: flags.contains(AgentFlags::CARRIED),
        unavailable_from: unavailable_from.map(|start| start.to_string()),
        resources: resources
            .map(|(resource, amount)| (resource.to_string(), Decimal(amount)))
            .collect(),
        attributes,
    }
}
