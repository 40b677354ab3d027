//! What Kubernetes is going to place whatever we answer: Pending pods, the rest of each rollout
//! under way, and the pods that a taint is about to evict.

use std::collections::BTreeMap;

use super::Kubernetes;
use super::objects::{Controller, taint};
use super::pod::Pod;
use super::simulation::ClusterSimulation;
use super::workload::{Manifest, Workload, WorkloadKind};
use crate::model::{
    Claim, ClaimId, ClaimKind, ConfigId, Deadline, Diff, GroupId, HostId, HostSet, IdVec, JobSpec,
    MAX_INSTANCES, Simulation, Task,
};

/// Finding a claim's nodes takes a pass over all. After so many nodes in all, each further claim is
/// taken to be able to use any.
const MOST_NODES_LOOKED_AT: usize = 5_000_000;

/// Those of Pending pods come first, in order of config.
pub(super) fn of(cluster: &Kubernetes) -> IdVec<ClaimId, Claim<Workload>> {
    let residents = &cluster.snapshot.residents;
    let mut claims = IdVec::default();
    let mut claim_of = BTreeMap::new();
    for (&config, pending) in &residents.pending {
        let id = claims.push(claim(
            ClaimKind::Pending,
            &residents.configs[config],
            Diff::adding(pending.count),
        ));
        claim_of.insert(config, id);
    }
    for (config, leaving) in evicted_by_taints(cluster) {
        let diff = Diff::adding(leaving.len() as u32);
        claims.push(Claim {
            leaving,
            ..claim(ClaimKind::Draining, &residents.configs[config], diff)
        });
    }

    for workload in unsettled(cluster) {
        let Some(manifest) = workload.manifest() else {
            continue;
        };
        let mut diff = cluster.diff_of(&workload, workload.size());
        if diff.old.is_empty() && diff.creates <= cluster.pending_and_up_to_date(&workload) {
            continue;
        }
        // Its new pods that are Pending are among those that it creates.
        let is_new = cluster.is_up_to_date(manifest);
        for (config, _) in cluster.pods_of(manifest).filter(|(_, pod)| is_new(pod)) {
            if let Some(&id) = claim_of.get(&config) {
                claims[id].diff = Diff::default();
            }
        }
        cluster.forget_evicted(&mut diff);
        claims.push(claim(ClaimKind::Update, &workload, diff));
    }

    let affordable = (MOST_NODES_LOOKED_AT / cluster.snapshot.nodes.len().max(1)).min(claims.len());
    let nodes = nodes_of(cluster, claims.split_at(affordable).0, &claims);
    for (claim, nodes) in claims.iter_mut().zip(nodes) {
        claim.hosts = nodes;
    }
    claims
}

pub(super) fn claim(kind: ClaimKind, workload: &Workload, diff: Diff) -> Claim<Workload> {
    let mut job = workload.clone();
    job.is_claim = true;
    Claim {
        kind,
        job,
        diff,
        leaving: Vec::new(),
        hosts: HostSet::ALL,
    }
}

/// The nodes that each of `claims` could use, once all that it and the `others` stop has gone.
pub(super) fn nodes_of(
    cluster: &Kubernetes,
    claims: &[Claim<Workload>],
    others: &[Claim<Workload>],
) -> Vec<HostSet> {
    let workloads: Vec<_> = claims.iter().map(|claim| &claim.job).collect();
    let Ok(mut simulation) = ClusterSimulation::new(cluster, &workloads, Deadline::NONE) else {
        return Vec::new();
    };
    // A claim that is among the others too frees its room twice, which only makes this a superset.
    for task in claims
        .iter()
        .chain(others)
        .flat_map(|claim| claim.diff.stops())
    {
        simulation.stop(task);
    }
    (0..claims.len())
        .map(|number| HostSet::with_any(&simulation.potentials(GroupId::new(number))))
        .collect()
}

/// The controllers that have pods yet to create or replace, going by their status.
fn unsettled(cluster: &Kubernetes) -> impl Iterator<Item = Workload> {
    let objects = &cluster.snapshot.objects;
    let tables = [
        (WorkloadKind::Deployment, &objects.deployments),
        (WorkloadKind::StatefulSet, &objects.stateful_sets),
        (WorkloadKind::DaemonSet, &objects.daemon_sets),
    ];
    let all = tables
        .into_iter()
        .flat_map(|(kind, table)| table.iter().map(move |controller| (kind, controller)));
    let moving = all.filter(|(_, controller)| {
        !(controller.is_settled() || controller.spec.paused || controller.metadata.is_terminating())
    });
    moving.map(|(kind, controller)| {
        let mut workload = workload_of(kind, controller);
        workload.is_claim = true;
        workload
    })
}

pub(super) fn workload_of(kind: WorkloadKind, controller: &Controller) -> Workload {
    let metadata = &controller.metadata;
    let mut spec = controller.spec.clone();
    spec.replicas = spec.replicas.map(|replicas| replicas.min(MAX_INSTANCES));
    Manifest::new(kind, &metadata.namespace, &metadata.name, spec).into()
}

fn evicted_by_taints(cluster: &Kubernetes) -> BTreeMap<ConfigId, Vec<Task>> {
    let snapshot = &cluster.snapshot;
    let mut evicted = BTreeMap::<_, Vec<_>>::new();
    for host in snapshot
        .nodes
        .hosts
        .all()
        .filter(|&node| !snapshot.nodes.taints(node).is_empty())
    {
        for &config in snapshot.residents.movable_on_node(host) {
            if cluster.is_being_evicted(&snapshot.residents.pods[config], host) {
                evicted
                    .entry(config)
                    .or_default()
                    .push(Task { host, config });
            }
        }
    }
    evicted
}

impl Kubernetes {
    /// Whether a pod is going to be made again elsewhere, as it is five minutes after its node has
    /// died.
    fn is_being_evicted(&self, pod: &Pod, node: HostId) -> bool {
        let mut evicting = self
            .snapshot
            .nodes
            .taints(node)
            .iter()
            .filter(|own| own.effect == taint::NO_EXECUTE);
        let for_good = pod
            .spec
            .tolerations
            .iter()
            .filter(|toleration| toleration.toleration_seconds.is_none());
        pod.kind() != Some(WorkloadKind::Pod)
            && pod.is_movable()
            && evicting.any(|own| !for_good.clone().any(|toleration| toleration.tolerates(own)))
    }

    /// A pod that is being evicted is a claim of its own, and no other may stop it.
    pub(super) fn forget_evicted(&self, diff: &mut Diff) {
        for old in &mut diff.old {
            old.task.take_if(|task| {
                self.is_being_evicted(&self.snapshot.residents.pods[task.config], task.host)
            });
        }
    }
}
