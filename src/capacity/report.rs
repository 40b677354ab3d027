//! The free resources, by group.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::clock::Moment;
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
        Self {
            attribute: attribute.map(|attribute| (attribute, snapshot.agents.column(attribute))),
            otherwise,
        }
    }

    pub fn of(&self, agent: usize) -> &'a str {
        let value = self.attribute.and_then(|(attribute, column)| {
            Some(attribute.values.get(*column.values_of(agent).first()?))
        });
        value.unwrap_or(self.otherwise)
    }
}

/// For each agent, whether it is in maintenance, Aurora's or Mesos'.
pub fn in_maintenance(snapshot: &Snapshot, now: Moment) -> Vec<bool> {
    let mut out: Vec<_> = snapshot
        .agents
        .marks()
        .iter()
        .map(|marks| marks.intersects(Marks::IN_MAINTENANCE))
        .collect();
    snapshot
        .unavailable(now)
        .for_each(|agent| out[agent] = true);
    out
}

/// The offers outside maintenance, group by group in order of name.
pub struct Report {
    pub groups: Vec<Group>,
}

pub struct Group {
    pub name: String,
    pub offers: u64,
    /// In order of name.
    pub resources: Vec<Histogram>,
}

/// How much of one resource a group's offers have.
pub struct Histogram {
    pub resource: String,
    /// Each amount, rising, and the number of offers that have it.
    pub counts: Vec<(Thousandths, u64)>,
}

impl Report {
    pub fn new(snapshot: &Snapshot, by: Option<&str>) -> Self {
        let grouping = Grouping::new(snapshot, by);
        let left_out = in_maintenance(snapshot, snapshot.taken_at);
        let mut members = BTreeMap::<&str, Vec<usize>>::new();
        for agent in (0..snapshot.agents.len())
            .filter(|&agent| snapshot.agents.has_offer(agent) && !left_out[agent])
        {
            members.entry(grouping.of(agent)).or_default().push(agent);
        }
        let groups = members
            .into_iter()
            .map(|(name, agents)| Group::new(snapshot, name, &agents));
        Self {
            groups: groups.collect(),
        }
    }

    pub fn resource_name(name: &str, revocable: bool) -> String {
        if revocable {
            format!("{name}_revocable")
        } else {
            name.to_owned()
        }
    }

    /// Each group's resources, Aurora's own first.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &Histogram)> {
        let rank = |histogram: &&Histogram| {
            Resource::named(&histogram.resource).map_or(usize::MAX, |resource| resource as usize)
        };
        self.groups.iter().flat_map(move |group| {
            group
                .resources
                .iter()
                .sorted_by_key(rank)
                .map(|histogram| (group.name.as_str(), histogram))
        })
    }

    /// By group, resource and amount: the number of offers.
    pub fn histograms(&self) -> impl Serialize {
        self.by_group(|group| {
            let counts = |histogram: &Histogram| {
                histogram.counts.iter().copied().collect::<BTreeMap<_, _>>()
            };
            group
                .resources
                .iter()
                .map(|histogram| (histogram.resource.clone(), counts(histogram)))
                .collect::<BTreeMap<_, _>>()
        })
    }

    /// By group: the number of `offers`, and the sum of each resource.
    pub fn totals(&self) -> impl Serialize {
        self.by_group(|group| {
            let sums = group
                .resources
                .iter()
                .map(|histogram| (histogram.resource.clone(), histogram.total()));
            sums.chain([("offers".into(), Thousandths(group.offers * 1000))])
                .collect::<BTreeMap<_, _>>()
        })
    }

    fn by_group<T: Serialize>(&self, describe: fn(&Group) -> T) -> ByGroup<'_, T> {
        ByGroup {
            groups: &self.groups,
            describe,
        }
    }
}

/// A map that is written one group at a time, since there can be a group for each host.
struct ByGroup<'a, T> {
    groups: &'a [Group],
    describe: fn(&Group) -> T,
}

impl<T: Serialize> Serialize for ByGroup<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.groups
                .iter()
                .map(|group| (&group.name, (self.describe)(group))),
        )
    }
}

impl Group {
    fn new(snapshot: &Snapshot, name: &str, agents: &[usize]) -> Self {
        let mut amounts = foldhash::HashMap::<_, Vec<Thousandths>>::default();
        for (resource, amount) in agents
            .iter()
            .flat_map(|&agent| snapshot.agents.offered(agent))
        {
            amounts.entry(resource).or_default().push(amount);
        }
        let mut resources = Vec::with_capacity(amounts.len());
        for ((name, revocable), mut amounts) in amounts {
            amounts.sort_unstable();
            let mut counts: Vec<_> = amounts
                .chunk_by(Thousandths::eq)
                .map(|run| (run[0], run.len() as u64))
                .collect();
            counts.shrink_to_fit();
            resources.push(Histogram {
                resource: Report::resource_name(name, revocable),
                counts,
            });
        }
        resources.sort_by(|a, b| a.resource.cmp(&b.resource));
        Self {
            name: name.to_owned(),
            offers: agents.len() as u64,
            resources,
        }
    }
}

impl Histogram {
    pub fn offers(&self) -> u64 {
        self.counts.iter().map(|&(_, offers)| offers).sum()
    }

    pub fn total(&self) -> Thousandths {
        let sums = self
            .counts
            .iter()
            .map(|&(amount, offers)| amount.0.saturating_mul(offers));
        Thousandths(sums.fold(0, u64::saturating_add))
    }

    /// The amount of the offer that has `rank` smaller ones before it.
    pub fn amount_at(&self, rank: u64) -> Thousandths {
        let mut passed = 0;
        for &(amount, offers) in &self.counts {
            passed += offers;
            if passed > rank {
                return amount;
            }
        }
        Thousandths(0)
    }
}
