//! The free resources, by group.

use super::storage::{Names, Rows};
use super::{Thousandths, resource};

/// The offers outside maintenance. It is stored flat, since there can be a group for each host.
#[derive(Default)]
pub struct Report {
    group_names: Names,
    offers: Vec<u64>,
    resource_names: Names,
    /// For each group, each resource's number and its row of `counts`.
    histograms: Rows<(u32, u32)>,
    counts: Rows<(Thousandths, u64)>,
}

pub struct ReportGroup<'a> {
    pub name: &'a str,
    pub offers: u64,
    /// The usual resources first, and then the others in order of name.
    pub histograms: Vec<Histogram<'a>>,
}

/// How much of one resource a group's offers have.
pub struct Histogram<'a> {
    pub resource: &'a str,
    /// Each amount, rising, and the number of offers that have it.
    pub counts: &'a [(Thousandths, u64)],
}

impl Report {
    /// Adds a group with a new name, from the amount of each resource in each of its offers.
    pub fn push(&mut self, name: &str, offers: u64, mut amounts: Vec<(String, Vec<Thousandths>)>) {
        let rank = |name: &str| {
            resource::USUAL
                .iter()
                .position(|&usual| usual == name)
                .unwrap_or(usize::MAX)
        };
        amounts.sort_by(|(a, _), (b, _)| (rank(a), a).cmp(&(rank(b), b)));
        let mut histograms = Vec::new();
        for (resource, mut amounts) in amounts {
            histograms.push((
                self.resource_names.intern(&resource),
                self.counts.len() as u32,
            ));
            amounts.sort_unstable();
            let runs = amounts.chunk_by(Thousandths::eq);
            self.counts.push(runs.map(|run| (run[0], run.len() as u64)));
        }
        self.group_names.intern(name);
        self.offers.push(offers);
        self.histograms.push(histograms);
    }

    /// In the order in which they were added.
    pub fn groups(&self) -> impl Iterator<Item = ReportGroup<'_>> {
        let histogram = |&(resource, row): &(u32, u32)| Histogram {
            resource: self.resource_names.get(resource),
            counts: self.counts.get(row as usize),
        };
        self.group_names
            .iter()
            .enumerate()
            .map(move |(number, name)| ReportGroup {
                name,
                offers: self.offers[number],
                histograms: self.histograms.get(number).iter().map(histogram).collect(),
            })
    }

    /// Each group's name with each of its histograms.
    pub fn rows(&self) -> impl Iterator<Item = (&str, Histogram<'_>)> {
        self.groups().flat_map(|group| {
            group
                .histograms
                .into_iter()
                .map(move |histogram| (group.name, histogram))
        })
    }
}

impl Histogram<'_> {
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
        for &(amount, offers) in self.counts {
            passed += offers;
            if passed > rank {
                return amount;
            }
        }
        Thousandths(0)
    }
}
