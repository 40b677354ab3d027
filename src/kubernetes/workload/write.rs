//! Writes a workload as a manifest that reads back the same. It has only what bears on capacity.

use serde_json::{Value, json};

use super::{Workload, WorkloadKind};
use crate::model::{JobSpec, Size};

/// For a size that the manifest's own fields cannot say.
pub(super) const INSTANCES_KEY: &str = "headroomInstances";
pub(super) const ADD_KEY: &str = "headroomAdd";
/// For a part of a gang, which is written as a Job: the key of that gang.
pub(super) const GANG_KEY: &str = "headroomGang";
pub(super) const UNMODELLED_KEY: &str = "headroomUnmodelled";
/// For a workload that is passed on without its autoscaler.
pub(super) const LEAST_KEY: &str = "headroomMinReplicas";

impl Workload {
    pub fn to_json(&self) -> Value {
        let mut manifest = self.to_manifest();
        let kind = manifest.kind;
        if let (Size::Total(replicas), true) = (self.size(), kind.has_replicas()) {
            manifest.spec.replicas = Some(replicas);
        }
        let mut object = json!({
            "apiVersion": kind.api_version(),
            "kind": kind.name(),
            "metadata": {"namespace": manifest.namespace, "name": manifest.key.name},
        });
        let spec = &manifest.spec;
        object["spec"] = match kind {
            WorkloadKind::Pod => {
                object["metadata"]["labels"] = json!(spec.template.labels);
                json!(spec.template.spec)
            }
            WorkloadKind::CronJob => json!({"jobTemplate": {"spec": spec}}),
            _ => json!(spec),
        };
        if let Some(gang) = &manifest.gang {
            object[GANG_KEY] = gang.key.to_string().into();
            if let Some(feature) = gang.unmodelled {
                object[UNMODELLED_KEY] = feature.into();
            }
        }
        match self.size() {
            size if manifest.size().is_none_or(|own| own == size) && size.replaces() => {}
            Size::Total(count) => object[INSTANCES_KEY] = count.into(),
            Size::Add(count) => object[ADD_KEY] = count.into(),
        }
        object
    }
}
