//! What a fit and a plan share: their cluster, the holds that they respect, the hold that they take, and remedies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::schedulers::Served;
use super::{Error, Result, ServedCluster, Service, View};
use crate::api::{ClusterChoice, GateParams, HoldRequest, Remedy, RigourParams};
use crate::config::ClusterSettings;
use crate::engine;
use crate::model::{Code, Deadline, HeldDeploy, JobSpec, Plan, Rigour, Terms, Warning};

/// Remedies are a bonus, and must not keep a no waiting for long.
const TIME_FOR_REMEDIES: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Gate {
    pub rigour: Rigour,
    pub hold: Option<HoldRequest>,
    pub wants_remedies: bool,
    pub namespace: Option<String>,
}

/// The holds that a question has to respect, and its rigour.
pub(super) struct OwnedTerms<Job> {
    rigour: Rigour,
    holds: Option<Vec<Arc<HeldDeploy<Job>>>>,
}

impl Gate {
    pub fn new(params: &GateParams, rigour: RigourParams) -> Result<Self> {
        Ok(Self {
            rigour: params.rigour(rigour)?,
            hold: params.hold_request()?,
            wants_remedies: params.remedies,
            namespace: params.namespace.clone().filter(|name| !name.is_empty()),
        })
    }
}

impl<Job> OwnedTerms<Job> {
    pub fn get(&self) -> Terms<'_, Job> {
        Terms {
            rigour: self.rigour,
            holds: self.holds.as_deref(),
        }
    }
}

impl View {
    /// For a question about these jobs.
    pub(super) fn terms<S: Served>(&self, rigour: Rigour, jobs: &[S::Job]) -> OwnedTerms<S::Job> {
        let holds = self
            .holds
            .as_ref()
            .ok()
            .and_then(|copy| self.held_deploys::<S>(copy, jobs));
        OwnedTerms { rigour, holds }
    }

    pub(super) fn trouble_with_holds(&self) -> Option<Warning> {
        let error = self.holds.as_ref().err()?;
        Some(Warning::new(
            Code::HoldsUnreadable,
            format!("No yes can be given: {error}."),
        ))
    }
}

/// For a plan that gets a no.
pub(super) fn remedies<S: Served>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
    warnings: &mut Vec<Warning>,
) -> Vec<Remedy> {
    let started = Instant::now();
    let has_passed = || deadline.has_passed() || started.elapsed() > TIME_FOR_REMEDIES;
    let (found, is_complete) = engine::remedies(scheduler, plan, terms, Deadline(&has_passed));
    if !is_complete {
        warnings.push(Warning::new(
            Code::RemediesCutShort,
            "The search for remedies ran out of time, so there may be more.",
        ));
    }
    found
        .iter()
        .map(|remedy| Remedy::new(remedy, |job| scheduler.write_job(job)))
        .collect()
}

/// Only real room can be held, and only for a job whose instances can be told from others.
pub(super) fn check_can_hold(plan: &Plan<impl JobSpec>) -> Result<()> {
    let problem = if plan.changes_the_cluster()
        || !(plan.size_with.is_empty() && plan.retire.is_empty() && plan.grow.is_empty())
    {
        "a plan with `add`, `drain`, `stop`, `grow`, `survive`, `retire` or `size_with` is about a cluster that does not exist, and cannot be held"
    } else if plan.jobs.is_empty() {
        "the plan has no `jobs` to hold"
    } else if !plan.jobs.iter().all(|job| job.key().is_complete()) {
        "each job needs a whole key: a `role`, an `environment` and a `name`, or on Kubernetes a name"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("`hold`: {problem}")))
}

impl Service {
    /// The cluster that was chosen, or else the one that the file is `named` for.
    pub(super) fn cluster_for(
        &self,
        choice: &ClusterChoice,
        named: impl FnOnce() -> Option<String>,
    ) -> Result<&Arc<ServedCluster>> {
        let named = (choice.name.is_none() && self.clusters.len() > 1)
            .then(named)
            .flatten();
        self.cluster(choice.name.as_deref().or(named.as_deref()))
    }

    /// Also settles the jobs on it. One that is for another cluster gets a warning.
    pub(super) fn view_for<S: Served>(
        &self,
        cluster: &Arc<ServedCluster>,
        jobs: &mut [S::Job],
        choice: &ClusterChoice,
    ) -> Result<View> {
        let view = cluster.fresh(choice.max_age)?;
        let scheduler: S = view.scheduler(false)?;
        for job in jobs {
            warn_if_misdirected::<S>(job, &cluster.settings, self.clusters.len());
            scheduler.settle(job);
        }
        Ok(view)
    }
}

/// Warns if a job says that it is for another cluster.
pub(super) fn warn_if_misdirected<S: Served>(
    job: &mut S::Job,
    cluster: &ClusterSettings,
    cluster_count: usize,
) {
    let Some(own) = S::cluster_of(job) else {
        return;
    };
    if let Some(asked) = cluster.name_if_other_than(own, cluster_count) {
        let message =
            format!("The file is for the cluster {own}, and this answer is about {asked}.");
        S::warn(job, Warning::new(Code::OtherCluster, message));
    }
}

/// What `strict` does.
pub(super) fn refuse_doubts_about_the_file(warnings: &[Warning]) -> Result<()> {
    let doubts = warnings
        .iter()
        .filter(|warning| warning.code.doubts_the_file());
    let messages = doubts.map(|warning| &warning.message).join(" ");
    if messages.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`strict` allows no doubt about the file: {messages}"
    )))
}
