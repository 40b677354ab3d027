//! Nodes that are not there: those that a plan adds, and those that are back from maintenance.

use std::sync::Arc;

use itertools::Itertools;

use super::filter::NodeFilter;
use super::node_pool::{GPU, NodeTemplate};
use super::objects::{Node, Quantities, Quantity, label, taint};
use super::snapshot::{Nodes, Snapshot};
use super::workload::{Workload, WorkloadKind};
use super::{Kubernetes, claims};
use crate::model::resource::exact;
use crate::model::{HostId, Pool, Resources, resource};

pub(super) fn add(cluster: &Kubernetes, pools: &[(&Pool, u32)]) -> Snapshot {
    let real = &cluster.snapshot.nodes;
    let residents = &cluster.snapshot.residents;
    let mut objects = real.objects.to_vec();
    let mut newcomers = Vec::new();
    for &(pool, count) in pools {
        // No real name or label has a colon in it.
        let pool = Pool {
            name: format!("new:{}", pool.name),
            ..pool.clone()
        };
        // A plan's pools have been reviewed.
        let Ok(template) = NodeTemplate::new(&pool, Some(real)) else {
            continue;
        };
        let first = objects.len();
        objects.extend((0..count).map(|index| Arc::new(template.node(index))));
        let added = (first..objects.len()).map(HostId::new).collect_vec();
        let of_model = template
            .model
            .iter()
            .flat_map(|&model| residents.on_node(model));
        let mirrors = of_model
            .map(|&config| &residents.pods[config])
            .filter(|pod| pod.is_mirror());
        newcomers.extend(mirrors.map(|pod| (pod.clone(), added.clone())));
    }
    let mut snapshot = cluster.snapshot.with_nodes(Nodes::new(objects.into_iter()));
    let nodes = snapshot.nodes.clone();
    for daemon_set in cluster.snapshot.objects.daemon_sets.iter() {
        let pod = cluster
            .admitted(&claims::workload_of(WorkloadKind::DaemonSet, daemon_set))
            .pod;
        let filter = NodeFilter::new(&nodes, &pod.spec, &mut Default::default());
        let added = (real.len()..nodes.len()).map(HostId::new);
        newcomers.push((pod, added.filter(|&node| filter.allows(node)).collect()));
    }
    for (pod, hosts) in &newcomers {
        let amounts = pod.request.amounts();
        let request = amounts.filter_map(|(name, amount)| Some((nodes.resource(name)?, amount)));
        for ((resource, amount), &node) in request.cartesian_product(hosts) {
            let free = &mut snapshot.free[resource][node];
            *free = free.saturating_sub_unsigned(amount);
        }
    }
    snapshot.newcomers = newcomers;
    snapshot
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
        node: Default::default(),
    };
    let is_wanted = |name: &str| {
        exact::usual(name).is_none_or(|(usual, _)| usual == resource::GPUS && name != GPU)
            && pods.iter().any(|pod| pod.request.has(name))
    };
    let others = allocatable.iter().filter(|(name, _)| is_wanted(name));
    pool.node
        .resources
        .extend(others.map(|(name, quantity)| (name.into(), quantity.to_string())));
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
