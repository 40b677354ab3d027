//! The routes that show a part of the snapshot as it is.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::answer::Answer;
use super::request::{ClusterParams, Query, View};
use super::{Problem, State};
use crate::aurora::saved;
use crate::capacity::partial_data;
use crate::cluster::{Mode, Source, Trust};
use crate::warning::{Code, Warning};

/// Hostnames, by state.
#[derive(Serialize, ToSchema)]
struct HostsInMaintenance {
    scheduled: Vec<String>,
    draining: Vec<String>,
    drained: Vec<String>,
    /// For each draining host, the tasks that have yet to leave.
    draining_tasks: BTreeMap<String, Vec<String>>,
}

/// The hosts in maintenance, with the draining ones that Aurora's own `/maintenance` leaves out.
#[utoipa::path(
    get, path = "/v1/maintenance", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<HostsInMaintenance>, description = "The hosts.")),
)]
pub async fn maintenance(app: State, query: Query) -> Result<Response, Problem> {
    let view = query.view(&app)?;
    app.listings
        .reply(move |_| Ok(list_maintenance(&view)))
        .await
}

fn list_maintenance(view: &View) -> Response {
    let snapshot = &view.published.snapshot;
    let hosts = |wanted: Mode| {
        snapshot
            .maintenance
            .hosts
            .iter()
            .filter(move |(_, (mode, _))| *mode == wanted)
    };
    let [scheduled, draining, drained] =
        Mode::ALL.map(|mode| hosts(mode).map(|(host, _)| host.clone()).collect());
    let draining_tasks = hosts(Mode::Draining)
        .map(|(host, (_, tasks))| (host.clone(), tasks.clone()))
        .collect();
    let hosts = HostsInMaintenance {
        scheduled,
        draining,
        drained,
        draining_tasks,
    };
    view.answer((hosts, partial_data(snapshot, &[Source::Agents], view.now)))
        .into_response()
}

#[derive(Serialize, ToSchema)]
struct Pending {
    /// In all jobs.
    tasks: u64,
    jobs: Vec<PendingJob>,
}

#[derive(Serialize, ToSchema)]
struct PendingJob {
    job: String,
    tasks: usize,
    /// In the scheduler's words.
    reason: String,
}

/// The tasks that wait for a place.
#[utoipa::path(
    get, path = "/v1/pending", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Pending>, description = "The jobs, with the most tasks first.")),
)]
pub async fn pending(app: State, query: Query) -> Result<Response, Problem> {
    let view = query.view(&app)?;
    app.listings.reply(move |_| Ok(list_pending(&view))).await
}

fn list_pending(view: &View) -> Response {
    let snapshot = &view.published.snapshot;
    let jobs = snapshot.details.pending.iter();
    let mut jobs: Vec<_> = jobs
        .map(|job| PendingJob {
            job: job.name.clone(),
            tasks: job.task_ids.len(),
            reason: job.reason.clone(),
        })
        .collect();
    jobs.sort_by_key(|job| std::cmp::Reverse(job.tasks));
    let mut warnings = partial_data(snapshot, &[Source::PendingTasks], view.now);
    if snapshot.trust(Source::PendingTasks, view.now) == Trust::Off {
        warnings.push(Warning::new(
            Code::PartialData,
            "/pendingtasks is not read, since `detail_interval` is off.",
        ));
    }
    view.answer((
        Pending {
            tasks: snapshot.details.pending_tasks(),
            jobs,
        },
        warnings,
    ))
    .into_response()
}

#[derive(Serialize, ToSchema)]
pub struct Capture {
    /// Each file's name and content.
    pub files: BTreeMap<String, String>,
}

/// The snapshot as the files of a saved cluster, for `headroom capture`. It has no executor data.
#[utoipa::path(
    get, path = "/v1/capture", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Capture>, description = "The files.")),
)]
pub async fn capture(app: State, query: Query) -> Result<Response, Problem> {
    let view = query.view(&app)?;
    app.plans
        .reply(move |_| {
            let snapshot = &view.published.snapshot;
            let warnings = partial_data(snapshot, &Source::DETAILS, view.now);
            Ok(view
                .answer((
                    Capture {
                        files: saved::save(snapshot, view.now),
                    },
                    warnings,
                ))
                .into_response())
        })
        .await
}
