//! Nodes that are not there: those that a plan adds, and those that are back from maintenance.

use std::sync::Arc;

use itertools::Itertools;

use super::filter::NodeFilter;
use super::objects::{Node, Quantities, Quantity, label, taint};
use super::snapshot::{Nodes, Snapshot};
use super::workload::{Workload, WorkloadKind};
use super::{Kubernetes, claims};
use crate::model::resource::exact;
use crate::model::{HostId, Pool, Resources, resource};

/// The kubelet's default.
const PODS_PER_NODE: u64 = 110;
const GPU: &str = "nvidia.com/gpu";
/// Labels that a pool need not spell out, if all the real nodes agree on them.
const USUAL_LABELS: [&str; 2] = ["kubernetes.io/os", "kubernetes.io/arch"];

/// A pool's amounts are what its nodes have allocatable.
pub(super) fn node_of(pool: &Pool, index: u32) -> Node {
    let mut node = Node::default();
    node.metadata.name = pool.host(index);
    node.metadata.labels = pool
        .attributes_of(index)
        .into_iter()
        .filter(|(key, _)| key != "host")
        .collect();
    node.metadata.labels.set(label::HOSTNAME, pool.host(index));
    let amounts = [
        (exact::CPU, pool.resources.get(resource::CPUS)),
        (
            exact::MEMORY,
            pool.resources
                .get(resource::MEMORY)
                .saturating_mul(exact::MB),
        ),
        (
            exact::STORAGE,
            pool.resources.get(resource::DISK).saturating_mul(exact::MB),
        ),
        (GPU, pool.resources.get(resource::GPUS)),
        (exact::PODS, PODS_PER_NODE),
    ];
    let present = amounts.into_iter().filter(|&(_, amount)| amount > 0);
    node.status.allocatable = present
        .map(|(name, amount)| (name, Quantity::of_amount(name, amount)))
        .collect();
    node
}

pub(super) fn add(cluster: &Kubernetes, pools: &[(&Pool, u32)]) -> Snapshot {
    let real = &cluster.snapshot.nodes;
    let agreed = |key| {
        let values = &real.hosts.attribute(key)?.values;
        Some((key, values.iter().exactly_one().ok()?.to_owned()))
    };
    let usual = USUAL_LABELS.into_iter().filter_map(agreed).collect();

    let mut objects = real.objects.to_vec();
    for &(pool, count) in pools {
        // No real name or label has a colon in it.
        let pool = Pool {
            name: format!("new:{}", pool.name),
            ..pool.clone()
        };
        for index in 0..count {
            let mut node = node_of(&pool, index);
            node.metadata.labels.fill_from(&usual);
            objects.push(Arc::new(node));
        }
    }
    let mut snapshot = cluster.snapshot.with_nodes(Nodes::new(objects.into_iter()));
    pay_for_daemons(cluster, &mut snapshot, real.len());
    snapshot
}

/// Each node from `first` on gets a pod of every DaemonSet that selects it.
fn pay_for_daemons(cluster: &Kubernetes, snapshot: &mut Snapshot, first: usize) {
    let nodes = snapshot.nodes.clone();
    for daemon_set in cluster.snapshot.objects.daemon_sets.iter() {
        let pod = cluster
            .admitted(&claims::workload_of(WorkloadKind::DaemonSet, daemon_set))
            .pod;
        let filter = NodeFilter::new(&nodes, &pod.spec, &mut Default::default());
        let request = pod
            .request
            .amounts()
            .filter_map(|(name, amount)| Some((nodes.resource(name)?, amount)));
        for (node, (resource, amount)) in (first..nodes.len())
            .map(HostId::new)
            .filter(|&node| filter.allows(node))
            .cartesian_product(request)
        {
            let free = &mut snapshot.free[resource][node];
            *free = free.saturating_sub_unsigned(amount);
        }
    }
}

/// `None` if no node is cordoned.
pub(super) fn uncordoned(snapshot: &Snapshot) -> Option<Snapshot> {
    let objects = snapshot.nodes.objects.iter();
    objects.clone().find(|node| node.spec.unschedulable)?;
    let uncordon = |node: &Arc<Node>| {
        let mut node = node.clone();
        if node.spec.unschedulable {
            let spec = &mut Arc::make_mut(&mut node).spec;
            spec.unschedulable = false;
            spec.taints.retain(|own| own.key != taint::UNSCHEDULABLE);
        }
        node
    };
    Some(snapshot.with_nodes(Nodes::new(objects.map(uncordon))))
}

/// Like the largest node that the first workload may use, with the labels that they select by.
pub(super) fn node_for(cluster: &Kubernetes, workloads: &[&Workload]) -> Option<Pool> {
    let nodes = &cluster.snapshot.nodes;
    let pods = workloads
        .iter()
        .map(|workload| cluster.admitted(workload).pod)
        .collect_vec();
    let filter = NodeFilter::new(nodes, &pods.first()?.spec, &mut Default::default());
    let size = |node: HostId| &nodes.objects[node].status.allocatable;
    let model = nodes.hosts.all().max_by_key(|&node| {
        let wastes_no_gpus = size(node).amount(GPU) == 0 || pods[0].request.amount(GPU) > 0;
        (
            filter.selection.failure(node).is_none(),
            wastes_no_gpus,
            size(node).amount(exact::CPU),
        )
    })?;

    // A node that one pod fills would be spoilt by any other.
    let mut allocatable = size(model).clone();
    for (name, need) in pods.iter().flat_map(|pod| pod.request.iter()) {
        if allocatable.get(name).is_none_or(|own| own < need) {
            allocatable.set(name, Quantity(need.0.saturating_mul(2)));
        }
    }
    let mut pool = Pool {
        name: "extra".into(),
        count: 0,
        resources: usual_amounts(&allocatable),
        attributes: Vec::new(),
        spread: Vec::new(),
    };
    for spec in pods.iter().map(|pod| &pod.spec) {
        let apart = spec
            .repulsions()
            .iter()
            .map(|term| term.topology_key.as_str())
            .chain(spec.headroom_limits.names());
        let selected = filter
            .selection
            .requirements()
            .iter()
            .map(|requirement| requirement.key.as_str());
        let shared = spec
            .attractions()
            .iter()
            .map(|term| &term.topology_key)
            .chain(spec.spreads().map(|spread| &spread.topology_key));
        let copied = selected.chain(shared.map(String::as_str)).map(|key| {
            (
                key,
                spec.node_selector
                    .get(key)
                    .map(String::as_str)
                    .or(nodes.label(model, key)),
            )
        });
        for (key, value) in apart
            .map(|key| (key, None))
            .chain(copied.filter(|(_, value)| value.is_some()))
        {
            match value {
                _ if key == label::HOSTNAME || pool.attribute_names().any(|known| known == key) => {
                }
                Some(value) => pool.attributes.push((key.into(), value.into())),
                None => pool.spread.push((key.into(), 1)),
            }
        }
    }
    pool.is_within_limits().then_some(pool)
}

fn usual_amounts(allocatable: &Quantities) -> Resources {
    let exact: Resources = [exact::CPU, exact::MEMORY, exact::STORAGE, GPU]
        .into_iter()
        .map(|name| (name, allocatable.amount(name)))
        .collect();
    exact.in_usual_units(std::ops::Div::div)
}
