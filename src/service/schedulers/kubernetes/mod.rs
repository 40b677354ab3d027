//! Kubernetes, as the service asks it.

mod inventory;

use std::sync::Arc;

use itertools::Itertools;

use super::{AnyCurrent, AnyHeld, Beside, Current, Either, Served, pending_job, unknown_job};
use crate::api::{PendingJob, check_jobs, read_plan};
use crate::document::{self, Field, Value};
use crate::kubernetes::snapshot::Snapshot;
use crate::kubernetes::workload::{Reader, Workload, is_manifest};
use crate::kubernetes::{Kind, Kubernetes, hints};
use crate::model::{
    self, Deadline, Deploy, FitOptions, GroupId, HeldDeploy, HoldLabel, HostChecks, JobKey,
    JobSpec, Moment, PerHost, Plan, Refusal, Rigour, Scheduler, Simulation, Size, Warning,
};
use crate::service::{Result, View};

/// The other scheduler's own files are Python, and fail as YAML in many ways.
fn parse(file: &[u8]) -> document::Result<Vec<Value>> {
    if crate::aurora::job::is_python(file) && !String::from_utf8_lossy(file).contains("apiVersion")
    {
        return Err(document::Error::invalid(
            "",
            "this is an Aurora job, and the cluster is Kubernetes; send a manifest, or a short job",
        ));
    }
    document::parse_all(file)
}

impl Served for Kubernetes {
    const FORM_OF_KEYS: &str = "NAMESPACE/KIND/NAME";

    type Snapshot = Snapshot;
    const HAS_NODE_SELECTORS: bool = true;

    fn new(snapshot: &Arc<Snapshot>, _: Moment, _: bool) -> Self {
        Self {
            snapshot: snapshot.clone(),
        }
    }

    fn wrap(current: Current<Self>) -> AnyCurrent {
        Either::Kubernetes(current)
    }

    fn current(any: &AnyCurrent) -> Option<&Current<Self>> {
        match any {
            Either::Kubernetes(current) => Some(current),
            Either::Aurora(_) => None,
        }
    }

    fn read_jobs(file: Option<&[u8]>, beside: Beside<'_>) -> document::Result<Vec<Workload>> {
        let documents = file.map(parse).transpose()?.unwrap_or_default();
        let workloads = Reader {
            namespace: beside.namespace,
            overrides: &beside.entries,
        }
        .read_all(&documents)?;
        if workloads.len() > 1 {
            check_jobs(&Plan::deploying(workloads.clone()))?;
        }
        Ok(workloads)
    }

    fn read_job(job: &Field<'_>) -> document::Result<Workload> {
        Reader::default().read_one(job)
    }

    /// Manifests by themselves are a plan that deploys them.
    fn read_plan(file: &[u8], namespace: Option<&str>) -> document::Result<Plan<Workload>> {
        let reader = Reader {
            namespace,
            ..Reader::default()
        };
        let documents = parse(file)?;
        if !documents
            .iter()
            .any(|document| is_manifest(&Field::root(document)))
        {
            return read_plan(&Field::root(&document::only(documents)?), |job| {
                reader.read_entry(job)
            });
        }
        let plan = Plan::deploying(reader.read_all(&documents)?);
        check_jobs(&plan)?;
        Ok(plan)
    }

    fn write_job(&self, workload: &Workload) -> serde_json::Value {
        workload.to_json()
    }

    fn cluster_of(workload: &Workload) -> Option<&str> {
        workload.manifest()?.cluster.as_deref()
    }

    fn warnings_of(workload: &Workload) -> &[Warning] {
        workload
            .manifest()
            .map_or(&[], |manifest| &manifest.warnings)
    }

    fn warn(workload: &mut Workload, warning: Warning) {
        workload.edit(|manifest| manifest.warnings.push(warning));
    }

    fn set_size(workload: &mut Workload, size: Size) {
        workload.set_size(size);
    }

    fn settle(&self, workload: &mut Workload) {
        self.settle_size(workload);
    }

    fn confine(workload: &mut Workload, label: &str, value: &str) {
        workload.confine(label, value);
    }

    fn known_job(&self, key: &JobKey) -> Result<Workload> {
        self.workload_of(key)
            .ok_or_else(|| unknown_job(key, &self.workload_keys()))
    }

    fn pending_jobs(&self) -> Vec<(PendingJob, Option<&Workload>)> {
        let pending = self
            .snapshot
            .residents
            .pending
            .iter()
            .map(|(&config, pending)| (&self.configs()[config], pending));
        let by_key = pending.into_group_map_by(|(workload, _)| workload.key());
        let mut jobs = Vec::new();
        for (key, configs) in by_key.into_iter().sorted_by_key(|&(key, _)| key) {
            let pods = configs
                .iter()
                .map(|(_, pending)| pending.count as usize)
                .sum();
            if let Some(&(workload, commonest)) =
                configs.iter().max_by_key(|(_, pending)| pending.count)
            {
                jobs.push((
                    pending_job(key.to_string(), pods, commonest.why.to_string()),
                    Some(workload),
                ));
            }
        }
        jobs
    }

    fn is_quick(&self, workload: &Workload, options: FitOptions) -> bool {
        !(options.preemption || options.placement) && self.is_quick(workload)
    }

    fn check_host(&self, workload: &Workload, hostname: &str) -> model::Result<HostChecks> {
        self.check_node(workload, hostname)
    }

    fn refusals(
        &self,
        workload: &Workload,
        deadline: Deadline<'_>,
    ) -> model::Result<PerHost<Option<Refusal>>> {
        let simulation = self.simulation(&[workload], deadline)?;
        let nodes = self.hosts().all();
        Ok(nodes
            .map(|node| simulation.explain(GroupId::new(0), node))
            .collect())
    }

    fn nearest_misses(&self, workload: &Workload, most: usize) -> Vec<HostChecks> {
        self.nearest_misses(workload, most)
    }

    fn caveats(
        &self,
        _: &View,
        deploys: &[Deploy<'_, Workload>],
        _: u64,
        _: Rigour,
    ) -> Vec<Warning> {
        let of_gangs = hints::about_gangs(deploys.iter().map(|deploy| deploy.job));
        [of_gangs, hints::partial_data(&self.snapshot)].concat()
    }

    fn hold(&self, workload: &Workload, may_evict: bool) -> (AnyHeld, Option<Warning>) {
        (Either::Kubernetes(self.hold(workload, may_evict)), None)
    }

    fn remainder(
        &self,
        held: &AnyHeld,
        label: Arc<HoldLabel>,
        counts_claims: bool,
    ) -> Option<HeldDeploy<Workload>> {
        let Either::Kubernetes(held) = held else {
            return None;
        };
        Some(self.remainder(held, label, counts_claims))
    }

    fn tasks_read_at(&self) -> Option<Moment> {
        self.snapshot.read_at(Kind::Pod)
    }

    /// Quota is counted from the pods too, so they are all that matters.
    fn is_read_after(&self, moment: Moment) -> bool {
        Served::tasks_read_at(self).is_some_and(|read_at| moment.is_before(read_at))
    }
}
