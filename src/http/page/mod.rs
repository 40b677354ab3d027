//! The page at `/`. It is plain HTML, with no script and no outside request.

mod charts;

use std::sync::Arc;

use askama::Template;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use serde::Deserialize;

use self::charts::GroupCharts;
use super::clusters::state_of;
use super::request::{Query, View};
use super::upload::Upload;
use super::{App, FitParams, Problem, State};
use crate::capacity::{self, Deadline, Fit, Warned, Watches};
use crate::cluster::Source;
use crate::job::{Job, Overrides};
use crate::resources::Resources;
use crate::warning::Warning;

const MOST_GROUPS: usize = 12;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    job: String,
    preemption: bool,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    cluster: &'a str,
    clusters: Vec<&'a str>,
    /// How old the data is, if it is fresh.
    freshness: Option<String>,
    warnings: Vec<Warning>,
    watches: Watches,
    groups: Vec<GroupCharts>,
    more_groups: usize,
    form: Form,
    verdict: Option<Result<Warned<Fit>, String>>,
}

pub async fn show(app: State, query: Query) -> Result<Response, Problem> {
    respond(app.0, query, None).await
}

pub async fn ask(app: State, query: Query, upload: Upload) -> Result<Response, Problem> {
    respond(app.0, query, Some(upload)).await
}

async fn respond(app: Arc<App>, query: Query, upload: Option<Upload>) -> Result<Response, Problem> {
    let (name, max_age) = query.finish()?;
    let first = app.service.clusters.first().map(|cluster| cluster.name());
    let (cluster, service) = (
        app.cluster(name.as_deref().or(first))?.clone(),
        app.service.clone(),
    );
    let shared = app.clone();
    let render = move |deadline: Deadline<'_>| {
        let form = upload
            .map(|upload| serde_html_form::from_bytes::<Form>(&upload.bytes))
            .transpose();
        let form = form.map_err(|error| Problem::bad_request(format!("bad form: {error}")))?;
        let view = View::fresh(&cluster, max_age);
        let mut groups: Vec<_> = view
            .iter()
            .flat_map(|view| &view.published.census.0)
            .collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.offers));
        let page = Page {
            cluster: cluster.name(),
            clusters: service
                .clusters
                .iter()
                .map(|cluster| cluster.name())
                .collect(),
            freshness: view.as_ref().ok().map(freshness),
            warnings: state_of(&cluster, max_age, &Source::DETAILS),
            watches: cluster.watches(max_age),
            more_groups: groups.len().saturating_sub(MOST_GROUPS),
            groups: groups
                .into_iter()
                .take(MOST_GROUPS)
                .map(|(name, group)| GroupCharts::new(name, group))
                .collect(),
            verdict: form.as_ref().map(|form| {
                verdict(
                    &shared,
                    view.as_ref().map_err(|problem| problem.detail.clone())?,
                    form,
                    deadline,
                )
                .map_err(|problem| problem.detail)
            }),
            form: form.unwrap_or_default(),
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Html(page.render().map_err(|_| Problem::bug())?)).into_response())
    };
    app.listings.reply(render).await
}

fn freshness(view: &View) -> String {
    let snapshot = &view.published.snapshot;
    let time = humantime::format_rfc3339_seconds(snapshot.taken_at.wall);
    let when = if snapshot.saved {
        "saved".into()
    } else {
        format!("{}s old", view.published.age().as_secs())
    };
    format!("{} agents · {when} · {time}", snapshot.agents.len())
}

fn verdict(
    app: &App,
    view: &View,
    form: &Form,
    deadline: Deadline<'_>,
) -> Result<Warned<Fit>, Problem> {
    let mut job = Job::parse(form.job.as_bytes(), &Overrides::default())?;
    app.warn_if_for_another_cluster(&mut job, &view.cluster);
    let question = FitParams {
        preemption: form.preemption,
        ..FitParams::default()
    }
    .question(job)?;
    Ok(capacity::fit(
        &view.published.snapshot,
        &question,
        view.assuming(false),
        deadline,
    )?)
}

impl Page<'_> {
    fn needs(fit: &Fit) -> Resources {
        fit.needs.into()
    }
}
