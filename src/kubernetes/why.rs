//! What `why` needs: the spec of a workload that the cluster has, and how single nodes fare with it.

use itertools::Itertools;

use super::workload::{Workload, WorkloadKind};
use super::{Kubernetes, claims};
use crate::model::text::did_you_mean;
use crate::model::{Error, HostChecks, JobKey, JobSpec, Result, Scheduler};

impl Kubernetes {
    /// One more like most of its Pending pods or, if none is, like most of its running ones. With no
    /// pod at all, one from its controller's template.
    pub fn workload_of(&self, key: &JobKey) -> Option<Workload> {
        let residents = &self.snapshot.residents;

        let kind = WorkloadKind::named(&key.environment);

        let of_controller = kind
            .zip(self.controller_of(key))
            .map(|(kind, controller)| claims::workload_of(kind, controller));

        let commonest = residents.configs_of(key).max_by_key(|&config| {
            (
                residents.pending_of(config),
                residents.nodes_of(config).len(),
            )
        });
        // The pods of these kinds are not alike, so a running one does not stand for the next.
        let stands_for_all = |&config: &_| {
            residents.pending_of(config) > 0
                || of_controller.is_none()
                || kind == Some(WorkloadKind::Deployment)
        };
        let of_pod = commonest
            .filter(stands_for_all)
            .map(|config| residents.configs[config].clone());
        of_pod.or(of_controller).map(|workload| workload.adding(1))
    }

    /// The keys of the workloads that have pods.
    pub fn workload_keys(&self) -> Vec<String> {
        self.snapshot
            .residents
            .pods
            .iter()
            .map(|pod| &pod.key)
            .dedup()
            .map(JobKey::to_string)
            .collect()
    }

    pub fn check_node(&self, workload: &Workload, name: &str) -> Result<HostChecks> {
        let Some(node) = self.hosts().find(name) else {
            let advice = did_you_mean(name, self.hosts().hostnames().iter()).unwrap_or_default();
            return Err(Error::invalid(
                "explain",
                format!("there is no node `{name}`{advice}"),
            ));
        };
        let simulation = self.simulation_of(workload).ok_or(Error::OutOfTime)?;
        Ok(simulation.checks(Self::ALONE, node))
    }

    pub fn nearest_misses(&self, workload: &Workload, most: usize) -> Vec<HostChecks> {
        let simulation = self.simulation_of(workload);
        simulation
            .map(|simulation| simulation.nearest_misses(Self::ALONE, most))
            .unwrap_or_default()
    }
}
