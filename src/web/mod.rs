//! The page for people. It is plain HTML, with no script and no outside request.

mod charts;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use serde::Deserialize;

use self::charts::GroupCharts;
use crate::api::{Answer, ClusterChoice, Fit, FitParams, Warning, Watches};
use crate::model::Deadline;
use crate::service::{self, FitRequest, ServedCluster, Service, View};

/// The page's `Content-Security-Policy`.
pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";
const MOST_GROUPS: usize = 12;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Form {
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
    verdict: Option<service::Result<Answer<Fit>>>,
}

/// With a `form`, the page has the verdict on its job.
pub fn page(
    service: &Service,
    cluster: &Arc<ServedCluster>,
    max_age: Option<Duration>,
    form: Option<Form>,
    deadline: Deadline<'_>,
) -> askama::Result<String> {
    let view = cluster.fresh(max_age).ok();
    let mut groups: Vec<_> = view
        .iter()
        .flat_map(|view| &view.overview().groups)
        .collect();
    groups.sort_by_key(|(_, group)| Reverse(group.offers));
    let choice = ClusterChoice {
        name: Some(cluster.name().into()),
        max_age,
    };
    let page = Page {
        cluster: cluster.name(),
        clusters: service
            .clusters
            .iter()
            .map(|cluster| cluster.name())
            .collect(),
        freshness: view.as_ref().map(freshness),
        warnings: cluster.troubles(max_age),
        watches: cluster.watches(max_age),
        more_groups: groups.len().saturating_sub(MOST_GROUPS),
        groups: groups
            .into_iter()
            .take(MOST_GROUPS)
            .map(|(name, group)| GroupCharts::new(name, group))
            .collect(),
        verdict: form
            .as_ref()
            .map(|form| service.fit(form.request(), &choice)?.answer(deadline)),
        form: form.unwrap_or_default(),
    };
    page.render()
}

fn freshness(view: &View) -> String {
    let time = humantime::format_rfc3339_seconds(view.taken_at());
    let when = if view.is_saved() {
        "saved".into()
    } else {
        format!("{}s old", view.age().as_secs())
    };
    format!("{} agents · {when} · {time}", view.host_count())
}

impl Form {
    fn request(&self) -> FitRequest<'_> {
        let params = FitParams {
            preemption: self.preemption,
            ..FitParams::default()
        };
        FitRequest {
            file: Some(self.job.as_bytes()),
            params,
            ..FitRequest::default()
        }
    }
}

impl Page<'_> {
    /// Whether a warning is at the top of the page already.
    fn shows(&self, warning: &Warning) -> bool {
        self.warnings
            .iter()
            .any(|shown| shown.message == warning.message)
    }
}
