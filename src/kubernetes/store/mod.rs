//! A copy of a cluster's objects, which lists and watches keep up to date.

mod pods;
mod table;
mod wire;

pub use pods::PodTable;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
pub use table::Table;
pub use wire::Applied;

use super::Kind;
use super::objects::{
    Controller, CsiNode, DisruptionBudget, LimitRange, Namespace, Node, Object, PersistentVolume,
    PriorityClass, ReplicaSet, ResourceQuota, RuntimeClass, StorageClass, VolumeClaim,
};

#[derive(Default)]
pub struct Store {
    pub objects: Objects,
    pub pods: PodTable,
}

/// All but the pods. A copy shares its tables until one changes.
#[derive(Clone, Default)]
pub struct Objects {
    pub nodes: Table<Node>,
    pub namespaces: Table<Namespace>,
    pub quotas: Table<ResourceQuota>,
    pub limit_ranges: Table<LimitRange>,
    pub volumes: Table<PersistentVolume>,
    pub volume_claims: Table<VolumeClaim>,
    pub deployments: Table<Controller>,
    pub replica_sets: Table<ReplicaSet>,
    pub stateful_sets: Table<Controller>,
    pub daemon_sets: Table<Controller>,
    pub budgets: Table<DisruptionBudget>,
    pub priority_classes: Table<PriorityClass>,
    pub runtime_classes: Table<RuntimeClass>,
    pub storage_classes: Table<StorageClass>,
    pub csi_nodes: Table<CsiNode>,
}

/// The objects of one kind, whatever their type.
pub trait Shelf {
    /// Adds or replaces an object. Returns whether anything that is kept of it has changed.
    fn put(&mut self, json: &RawValue) -> serde_json::Result<bool>;
    /// Returns whether there was one.
    fn remove(&mut self, id: &Identity) -> bool;
}

/// What tells an object from the others of its kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub resource_version: String,
}

/// Runs `$work` with `$field` standing for the way to a kind's table.
macro_rules! with_table {
    ($kind:expr, pods => $of_pods:expr, $table:ident => $work:expr) => {
        with_table!(@arms $kind, $of_pods, $table, $work,
            Node nodes, Namespace namespaces, ResourceQuota quotas, LimitRange limit_ranges,
            PersistentVolume volumes, PersistentVolumeClaim volume_claims, Deployment deployments,
            ReplicaSet replica_sets, StatefulSet stateful_sets, DaemonSet daemon_sets,
            PodDisruptionBudget budgets, PriorityClass priority_classes, RuntimeClass runtime_classes,
            StorageClass storage_classes, CsiNode csi_nodes)
    };
    (@arms $kind:expr, $of_pods:expr, $table:ident, $work:expr, $($variant:ident $field:ident),*) => {
        match $kind {
            Kind::Pod => $of_pods,
            $(Kind::$variant => {
                macro_rules! $table { ($objects:expr) => { $objects.$field } }
                $work
            })*
        }
    };
}

impl Store {
    pub fn shelf(&mut self, kind: Kind) -> &mut dyn Shelf {
        with_table!(kind, pods => &mut self.pods, table => &mut table!(self.objects))
    }

    /// An empty store to list one kind into, which shares what has not changed with this one. The pods
    /// are given up.
    pub fn start_again(&mut self, kind: Kind) -> Self {
        let mut listed = Self::default();
        with_table!(kind, pods => listed.pods = self.pods.take_shared(), table => table!(listed.objects) = table!(self.objects).successor());
        listed
    }

    /// Takes all objects of one kind from `listed`, in place of its own.
    pub fn replace(&mut self, kind: Kind, listed: Self) {
        with_table!(kind, pods => self.pods = listed.pods, table => table!(self.objects) = table!(listed.objects).clone());
    }
}

impl Objects {
    /// Each as an item of a `List`. There are no pods among them.
    pub fn to_json(&self, kind: Kind) -> Vec<Value> {
        with_table!(kind, pods => Vec::new(), table => table!(self).iter().map(|object| as_item(kind, &**object)).collect())
    }
}

pub fn as_item(kind: Kind, object: &impl Object) -> Value {
    let mut item = serde_json::json!(object);
    item["apiVersion"] = kind.api_version().into();
    item["kind"] = kind.name().into();
    item
}
