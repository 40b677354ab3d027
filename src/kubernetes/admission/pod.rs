//! From a template to a pod: the controller's labels, the API's defaults, and the admission plugins.

use std::sync::Arc;

use super::limit_range;
use crate::kubernetes::Kubernetes;
use crate::kubernetes::objects::{
    Container, Labels, Operator, PodSpec, Template, Toleration, label, taint,
};
use crate::kubernetes::pod::{Pod, State, requests_of_containers};
use crate::kubernetes::store::Objects;
use crate::kubernetes::workload::{Manifest, Origin, Workload, WorkloadKind};
use crate::model::JobKey;

pub struct Admitted {
    pub pod: Arc<Pod>,
    /// Why no such pod would be created.
    pub refusal: Option<String>,
}

/// Every cluster has these, though a list of its objects may leave them out.
const SYSTEM_CLASSES: [(&str, i32); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

impl Kubernetes {
    pub fn admitted(&self, workload: &Workload) -> Admitted {
        let manifest = match workload.origin() {
            Origin::Pod(pod) => {
                return Admitted {
                    pod: pod.clone(),
                    refusal: None,
                };
            }
            Origin::Manifest(manifest) => manifest,
        };
        let objects = &self.snapshot.objects;
        let labels = self.labels_of(manifest);
        let mut spec = manifest.spec.template.spec.clone();
        if manifest.kind == WorkloadKind::DaemonSet {
            tolerate_as_a_daemon(&mut spec);
            // Each pod selects its own node, which is then the only domain.
            spec.topology_spread_constraints
                .retain(|spread| !spread.honours_affinity());
        }
        self.inject_as_before(manifest, &mut spec);
        fill_in_defaults(&mut spec);
        merge_label_keys(&mut spec, &labels);

        // All are run, so that the pod is as near to the real one as it can be.
        let namespace = &manifest.namespace;
        let outcomes = [
            check_namespace(objects, namespace),
            check_computed_fields(manifest),
            limit_range::apply(objects.limit_ranges.within(namespace), &mut spec),
            resolve_priority(objects, &mut spec),
            resolve_runtime_class(objects, &mut spec),
            validate(&spec),
        ];
        let key = JobKey {
            role: namespace.clone(),
            environment: manifest.kind.name().into(),
            name: manifest.key.name.clone(),
        };
        Admitted {
            pod: Arc::new(Pod::new(key, labels, spec, State::Active)),
            refusal: outcomes.into_iter().find_map(Result::err),
        }
    }

    /// A webhook that has added containers to a workload's pods is going to add them again.
    fn inject_as_before(&self, manifest: &Manifest, spec: &mut PodSpec) {
        let Some(controller) = self.controller(manifest) else {
            return;
        };
        // Any other pod is of a template that is not known, which may have had more containers.
        let revision = self.running_revision(manifest);
        let mut pods = self.pods_of(manifest).map(|(_, pod)| pod);
        let Some(running) =
            pods.find(|pod| controller.is_settled() || Some(pod.revision()) == revision)
        else {
            return;
        };
        let stated = controller
            .spec
            .template
            .spec
            .all_containers()
            .chain(manifest.spec.template.spec.all_containers());
        let stated: Vec<_> = stated.map(|container| &container.name).collect();
        let is_injected = |container: &&Container| !stated.contains(&&container.name);
        spec.containers
            .extend(running.spec.containers.iter().filter(is_injected).cloned());
        spec.init_containers.extend(
            running
                .spec
                .init_containers
                .iter()
                .filter(is_injected)
                .cloned(),
        );
    }

    /// With those that its controller adds.
    fn labels_of(&self, manifest: &Manifest) -> Labels {
        let mut labels = manifest.spec.template.labels.clone();
        let revision = || {
            let running = self.running_revision(manifest).map(str::to_owned);
            running.unwrap_or_else(|| format!("new-{}", manifest.spec.template.digest.0))
        };
        let added: Vec<_> = match manifest.kind {
            WorkloadKind::Deployment => vec![(label::TEMPLATE_HASH, revision())],
            WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => {
                vec![(label::REVISION_HASH, revision())]
            }
            WorkloadKind::Job | WorkloadKind::CronJob => {
                let names = label::JOB_NAMES.map(|key| (key, manifest.key.name.clone()));
                let ids = label::JOB_IDS.map(|key| (key, format!("new-{}", manifest.key.name)));
                [names, ids].concat()
            }
            WorkloadKind::ReplicaSet | WorkloadKind::Pod => Vec::new(),
        };
        labels.fill_from(&added.into_iter().collect());
        labels
    }
}

pub fn tolerate_as_a_daemon(spec: &mut PodSpec) {
    let on_network = spec.host_network.then_some("network-unavailable");
    let conditions = [
        "unschedulable",
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
    ];
    for condition in conditions.into_iter().chain(on_network) {
        let key = format!("{}{condition}", taint::OWN_PREFIX);
        spec.tolerations
            .push(Toleration::of_any_value(&key, taint::NO_SCHEDULE));
    }
    for key in [taint::NOT_READY, taint::UNREACHABLE] {
        spec.tolerations
            .push(Toleration::of_any_value(key, taint::NO_EXECUTE));
    }
}

/// `SetDefaults_Pod`, and `DefaultTolerationSeconds`.
fn fill_in_defaults(spec: &mut PodSpec) {
    let is_on_host_network = spec.host_network;
    for container in spec.all_containers_mut() {
        container
            .resources
            .requests
            .fill_from(&container.resources.limits);
        for port in container
            .ports
            .iter_mut()
            .filter(|port| is_on_host_network && port.host_port == 0)
        {
            port.host_port = port.container_port;
        }
    }
    if !spec.resources.limits.is_empty() {
        let of_containers = requests_of_containers(spec);
        spec.resources.requests.fill_from(&of_containers);
        spec.resources.requests.fill_from(&spec.resources.limits);
    }
    for key in [taint::NOT_READY, taint::UNREACHABLE] {
        spec.tolerations
            .push(Toleration::of_any_value(key, taint::NO_EXECUTE));
    }
}

/// The API server does this when it creates a pod.
fn merge_label_keys(spec: &mut PodSpec, labels: &Labels) {
    let affinity = &mut spec.affinity;
    for term in affinity
        .pod_affinity
        .required
        .iter_mut()
        .chain(&mut affinity.pod_anti_affinity.required)
    {
        if let Some(selector) = &mut term.label_selector {
            selector.narrow(&term.match_label_keys, Operator::In, labels);
            selector.narrow(&term.mismatch_label_keys, Operator::NotIn, labels);
        }
    }
    for spread in &mut spec.topology_spread_constraints {
        if let Some(selector) = &mut spread.label_selector {
            selector.narrow(&spread.match_label_keys, Operator::In, labels);
        }
    }
}

/// Only admission may set these. A short job, which has no digest, gives its priority as a number.
fn check_computed_fields(manifest: &Manifest) -> Result<(), String> {
    let Template { spec, digest, .. } = &manifest.spec.template;
    if !digest.0.is_empty()
        && spec.priority_class_name.is_empty()
        && spec.priority.is_some_and(|priority| priority != 0)
    {
        return Err("`priority` is set with no `priorityClassName`".into());
    }
    if spec.runtime_class_name.is_empty() && !spec.overhead.is_empty() {
        return Err("`overhead` is set with no `runtimeClassName`".into());
    }
    Ok(())
}

fn check_namespace(objects: &Objects, name: &str) -> Result<(), String> {
    match objects.namespaces.get("", name) {
        Some(namespace) if namespace.metadata.is_terminating() => {
            Err(format!("the namespace {name} is being deleted"))
        }
        _ => Ok(()),
    }
}

fn resolve_priority(objects: &Objects, spec: &mut PodSpec) -> Result<(), String> {
    let classes = &objects.priority_classes;
    let name = spec.priority_class_name.as_str();
    let class = match name {
        // A short job gives its priority as a number.
        "" if spec.priority.is_some() => None,
        "" => classes
            .iter()
            .filter(|class| class.global_default)
            .min_by_key(|class| class.value),
        _ => classes.get("", name),
    };
    if let Some(class) = class {
        spec.priority = Some(class.value);
        spec.priority_class_name = class.metadata.name.clone();
        spec.preemption_policy = class.preemption_policy.clone();
    } else if !name.is_empty() {
        let system = SYSTEM_CLASSES.into_iter().find(|&(own, _)| own == name);
        let (_, value) = system.ok_or_else(|| format!("there is no PriorityClass `{name}`"))?;
        spec.priority = Some(value);
    }
    Ok(())
}

fn resolve_runtime_class(objects: &Objects, spec: &mut PodSpec) -> Result<(), String> {
    let name = &spec.runtime_class_name;
    if name.is_empty() {
        return Ok(());
    }
    let class = objects
        .runtime_classes
        .get("", name)
        .ok_or_else(|| format!("there is no RuntimeClass `{name}`"))?;
    let scheduling = &class.scheduling;
    let conflicts = |&(key, value): &(&str, &String)| {
        spec.node_selector.get(key).is_some_and(|own| own != value)
    };
    if let Some((key, _)) = scheduling.node_selector.iter().find(conflicts) {
        return Err(format!(
            "the RuntimeClass `{name}` selects nodes with another `{key}`"
        ));
    }
    spec.node_selector.fill_from(&scheduling.node_selector);
    spec.tolerations
        .extend(scheduling.tolerations.iter().cloned());
    spec.overhead = class.overhead.pod_fixed.clone();
    Ok(())
}

/// Defaults can make a pod invalid whose template is not.
fn validate(spec: &PodSpec) -> Result<(), String> {
    if let Some(problem) = spec.invalid_resources() {
        return Err(problem);
    }
    for (name, of_containers) in requests_of_containers(spec).iter() {
        if let Some(of_pod) = spec
            .resources
            .requests
            .get(name)
            .filter(|&of_pod| of_pod < of_containers)
        {
            return Err(format!(
                "its containers request {of_containers} of {name}, above the {of_pod} of the pod"
            ));
        }
    }
    Ok(())
}
