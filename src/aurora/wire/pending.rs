//! `/pendingtasks`.

use serde::Deserialize;

use super::{Body, Fault, json};
use crate::aurora::snapshot::PendingJob;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    name: String,
    task_ids: Vec<String>,
    reason: Option<String>,
}

pub fn read(body: Body<'_>) -> Result<Vec<PendingJob>, Fault> {
    let job = |Wire {
                   name,
                   task_ids,
                   reason,
               }| PendingJob {
        name,
        task_ids,
        reason: reason.unwrap_or_default(),
    };
    Ok(json::<Vec<Wire>>(body)?.into_iter().map(job).collect())
}

pub fn write(jobs: &[PendingJob]) -> String {
    let job = |job: &PendingJob| serde_json::json!({"name": job.name, "taskIds": job.task_ids, "reason": job.reason});
    jobs.iter()
        .map(job)
        .collect::<serde_json::Value>()
        .to_string()
}
