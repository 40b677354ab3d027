//! The first of the two traits: one snapshot, under one scheduler's rules.

use super::{
    Adjustment, Admission, Change, Claim, ClaimId, ConfigId, Deadline, Deploy, Diff,
    EvictionBudgets, Fit, FitOptions, HostId, Hosts, IdVec, JobKey, JobSpec, Pool, Progress,
    Resources, Result, Simulation, Sla, Standing, Step, Task, Uncertainty, Warning,
};

/// A scheduler takes its snapshot at its word, and says in [`Self::doubts`] where that may be
/// wrong.
pub trait Scheduler: Sized {
    type Job: JobSpec + Clone;
    type Simulation<'a>: Simulation<'a>
    where
        Self: 'a;

    fn hosts(&self) -> &Hosts;

    /// The configs of the running tasks.
    fn configs(&self) -> &IdVec<ConfigId, Self::Job>;

    /// The config of each task on a host.
    fn tasks_on(&self, host: HostId) -> &[ConfigId];

    /// A job's running tasks, in order of host.
    fn tasks_of(&self, job: &JobKey) -> Vec<Task>;

    /// False if a job with no listed task may be running all the same.
    fn knows_tasks(&self) -> bool {
        true
    }

    /// Hosts of which it is not known where they are, and which any drain is assumed to take too.
    fn unlocated_hosts(&self) -> &[HostId] {
        &[]
    }

    /// Whether adding a host can close another to a job.
    fn is_hurt_by_hosts(&self, _job: &Self::Job) -> bool {
        false
    }

    /// Whether the tasks of either job bear on where the other's may go, other than by the
    /// resources that they take from their own hosts.
    fn are_related(&self, _job: &Self::Job, _other: &Self::Job) -> bool {
        false
    }

    /// Refuses a job that cannot be asked about, and warns of what its author may not have meant.
    fn review_job(&self, _job: &Self::Job) -> Result<Vec<Warning>> {
        Ok(Vec::new())
    }

    /// Refuses hosts to add that are not what their author meant.
    fn review_pool(&self, _pool: &Pool) -> Result<()> {
        Ok(())
    }

    /// Which instances a deploy moves.
    fn diff(&self, deploy: &Deploy<'_, Self::Job>) -> Diff;

    /// What a rolling update to a job does next, or `None` while it has to wait. A step that is
    /// allowed stays so when more of the job's instances find a place.
    fn next_step(&self, job: &Self::Job, progress: Progress) -> Option<Step>;

    /// The fast count for one job, with no regard to claims. Past the deadline it may err low.
    fn fit(
        &self,
        deploy: &Deploy<'_, Self::Job>,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Fit;

    /// For each of a change's deploys, whether it passes validation and quota beside the others and
    /// the holds.
    fn admit(&self, change: &Change<'_, Self::Job>) -> Vec<Admission>;

    /// What is known to be on its way.
    fn claims(&self) -> &IdVec<ClaimId, Claim<Self::Job>>;

    /// In the whole cluster, or `None` if that is not known.
    fn pending_tasks(&self) -> Option<u64>;

    /// What one instance takes from a host.
    fn needs(&self, job: &Self::Job) -> Resources;

    /// Whether the scheduler would evict a task of `victim` to make room for `job`.
    fn may_evict(&self, _job: &Self::Job, _victim: &Self::Job) -> bool {
        false
    }

    /// How a running job stands to its SLAs, or to the plan's `default` if it has none.
    fn standing(&self, _job: &JobKey, _default: Option<Sla>) -> Standing {
        Standing::default()
    }

    fn eviction_budgets(&self) -> Option<&EvictionBudgets> {
        None
    }

    /// Whether a task of this config is made again when its host is lost.
    fn is_replaced(&self, _config: ConfigId) -> bool {
        true
    }

    /// Why it is not known where such a task could go.
    fn doubt_about_moving(&self, _config: ConfigId) -> Option<Uncertainty> {
        None
    }

    /// A job as it is once its author keeps it within one value of an attribute, if that can do more
    /// than close the other hosts to it.
    fn rewritten_within(
        &self,
        _job: &Self::Job,
        _attribute: &str,
        _value: &str,
    ) -> Option<Self::Job> {
        None
    }

    /// In a queue of jobs, the highest goes first.
    fn priority(&self, _job: &Self::Job) -> i32 {
        0
    }

    /// The class of service that a job runs in, if the scheduler has such.
    fn tier<'a>(&'a self, _job: &'a Self::Job) -> Option<&'a str> {
        None
    }

    /// How full the hosts are that a job may use, or `None` if that is not known.
    fn usage(&self, job: &Self::Job) -> Option<Usage>;

    /// What could overturn the finding that a change `succeeds`, or does not. The gravest is first.
    fn doubts(&self, change: &Change<'_, Self::Job>, succeeds: bool) -> Vec<Doubt<Self>>;

    /// The same cluster with so many empty hosts of each pool. They come after the real ones.
    fn with_hosts(&self, pools: &[(&Pool, u32)]) -> Self;

    /// The same cluster with the hosts that are in maintenance back in service, if there are any.
    fn after_maintenance(&self) -> Option<Self> {
        None
    }

    /// The changes to a job that might turn a no into a yes.
    fn adjustments<'a>(&'a self, _job: &'a Self::Job) -> Vec<Adjustment<'a, Self::Job>> {
        Vec::new()
    }

    /// A host that takes all of these jobs, and is otherwise like the cluster's own.
    fn host_for(&self, _jobs: &[&Self::Job]) -> Option<Pool> {
        None
    }

    /// A simulation of the cluster as it stands, with one task group for each of `groups`.
    fn simulation<'a>(
        &'a self,
        groups: &[&'a Self::Job],
        deadline: Deadline<'a>,
    ) -> Result<Self::Simulation<'a>>;
}

pub struct Doubt<S> {
    pub uncertainty: Uncertainty,
    /// The cluster as it is if the doubt comes true. `None` if there is no telling what that is.
    /// Its hosts and configs keep their ids.
    pub if_true: Option<S>,
    /// If the worst that it can do is to close some hosts, the most that those are. It spares a
    /// second count.
    pub hosts_at_stake: Option<u64>,
}

pub struct Usage {
    pub allocated: Resources,
    pub free: Resources,
}
