//! Warnings: what a workload's author may not have meant, and what is wrong with the data.

use itertools::Itertools;

use super::objects::Operator;
use super::snapshot::Snapshot;
use super::workload::{Gang, Workload};
use super::{Kind, Kubernetes};
use crate::model::text::{counted, did_you_mean};
use crate::model::{Code, JobSpec, Warning};

/// With more values than this, a label is not searched for one that is nearly right.
const MOST_VALUES_COMPARED: usize = 1_000;

pub(super) fn about(cluster: &Kubernetes, workload: &Workload) -> Vec<Warning> {
    let Some(manifest) = workload.manifest() else {
        return Vec::new();
    };
    let snapshot = &cluster.snapshot;
    let spec = workload.pod_spec();
    let mut warnings = manifest.warnings.clone();

    let namespaces = &snapshot.objects.namespaces;
    let namespace = &manifest.namespace;
    if !namespaces.is_empty()
        && namespaces.get("", namespace).is_none()
        && !manifest.comes_with(Kind::Namespace.name(), namespace)
    {
        let advice = did_you_mean(
            namespace,
            namespaces.iter().map(|known| known.metadata.name.as_str()),
        );
        let message = format!(
            "There is no namespace `{namespace}` yet{}",
            advice.unwrap_or(".".into())
        );
        warnings.push(Warning::new(Code::UnknownNamespace, message));
    }

    let terms = spec
        .affinity
        .node_affinity
        .required
        .iter()
        .flat_map(|selector| &selector.node_selector_terms);
    let requirements = terms.flat_map(|term| &term.match_expressions);
    let of_pods = spec
        .attractions()
        .iter()
        .chain(spec.repulsions())
        .map(|term| term.topology_key.as_str());
    let keys = spec
        .node_selector
        .names()
        .chain(of_pods)
        .chain(spec.spreads().map(|spread| spread.topology_key.as_str()));
    let needed = requirements
        .clone()
        .filter(|requirement| requirement.operator != Some(Operator::DoesNotExist));
    let keys = keys.chain(needed.map(|requirement| requirement.key.as_str()));
    warnings.extend(keys.unique().filter_map(|key| unknown_label(snapshot, key)));

    let lists = requirements
        .filter(|requirement| matches!(requirement.operator, Some(Operator::In | Operator::NotIn)));
    let listed =
        lists.filter_map(|list| Some((list.key.as_str(), list.values.iter().exactly_one().ok()?)));
    warnings.extend(
        spec.node_selector
            .iter()
            .chain(listed)
            .filter_map(|(key, value)| unknown_value(snapshot, key, value)),
    );

    let copies = cluster
        .diff_of(workload, workload.size())
        .old
        .iter()
        .filter(|old| old.copy_of.is_some())
        .count();
    if copies > 0 {
        let message = format!(
            "`replicas` rises together with the template, so Kubernetes first creates {} from the old template.",
            counted(copies as u64, "pod")
        );
        warnings.push(Warning::new(Code::ScalesFirst, message));
    }
    warnings
}

pub fn unknown_label(snapshot: &Snapshot, key: &str) -> Option<Warning> {
    let hosts = &snapshot.nodes.hosts;
    if hosts.attribute(key).is_some() {
        return None;
    }
    let advice = did_you_mean(key, hosts.attribute_names().iter()).unwrap_or(".".into());
    Some(Warning::new(
        Code::UnknownAttribute,
        format!("No node has the label `{key}`{advice}"),
    ))
}

fn unknown_value(snapshot: &Snapshot, key: &str, value: &str) -> Option<Warning> {
    let values = &snapshot.nodes.hosts.attribute(key)?.values;
    if values.find(value).is_some() {
        return None;
    }
    let advice =
        did_you_mean(value, values.iter().take(MOST_VALUES_COMPARED)).unwrap_or(".".into());
    Some(Warning::new(
        Code::UnknownValue,
        format!("No node has `{key}` \"{value}\"{advice}"),
    ))
}

/// One for each kind that cannot be read.
pub fn partial_data(snapshot: &Snapshot) -> Vec<Warning> {
    let failing = snapshot
        .readings
        .iter()
        .filter_map(|(kind, reading)| Some((kind.resource(), reading.error.as_ref()?)));
    failing
        .map(|(resource, error)| {
            Warning::new(
                Code::PartialData,
                format!("The {resource} cannot be read: {error}."),
            )
        })
        .collect()
}

/// What an answer about each gang among these workloads leaves out.
pub fn about_gangs<'a>(workloads: impl Iterator<Item = &'a Workload>) -> Vec<Warning> {
    let parts = workloads.filter_map(|workload| {
        Some((
            workload.manifest()?.gang.as_ref()?,
            workload.size().launches(),
        ))
    });
    let describe = |parts: &[(&Gang, u32)]| {
        let gang = parts[0].0;
        let pods = parts.iter().map(|&(_, pods)| u64::from(pods)).sum();
        let share = if gang.replicas > pods {
            format!(
                "the first {pods} of its {} pods, as `minAvailable` has it",
                gang.replicas
            )
        } else {
            format!("its {}", counted(pods, "pod"))
        };
        let name = Some(&gang.key)
            .filter(|key| key.is_complete())
            .map_or("the Job".into(), ToString::to_string);
        let message = format!(
            "For {name}, this is the room for {share}. The queues and quotas of a gang scheduler are not modelled."
        );
        Warning::new(Code::GangQueue, message)
    };
    parts
        .collect_vec()
        .chunk_by(|a, b| a.0.key == b.0.key)
        .map(describe)
        .collect()
}
