//! What happens to a template on its way to being a pod, and whether quota lets it be one.

mod limit_range;
mod pod;
mod quota;
mod usage;

pub(super) use pod::tolerate_as_a_daemon;

use super::Kubernetes;
use super::workload::Workload;
use crate::model::{Admission, Cause, Change, Scheduler, Verdict};

impl Kubernetes {
    pub(super) fn admissions(&self, change: &Change<'_, Workload>) -> Vec<Admission> {
        let mut admissions = self.check_quotas(change);
        for (deploy, admission) in change.deploys.iter().zip(&mut admissions) {
            let of_manifest = deploy
                .job
                .manifest()
                .and_then(|manifest| manifest.rejection.clone());
            // What rests on objects that cannot be read, or that come with it, is for the doubts.
            let of_pods = self.admitted(deploy.job).refusal.filter(|_| {
                self.diff(deploy).starts() > 0 && self.doubt_about_admission(deploy.job).is_none()
            });
            let of_pods = of_pods.map(|why| format!("Kubernetes would refuse its pods: {why}."));
            admission.rejection = of_manifest.or(of_pods);
            if admission.rejection.is_some() {
                admission.verdict = Verdict::No(Cause::Rejected);
            }
        }
        admissions
    }
}
