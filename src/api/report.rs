//! The report of free resources: as JSON, as a table for people, and as CSV.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use super::rendered::{Rendered, as_text_cell};
use super::{Answer, Decimal, Envelope, Format, table};
use crate::model::{Histogram, Report, ReportGroup, Thousandths, resource};

#[derive(Serialize, ToSchema)]
pub struct OfferReport<'a> {
    /// By group, Mesos resource name and amount: the number of offers.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, BTreeMap<String, u64>>>)]
    groups: &'a Option<Box<RawValue>>,
    /// By group: the number of `offers`, and the sum of each resource.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, f64>>)]
    totals: &'a Option<Box<RawValue>>,
}

/// A report that writes its JSON only once.
pub struct PrintableReport {
    report: Report,
    /// The histograms and the totals.
    json: OnceLock<[Option<Box<RawValue>>; 2]>,
}

impl PrintableReport {
    pub fn new(report: Report) -> Self {
        Self {
            report,
            json: OnceLock::new(),
        }
    }

    pub fn json(&self) -> OfferReport<'_> {
        let [groups, totals] = self.json.get_or_init(|| {
            let histograms = ByGroup {
                report: &self.report,
                describe: histograms,
            };
            let totals = ByGroup {
                report: &self.report,
                describe: totals,
            };
            [to_raw_value(&histograms).ok(), to_raw_value(&totals).ok()]
        });
        OfferReport { groups, totals }
    }

    /// In bytes, if the JSON has been written already.
    pub fn json_size(&self) -> Option<usize> {
        let parts = self.json.get()?.iter().flatten();
        Some(parts.map(|part| part.get().len()).sum())
    }

    pub fn render(&self, format: Format, envelope: Envelope) -> std::io::Result<Rendered> {
        Ok(match format {
            Format::Json => {
                const ROOM_FOR_ENVELOPE: usize = 4096;
                let answer = Answer {
                    body: self.json(),
                    envelope,
                };
                let mut json =
                    Vec::with_capacity(self.json_size().unwrap_or(0) + ROOM_FOR_ENVELOPE);
                serde_json::to_writer(&mut json, &answer)?;
                Rendered::Json(json)
            }
            Format::Table => Rendered::table(summary(&self.report), &envelope),
            Format::Csv => Rendered::csv(
                ["group", "resource", "amount", "offers"],
                csv_rows(&self.report),
                &envelope,
            )?,
        })
    }
}

/// A map that is written one group at a time, since there can be a group for each host.
struct ByGroup<'a, T> {
    report: &'a Report,
    describe: fn(&ReportGroup<'a>) -> T,
}

impl<T: Serialize> Serialize for ByGroup<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.report
                .groups()
                .map(|group| (group.name, (self.describe)(&group))),
        )
    }
}

/// By amount, the number of offers.
struct Counts<'a>(&'a [(Thousandths, u64)]);

impl Serialize for Counts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0
                .iter()
                .map(|&(amount, offers)| (Decimal(amount), offers)),
        )
    }
}

fn histograms<'a>(group: &ReportGroup<'a>) -> BTreeMap<&'a str, Counts<'a>> {
    group
        .histograms
        .iter()
        .map(|histogram| (histogram.resource, Counts(histogram.counts)))
        .collect()
}

fn totals<'a>(group: &ReportGroup<'a>) -> BTreeMap<&'a str, Decimal> {
    let sums = group
        .histograms
        .iter()
        .map(|histogram| (histogram.resource, Decimal(histogram.total())));
    let offers = Decimal(Thousandths(group.offers * 1000));
    sums.chain([("offers", offers)]).collect()
}

fn with_unit(name: &str) -> String {
    match name.split('_').next() {
        Some(resource::MEMORY | resource::DISK) => format!("{name} (MB)"),
        _ => name.to_owned(),
    }
}

fn summary(report: &Report) -> String {
    let row = |(group, histogram): (&str, Histogram<'_>)| {
        let offers = histogram.offers();
        let mut row = vec![
            group.to_owned(),
            with_unit(histogram.resource),
            offers.to_string(),
        ];
        row.push(histogram.total().to_string());
        row.extend([0, offers / 2, offers - 1].map(|rank| histogram.amount_at(rank).to_string()));
        row
    };
    table(
        &[
            "GROUP", "RESOURCE", "OFFERS", "TOTAL", "SMALLEST", "MEDIAN", "LARGEST",
        ],
        report.rows().map(row),
    )
}

fn csv_rows(report: &Report) -> impl Iterator<Item = Vec<String>> {
    report.rows().flat_map(|(group, histogram)| {
        histogram.counts.iter().map(move |(amount, offers)| {
            vec![
                as_text_cell(group),
                as_text_cell(histogram.resource),
                amount.to_string(),
                offers.to_string(),
            ]
        })
    })
}
