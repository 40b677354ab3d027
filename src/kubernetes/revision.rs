//! Which of a workload's pods a manifest leaves, replaces and removes, as its controller decides.

use std::cmp::Reverse;
use std::iter::repeat_n;

use foldhash::HashSet;
use itertools::Itertools;

use super::Kubernetes;
use super::admission::tolerate_as_a_daemon;
use super::filter::NodeFilter;
use super::objects::{Controller, Portion};
use super::pod::Pod;
use super::workload::{Manifest, Pace, Workload, WorkloadKind};
use crate::model::{
    ClaimId, ConfigId, Diff, HostId, JobKey, JobSpec, MAX_INSTANCES, OldInstance, Size,
};

/// Says whether a pod is of the template that is being deployed.
pub(super) type IsNew<'a> = &'a dyn Fn(&Pod) -> bool;

impl Kubernetes {
    /// The object that a manifest would replace.
    pub(super) fn controller(&self, manifest: &Manifest) -> Option<&Controller> {
        self.controller_of(&manifest.key)
    }

    pub(super) fn controller_of(&self, key: &JobKey) -> Option<&Controller> {
        let objects = &self.snapshot.objects;
        let table = match WorkloadKind::named(&key.environment)? {
            WorkloadKind::Deployment => &objects.deployments,
            WorkloadKind::StatefulSet => &objects.stateful_sets,
            WorkloadKind::DaemonSet => &objects.daemon_sets,
            _ => return None,
        };
        table
            .get(&key.role, &key.name)
            .map(|controller| &**controller)
    }

    pub(super) fn pods_of<'a>(
        &'a self,
        manifest: &'a Manifest,
    ) -> impl Iterator<Item = (ConfigId, &'a Pod)> + Clone {
        let residents = &self.snapshot.residents;
        let configs = residents.configs_of(&manifest.key);
        configs.map(|config| (config, &*residents.pods[config]))
    }

    /// The revision of the pods that have a manifest's template already, if some are known to.
    pub(super) fn running_revision<'a>(&'a self, manifest: &'a Manifest) -> Option<&'a str> {
        let digest = &manifest.spec.template.digest;
        let mut pods = self.pods_of(manifest).map(|(_, pod)| pod);
        let replica_set = |pod: &Pod| {
            self.snapshot
                .objects
                .replica_sets
                .get(pod.namespace(), &pod.replica_set())
        };
        if manifest.kind == WorkloadKind::Deployment
            && pods.clone().any(|pod| replica_set(pod).is_some())
        {
            let is_current = |pod: &&Pod| {
                replica_set(pod).is_some_and(|set| set.spec.template.is_same_as(digest))
            };
            return pods.find(is_current).map(Pod::revision);
        }

        let controller = self.controller(manifest)?;
        let status = &controller.status;
        let is_seen = status.observed_generation >= controller.metadata.generation;
        if !(is_seen && controller.spec.template.digest.is_same_as(digest)) {
            return None;
        }
        if !status.update_revision.is_empty() {
            return Some(&status.update_revision);
        }
        let has_no_old_pod = status.updated_replicas == status.replicas
            && status.updated_number_scheduled >= status.current_number_scheduled;
        pods.map(Pod::revision)
            .all_equal_value()
            .ok()
            .filter(|_| has_no_old_pod)
    }

    /// Says which of a workload's pods its manifest leaves as they are.
    pub(super) fn is_up_to_date<'a>(&'a self, manifest: &'a Manifest) -> impl Fn(&Pod) -> bool {
        let revision = self.running_revision(manifest);
        let keeps_all = manifest.kind == WorkloadKind::ReplicaSet
            || manifest.spec.update_strategy.r#type == "OnDelete";
        move |pod| keeps_all || Some(pod.revision()) == revision
    }

    /// They are among those that its diff creates, since they have yet to take their room.
    pub(super) fn pending_and_up_to_date(&self, workload: &Workload) -> u32 {
        let Some(manifest) = workload.manifest() else {
            return 0;
        };
        let is_new = self.is_up_to_date(manifest);
        let new = self.pods_of(manifest).filter(|(_, pod)| is_new(pod));
        new.map(|(config, _)| self.snapshot.residents.pending_of(config))
            .sum()
    }

    pub(super) fn diff_of(&self, workload: &Workload, size: Size) -> Diff {
        match (workload.manifest(), size) {
            (Some(manifest), Size::Total(size)) => {
                self.diff_where(workload, manifest, size, &self.is_up_to_date(manifest))
            }
            _ => Diff::adding(size.launches()),
        }
    }

    pub(super) fn diff_where(
        &self,
        workload: &Workload,
        manifest: &Manifest,
        size: u32,
        is_new: IsNew<'_>,
    ) -> Diff {
        match manifest.kind {
            WorkloadKind::StatefulSet => self.diff_by_ordinal(manifest, size, is_new),
            WorkloadKind::DaemonSet => self.diff_by_node(workload, manifest, is_new),
            _ => self.diff_by_count(workload, manifest, size, is_new),
        }
    }

    /// A ReplicaSet's pods are all alike to it, and which goes first does not depend on room.
    fn diff_by_count(
        &self,
        workload: &Workload,
        manifest: &Manifest,
        size: u32,
        is_new: IsNew<'_>,
    ) -> Diff {
        let residents = &self.snapshot.residents;
        let (new, old): (Vec<_>, Vec<_>) = self.pods_of(manifest).partition(|(_, pod)| is_new(pod));
        let running: u32 = new
            .iter()
            .map(|&(config, _)| residents.nodes_of(config).len() as u32)
            .sum();
        let untouched = running.min(size);

        // It is not known which of a surplus goes, so nothing may count on its room.
        let mut leaving = vec![OldInstance::default(); (running - untouched) as usize];
        leaving.extend(
            old.iter()
                .flat_map(|&(config, _)| self.instances_of(config)),
        );
        let commonest = old
            .iter()
            .map(|&(config, _)| config)
            .max_by_key(|&config| residents.nodes_of(config).len());
        if matches!(workload.pace(), Pace::Rolling { .. })
            && commonest.is_some()
            && !workload.is_claim
        {
            // A change of `replicas` is applied first, to the old ReplicaSet.
            let stored = self
                .controller(manifest)
                .and_then(|controller| controller.spec.replicas);
            let copies = size.saturating_sub(stored.unwrap_or(leaving.len() as u32 + untouched));
            let copy = OldInstance {
                copy_of: commonest,
                ..OldInstance::default()
            };
            leaving.extend(repeat_n(copy, copies as usize));
        }
        leaving.sort_by_key(|old| old.task.is_some());
        Diff {
            creates: size - untouched,
            old: leaving,
            untouched,
            ..Diff::default()
        }
    }

    /// The surplus goes first and then the outdated, each from the highest ordinal down.
    fn diff_by_ordinal(&self, manifest: &Manifest, size: u32, is_new: IsNew<'_>) -> Diff {
        let spec = &manifest.spec;
        let first = spec.ordinals.start;
        let first_updated = first.saturating_add(spec.update_strategy.rolling_update.partition);
        let mut diff = Diff {
            is_ordered: true,
            ..Diff::default()
        };
        let mut replaced = Vec::new();
        for (config, pod) in self
            .pods_of(manifest)
            .sorted_by_key(|(_, pod)| Reverse(pod.ordinal()))
        {
            for instance in self.instances_of(config) {
                let ordinal = pod.ordinal().unwrap_or(first_updated);
                let wanted_so_far = diff.untouched + replaced.len() as u32;
                if !(first..first.saturating_add(size)).contains(&ordinal) || wanted_so_far == size
                {
                    // A surplus pod that is Pending is deleted, and not waited for.
                    diff.old.extend(instance.task.map(|_| instance));
                } else if !is_new(pod) && ordinal >= first_updated {
                    replaced.push(instance);
                } else if instance.task.is_some() {
                    diff.untouched += 1;
                }
            }
        }
        diff.replacements = replaced.len() as u32;
        diff.creates = size - diff.untouched - diff.replacements;
        diff.old.extend(replaced);
        diff
    }

    /// One pod for each node that the template selects and tolerates.
    fn diff_by_node(&self, workload: &Workload, manifest: &Manifest, is_new: IsNew<'_>) -> Diff {
        let mut lacking: HashSet<_> = self.daemon_nodes(workload).into_iter().collect();
        let mut diff = Diff::default();
        for (config, pod) in self.pods_of(manifest) {
            for task in self.snapshot.residents.tasks_of(config) {
                if !lacking.remove(&task.host) {
                    continue;
                }
                if is_new(pod) {
                    diff.untouched += 1;
                } else {
                    // With a surge, the old pod goes only once its successor runs beside it.
                    diff.old.push(if surges(manifest) {
                        OldInstance::default()
                    } else {
                        task.into()
                    });
                    diff.replacements += 1;
                }
            }
        }
        diff.creates = lacking.len() as u32;
        diff
    }

    pub(super) fn daemon_nodes(&self, workload: &Workload) -> Vec<HostId> {
        // The controller knows nothing of what admission is going to add.
        let mut spec = workload.pod_spec().clone();
        tolerate_as_a_daemon(&mut spec);
        let filter = NodeFilter::new(&self.snapshot.nodes, &spec, &mut Default::default());
        self.snapshot
            .nodes
            .hosts
            .all()
            .filter(|&node| filter.allows(node))
            .collect()
    }

    /// Those that are Pending come first.
    fn instances_of(&self, config: ConfigId) -> impl Iterator<Item = OldInstance> {
        let residents = &self.snapshot.residents;
        let pending = residents.pending_of(config) as usize;
        let claim = (pending > 0).then(|| ClaimId::new(residents.pending.range(..config).count()));
        let waiting = OldInstance {
            claim,
            ..OldInstance::default()
        };
        repeat_n(waiting, pending).chain(residents.tasks_of(config).map(OldInstance::from))
    }

    pub(super) fn config_of(&self, old: &OldInstance) -> Option<ConfigId> {
        let pending = || {
            self.snapshot
                .residents
                .pending
                .keys()
                .nth(old.claim?.index())
                .copied()
        };
        old.task
            .map(|task| task.config)
            .or(old.copy_of)
            .or_else(pending)
    }

    /// Gives a workload that leaves its size open the one that it would have. As with `kubectl
    /// apply`, a manifest with no `replicas` keeps those that an autoscaler has set.
    pub fn settle_size(&self, workload: &mut Workload) {
        let Some(manifest) = workload.manifest() else {
            return;
        };
        let size = match manifest.kind {
            WorkloadKind::DaemonSet if workload.size().replaces() => {
                self.daemon_nodes(workload).len() as u32
            }
            _ if !workload.has_open_size => return,
            _ => self
                .controller(manifest)
                .and_then(|controller| controller.spec.replicas)
                .unwrap_or(1)
                .max(manifest.least_replicas),
        };
        workload.set_size(Size::Total(size.min(MAX_INSTANCES)));
    }
}

/// For a DaemonSet.
pub(super) fn surges(manifest: &Manifest) -> bool {
    let surge = manifest.spec.update_strategy.rolling_update.max_surge;
    manifest.spec.update_strategy.r#type != "OnDelete" && !surge.is_none_or(Portion::is_zero)
}
