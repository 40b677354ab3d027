//! An MPIJob, or another of Kubeflow's training jobs: a template for each role.

use super::{Part, Reading, count_at, required, start_with, text_at};
use crate::document::{Field, Result};
use crate::kubernetes::workload::schema::Shape::{self, Any, Object, Scalar};

const ROLE: Shape = Object(&[("replicas", Scalar), ("template", Any)], "restartPolicy");

/// `mpiReplicaSpecs`, `pytorchReplicaSpecs` and so on.
pub(super) fn replica_specs<'a>(job: &Field<'a>) -> Option<Field<'a>> {
    let mut entries = job.entry("spec")?.entries().ok()?.into_iter();
    entries
        .find(|(key, _)| key.ends_with("ReplicaSpecs"))
        .map(|(_, roles)| roles)
}

impl Reading {
    pub(super) fn kubeflow(&mut self, job: &Field<'_>) -> Result<Vec<Part>> {
        let roles = replica_specs(job).map_or_else(|| required(job, "spec.mpiReplicaSpecs"), Ok)?;
        let job_name = text_at(job, "metadata.name")?.unwrap_or_default();
        let priority_class = text_at(job, "spec.runPolicy.schedulingPolicy.priorityClass")?;
        let mut parts = Vec::new();
        for (name, role) in roles.entries()? {
            self.check(&role, ROLE)?;
            let replicas = count_at(&role, "replicas")?.unwrap_or(1);
            let mut part = self.part(name, replicas, &required(&role, "template")?)?;
            let role = part.name.clone();
            let labels = [
                ("training.kubeflow.org/job-name", job_name),
                ("training.kubeflow.org/job-role", &role),
                ("training.kubeflow.org/replica-type", &role),
            ];
            part.default_to(&labels, priority_class);
            parts.push(part);
        }
        // Workers are of no use without whatever leads them.
        parts.sort_by_key(|part| part.name == "worker");
        start_with(
            &mut parts,
            count_at(job, "spec.runPolicy.schedulingPolicy.minAvailable")?,
        );
        Ok(parts)
    }
}
