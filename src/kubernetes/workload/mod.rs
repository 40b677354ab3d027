//! A [`Workload`]: what a manifest or a short job asks for. This module knows nothing of clusters.

mod autoscaler;
mod file;
mod gang;
mod pace;
mod schema;
mod short;
mod tidy;
mod validation;
mod write;

use std::sync::Arc;

pub use file::{Reader, is_manifest};
pub use pace::{Pace, Stage};

use super::objects::{ControllerSpec, NodeSelectorTerm, Operator, PodSpec, Requirement, Template};
use super::pod::Pod;
use crate::model::{JobKey, JobSpec, Size, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    ReplicaSet,
    DaemonSet,
    Job,
    CronJob,
    Pod,
}

/// Each kind, its name, and its `apiVersion`.
const KINDS: [(WorkloadKind, &str, &str); 7] = [
    (WorkloadKind::Deployment, "Deployment", "apps/v1"),
    (WorkloadKind::StatefulSet, "StatefulSet", "apps/v1"),
    (WorkloadKind::ReplicaSet, "ReplicaSet", "apps/v1"),
    (WorkloadKind::DaemonSet, "DaemonSet", "apps/v1"),
    (WorkloadKind::Job, "Job", "batch/v1"),
    (WorkloadKind::CronJob, "CronJob", "batch/v1"),
    (WorkloadKind::Pod, "Pod", "v1"),
];

impl WorkloadKind {
    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.into_iter().map(|(kind, ..)| kind)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn api_version(self) -> &'static str {
        KINDS[self as usize].2
    }

    pub fn has_replicas(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::StatefulSet | Self::ReplicaSet
        )
    }
}

#[derive(Clone)]
pub struct Workload {
    origin: Origin,
    size: Size,
    /// Whether its size is for the cluster to say: it has no `replicas`, or is a DaemonSet.
    pub has_open_size: bool,
    /// It is on its way already, and is only a rival.
    pub is_claim: bool,
}

#[derive(Clone)]
pub enum Origin {
    /// Its pods have yet to pass admission.
    Manifest(Arc<Manifest>),
    /// More of a pod that the cluster has.
    Pod(Arc<Pod>),
}

#[derive(Clone)]
pub struct Manifest {
    pub kind: WorkloadKind,
    pub namespace: String,
    /// Empty if it has no name.
    pub key: JobKey,
    pub spec: ControllerSpec,
    /// The cluster that a short job says it is for.
    pub cluster: Option<String>,
    /// The kind and name of each other object in its file.
    pub companions: Arc<[(String, String)]>,
    /// Why the API server would refuse it, on any cluster.
    pub rejection: Option<String>,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
    pub gang: Option<Gang>,
    /// The `minReplicas` of an autoscaler in its file, or zero.
    pub least_replicas: u32,
}

/// What the parts of one gang share.
#[derive(Clone)]
pub struct Gang {
    pub key: JobKey,
    /// In its queue, if it is not that of its pods.
    pub priority: Option<i32>,
    /// Of all its parts, with the pods that it can start without. Zero if that is not known.
    pub replicas: u64,
    /// What it asks of its own scheduler that we cannot answer for.
    pub unmodelled: Option<&'static str>,
}

impl Manifest {
    pub fn new(kind: WorkloadKind, namespace: &str, name: &str, spec: ControllerSpec) -> Self {
        let key = JobKey {
            role: namespace.into(),
            environment: kind.name().into(),
            name: name.into(),
        };
        Self {
            kind,
            namespace: namespace.into(),
            key: if name.is_empty() {
                JobKey::default()
            } else {
                key
            },
            spec,
            cluster: None,
            companions: Arc::default(),
            rejection: None,
            warnings: Vec::new(),
            gang: None,
            least_replicas: 0,
        }
    }

    /// Of a controller that would make such pods. It is taken for a change of template.
    fn of_pod(pod: &Pod) -> Self {
        let spec = ControllerSpec {
            template: Template {
                labels: pod.labels.clone(),
                spec: pod.spec.clone(),
                digest: Default::default(),
            },
            ..ControllerSpec::default()
        };
        let kind = pod.kind().unwrap_or(WorkloadKind::Job);
        Self::new(kind, pod.namespace(), &pod.key.name, spec)
    }

    /// To change it is to start a rollout.
    pub fn pod_spec_mut(&mut self) -> &mut PodSpec {
        self.spec.template.digest = Default::default();
        &mut self.spec.template.spec
    }

    /// Whether its file also creates this object.
    pub fn comes_with(&self, kind: &str, name: &str) -> bool {
        self.companions
            .iter()
            .any(|own| own.0 == kind && own.1 == name)
    }

    /// The size that it asks for, if it says.
    fn size(&self) -> Option<Size> {
        let spec = &self.spec;
        match self.kind {
            WorkloadKind::DaemonSet => None,
            WorkloadKind::Pod => Some(Size::Total(1)),
            // Each run is a new Job, whose pods come beside any that are there.
            WorkloadKind::Job | WorkloadKind::CronJob if spec.suspend => Some(Size::Add(0)),
            WorkloadKind::Job | WorkloadKind::CronJob => {
                let at_once = spec.parallelism.unwrap_or(1);
                Some(Size::Add(at_once.min(spec.completions.unwrap_or(at_once))))
            }
            // An autoscaler leaves a workload of no replicas alone.
            _ if spec.replicas == Some(0) => Some(Size::Total(0)),
            _ => spec
                .replicas
                .map(|replicas| Size::Total(replicas.max(self.least_replicas))),
        }
    }

    /// Its pods have to meet this too, whichever term of their node affinity they meet.
    fn require_of_nodes(&mut self, requirement: Requirement) {
        let selector = self
            .pod_spec_mut()
            .affinity
            .node_affinity
            .required
            .get_or_insert_default();
        if selector.node_selector_terms.is_empty() {
            selector
                .node_selector_terms
                .push(NodeSelectorTerm::default());
        }
        for term in &mut selector.node_selector_terms {
            term.match_expressions.push(requirement.clone());
        }
    }
}

impl From<Manifest> for Workload {
    fn from(manifest: Manifest) -> Self {
        let size = manifest.size();
        Self {
            origin: Origin::Manifest(Arc::new(manifest)),
            size: size.unwrap_or(Size::Total(1)),
            has_open_size: size.is_none(),
            is_claim: false,
        }
    }
}

impl Workload {
    pub fn of_pod(pod: Arc<Pod>) -> Self {
        Self {
            origin: Origin::Pod(pod),
            size: Size::Add(1),
            has_open_size: false,
            is_claim: false,
        }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        match &self.origin {
            Origin::Manifest(manifest) => Some(manifest),
            Origin::Pod(_) => None,
        }
    }

    pub fn stored_pod(&self) -> Option<&Arc<Pod>> {
        match &self.origin {
            Origin::Manifest(_) => None,
            Origin::Pod(pod) => Some(pod),
        }
    }

    /// Before admission, for a manifest.
    pub fn pod_spec(&self) -> &PodSpec {
        match &self.origin {
            Origin::Manifest(manifest) => &manifest.spec.template.spec,
            Origin::Pod(pod) => &pod.spec,
        }
    }

    pub fn to_manifest(&self) -> Manifest {
        match &self.origin {
            Origin::Manifest(manifest) => Manifest::clone(manifest),
            Origin::Pod(pod) => Manifest::of_pod(pod),
        }
    }

    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Manifest) -> T) -> T {
        let mut manifest = self.to_manifest();
        let result = change(&mut manifest);
        self.origin = Origin::Manifest(Arc::new(manifest));
        result
    }

    pub fn set_size(&mut self, size: Size) {
        self.size = size;
        self.has_open_size = false;
    }

    /// Keeps its pods within one value of a label.
    pub fn confine(&mut self, label: &str, value: &str) {
        let requirement = Requirement::new(label, Operator::In, vec![value.into()]);
        self.edit(|manifest| manifest.require_of_nodes(requirement));
    }
}

impl JobSpec for Workload {
    fn key(&self) -> &JobKey {
        match &self.origin {
            Origin::Manifest(manifest) => &manifest.key,
            Origin::Pod(pod) => &pod.key,
        }
    }

    fn size(&self) -> Size {
        self.size
    }

    fn gang(&self) -> Option<&JobKey> {
        Some(&self.manifest()?.gang.as_ref()?.key).filter(|key| key.is_complete())
    }

    fn adding(&self, instances: u32) -> Self {
        let mut more = self.clone();
        more.set_size(Size::Add(instances));
        more
    }
}
