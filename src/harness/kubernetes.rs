//! A Kubernetes cluster without a process around it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use serde::Serialize;

use crate::api::{Fit, PlanAnswer, Resilience, Waves};
use crate::engine;
use crate::kubernetes::snapshot::Snapshot;
use crate::kubernetes::workload::Workload;
use crate::kubernetes::{Kind, Kubernetes, Store, saved};
use crate::model::{Deadline, Deploy, FitOptions, JobSpec, Rigour};
use crate::service::{Published, Served, parse_waves};

/// The copy of a cluster that a watch keeps.
#[derive(Default)]
pub struct KubernetesStore(Store);

/// A snapshot of it, to be asked many times.
pub struct KubernetesCluster(Kubernetes);

/// A workload that has been read, to be asked about many times.
pub struct Manifest(Workload);

fn kind_of(resource: &str) -> anyhow::Result<Kind> {
    Kind::all()
        .find(|kind| kind.resource() == resource)
        .context("no such resource is read")
}

impl KubernetesStore {
    pub fn resources() -> impl Iterator<Item = &'static str> {
        Kind::all().map(Kind::resource)
    }

    pub fn from_list(list: &[u8]) -> anyhow::Result<Self> {
        saved::read_list(list).map(Self)
    }

    pub fn add_page(&mut self, resource: &str, page: &[u8]) -> anyhow::Result<()> {
        self.0.add_page(kind_of(resource)?, page)?;
        Ok(())
    }

    /// Takes one line of a watch.
    pub fn apply(&mut self, resource: &str, event: &[u8]) -> anyhow::Result<()> {
        self.0.apply(kind_of(resource)?, event)?;
        Ok(())
    }

    /// With all that the service works out for each snapshot.
    pub fn publish(&mut self, previous: Option<&KubernetesCluster>) -> KubernetesCluster {
        self.0.pods.sweep();
        let snapshot = Arc::new(match previous {
            Some(KubernetesCluster(previous)) => Snapshot::new(
                &self.0,
                previous.snapshot.readings.clone(),
                Some(&previous.snapshot),
            ),
            None => saved::snapshot_of(&self.0, SystemTime::now(), &BTreeMap::new()),
        });
        Published::new::<Kubernetes>(snapshot.clone(), &[], &[]);
        KubernetesCluster(Kubernetes { snapshot })
    }
}

impl KubernetesCluster {
    /// The first workload of a file.
    pub fn read(&self, file: &[u8]) -> anyhow::Result<Manifest> {
        let mut workload = Kubernetes::read_jobs(Some(file), Default::default())?.remove(0);
        self.0.settle(&mut workload);
        Ok(Manifest(workload))
    }

    pub fn fit(
        &self,
        Manifest(workload): &Manifest,
        preemption: bool,
    ) -> anyhow::Result<impl Serialize + use<>> {
        let deploy = Deploy {
            job: workload,
            size: workload.size(),
        };
        let options = FitOptions {
            preemption,
            ..FitOptions::default()
        };
        let outcome = engine::fit(
            &self.0,
            &deploy,
            options,
            Rigour::default().without_holds(),
            Deadline::NONE,
        )?;
        Ok(Fit::from(&outcome))
    }

    pub fn resilience(&self, by: &str) -> anyhow::Result<impl Serialize + use<>> {
        let outcome = engine::resilience(
            &self.0,
            by,
            &[],
            Rigour::default().without_holds(),
            Deadline::NONE,
        )?;
        Ok(Resilience::new(by, outcome))
    }

    pub fn waves(&self, file: &[u8]) -> anyhow::Result<impl Serialize + use<>> {
        let (plan, rules) = parse_waves(file)?;
        let outcome = engine::waves(
            &self.0,
            &plan,
            &rules,
            Rigour::default().without_holds(),
            Deadline::NONE,
        )?;
        Ok(Waves::new(outcome, &plan, &rules))
    }

    pub fn plan(&self, plan: &[u8]) -> anyhow::Result<impl Serialize + use<>> {
        let mut plan = Kubernetes::read_plan(plan, None)?;
        plan.jobs
            .iter_mut()
            .for_each(|workload| self.0.settle(workload));
        let outcome = engine::plan(
            &self.0,
            &plan,
            Rigour::default().without_holds(),
            Deadline::NONE,
        )?;
        Ok(PlanAnswer::new(&outcome, false))
    }
}
