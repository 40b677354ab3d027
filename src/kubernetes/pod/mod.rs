//! A pod as the scheduler sees it. The replicas of one revision share one.

mod index;
mod matching;
mod request;

pub use index::{PodIndex, Token};
pub use matching::{Namespaces, spread_counts};
pub use request::{
    limits_of, raise_requests, requests_of, requests_of_containers, with_stated_requests,
};

use super::objects::{Labels, Metadata, Owner, PodObject, PodSpec, PodStatus, Quantities, label};
use super::workload::WorkloadKind;
use crate::model::JobKey;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Pod {
    /// The namespace, and the kind and name of the workload that it is part of.
    pub key: JobKey,
    pub labels: Labels,
    /// After admission.
    pub spec: PodSpec,
    /// What it takes from a node, one of its `pods` included.
    pub request: Quantities,
    pub state: State,
    /// Only of one that has a node.
    pub health: Health,
    /// Sorted.
    tokens: Vec<Token>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Active,
    /// It has preempted, and its room on one node is kept for it.
    Nominated,
    Terminating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Health {
    Ready,
    /// Its phase is still Pending.
    Starting,
    Unready,
}

impl Pod {
    /// The kind that the API gives as the owner of a static pod's mirror.
    const MIRROR_OWNER: &str = "Node";

    pub fn new(key: JobKey, labels: Labels, spec: PodSpec, state: State) -> Self {
        Self {
            request: request::from_node(&spec),
            tokens: index::tokens_of(&key, &labels, &spec),
            key,
            labels,
            spec,
            state,
            health: Health::Ready,
        }
    }

    /// Also returns the node whose room it takes.
    pub fn from_object(object: PodObject) -> (Self, Option<String>) {
        let PodObject {
            metadata,
            mut spec,
            status,
        } = object;
        request::allow_for_resize(&mut spec, &status);
        spec.trim();
        let key = key_of(&metadata);
        let bound_to = Some(std::mem::take(&mut spec.node_name)).filter(|name| !name.is_empty());
        // Each pod of a DaemonSet has an affinity to its own node, which has done its work.
        if bound_to.is_some() && key.environment == WorkloadKind::DaemonSet.name() {
            spec.affinity.node_affinity.required = None;
        }

        let health = match &bound_to {
            Some(_) if status.phase == PodStatus::PENDING => Health::Starting,
            Some(_) if status.is_unready() => Health::Unready,
            _ => Health::Ready,
        };
        let nominated_to = Some(status.nominated_node_name).filter(|name| !name.is_empty());
        let state = match (&bound_to, &nominated_to) {
            _ if metadata.is_terminating() => State::Terminating,
            (None, Some(_)) => State::Nominated,
            _ => State::Active,
        };
        (
            Self {
                health,
                ..Self::new(key, metadata.labels, spec, state)
            },
            bound_to.or(nominated_to),
        )
    }

    /// What [`Self::from_object`] reads. Pods' names are not kept, so `number` makes one up.
    pub fn to_object(&self, node: Option<&str>, number: usize) -> PodObject {
        let mut object = PodObject {
            spec: self.spec.clone(),
            ..PodObject::default()
        };
        let metadata = &mut object.metadata;
        metadata.namespace = self.namespace().into();
        metadata.labels = self.labels.clone();
        metadata.name = self.name(number);
        metadata.owner_references.extend(self.owner());
        let node = node.unwrap_or_default().to_owned();
        match self.state {
            State::Nominated => object.status.nominated_node_name = node,
            State::Active | State::Terminating => object.spec.node_name = node,
        }
        match self.health {
            Health::Ready => {}
            Health::Starting => object.status.phase = PodStatus::PENDING.into(),
            Health::Unready => object.status.set_unready(),
        }
        if self.state == State::Terminating {
            object.metadata.deletion_timestamp = Some("1970-01-01T00:00:00Z".into());
        }
        object
    }

    fn name(&self, number: usize) -> String {
        match self.labels.get(label::STATEFUL_POD) {
            Some(name) => name.clone(),
            None if self.kind() == Some(WorkloadKind::Pod) => self.key.name.clone(),
            None => format!("{}-pod{number}", self.key.name),
        }
    }

    fn owner(&self) -> Option<Owner> {
        let (kind, name) = match self.kind() {
            Some(WorkloadKind::Pod) => return None,
            Some(WorkloadKind::Deployment) => (WorkloadKind::ReplicaSet.name(), self.replica_set()),
            _ => (self.key.environment.as_str(), self.key.name.clone()),
        };
        Some(Owner {
            kind: kind.into(),
            name,
            controller: true,
        })
    }

    /// For a pod of a Deployment.
    pub fn replica_set(&self) -> String {
        format!("{}-{}", self.key.name, self.revision())
    }

    pub fn namespace(&self) -> &str {
        &self.key.role
    }

    /// `None` for a kind that is not built in.
    pub fn kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::named(&self.key.environment)
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// Tells the templates of one workload apart. Empty if its kind has no revisions.
    pub fn revision(&self) -> &str {
        let hash = self.labels.get(label::TEMPLATE_HASH);
        hash.or(self.labels.get(label::REVISION_HASH))
            .map_or("", String::as_str)
    }

    /// In a StatefulSet.
    pub fn ordinal(&self) -> Option<u32> {
        let (_, ordinal) = self.labels.get(label::STATEFUL_POD)?.rsplit_once('-')?;
        ordinal.parse().ok()
    }

    /// Whether a drain evicts it.
    pub fn is_movable(&self) -> bool {
        let is_tied_to_its_node = self.kind() == Some(WorkloadKind::DaemonSet) || self.is_mirror();
        self.state != State::Terminating && !is_tied_to_its_node
    }

    pub fn is_mirror(&self) -> bool {
        self.key.environment == Self::MIRROR_OWNER
    }

    pub fn may_evict(&self, victim: &Self) -> bool {
        self.spec.preemption_policy != "Never" && victim.priority() < self.priority()
    }
}

/// A ReplicaSet is named after its Deployment and its hash, so the pod alone says whose it is.
fn key_of(metadata: &Metadata) -> JobKey {
    let (kind, name) = match metadata.controller() {
        None => (WorkloadKind::Pod.name(), metadata.name.as_str()),
        Some(owner) => {
            let hash = metadata.labels.get(label::TEMPLATE_HASH);
            let deployment =
                hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-'));
            match deployment {
                Some(name) if owner.kind == WorkloadKind::ReplicaSet.name() => {
                    (WorkloadKind::Deployment.name(), name)
                }
                _ => (owner.kind.as_str(), owner.name.as_str()),
            }
        }
    };
    JobKey {
        role: metadata.namespace.clone(),
        environment: kind.into(),
        name: name.into(),
    }
}
