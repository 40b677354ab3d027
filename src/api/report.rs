//! The report of free resources: as JSON, as a table for people, and as CSV.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use super::{Answer, Decimal, Envelope, Format, table, warning_lines};
use crate::model::text::printable;
use crate::model::{Histogram, Report, ReportGroup, Thousandths};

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

pub enum RenderedReport {
    Json(Vec<u8>),
    Table(String),
    /// A CSV has no place for warnings, so their codes come beside it, with commas between.
    Csv {
        body: Vec<u8>,
        warning_codes: String,
    },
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

    pub fn render(&self, format: Format, envelope: Envelope) -> std::io::Result<RenderedReport> {
        let warnings = envelope.warnings.iter();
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
                RenderedReport::Json(json)
            }
            Format::Table => {
                let messages = warnings.map(|warning| &warning.message);
                RenderedReport::Table(summary(&self.report) + &warning_lines(messages))
            }
            Format::Csv => RenderedReport::Csv {
                body: csv(&self.report)?,
                warning_codes: warnings.map(|warning| warning.code).join(","),
            },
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

fn summary(report: &Report) -> String {
    let row = |(group, histogram): (&str, Histogram<'_>)| {
        let offers = histogram.offers();
        let mut row = vec![
            group.to_owned(),
            histogram.resource.to_owned(),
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

fn csv(report: &Report) -> std::io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["group", "resource", "amount", "offers"])?;
    for (group, histogram) in report.rows() {
        let group = as_text_cell(group);
        let resource = as_text_cell(histogram.resource);
        for (amount, offers) in histogram.counts {
            writer.write_record([&group, &resource, &amount.to_string(), &offers.to_string()])?;
        }
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text_cell(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{}", printable(name))
}
