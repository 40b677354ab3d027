//! The questions that show a part of the snapshot as it is.

use super::schedulers::{Inventory, Topic};
use super::{Result, View};
use crate::api::{
    Answer, Capture, Format, HostsInMaintenance, OfferParams, Offers, Rendered, ReportParams,
};
use crate::document::{self, Field, Unit, Value};
use crate::model::{HostId, Thousandths};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 10_000;

impl View {
    pub fn report(&self, params: &ReportParams) -> std::io::Result<Rendered> {
        let by = params.group_by.as_deref();
        let mut warnings = self.partial_data(Topic::Hosts);
        warnings.extend(by.and_then(|name| self.snapshot().unknown_attribute(name)));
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
        let filter = OfferFilter::read(params)?;
        let offered = self.published.offers_by_hostname().iter().copied();
        let matching: Vec<_> = offered
            .filter(|&agent| filter.matches(snapshot, agent))
            .collect();

        let page = matching
            .iter()
            .skip(params.offset as usize)
            .take(limit as usize);
        let next_offset = (params.offset as usize).saturating_add(limit as usize);
        let offers = Offers {
            total: matching.len(),
            next_offset: (next_offset < matching.len()).then_some(next_offset),
            offers: page.map(|&agent| snapshot.offer(agent)).collect(),
        };
        let mut warnings = self.partial_data(Topic::Hosts);
        warnings.extend(
            filter
                .attributes
                .iter()
                .find_map(|(name, _)| snapshot.unknown_attribute(name)),
        );
        Ok(self.answer(offers, warnings))
    }

    pub fn maintenance(&self) -> Answer<HostsInMaintenance> {
        self.answer(
            self.snapshot().maintenance(),
            self.partial_data(Topic::Hosts),
        )
    }

    pub fn capture(&self) -> Answer<Capture> {
        self.answer(
            self.snapshot().capture(self.now),
            self.partial_data(Topic::Everything),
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

    fn matches(&self, snapshot: &dyn Inventory, agent: HostId) -> bool {
        let hosts = snapshot.hosts();
        let (cpus, ram) = snapshot.free_cpus_and_ram(agent);
        let has = |&wanted: &(&str, &str)| hosts.attributes(agent).any(|pair| pair == wanted);
        self.params
            .hostname
            .as_ref()
            .is_none_or(|part| hosts.hostname(agent).contains(part))
            && self
                .params
                .group
                .as_ref()
                .is_none_or(|group| snapshot.group_of(agent) == *group)
            && self.attributes.iter().all(has)
            && cpus >= self.least_cpus
            && ram >= self.least_ram
    }
}
