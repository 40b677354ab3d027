//! A pod's claims: where their volumes can be used, and how many a node can have attached.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use super::nodes::{Selection, Selections};
use crate::kubernetes::objects::{
    Labels, NodeSelector, NodeSelectorTerm, Operator, PersistentVolume, Requirement, label,
};
use crate::kubernetes::pod::Pod;
use crate::kubernetes::snapshot::Snapshot;
use crate::model::HostId;

/// The labels by which old volumes say where they are, each with the label that has replaced it.
const ZONE_LABELS: [(&str, &str); 4] = [
    (label::ZONE, label::ZONE),
    (
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
    ("failure-domain.beta.kubernetes.io/zone", label::ZONE),
    (
        "failure-domain.beta.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
];

#[derive(Default)]
pub struct Volumes<'a> {
    /// Each claim that keeps the pod off some nodes, and the nodes that it allows.
    selections: Vec<(String, Rc<Selection>)>,
    /// The claims that only one pod may use.
    pub sole_claims: Vec<String>,
    pub attachable: Vec<Attachable<'a>>,
    /// Whether a claim is yet to be given a volume, in the place that the scheduler chooses.
    pub awaits_binding: bool,
    /// The claims that do not exist.
    pub missing: Vec<String>,
}

/// A volume that counts against its driver's limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attachable<'a> {
    driver: &'a str,
    volume: &'a str,
    pub claim: &'a str,
}

impl<'a> Volumes<'a> {
    pub fn new(snapshot: &'a Snapshot, pod: &Pod, selections: &mut Selections) -> Self {
        let objects = &snapshot.objects;
        let mut volumes = Self {
            attachable: attachable(snapshot, pod),
            ..Self::default()
        };
        for name in pod.spec.claim_names().unique() {
            let nowhere = vec![NodeSelector::default()];
            let selectors = match objects.volume_claims.get(pod.namespace(), name) {
                None => {
                    volumes.missing.push(name.into());
                    nowhere
                }
                Some(claim) if claim.metadata.is_terminating() => nowhere,
                Some(claim) => {
                    volumes
                        .sole_claims
                        .extend(claim.is_for_one_pod().then(|| name.into()));
                    let class = objects
                        .storage_classes
                        .get("", &claim.spec.storage_class_name);
                    if claim.is_bound() {
                        objects
                            .volumes
                            .get("", &claim.spec.volume_name)
                            .map_or(nowhere, |volume| selectors_of(volume))
                    } else if claim.spec.volume_name.is_empty()
                        && class.is_some_and(|class| class.waits_for_a_pod())
                    {
                        volumes.awaits_binding = true;
                        Vec::new()
                    } else {
                        nowhere
                    }
                }
            };
            for selector in selectors {
                let selection =
                    selections.get(&snapshot.nodes, &Labels::default(), Some(&selector));
                volumes.selections.push((name.into(), selection));
            }
        }
        volumes
    }

    /// The first claim whose volume cannot be used on a node.
    #[inline]
    pub fn out_of_reach(&self, node: HostId) -> Option<&str> {
        let mut selections = self.selections.iter();
        selections
            .find(|(_, selection)| selection.failure(node).is_some())
            .map(|(claim, _)| claim.as_str())
    }
}

/// All of them have to hold.
fn selectors_of(volume: &PersistentVolume) -> Vec<NodeSelector> {
    let term = |match_expressions| NodeSelectorTerm {
        match_expressions,
        ..NodeSelectorTerm::default()
    };
    let lacks = |key: &str| Requirement::new(key, Operator::DoesNotExist, Vec::new());
    let mut selectors = Vec::from_iter(volume.spec.node_affinity.required.clone());
    for (key, successor) in ZONE_LABELS {
        let Some(zones) = volume.metadata.labels.get(key) else {
            continue;
        };
        let is_in = |key| {
            Requirement::new(
                key,
                Operator::In,
                zones.split("__").map(str::to_owned).collect(),
            )
        };
        let node_selector_terms = vec![
            term(vec![is_in(key)]),
            term(vec![lacks(key), is_in(successor)]),
            // A node that is in no zone at all passes.
            term(ZONE_LABELS.iter().map(|(key, _)| lacks(key)).collect()),
        ];
        selectors.push(NodeSelector {
            node_selector_terms,
        });
    }
    selectors
}

fn attachable<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Vec<Attachable<'a>> {
    let objects = &snapshot.objects;
    let describe = |name| {
        let claim = objects.volume_claims.get(pod.namespace(), name)?;
        let volume = objects.volumes.get("", &claim.spec.volume_name)?;
        Some(Attachable {
            driver: &volume.spec.csi.as_ref()?.driver,
            volume: &volume.metadata.name,
            claim: &claim.metadata.name,
        })
    };
    pod.spec
        .claim_names()
        .unique()
        .filter_map(describe)
        .collect()
}

/// How many pods use each volume on each node.
pub struct Attachments<'a> {
    snapshot: &'a Snapshot,
    users: HashMap<(HostId, &'a str), u32>,
    /// By node and driver, the volumes that have a user.
    attached: HashMap<(HostId, &'a str), u32>,
}

impl<'a> Attachments<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut attachments = Self {
            snapshot,
            users: HashMap::default(),
            attached: HashMap::default(),
        };
        for (config, pod) in snapshot
            .residents
            .pods
            .with_ids()
            .filter(|(_, pod)| !pod.spec.volumes.is_empty())
        {
            for &node in snapshot.residents.nodes_of(config) {
                attachments.add(pod, node, 1);
            }
        }
        attachments
    }

    /// So many pods have come to a node or, below zero, have left it.
    pub fn add(&mut self, pod: &Pod, node: HostId, pods: i32) {
        for Attachable { driver, volume, .. } in attachable(self.snapshot, pod) {
            let users = self.users.entry((node, volume)).or_default();
            let was_attached = *users > 0;
            *users = users.wrapping_add_signed(pods);
            let attached = self.attached.entry((node, driver)).or_default();
            *attached = *attached + u32::from(*users > 0) - u32::from(was_attached);
        }
    }

    /// The number of the first volume that would be one too many for a node.
    pub fn one_too_many(&self, volumes: &[Attachable<'a>], node: HostId) -> Option<usize> {
        let limits = self
            .snapshot
            .objects
            .csi_nodes
            .get("", self.snapshot.nodes.hosts.hostname(node))?;
        let is_new = |own: &&Attachable<'a>| {
            self.users
                .get(&(node, own.volume))
                .is_none_or(|&users| users == 0)
        };
        volumes.iter().position(|own| {
            let new = volumes
                .iter()
                .filter(is_new)
                .filter(|other| other.driver == own.driver)
                .count() as u32;
            let attached = self.attached.get(&(node, own.driver)).copied().unwrap_or(0);
            new > 0
                && limits
                    .limit(own.driver)
                    .is_some_and(|most| attached + new > most)
        })
    }
}
