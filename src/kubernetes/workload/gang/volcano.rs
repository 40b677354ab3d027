//! A Volcano Job: `spec.tasks`, of which `minAvailable` pods have to start together.

use super::{Part, Reading, count_at, fill_up, required, text_at};
use crate::document::{Field, Result};
use crate::kubernetes::workload::schema::Shape::{self, Any, ListOf, Object, Scalar, Text};

const TASK: Shape = Object(
    &[
        ("name", Text),
        ("replicas", Scalar),
        ("minAvailable", Scalar),
        ("template", Any),
    ],
    "policies topologyPolicy maxRetry dependsOn partitionPolicy",
);
const SPEC: Shape = Object(
    &[
        ("tasks", ListOf(&TASK)),
        ("minAvailable", Scalar),
        ("priorityClassName", Text),
    ],
    "schedulerName volumes policies plugins runningEstimate queue maxRetry ttlSecondsAfterFinished minSuccess networkTopology",
);

impl Reading {
    pub(super) fn volcano(&mut self, job: &Field<'_>) -> Result<Vec<Part>> {
        let spec = required(job, "spec")?;
        self.check(&spec, SPEC)?;
        let job_name = text_at(job, "metadata.name")?.unwrap_or_default();
        let least = count_at(&spec, "minAvailable")?.filter(|&least| least > 0);
        let mut parts = Vec::new();
        for (number, task) in required(&spec, "tasks")?.items().iter().enumerate() {
            let name = text_at(task, "name")?.map_or(format!("default{number}"), str::to_owned);
            let replicas = required(task, "replicas")?.count()?;
            let mut part = self.part(&name, replicas, &required(task, "template")?)?;
            let labels = [
                ("volcano.sh/job-name", job_name),
                ("volcano.sh/task-spec", &name),
            ];
            part.default_to(labels, text_at(&spec, "priorityClassName")?);
            let if_unsaid = if least.is_some() { 0 } else { replicas };
            part.pods = count_at(task, "minAvailable")?
                .unwrap_or(if_unsaid)
                .min(replicas);
            parts.push(part);
        }
        fill_up(&mut parts, least.unwrap_or(0));
        if parts.iter().map(|part| u64::from(part.pods)).sum::<u64>() < least.unwrap_or(0).into() {
            return Err(spec.invalid("`minAvailable` is more than its tasks have `replicas`"));
        }
        Ok(parts)
    }
}
