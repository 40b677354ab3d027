//! Aurora, as the service asks it.

mod inventory;

use std::sync::Arc;

use super::{AnyCurrent, AnyHeld, Beside, Current, Either, Served, pending_job, unknown_job};
use crate::api::{PendingJob, read_plan};
use crate::aurora::job::{Job, Overrides, parse_document};
use crate::aurora::snapshot::{Snapshot, Source};
use crate::aurora::{Assumptions, Aurora, hints};
use crate::document::{self, Field};
use crate::kubernetes::workload::is_manifest;
use crate::model::text::counted;
use crate::model::{
    self, Code, Deadline, Deploy, FitOptions, HeldDeploy, HoldLabel, HostChecks, JobKey, JobSpec,
    Moment, PerHost, Plan, Refusal, Rigour, Scheduler, Size, Warning,
};
use crate::service::{Error, Result, View};

const NOT_FOR_AURORA: &str = "this is a Kubernetes manifest, and the cluster is Aurora; send an Aurora job, or choose another `cluster`";

/// Whatever goes wrong with a manifest, it is that it was sent here.
fn unless_a_manifest<T>(file: &[u8], outcome: document::Result<T>) -> document::Result<T> {
    let is_one = || {
        document::parse_all(file)
            .is_ok_and(|all| all.iter().any(|one| is_manifest(&Field::root(one))))
    };
    outcome.map_err(|error| {
        if is_one() {
            document::Error::invalid("", NOT_FOR_AURORA)
        } else {
            error
        }
    })
}

fn refuse_namespace(namespace: Option<&str>) -> document::Result<()> {
    match namespace {
        Some(_) => Err(document::Error::invalid(
            "namespace",
            "is for Kubernetes, and the cluster is Aurora; give a `role`",
        )),
        None => Ok(()),
    }
}

fn unread(source: Source) -> Error {
    Error::Unavailable(format!(
        "the answer depends on {}, of which there is no fresh reading",
        source.path()
    ))
}

impl Served for Aurora {
    const FORM_OF_KEYS: &str = "ROLE/ENV/NAME";

    type Snapshot = Snapshot;

    fn new(snapshot: &Arc<Snapshot>, now: Moment, include_scheduled: bool) -> Self {
        Self::new(
            snapshot.clone(),
            Assumptions {
                include_scheduled,
                ..Assumptions::at(now)
            },
        )
    }

    fn wrap(current: Current<Self>) -> AnyCurrent {
        Either::Aurora(current)
    }

    fn current(any: &AnyCurrent) -> Option<&Current<Self>> {
        match any {
            Either::Aurora(current) => Some(current),
            Either::Kubernetes(_) => None,
        }
    }

    fn read_jobs(file: Option<&[u8]>, beside: Beside<'_>) -> document::Result<Vec<Job>> {
        let overrides = Overrides {
            entries: beside.entries,
            has_size: beside.has_size,
        };
        let job = match file {
            Some(file) => unless_a_manifest(file, Job::parse(file, &overrides))?,
            None => overrides.into_job()?,
        };
        refuse_namespace(beside.namespace)?;
        Ok(vec![job])
    }

    fn read_job(job: &Field<'_>) -> document::Result<Job> {
        Job::read(job).map_err(|error| {
            if is_manifest(job) {
                job.invalid(NOT_FOR_AURORA)
            } else {
                error
            }
        })
    }

    fn read_plan(file: &[u8], namespace: Option<&str>) -> document::Result<Plan<Job>> {
        let plan = unless_a_manifest(
            file,
            parse_document(file, |file| {
                read_plan(file, |job| Ok(vec![Self::read_job(job)?]))
            }),
        )?;
        refuse_namespace(namespace)?;
        Ok(plan)
    }

    fn write_job(&self, job: &Job) -> serde_json::Value {
        let mut file = self.with_tier_named(job).to_short_form();
        if let Some(cluster) = &job.cluster {
            file["cluster"] = cluster.as_str().into();
        }
        file
    }

    fn cluster_of(job: &Job) -> Option<&str> {
        job.cluster.as_deref()
    }

    fn warnings_of(job: &Job) -> &[Warning] {
        &job.warnings
    }

    fn warn(job: &mut Job, warning: Warning) {
        job.warnings.push(warning);
    }

    fn set_size(job: &mut Job, size: Size) {
        job.set_size(size);
    }

    fn confine(job: &mut Job, attribute: &str, value: &str) {
        job.confine(attribute, value);
    }

    fn known_job(&self, key: &JobKey) -> Result<Job> {
        if let Some(config) = self.config_of(key) {
            return Ok(config.adding(1));
        }
        let details = &self.snapshot().details;
        if details
            .pending
            .iter()
            .any(|job| job.name == key.to_string())
        {
            return Err(unread(Source::Instances));
        }
        if !self.knows_tasks() {
            return Err(unread(Source::State));
        }
        let running = details.tasks.jobs().map(|job| job.key.to_string());
        let known: Vec<_> = running
            .chain(details.pending.iter().map(|job| job.name.clone()))
            .collect();
        Err(unknown_job(key, &known))
    }

    fn pending_jobs(&self) -> Vec<(PendingJob, Option<&Job>)> {
        let mut jobs = Vec::new();
        for job in self.snapshot().details.pending.iter() {
            let config = JobKey::from_path(&job.name).and_then(|key| self.pending_config_of(&key));
            jobs.push((
                pending_job(job.name.clone(), job.task_ids.len(), job.reason.clone()),
                config,
            ));
        }
        jobs
    }

    fn is_quick(&self, job: &Job, options: FitOptions) -> bool {
        self.is_quick(job, options)
    }

    fn check_host(&self, job: &Job, hostname: &str) -> model::Result<HostChecks> {
        self.check_host(job, hostname)
    }

    fn refusals(&self, job: &Job, _: Deadline<'_>) -> model::Result<PerHost<Option<Refusal>>> {
        Ok(self.refusals(job))
    }

    fn nearest_misses(&self, job: &Job, most: usize) -> Vec<HostChecks> {
        self.nearest_misses(job, most)
    }

    fn caveats(
        &self,
        view: &View,
        deploys: &[Deploy<'_, Job>],
        pending: u64,
        rigour: Rigour,
    ) -> Vec<Warning> {
        let (snapshot, now) = (self.snapshot(), view.now);
        let mut warnings = Vec::new();
        if rigour.counts_claims {
            warnings.extend(hints::competition(snapshot, pending, now));
        }
        let mut updates = deploys
            .iter()
            .filter(|deploy| deploy.size.replaces())
            .map(|deploy| deploy.job);
        warnings.extend(
            updates
                .clone()
                .find_map(|job| hints::whole_canary(snapshot, job, now)),
        );
        if updates.any(|job| self.assumes_update(job)) {
            warnings.push(hints::assumptions_about_update(snapshot, now));
        }

        warnings.extend(hints::partial_data(snapshot, &Source::OF_PLACEMENT, now));
        if deploys.iter().any(|deploy| deploy.job.key.is_complete()) {
            warnings.extend(hints::partial_data(snapshot, &[Source::CronJobs], now));
        }
        if deploys
            .iter()
            .any(|deploy| self.checks_quota_of(deploy.job))
        {
            warnings.extend(hints::partial_data(snapshot, &[Source::Quotas], now));
        }
        warnings
    }

    fn similar_job(&self, key: &JobKey) -> Option<Warning> {
        hints::similar_job(self.snapshot(), key)
    }

    fn hold(&self, job: &Job, may_evict: bool) -> (AnyHeld, Option<Warning>) {
        let mut held = self.hold(job);
        held.may_evict = may_evict;
        let gap = Some(self.instances_not_held(&held)).filter(|&count| count > 0).map(|instances| {
            let message = format!(
                "The hold does not cover the replacement of {} of {}: nothing in the file tells the new from the old.",
                counted(instances.into(), "instance"),
                job.key
            );
            Warning::new(Code::SameShape, message)
        });
        (Either::Aurora(held), gap)
    }

    fn remainder(
        &self,
        held: &AnyHeld,
        label: Arc<HoldLabel>,
        counts_claims: bool,
    ) -> Option<HeldDeploy<Job>> {
        let Either::Aurora(held) = held else {
            return None;
        };
        Some(self.remainder(held, label, counts_claims))
    }

    fn tasks_read_at(&self) -> Option<Moment> {
        self.tasks_read_at()
    }

    fn is_read_after(&self, moment: Moment) -> bool {
        self.is_read_after(moment)
    }
}
