//! The routes that show how a cluster stands, with no question asked.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::lanes::LARGEST_SMALL_REPLY;
use super::query::Query;
use super::{Problem, State};
use crate::api::{
    Answer, Capture, ClusterParams, Clusters, Format, HostsInMaintenance, OfferParams, OfferReport,
    Offers, Pending, Rendered, ReportParams, Usage, UsageParams, Watches,
};
use crate::service::View;

/// The free resources, by group. Hosts in maintenance are left out.
#[utoipa::path(
    get, path = "/v1/available-offer-report", tag = "capacity", params(ReportParams, ClusterParams),
    responses((status = OK, description = "The report. As CSV, its warnings' codes are in `X-Headroom-Warnings`.", content(
        (Answer<OfferReport> = "application/json"), (String = "text/plain"), (String = "text/csv"),
    ))),
)]
pub async fn report(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: ReportParams = query.take()?;
    let view = app.service.view(&query.finish()?)?;
    if view
        .size_of_ready_report(&params)
        .is_some_and(|size| size <= LARGEST_SMALL_REPLY)
    {
        return send_report(&view, &params);
    }
    app.listings
        .reply(move |_| send_report(&view, &params))
        .await
}

fn send_report(view: &View, params: &ReportParams) -> Result<Response, Problem> {
    send(view.report(params))
}

/// What the running tasks hold, by role, job, tier or attribute.
#[utoipa::path(
    get, path = "/v1/usage", tag = "capacity", params(UsageParams, ClusterParams),
    responses((status = OK, description = "The most cpus first. As CSV, its warnings' codes are in `X-Headroom-Warnings`.", content(
        (Answer<Usage> = "application/json"), (String = "text/plain"), (String = "text/csv"),
    ))),
)]
pub async fn usage(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: UsageParams = query.take()?;
    let view = app.service.view(&query.finish()?)?;
    let format = params.format.unwrap_or(Format::Json);
    app.listings
        .reply(move |_| send(view.usage(&params)?.render(format)))
        .await
}

fn send(rendered: std::io::Result<Rendered>) -> Result<Response, Problem> {
    Ok(match rendered.map_err(|_| Problem::bug())? {
        Rendered::Json(body) => {
            ([(header::CONTENT_TYPE, "application/json")], body).into_response()
        }
        Rendered::Table(text) => text.into_response(),
        Rendered::Csv {
            body,
            warning_codes,
        } => {
            let warnings =
                (!warning_codes.is_empty()).then_some([("x-headroom-warnings", warning_codes)]);
            (
                [(header::CONTENT_TYPE, "text/csv; charset=utf-8")],
                warnings,
                body,
            )
                .into_response()
        }
    })
}

/// The cached offers, filtered and paged.
#[utoipa::path(
    get, path = "/v1/offers", tag = "capacity", params(OfferParams, ClusterParams),
    responses((status = OK, body = Answer<Offers>, description = "One page.")),
)]
pub async fn offers(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: OfferParams = query.take()?;
    let view = app.service.view(&query.finish()?)?;
    app.listings
        .reply(move |_| Ok(Json(view.offers(&params)?).into_response()))
        .await
}

/// The hosts in maintenance, with the draining ones that Aurora's own `/maintenance` leaves out.
#[utoipa::path(
    get, path = "/v1/maintenance", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<HostsInMaintenance>, description = "The hosts.")),
)]
pub async fn maintenance(app: State, query: Query) -> Result<Response, Problem> {
    let view = app.service.view(&query.finish()?)?;
    app.listings
        .reply(move |_| Ok(Json(view.maintenance()).into_response()))
        .await
}

/// The tasks that wait for a place.
#[utoipa::path(
    get, path = "/v1/pending", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Pending>, description = "The jobs, with the most tasks first.")),
)]
pub async fn pending(app: State, query: Query) -> Result<Response, Problem> {
    let view = app.service.view(&query.finish()?)?;
    app.listings
        .reply(move |deadline| Ok(Json(view.pending(deadline)?).into_response()))
        .await
}

/// The snapshot as the files of a saved cluster, for `headroom capture`. It has no executor data.
#[utoipa::path(
    get, path = "/v1/capture", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Capture>, description = "The files.")),
)]
pub async fn capture(app: State, query: Query) -> Result<Response, Problem> {
    let view = app.service.view(&query.finish()?)?;
    app.plans
        .reply(move |_| Ok(Json(view.capture()).into_response()))
        .await
}

/// How polling each cluster goes. The outer `snapshot` is `null` unless one cluster is listed.
#[utoipa::path(
    get, path = "/v1/clusters", tag = "operations", params(ClusterParams),
    responses((status = OK, body = Answer<Clusters>, description = "Every cluster, or the one that was named.")),
)]
pub async fn clusters(app: State, query: Query) -> Result<Json<Answer<Clusters>>, Problem> {
    Ok(Json(app.service.status(&query.finish()?)?))
}

/// The level of each watch, and of the cluster. Without a fresh snapshot, all are `unknown`.
#[utoipa::path(
    get, path = "/v1/watches", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Watches>, description = "The levels.")),
)]
pub async fn watches(app: State, query: Query) -> Result<Json<Answer<Watches>>, Problem> {
    Ok(Json(app.service.watches(&query.finish()?)?))
}
