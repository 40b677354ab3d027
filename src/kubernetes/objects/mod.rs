//! Kubernetes' objects, narrowed to the fields that bear on capacity.
//!
//! No environment variable, annotation or command line has a field here, so none is kept. What is
//! written is in Kubernetes' own format, and reads back the same.

/// Declares an object. As in Go, a field that is missing or `null` has its zero value, and one with
/// that value is not written.
macro_rules! object {
    ($(
        $(#[$doc:meta])*
        pub struct $name:ident { $($(#[$attribute:meta])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$attribute])*
            #[serde(
                deserialize_with = "crate::kubernetes::objects::or_zero",
                skip_serializing_if = "crate::kubernetes::objects::is_zero"
            )]
            pub $field: $type,
        )*}
    )*};
}

mod controller;
mod digest;
mod map;
mod meta;
mod node;
mod pod;
mod policy;
mod quantity;
mod selector;
mod storage;

pub use controller::{Controller, ControllerSpec, Portion, ReplicaSet, Template, UpdateStrategy};
pub use map::Map;
pub use meta::{Labels, Metadata, Object, Owner, label};
pub use node::{Node, Taint, Toleration, taint};
pub use pod::{
    AffinityTerm, ClaimSource, Container, ContainerResources, PodObject, PodSpec, PodStatus, Port,
    SpreadConstraint, Volume,
};
pub use policy::{
    DisruptionBudget, LimitRange, LimitRangeItem, Namespace, PriorityClass, ResourceQuota,
    RuntimeClass,
};
pub use quantity::{Quantities, Quantity};
pub use selector::{LabelSelector, NodeSelector, NodeSelectorTerm, Operator, Requirement};
use serde::{Deserialize, Deserializer};
pub use storage::{CsiNode, PersistentVolume, StorageClass, VolumeClaim};

fn or_zero<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
