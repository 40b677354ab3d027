//! `/pendingtasks`.

use serde::Deserialize;
use serde_json::Value;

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
    let jobs: Vec<Wire> = json(body)?;
    let jobs = jobs.into_iter().map(|job| PendingJob {
        name: job.name,
        task_ids: job.task_ids,
        reason: job.reason.unwrap_or_default(),
    });
    Ok(jobs.collect())
}

pub fn write(jobs: &[PendingJob]) -> String {
    let list: Value = jobs.iter().map(job_json).collect();
    list.to_string()
}

fn job_json(job: &PendingJob) -> Value {
    serde_json::json!({"name": job.name, "taskIds": job.task_ids, "reason": job.reason})
}
