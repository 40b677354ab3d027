//! The routes that answer even without a fresh snapshot, because that is part of what they report.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Answer, Envelope, SnapshotInfo};
use super::request::{ClusterParams, Query, View};
use super::{Problem, State};
use crate::capacity::{Watches, partial_data};
use crate::clock::Moment;
use crate::cluster::Source;
use crate::service::{Cluster, Health};
use crate::warning::{Code, Warning};

#[derive(Serialize, ToSchema)]
pub struct Clusters {
    clusters: Vec<ClusterStatus>,
}

#[derive(Serialize, ToSchema)]
struct ClusterStatus {
    name: String,
    /// Whether the last poll of offers and maintenance succeeded.
    up: bool,
    /// Whether there is a snapshot within `max_age`.
    fresh: bool,
    /// The scheduler that answered the last poll.
    #[schema(required)]
    leader: Option<String>,
    /// What the last poll met, if it failed.
    #[schema(required)]
    error: Option<String>,
    /// Known agents.
    #[schema(required)]
    agents: Option<usize>,
    /// The last snapshot, however old.
    #[schema(required)]
    snapshot: Option<SnapshotInfo>,
}

/// How polling each cluster goes. The outer `snapshot` is `null` unless one cluster is listed.
#[utoipa::path(
    get, path = "/v1/clusters", tag = "operations", params(ClusterParams),
    responses((status = OK, body = Answer<Clusters>, description = "Every cluster, or the one that was named.")),
)]
pub async fn clusters(app: State, query: Query) -> Result<Answer<Clusters>, Problem> {
    let (name, max_age) = query.finish()?;
    let chosen = if name.is_some() {
        std::slice::from_ref(app.cluster(name.as_deref())?)
    } else {
        &app.service.clusters
    };
    let status = |cluster: &Arc<Cluster>| {
        let (up, leader, error) = match cluster.health() {
            Health::Starting => (false, None, None),
            Health::Up { leader } => (true, leader.map(String::from), None),
            Health::Down { error } => (false, None, Some(error)),
        };
        let latest = latest(cluster);
        ClusterStatus {
            name: cluster.name().into(),
            up,
            fresh: cluster.fresh(max_age).is_ok(),
            leader,
            error,
            agents: latest
                .as_ref()
                .map(|view| view.published.snapshot.agents.len()),
            snapshot: latest.map(|view| view.info()),
        }
    };
    let warnings = chosen
        .iter()
        .flat_map(|cluster| state_of(cluster, max_age, &Source::DETAILS))
        .collect();
    let snapshot = if let [only] = chosen {
        latest(only).map(|view| view.info())
    } else {
        None
    };
    Ok(Answer {
        body: Clusters {
            clusters: chosen.iter().map(status).collect(),
        },
        envelope: Envelope { warnings, snapshot },
    })
}

/// The level of each watch, and of the cluster. Without a fresh snapshot, all are `unknown`.
#[utoipa::path(
    get, path = "/v1/watches", tag = "capacity", params(ClusterParams),
    responses((status = OK, body = Answer<Watches>, description = "The levels.")),
)]
pub async fn watches(app: State, query: Query) -> Result<Answer<Watches>, Problem> {
    let (name, max_age) = query.finish()?;
    let cluster = app.cluster(name.as_deref())?;
    let warnings = state_of(
        cluster,
        max_age,
        &[
            Source::State,
            Source::Agents,
            Source::Tiers,
            Source::PendingTasks,
        ],
    );
    Ok(Answer {
        body: cluster.watches(max_age),
        envelope: Envelope {
            warnings,
            snapshot: latest(cluster).map(|view| view.info()),
        },
    })
}

fn latest(cluster: &Arc<Cluster>) -> Option<View> {
    cluster
        .latest()
        .map(|published| View::of(cluster, published))
}

/// Whatever is wrong with a cluster's data.
pub(super) fn state_of(
    cluster: &Arc<Cluster>,
    max_age: Option<Duration>,
    sources: &[Source],
) -> Vec<Warning> {
    match View::fresh(cluster, max_age) {
        Ok(view) => view.with_own_warnings(partial_data(
            &view.published.snapshot,
            sources,
            Moment::now(),
        )),
        Err(problem) => vec![Warning::new(
            Code::StaleData,
            format!("The data is stale: {}.", problem.detail),
        )],
    }
}
