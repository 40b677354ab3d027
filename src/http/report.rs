//! `/v1/available-offer-report`.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::answer::Answer;
use super::lanes::LARGEST_SMALL_REPLY;
use super::request::{ClusterParams, Query, View};
use super::{Problem, State};
use crate::capacity::{Histogram, Report, partial_data, unknown_attribute};
use crate::cluster::Source;

use crate::warning;
use crate::words::{printable, table};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Table,
    Csv,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ReportParams {
    /// The attribute to group by, in place of `dedicated`.
    #[arg(long, alias = "group_by", value_name = "ATTRIBUTE")]
    pub group_by: Option<String>,
    /// `table` is a summary for people, and `csv` has every amount, for spreadsheets.
    #[arg(long, conflicts_with = "json")]
    #[param(inline)]
    pub format: Option<Format>,
}

#[derive(Serialize, ToSchema)]
struct OfferReport<'a> {
    /// By group, Mesos resource name and amount: the number of offers.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, BTreeMap<String, u64>>>)]
    groups: &'a Option<Box<RawValue>>,
    /// By group: the number of `offers`, and the sum of each resource.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, f64>>)]
    totals: &'a Option<Box<RawValue>>,
}

/// The free resources, by group. Hosts in maintenance are left out.
#[utoipa::path(
    get, path = "/v1/available-offer-report", tag = "capacity", params(ReportParams, ClusterParams),
    responses((status = OK, description = "The report. As CSV, its warnings' codes are in `X-Headroom-Warnings`.", content(
        (Answer<OfferReport> = "application/json"), (String = "text/plain"), (String = "text/csv"),
    ))),
)]
pub async fn report(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: ReportParams = query.take()?;
    let view = query.view(&app)?;
    let is_json = params.format.is_none_or(|format| format == Format::Json);
    let by = params.group_by.as_deref();
    let needs_hint =
        by.is_some_and(|name| view.published.snapshot.agents.attribute(name).is_none());
    let size = view
        .published
        .cached_report(by)
        .and_then(|cached| cached.json_size());
    if is_json && !needs_hint && size.is_some_and(|size| size <= LARGEST_SMALL_REPLY) {
        return render(&view, &params);
    }
    app.listings.reply(move |_| render(&view, &params)).await
}

fn render(view: &View, params: &ReportParams) -> Result<Response, Problem> {
    let (snapshot, by) = (&view.published.snapshot, params.group_by.as_deref());
    let cached = view.published.report(by);
    let mut warnings = partial_data(snapshot, &[Source::Agents], view.now);
    warnings.extend(by.and_then(|name| unknown_attribute(snapshot, name)));
    Ok(match params.format.unwrap_or(Format::Json) {
        Format::Json => {
            let [groups, totals] = cached.json();
            view.answer((OfferReport { groups, totals }, warnings))
                .into_response()
        }
        Format::Table => {
            let warnings = view.with_own_warnings(warnings);
            let messages = warnings.iter().map(|warning| &warning.message);
            (summary(&cached.report) + &warning::lines(messages)).into_response()
        }
        Format::Csv => {
            let codes = view
                .with_own_warnings(warnings)
                .iter()
                .map(|warning| warning.code.name())
                .join(",");
            let codes = (!codes.is_empty()).then_some([("x-headroom-warnings", codes)]);
            let body = csv(&cached.report).map_err(|_| Problem::bug())?;
            (
                [(header::CONTENT_TYPE, "text/csv; charset=utf-8")],
                codes,
                body,
            )
                .into_response()
        }
    })
}

fn summary(report: &Report) -> String {
    let row = |(group, histogram): (&str, &Histogram)| {
        let offers = histogram.offers();
        let mut row = vec![
            group.to_owned(),
            histogram.resource.clone(),
            offers.to_string(),
            histogram.total().to_string(),
        ];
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

fn csv(report: &Report) -> csv::Result<Vec<u8>> {
    // A spreadsheet would run a cell that starts like a formula.
    let text = |name: &str| {
        format!(
            "{}{}",
            if name.trim_start().starts_with(['=', '+', '-', '@']) {
                "'"
            } else {
                ""
            },
            printable(name)
        )
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["group", "resource", "amount", "offers"])?;
    for (group, histogram) in report.rows() {
        let (group, resource) = (text(group), text(&histogram.resource));
        for (amount, offers) in &histogram.counts {
            writer.write_record([&group, &resource, &amount.to_string(), &offers.to_string()])?;
        }
    }
    writer
        .into_inner()
        .map_err(|error| error.into_error().into())
}
