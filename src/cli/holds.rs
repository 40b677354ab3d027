//! `headroom holds` and `headroom release`.

use axum::http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::answers::{Hold, Holds};
use super::backend::{Backend, Target};
use super::{note, print};
use crate::api::table;
use crate::model::text::printable;

const MOST_JOBS_NAMED: usize = 3;

pub async fn list(target: Target) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect_to_all().await?;
    let reply = backend.send(&backend.call("holds", (), None)?).await?;
    if json {
        print(&reply.body)?;
        return reply.succeeded().map(drop);
    }
    let Holds { holds } = reply.parse()?;
    print(table(
        &["ID", "CLUSTER", "HOLDER", "REMAINING", "EXPIRES", "JOBS"],
        holds.into_iter().map(row),
    ))
}

fn row(mut hold: Hold) -> Vec<String> {
    if let Some(more @ 2..) = hold.jobs.len().checked_sub(MOST_JOBS_NAMED) {
        hold.jobs.truncate(MOST_JOBS_NAMED);
        hold.jobs.push(format!("and {more} more"));
    }
    vec![
        hold.id,
        hold.cluster,
        hold.holder.unwrap_or_default(),
        hold.remaining.to_string(),
        hold.expires_at,
        hold.jobs.join(", "),
    ]
}

/// It tries every one, and then fails if any did.
pub async fn release(ids: &[String], target: Target) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect(None).await?;
    let mut errors = Vec::new();
    for id in ids {
        match release_one(&backend, id).await {
            Ok(()) if json => {}
            Ok(()) => print(format!("Released {}.\n", printable(id)))?,
            Err(error) => errors.push(error),
        }
    }
    let last = errors.pop();
    for error in errors {
        note(&printable(&format!("error: {error:#}")));
    }
    last.map_or(Ok(()), Err)
}

pub async fn release_one(backend: &Backend, id: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        !id.trim_matches('.').is_empty(),
        "the id of the hold is empty"
    );
    let route = format!("holds/{}", utf8_percent_encode(id, NON_ALPHANUMERIC));
    let mut call = backend.on(None).call(&route, (), None)?;
    call.method = Method::DELETE;
    backend.send(&call).await?.succeeded().map(drop)
}
