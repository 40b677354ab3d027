//! What could overturn a finding: a kind that cannot be read, or a feature that is not modelled.

use itertools::Itertools;

use super::filter::Volumes;
use super::objects::{AffinityTerm, PodSpec};
use super::pod::{Health, Pod, State, Token, requests_of, with_stated_requests};
use super::workload::{Manifest, Pace, Workload, WorkloadKind};
use super::{Kind, Kubernetes};
use crate::model::{
    Change, ConfigId, Deploy, Diff, JobSpec, Scheduler, Task, Uncertainty, Unproved,
};

const VOLUME_KINDS: [Kind; 4] = [
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::StorageClass,
    Kind::CsiNode,
];
const CONTROLLER_KINDS: [Kind; 4] = [
    Kind::Deployment,
    Kind::ReplicaSet,
    Kind::StatefulSet,
    Kind::DaemonSet,
];

impl Kubernetes {
    /// The gravest is first.
    pub(super) fn uncertainties(
        &self,
        change: &Change<'_, Workload>,
        succeeds: bool,
    ) -> Vec<Uncertainty> {
        let mut doubts = Vec::new();
        for deploy in change.deploys {
            doubts.extend(self.doubt_about_deploy(deploy, succeeds));
        }
        if change.drains {
            doubts.extend(self.first_failing(&VOLUME_KINDS));
        }
        let adds_nodes = || self.snapshot.nodes.len() > self.snapshot.objects.nodes.iter().count();
        if succeeds && self.snapshot.is_failing(Kind::DaemonSet) && adds_nodes() {
            doubts.extend(self.first_failing(&[Kind::DaemonSet]));
        }
        if succeeds
            && change.rigour.counts_claims
            && self.first_failing(&CONTROLLER_KINDS).is_some()
        {
            doubts.push(Uncertainty::Unproved(Unproved::UnseenClaims));
        }
        doubts.sort_by_key(|doubt| doubt.is_routine());
        doubts
    }

    fn first_failing(&self, kinds: &[Kind]) -> Option<Uncertainty> {
        let kind = kinds.iter().find(|&&kind| self.snapshot.is_failing(kind))?;
        Some(Uncertainty::Missing(kind.resource()))
    }

    fn doubt_about_deploy(
        &self,
        deploy: &Deploy<'_, Workload>,
        succeeds: bool,
    ) -> Option<Uncertainty> {
        let workload = deploy.job;
        let manifest = workload.manifest();
        if let Some(doubt) = manifest
            .filter(|_| deploy.size.replaces())
            .and_then(|manifest| self.doubt_about_diff(manifest))
        {
            return Some(doubt);
        }
        let diff = self.diff(deploy);
        if diff.starts() == 0 {
            return None;
        }
        let of_controller = || {
            self.unsupported_by_controller(workload, &diff, succeeds)
                .map(Uncertainty::Unsupported)
        };
        unsupported_in(workload.pod_spec())
            .or_else(|| manifest?.gang.as_ref()?.unmodelled)
            .map(Uncertainty::Unsupported)
            .or_else(|| self.doubt_about_admission(workload))
            .or_else(|| self.doubt_about_volumes(workload))
            .or_else(|| self.doubt_about_namespaces(workload))
            .or_else(of_controller)
            .or_else(|| {
                self.is_partly_assumed(workload, &diff)
                    .then_some(Uncertainty::Unproved(Unproved::AssumedUpdate))
            })
    }

    /// Which of its pods are up to date, and how many it has now.
    fn doubt_about_diff(&self, manifest: &Manifest) -> Option<Uncertainty> {
        self.pods_of(manifest).next()?;
        match manifest.kind {
            WorkloadKind::Deployment => self.first_failing(&[Kind::Deployment, Kind::ReplicaSet]),
            WorkloadKind::StatefulSet => self.first_failing(&[Kind::StatefulSet]),
            WorkloadKind::DaemonSet => self.first_failing(&[Kind::DaemonSet]),
            _ => None,
        }
    }

    /// What its pods come to look like.
    pub(super) fn doubt_about_admission(&self, workload: &Workload) -> Option<Uncertainty> {
        let manifest = workload.manifest()?;
        let spec = workload.pod_spec();
        let objects = &self.snapshot.objects;
        let classes = [
            (
                Kind::PriorityClass,
                &spec.priority_class_name,
                objects
                    .priority_classes
                    .get("", &spec.priority_class_name)
                    .is_some(),
            ),
            (
                Kind::RuntimeClass,
                &spec.runtime_class_name,
                objects
                    .runtime_classes
                    .get("", &spec.runtime_class_name)
                    .is_some(),
            ),
        ];
        for (kind, name, exists) in classes.into_iter().filter(|(_, name, _)| !name.is_empty()) {
            if self.snapshot.is_failing(kind) {
                return self.first_failing(&[kind]);
            }
            if !exists && manifest.comes_with(kind.name(), name) {
                return Some(Uncertainty::Unsupported(
                    "a `priorityClassName` or `runtimeClassName` that the same file creates",
                ));
            }
        }
        // A default class could put its pods in a quota's scope.
        let is_scoped = objects
            .quotas
            .within(&manifest.namespace)
            .any(|quota| !quota.spec.scope_selector.match_expressions.is_empty());
        self.first_failing(&[Kind::LimitRange, Kind::PriorityClass][..1 + usize::from(is_scoped)])
    }

    fn doubt_about_volumes(&self, workload: &Workload) -> Option<Uncertainty> {
        workload.pod_spec().claim_names().next()?;
        let volumes = Volumes::new(
            &self.snapshot,
            &self.admitted(workload).pod,
            &mut Default::default(),
        );
        let comes_with_it = |name: &String| {
            workload
                .manifest()
                .is_some_and(|own| own.comes_with(Kind::PersistentVolumeClaim.name(), name))
        };
        let is_unbound = volumes.awaits_binding || volumes.missing.iter().any(comes_with_it);
        let unbound =
            Uncertainty::Unsupported("a `persistentVolumeClaim` that has yet to be given a volume");
        self.first_failing(&VOLUME_KINDS)
            .or(is_unbound.then_some(unbound))
    }

    /// Its own terms or those of any other pod may select namespaces by their labels.
    fn doubt_about_namespaces(&self, workload: &Workload) -> Option<Uncertainty> {
        let doubt = self.first_failing(&[Kind::Namespace])?;
        let own = workload.pod_spec();
        let others = self
            .snapshot
            .residents
            .pods
            .iter()
            .flat_map(|pod| pod.spec.repulsions());
        let mut terms = own
            .attractions()
            .iter()
            .chain(own.repulsions())
            .chain(others);
        let needs_labels = |term: &AffinityTerm| {
            term.namespace_selector
                .as_ref()
                .is_some_and(|selector| !selector.is_empty())
        };
        terms.any(needs_labels).then_some(doubt)
    }

    fn unsupported_by_controller(
        &self,
        workload: &Workload,
        diff: &Diff,
        succeeds: bool,
    ) -> Option<&'static str> {
        let manifest = workload.manifest()?;
        let spec = &manifest.spec;
        if !["", "kubernetes.io/job-controller"].contains(&spec.managed_by.as_str()) {
            return Some("the controller of `managedBy`");
        }
        if !spec.volume_claim_templates.is_empty() {
            let only_replaces = diff.creates == 0 && diff.old.len() == diff.replacements as usize;
            if !only_replaces {
                return Some(
                    "the new volumes of `volumeClaimTemplates`, or on a change of size beside them",
                );
            }
            if !succeeds {
                return Some("where else the volumes of `volumeClaimTemplates` let each pod go");
            }
        }
        let is_new = self.is_up_to_date(manifest);
        let has_old_template = self.pods_of(manifest).any(|(_, pod)| !is_new(pod));
        if has_old_template
            && diff.creates > 0
            && spec.update_strategy.rolling_update.partition > diff.untouched
        {
            return Some("pods that are created from the old template, below `partition`");
        }
        succeeds
            .then(|| self.what_it_waits_for(workload, manifest, diff))
            .flatten()
    }

    /// For a rollout that has room: the pods that it has already, and that can hold it up.
    fn what_it_waits_for(
        &self,
        workload: &Workload,
        manifest: &Manifest,
        diff: &Diff,
    ) -> Option<&'static str> {
        let spec = &manifest.spec;
        let is_new = self.is_up_to_date(manifest);
        let waits_for_deletion = match manifest.kind {
            WorkloadKind::Deployment => workload.pace() == Pace::Recreate,
            WorkloadKind::StatefulSet | WorkloadKind::Pod => true,
            _ => false,
        };
        let residents = &self.snapshot.residents;
        let own = residents
            .with(Token::workload(&manifest.key))
            .filter(|&config| residents.pods[config].key == manifest.key);
        let terminating = own.filter(|&config| residents.pods[config].state == State::Terminating);
        let mut leaving = diff
            .stops()
            .chain(terminating.flat_map(|config| residents.tasks_of(config)));

        let lingers =
            waits_for_deletion && leaving.any(|task| self.snapshot.nodes.is_unreachable(task.host));

        let is_in_order = workload.pace()
            == Pace::OneByOne {
                waits_for_all: true,
            };
        let is_held_up = is_in_order
            && self
                .pods_of(manifest)
                .any(|(_, pod)| pod.health == Health::Unready);

        // The count takes each Pending pod that stays for one that the manifest would make.
        let new = self.admitted(workload).pod;
        let first_updated = spec
            .ordinals
            .start
            .saturating_add(spec.update_strategy.rolling_update.partition);
        let is_odd = |(config, pod): (ConfigId, &Pod)| {
            let stays = is_new(pod) || pod.ordinal().is_some_and(|ordinal| ordinal < first_updated);
            let is_larger = pod
                .request
                .amounts()
                .any(|(name, amount)| amount > new.request.amount(name));
            residents.pending_of(config) > 0
                && stays
                && (is_larger || pod.revision() != new.revision())
        };
        let has_odd_pod = workload.size().replaces() && self.pods_of(manifest).any(is_odd);
        let obstacles = [
            (
                lingers,
                "when a pod on an unreachable node is finally deleted",
            ),
            (
                is_held_up,
                "when an unready pod becomes Ready, for which `OrderedReady` waits",
            ),
            (
                has_odd_pod,
                "a Pending pod that stays, and is not as the manifest would make it",
            ),
        ];
        let mut present = obstacles.into_iter().filter(|&(is_there, _)| is_there);
        present.next().map(|(_, what)| what)
    }

    fn is_partly_assumed(&self, workload: &Workload, diff: &Diff) -> bool {
        let pods = &self.snapshot.residents.pods;
        if self.keeps_its_volumes(workload) {
            // One that grows could leave its own node, and take the room that a later one needs.
            let new = self.admitted(workload).pod;
            let grows = |task: Task| {
                new.request
                    .amounts()
                    .any(|(name, amount)| amount > pods[task.config].request.amount(name))
            };
            return diff.stops().any(grows);
        }
        // With several old ReplicaSets, more replicas are shared out among them.
        let mut revisions = self
            .snapshot
            .residents
            .configs_of(workload.key())
            .map(|config| pods[config].revision());
        diff.old.iter().any(|old| old.copy_of.is_some()) && !revisions.all_equal()
    }

    /// A running pod has lost the `nodeName` and the gates that its template may have.
    pub(super) fn unsupported_in_replacement(&self, pod: &Pod) -> Option<Uncertainty> {
        let of_template = || unsupported_in(&self.controller_of(&pod.key)?.spec.template.spec);
        unsupported_in(&pod.spec)
            .or_else(of_template)
            .or_else(|| {
                self.is_outgrown_by_template(pod).then_some(
                    "a replacement whose template asks for more than the running pod has",
                )
            })
            .map(Uncertainty::Unsupported)
    }

    /// As after an `OnDelete` update or a resize. The rest of a Deployment's rollout is a claim, and so is
    /// counted already.
    fn is_outgrown_by_template(&self, pod: &Pod) -> bool {
        let is_stateful = pod.kind() == Some(WorkloadKind::StatefulSet);
        let controller = self
            .controller_of(&pod.key)
            .filter(|controller| is_stateful || controller.is_settled());
        let Some(next) = controller.map(|controller| &controller.spec.template.spec) else {
            return false;
        };
        let now = &pod.spec;
        let node_affinity = &next.affinity.node_affinity.required;
        let terms = |spec: &PodSpec| {
            spec.attractions().len() + spec.repulsions().len() + spec.spreads().count()
        };
        let is_pickier = next
            .node_selector
            .iter()
            .any(|(key, value)| now.node_selector.get(key) != Some(value))
            || (node_affinity.is_some() && *node_affinity != now.affinity.node_affinity.required)
            || terms(next) > terms(now);
        let wanted = requests_of(&with_stated_requests(next));
        let is_larger = wanted
            .amounts()
            .any(|(name, amount)| amount > pod.request.amount(name));
        is_larger || (is_stateful && is_pickier)
    }
}

fn unsupported_in(spec: &PodSpec) -> Option<&'static str> {
    let features = [
        (
            !["", "default-scheduler"].contains(&spec.scheduler_name.as_str()),
            "the scheduler of `schedulerName`",
        ),
        (
            !spec.node_name.is_empty(),
            "a kubelet that is given its pod by `nodeName`",
        ),
        (
            !spec.scheduling_gates.is_empty(),
            "who lifts its `schedulingGates`",
        ),
        (
            !spec.resource_claims.is_empty(),
            "the devices of `resourceClaims`",
        ),
        (
            spec.volumes.iter().any(|volume| volume.ephemeral.is_some()),
            "where an `ephemeral` volume can be made",
        ),
        (
            spec.volumes.iter().any(|volume| volume.is_inline_disk()),
            "a disk that `volumes` names with no claim",
        ),
    ];
    features
        .into_iter()
        .find(|&(is_used, _)| is_used)
        .map(|(_, what)| what)
}
