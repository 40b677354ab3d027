//! The kinds of object that are read, and where the API has each.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Node,
    Pod,
    Namespace,
    ResourceQuota,
    LimitRange,
    PersistentVolume,
    PersistentVolumeClaim,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    PodDisruptionBudget,
    PriorityClass,
    RuntimeClass,
    StorageClass,
    CsiNode,
}

/// Each kind, its name in a manifest, its resource, and its API group.
const KINDS: [(Kind, &str, &str, &str); 16] = [
    (Kind::Node, "Node", "nodes", ""),
    (Kind::Pod, "Pod", "pods", ""),
    (Kind::Namespace, "Namespace", "namespaces", ""),
    (Kind::ResourceQuota, "ResourceQuota", "resourcequotas", ""),
    (Kind::LimitRange, "LimitRange", "limitranges", ""),
    (
        Kind::PersistentVolume,
        "PersistentVolume",
        "persistentvolumes",
        "",
    ),
    (
        Kind::PersistentVolumeClaim,
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        "",
    ),
    (Kind::Deployment, "Deployment", "deployments", "apps"),
    (Kind::ReplicaSet, "ReplicaSet", "replicasets", "apps"),
    (Kind::StatefulSet, "StatefulSet", "statefulsets", "apps"),
    (Kind::DaemonSet, "DaemonSet", "daemonsets", "apps"),
    (
        Kind::PodDisruptionBudget,
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        "policy",
    ),
    (
        Kind::PriorityClass,
        "PriorityClass",
        "priorityclasses",
        "scheduling.k8s.io",
    ),
    (
        Kind::RuntimeClass,
        "RuntimeClass",
        "runtimeclasses",
        "node.k8s.io",
    ),
    (
        Kind::StorageClass,
        "StorageClass",
        "storageclasses",
        "storage.k8s.io",
    ),
    (Kind::CsiNode, "CSINode", "csinodes", "storage.k8s.io"),
];

impl Kind {
    /// Without these there is no snapshot.
    pub const ESSENTIAL: [Self; 2] = [Self::Node, Self::Pod];

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        KINDS.into_iter().map(|(kind, ..)| kind)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// As RBAC names it. It is also the name of its source in answers and metrics.
    pub fn resource(self) -> &'static str {
        KINDS[self as usize].2
    }

    pub fn group(self) -> &'static str {
        KINDS[self as usize].3
    }

    pub fn api_version(self) -> String {
        match self.group() {
            "" => "v1".into(),
            group => format!("{group}/v1"),
        }
    }

    /// Of its objects in all namespaces.
    pub fn path(self) -> String {
        let root = if self.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        format!("/{root}/{}/{}", self.api_version(), self.resource())
    }

    pub fn is_namespaced(self) -> bool {
        let is_in_core = matches!(
            self,
            Self::Pod | Self::ResourceQuota | Self::LimitRange | Self::PersistentVolumeClaim
        );
        is_in_core || matches!(self.group(), "apps" | "policy")
    }
}
