//! How much of a held workload is still to come, going by the pods that a snapshot has.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::pod::{Pod, raise_requests};
use super::workload::{Reader, Workload};
use super::{Kubernetes, claims};
use crate::document::{self, Field};
use crate::model::{
    Claim, ClaimKind, Diff, HeldDeploy, HoldLabel, HostSet, JobSpec, Scheduler, Simulation, Size,
};

/// A deploy, and what tells its pods from those that were there when it was held.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldWorkload {
    #[serde(with = "as_manifest")]
    pub workload: Workload,
    /// For one that adds pods: how many it had, with a node or without.
    existing: u32,
    /// The revisions that it replaces.
    outdated: Vec<String>,
    /// Whether it was told yes with `preemption`.
    pub may_evict: bool,
}

mod as_manifest {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Field, Reader, Workload, document};

    pub fn serialize<S: Serializer>(workload: &Workload, serializer: S) -> Result<S::Ok, S::Error> {
        workload.to_json().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Workload, D::Error> {
        let text = serde_json::Value::deserialize(deserializer)?.to_string();
        let manifest = document::parse(text.as_bytes()).map_err(D::Error::custom)?;
        Reader::default()
            .read_one(&Field::root(&manifest))
            .map_err(D::Error::custom)
    }
}

impl Kubernetes {
    pub fn hold(&self, workload: &Workload, may_evict: bool) -> HeldWorkload {
        let mut outdated = Vec::new();
        if let Some(manifest) = workload.manifest() {
            let is_new = self.is_up_to_date(manifest);
            let old = self.pods_of(manifest).filter(|(_, pod)| !is_new(pod));
            outdated.extend(old.map(|(_, pod)| pod.revision().to_owned()).unique());
        }

        HeldWorkload {
            workload: workload.clone(),
            existing: self.running(workload.key()) as u32 + self.pending(workload.key()),
            outdated,
            may_evict,
        }
    }

    pub fn remainder(
        &self,
        held: &HeldWorkload,
        hold: Arc<HoldLabel>,
        counts_claims: bool,
    ) -> HeldDeploy<Workload> {
        let mut claim = claims::claim(ClaimKind::Held, &held.workload, Diff::default());
        let key = held.workload.key();
        let wanted = self.admitted(&held.workload).pod;
        // A webhook may add to a pod, but what has less is not the one that was asked about.
        let is_new = |pod: &Pod| {
            let is_as_large = wanted
                .request
                .amounts()
                .all(|(name, amount)| pod.request.amount(name) >= amount);
            let is_unchanged = held.outdated.is_empty() && pod.revision() == wanted.revision();
            (is_as_large || is_unchanged)
                && !held
                    .outdated
                    .iter()
                    .any(|revision| revision == pod.revision())
        };
        claim.diff = self.diff_of_held(held, &is_new);
        self.absorb_copies(&mut claim);

        let is_part_of_it = |other: &Claim<Workload>| {
            let is_of_its_size =
                held.workload.size().replaces() || other.diff.starts() <= claim.diff.starts();
            other.kind != ClaimKind::Draining
                && other.job.key() == key
                && is_of_its_size
                && is_new(&self.admitted(&other.job).pod)
        };
        let covers = self
            .claims()
            .with_ids()
            .filter(|(_, other)| is_part_of_it(other))
            .map(|(id, _)| id)
            .collect_vec();
        // No pod may be stopped twice.
        let stops_its_pods = |(id, other): (_, &Claim<Workload>)| {
            other.job.key() == key && !other.diff.old.is_empty() && !covers.contains(&id)
        };
        if self.claims().with_ids().any(stops_its_pods) {
            claim.diff = Diff::adding(claim.diff.starts());
        }
        self.forget_evicted(&mut claim.diff);

        let fit = self
            .simulation_of(&claim.job)
            .map(|simulation| simulation.fit(Self::ALONE, &claim.diff))
            .unwrap_or_default();
        let needs_evictions = held.may_evict && fit.failure().is_some();
        let nodes = claims::nodes_of(self, std::slice::from_ref(&claim), self.claims()).pop();
        claim.hosts = nodes.filter(|_| !needs_evictions).unwrap_or(HostSet::ALL);
        HeldDeploy {
            hold,
            claim,
            covers,
            spare_hosts: fit.spare_hosts,
            needs_evictions,
            counts_claims,
        }
    }

    fn diff_of_held(&self, held: &HeldWorkload, is_new: &dyn Fn(&Pod) -> bool) -> Diff {
        let workload = &held.workload;
        let (Some(manifest), Size::Total(size)) = (workload.manifest(), workload.size()) else {
            let more = workload.size().launches();
            let to_come = held
                .existing
                .saturating_add(more)
                .saturating_sub(self.running(workload.key()) as u32);
            return Diff::adding(to_come.min(more));
        };
        self.diff_where(workload, manifest, size, is_new)
    }

    /// The old pods that a rollout creates first become more of its own, each as large as either.
    fn absorb_copies(&self, claim: &mut Claim<Workload>) {
        let mut copies = claim.diff.old.iter().filter_map(|old| old.copy_of);
        let Some(config) = copies.next() else { return };
        let pods = claim
            .diff
            .starts()
            .saturating_add(1 + copies.count() as u32);
        claim.diff = Diff {
            untouched: claim.diff.untouched,
            ..Diff::adding(pods)
        };
        let old = &self.snapshot.residents.pods[config].request;
        claim
            .job
            .edit(|manifest| raise_requests(&mut manifest.spec.template.spec, old));
    }
}
