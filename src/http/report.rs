//! `/v1/available-offer-report`.

use std::collections::BTreeMap;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::answer::Answer;
use super::request::{ClusterParams, Query, View};
use super::{Problem, State};
use crate::capacity::{Report, partial_data, unknown_attribute};
use crate::cluster::Source;
use crate::resources::Thousandths;
use crate::warning::Warning;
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
    if is_json && view.published.cached_report(params.group_by.as_deref()).is_some() {
        return render(&view, &params);
    }
    app.questions.run(move || render(&view, &params)).await
}

fn render(view: &View, params: &ReportParams) -> Result<Response, Problem> {
    let (snapshot, by) = (&view.published.snapshot, params.group_by.as_deref());
    let cached = view.published.report(by);
    let mut warnings = partial_data(snapshot, &[Source::Agents], view.now);
    warnings.extend(by.and_then(|name| unknown_attribute(snapshot, name)));
    Ok(match params.format.unwrap_or(Format::Json) {
        Format::Json => {
            view.answer((OfferReport { groups: &cached.groups, totals: &cached.totals }, warnings)).into_response()
        }
        Format::Table => (summary(&cached.report) + &Warning::lines(&view.with_own_warnings(warnings))).into_response(),
        Format::Csv => {
            let codes = view.with_own_warnings(warnings).iter().map(|warning| &warning.code).join(",");
            let codes = (!codes.is_empty()).then_some([("x-headroom-warnings", codes)]);
            (
                [(header::CONTENT_TYPE, "text/csv; charset=utf-8")],
                codes,
                csv(&cached.report).map_err(|_| Problem::bug())?,
            )
                .into_response()
        }
    })
}

fn summary(report: &Report) -> String {
    let row = |(group, resource, amounts): (&str, &str, &BTreeMap<Thousandths, u64>)| {
        let offers: u64 = amounts.values().sum();
        let at = |rank: u64| {
            let mut passed = 0;
            amounts.iter().find_map(|(amount, count)| {
                passed += count;
                (passed > rank).then(|| amount.to_string())
            })
        };
        let total = report.totals.get(group).and_then(|totals| totals.get(resource)).map(Thousandths::to_string);
        let figures = [Some(offers.to_string()), total, at(0), at(offers / 2), at(offers - 1)];
        [group.to_owned(), resource.to_owned()].into_iter().chain(figures.map(Option::unwrap_or_default)).collect()
    };
    table(&["GROUP", "RESOURCE", "OFFERS", "TOTAL", "SMALLEST", "MEDIAN", "LARGEST"], report.rows().map(row))
}

fn csv(report: &Report) -> csv::Result<Vec<u8>> {
    // A spreadsheet would run a cell that starts like a formula.
    let text = |name: &str| {
        format!("{}{}", if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" }, printable(name))
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["group", "resource", "amount", "offers"])?;
    for (group, resource, amounts) in report.rows() {
        let (group, resource) = (text(group), text(resource));
        for (amount, offers) in amounts {
            writer.write_record([&group, &resource, &amount.to_string(), &offers.to_string()])?;
        }
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}
