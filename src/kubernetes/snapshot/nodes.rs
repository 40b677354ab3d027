//! The nodes of a snapshot.

use std::sync::Arc;

use foldhash::HashMap;

use crate::kubernetes::objects::{Node, Taint, taint};
use crate::model::resource::exact;
use crate::model::storage::Names;
use crate::model::{Attributes, Column, HostId, Hosts, IdVec, PerHost, ResourceId};

pub struct Nodes {
    /// Their attributes are their labels.
    pub hosts: Hosts,
    pub objects: PerHost<Arc<Node>>,
    pub allocatable: IdVec<ResourceId, PerHost<i64>>,
    /// Nodes with the same taints share a class, so that tolerations are checked once for each.
    pub taint_classes: PerHost<u32>,
    pub taints_of_class: Vec<Vec<Taint>>,
    resources: Names,
    /// The two topologies that need no label: a domain for each node, and one for all.
    topologies: Attributes,
}

impl Nodes {
    const EACH_ALONE: &str = "node";
    const ALL_TOGETHER: &str = "cluster";

    pub fn new(objects: impl Iterator<Item = Arc<Node>>) -> Self {
        let mut nodes = Self {
            hosts: Hosts::default(),
            objects: PerHost::default(),
            allocatable: IdVec::default(),
            taint_classes: PerHost::default(),
            taints_of_class: Vec::new(),
            resources: Names::default(),
            topologies: Attributes::default(),
        };
        // The engine takes the first two for the main ones.
        for name in [exact::CPU, exact::MEMORY] {
            nodes.resources.intern(name);
        }
        let mut classes = HashMap::default();
        for node in objects {
            nodes.push(node, &mut classes);
        }
        let column = |name| {
            nodes
                .objects
                .iter()
                .map(|node| node.status.allocatable.amount(name) as i64)
                .collect()
        };
        nodes.allocatable = nodes.resources.iter().map(column).collect();
        nodes
    }

    fn push(&mut self, node: Arc<Node>, classes: &mut HashMap<Vec<Taint>, u32>) {
        let name = node.metadata.name.as_str();
        let labels = node
            .metadata
            .labels
            .iter()
            .map(|(key, value)| (key, value.as_str()));
        if self.hosts.push(name, name, labels).is_none() {
            return;
        }
        self.topologies
            .push([(Self::EACH_ALONE, name), (Self::ALL_TOGETHER, "")]);
        for resource in node.status.allocatable.names() {
            self.resources.intern(resource);
        }
        let class = classes
            .entry(node.hard_taints())
            .or_insert_with_key(|taints| {
                self.taints_of_class.push(taints.clone());
                self.taints_of_class.len() as u32 - 1
            });
        self.taint_classes.push(*class);
        self.objects.push(node);
    }

    pub fn len(&self) -> usize {
        self.hosts.len()
    }

    pub fn resources(&self) -> impl Iterator<Item = (ResourceId, &str)> {
        self.allocatable.ids().zip(self.resources.iter())
    }

    /// `None` if no node has any.
    pub fn resource(&self, name: &str) -> Option<ResourceId> {
        self.resources
            .find(name)
            .map(|number| ResourceId::new(number as usize))
    }

    /// `None` if no node has the label.
    pub fn column(&self, label: &str) -> Option<&Column> {
        self.hosts
            .attribute(label)
            .map(|attribute| self.hosts.column(attribute))
    }

    pub fn each_alone(&self) -> Option<&Column> {
        self.topology(Self::EACH_ALONE)
    }

    pub fn all_together(&self) -> Option<&Column> {
        self.topology(Self::ALL_TOGETHER)
    }

    fn topology(&self, name: &str) -> Option<&Column> {
        self.topologies
            .find(name)
            .map(|attribute| self.topologies.column(attribute))
    }

    pub fn label(&self, node: HostId, key: &str) -> Option<&str> {
        self.objects[node]
            .metadata
            .labels
            .get(key)
            .map(String::as_str)
    }

    pub fn taints(&self, node: HostId) -> &[Taint] {
        &self.taints_of_class[self.taint_classes[node] as usize]
    }

    /// Whether it is cordoned, or tainted as unwell.
    pub fn is_out_of_service(&self, node: HostId) -> bool {
        self.taints(node).iter().any(Taint::is_a_condition)
    }

    /// Whether its kubelet may be gone, so that a pod which is deleted there lingers.
    pub fn is_unreachable(&self, node: HostId) -> bool {
        self.taints(node)
            .iter()
            .any(|own| own.key == taint::UNREACHABLE)
    }
}
