//! A Volcano Job: `spec.tasks`, of which `minAvailable` pods have to start together.

use super::{Part, Reading, at, count_at, fill_up, required, start_with, text_at};
use crate::document::{Field, Result};
use crate::kubernetes::objects::{ClaimSource, Volume};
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
        let volumes = shared_volumes(&spec)?;
        let mut parts = Vec::new();
        for (number, task) in required(&spec, "tasks")?.items().iter().enumerate() {
            let name = text_at(task, "name")?.map_or(format!("default{number}"), str::to_owned);
            let replicas = required(task, "replicas")?.count()?;
            let mut part = self.part(&name, replicas, &required(task, "template")?)?;
            let labels = [
                ("volcano.sh/job-name", job_name),
                ("volcano.sh/task-spec", &name),
            ];
            part.default_to(&labels, text_at(&spec, "priorityClassName")?);
            part.template.spec.volumes.extend(volumes.iter().cloned());
            part.pods = count_at(task, "minAvailable")?
                .unwrap_or(replicas)
                .min(replicas);
            parts.push(part);
        }
        // Volcano goes by each task's minimum only if the job's own is at least their sum.
        let of_tasks: u64 = parts.iter().map(|part| u64::from(part.pods)).sum();
        start_with(
            &mut parts,
            least.filter(|&least| u64::from(least) < of_tasks),
        );
        fill_up(&mut parts, least.unwrap_or(0));
        if parts.iter().map(|part| u64::from(part.pods)).sum::<u64>() < least.unwrap_or(0).into() {
            return Err(spec.invalid("`minAvailable` is more than its tasks have `replicas`"));
        }
        Ok(parts)
    }
}

/// The claims that Volcano mounts in every pod of a job.
fn shared_volumes(spec: &Field<'_>) -> Result<Vec<Volume>> {
    let mut volumes = Vec::new();
    for volume in at(spec, "volumes").iter().flat_map(Field::items) {
        if let Some(name) = text_at(&volume, "volumeClaimName")? {
            let claim = ClaimSource {
                claim_name: name.into(),
            };
            volumes.push(Volume {
                persistent_volume_claim: Some(claim),
                ..Volume::default()
            });
        }
    }
    Ok(volumes)
}
