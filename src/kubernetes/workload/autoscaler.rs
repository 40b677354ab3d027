//! A HorizontalPodAutoscaler in a workload's own file. A chart that has one leaves `replicas` out.

use super::gang::{count_at, text_at};
use crate::document::{Field, Result};
use crate::model::JobKey;

/// The size to which an autoscaler among `objects` raises a workload at once, or zero.
pub(super) fn least_replicas(objects: &[Field<'_>], workload: &JobKey) -> Result<u32> {
    let mut least = 0;
    for object in objects {
        let namespace = text_at(object, "metadata.namespace")?.filter(|name| !name.is_empty());
        if namespace.is_none_or(|namespace| namespace == workload.role)
            && text_at(object, "spec.scaleTargetRef.kind")? == Some(&workload.environment)
            && text_at(object, "spec.scaleTargetRef.name")? == Some(&workload.name)
        {
            least = least.max(count_at(object, "spec.minReplicas")?.unwrap_or(1));
        }
    }
    Ok(least)
}

pub(super) fn autoscalers_among<'a>(objects: &[Field<'a>]) -> Vec<Field<'a>> {
    let is_autoscaler = |object: &&Field<'_>| {
        text_at(object, "kind").is_ok_and(|kind| kind == Some("HorizontalPodAutoscaler"))
    };
    objects.iter().filter(is_autoscaler).cloned().collect()
}
