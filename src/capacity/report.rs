//! The free resources, by group.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use crate::cluster::{Attribute, Column, Marks, Snapshot};
use crate::resources::{Resource, Thousandths};

/// Sorts agents by the first value of an attribute.
pub struct Grouping<'a> {
    attribute: Option<(&'a Attribute, &'a Column)>,
    /// The group of agents that lack it.
    otherwise: &'static str,
}

impl<'a> Grouping<'a> {
    /// By the given attribute, or else by `dedicated`.
    pub fn new(snapshot: &'a Snapshot, by: Option<&str>) -> Self {
        let (attribute, otherwise) = match by {
            None | Some(crate::job::DEDICATED) => (snapshot.dedicated(), "non-dedicated"),
            Some(name) => (snapshot.agents.attribute(name), "(none)"),
        };
        Self { attribute: attribute.map(|attribute| (attribute, snapshot.agents.column(attribute))), otherwise }
    }

    pub fn of(&self, agent: usize) -> &'a str {
        let value = self
            .attribute
            .and_then(|(attribute, column)| Some(attribute.values.get(*column.values_of(agent).first()?)));
        value.unwrap_or(self.otherwise)
    }
}

/// For each agent, whether it is in maintenance, Aurora's or Mesos'.
pub fn in_maintenance(snapshot: &Snapshot, now: SystemTime) -> Vec<bool> {
    let mut out: Vec<_> = snapshot.agents.marks().iter().map(|marks| marks.intersects(Marks::IN_MAINTENANCE)).collect();
    snapshot.unavailable(now).for_each(|agent| out[agent] = true);
    out
}

#[derive(Default, Serialize)]
pub struct Report {
    /// By group, resource and amount: the number of offers.
    pub groups: BTreeMap<String, BTreeMap<String, BTreeMap<Thousandths, u64>>>,
    /// By group: the number of `offers`, and the sum of each resource.
    pub totals: BTreeMap<String, BTreeMap<String, Thousandths>>,
}

impl Report {
    pub const OFFERS: &str = "offers";

    pub fn new(snapshot: &Snapshot, by: Option<&str>) -> Self {
        let (grouping, left_out) = (Grouping::new(snapshot, by), in_maintenance(snapshot, snapshot.taken_at));
        let mut groups = foldhash::HashMap::<&str, (u64, foldhash::HashMap<(&str, bool), Vec<Thousandths>>)>::default();
        for agent in (0..snapshot.agents.len()).filter(|&agent| snapshot.agents.has_offer(agent) && !left_out[agent]) {
            let (offers, amounts) = groups.entry(grouping.of(agent)).or_default();
            *offers += 1;
            for (resource, amount) in snapshot.agents.offered(agent) {
                amounts.entry(resource).or_default().push(amount);
            }
        }

        let mut report = Self::default();
        for (group, (offers, amounts)) in groups {
            let (histograms, totals) =
                (report.groups.entry(group.into()).or_default(), report.totals.entry(group.into()).or_default());
            for ((name, revocable), mut amounts) in amounts {
                let name = Self::resource_name(name, revocable);
                amounts.sort_unstable();
                totals.insert(
                    name.clone(),
                    Thousandths(amounts.iter().fold(0, |sum, amount| sum.saturating_add(amount.0))),
                );
                histograms
                    .insert(name, amounts.chunk_by(Thousandths::eq).map(|run| (run[0], run.len() as u64)).collect());
            }
            totals.insert(Self::OFFERS.into(), Thousandths(offers * 1000));
        }
        report
    }

    pub fn resource_name(name: &str, revocable: bool) -> String {
        if revocable { format!("{name}_revocable") } else { name.to_owned() }
    }

    /// Each group's resources, Aurora's own first, with their histograms.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &str, &BTreeMap<Thousandths, u64>)> {
        self.groups.iter().flat_map(|(group, resources)| {
            let mut rows: Vec<_> =
                resources.iter().map(|(name, amounts)| (group.as_str(), name.as_str(), amounts)).collect();
            rows.sort_by_key(|&(_, name, _)| Resource::named(name).map_or(usize::MAX, |resource| resource as usize));
            rows
        })
    }
}
