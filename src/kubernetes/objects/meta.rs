//! What every object has.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Map;

pub type Labels = Map<String>;

/// The labels that Kubernetes itself sets.
pub mod label {
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    pub const NAMESPACE: &str = "kubernetes.io/metadata.name";
    /// On the pods of a Deployment.
    pub const TEMPLATE_HASH: &str = "pod-template-hash";
    /// On those of a StatefulSet or a DaemonSet.
    pub const REVISION_HASH: &str = "controller-revision-hash";
    pub const STATEFUL_POD: &str = "statefulset.kubernetes.io/pod-name";
    pub const JOB_NAMES: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
    pub const JOB_IDS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
}

pub trait Object: Serialize + DeserializeOwned + PartialEq + Send + Sync + 'static {
    fn metadata(&mut self) -> &mut Metadata;
}

macro_rules! objects {
    ($($name:ident),*) => {$(
        impl Object for super::$name {
            fn metadata(&mut self) -> &mut Metadata {
                &mut self.metadata
            }
        }
    )*};
}

objects!(
    Node,
    PodObject,
    Controller,
    ReplicaSet,
    Namespace,
    ResourceQuota,
    LimitRange,
    PriorityClass,
    RuntimeClass,
    DisruptionBudget,
    PersistentVolume,
    VolumeClaim,
    StorageClass,
    CsiNode
);

object! {
    pub struct Metadata {
        pub name: String,
        pub namespace: String,
        pub labels: Labels,
        pub owner_references: Vec<Owner>,
        pub generation: u64,
        pub deletion_timestamp: Option<String>,
    }

    pub struct Owner {
        pub kind: String,
        pub name: String,
        pub controller: bool,
    }
}

impl Metadata {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
