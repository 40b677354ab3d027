//! Aurora as a [`Scheduler`].

use std::borrow::Cow;
use std::sync::Arc;

use super::doubts::{Offers, Outlook, Undescribed};
use super::filter::{Assumptions, Filter, ResourceRequest};
use super::job::Job;
use super::resources::ResourceBag;
use super::simulation::AuroraSimulation;
use super::snapshot::{AgentFlags, Free, FreeColumns, Snapshot, Source, Trust};
use super::{adjustments, claims, diff, hints, inventory, preemption, virtual_hosts};
use crate::model::{
    Adjustment, Admission, Change, Claim, ClaimId, ConfigId, Deadline, Deploy, Diff, Doubt, Fit,
    FitOptions, HostId, Hosts, IdVec, JobKey, Pool, Progress, Resources, Result, Scheduler, Sla,
    Standing, Step, Task, Usage, Warning,
};

/// No agent starts more tasks than this between two reads of `/state`.
const MOST_UNSEEN_ON_AN_AGENT: u64 = 100;

#[derive(Clone)]
pub struct Aurora {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) assumptions: Assumptions,
    pub(super) outlook: Outlook,
}

impl Aurora {
    pub fn new(snapshot: Arc<Snapshot>, assumptions: Assumptions) -> Self {
        Self {
            snapshot,
            assumptions,
            outlook: Outlook::AT_FACE_VALUE,
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn trust(&self, source: Source) -> Trust {
        self.snapshot.trust(source, self.assumptions.now)
    }

    pub(super) fn filter<'a>(&'a self, job: &'a Job, deadline: Deadline<'a>) -> Filter<'a> {
        Filter::new(&self.snapshot, job, self.assumptions, deadline)
    }

    /// What is on offer, of the offers that count.
    pub(super) fn free(&self) -> Cow<'_, FreeColumns> {
        let snapshot = &self.snapshot;
        match self.outlook.offers {
            Offers::WithdrawnToo => {
                let mut free = snapshot.agents.free().clone();
                for (&agent, whole) in &snapshot.movement.withdrawn {
                    free.set(agent, whole.less(snapshot.held_on(agent)));
                }
                Cow::Owned(free)
            }
            Offers::All => Cow::Borrowed(snapshot.agents.free()),
            Offers::Held => Cow::Borrowed(snapshot.free_without_carried()),
            Offers::HeldAndBusy => {
                let knows_tasks = self.knows_tasks();
                let is_busy = |agent| {
                    knows_tasks && snapshot.agents.flags()[agent].contains(AgentFlags::HAS_TASKS)
                };
                let counts = |agent| snapshot.is_virtual(agent) || is_busy(agent);
                Cow::Owned(snapshot.free_without_carried().keeping(counts))
            }
        }
    }

    /// Of the room that an agent's listed tasks hold, how much would not come free: it is in the
    /// offer already, or the agent cannot be reached.
    pub(super) fn debt(&self, agent: HostId) -> Free {
        if self.snapshot.partitioned.contains(&agent) {
            let all = ResourceBag::from_fn(|_| u64::MAX);
            return Free::of_views(all, all);
        }
        let Some(growth) = self.snapshot.movement.growth.get(&agent) else {
            return Free::default();
        };
        let grown = if self.outlook.holds_back_all_growth {
            growth.at_most
        } else {
            growth.for_certain
        };
        Free::of_views(grown, grown)
    }

    /// Under an outlook that fears them: the agent of each instance of a job that may have launched
    /// since `/state` was read.
    pub(super) fn unseen_instances(&self, job: &Job) -> Vec<HostId> {
        let snapshot = &self.snapshot;
        if !(self.outlook.fears_launches && job.key.is_complete() && job.has_limits()) {
            return Vec::new();
        }
        let running = snapshot
            .details
            .tasks
            .configs_of_job(&job.key)
            .map(|config| &snapshot.configs()[config]);
        let sizes: Vec<_> = running
            .chain([job])
            .map(|config| config.resources)
            .collect();
        let mut agents = Vec::new();
        for (&agent, launched) in &snapshot.movement.launched {
            let fitting = |size: &ResourceBag| {
                size.present()
                    .map(|(resource, need)| launched[resource] / need)
                    .min()
            };
            // Even a small fall may hide one, if another task stopped at the same time.
            let most = sizes.iter().filter_map(fitting).fold(1, u64::max);
            agents.extend(std::iter::repeat_n(
                agent,
                most.min(MOST_UNSEEN_ON_AN_AGENT) as usize,
            ));
        }
        agents.sort_unstable();
        agents
    }
}

impl Scheduler for Aurora {
    type Job = Job;
    type Simulation<'a> = AuroraSimulation<'a>;

    fn hosts(&self) -> &Hosts {
        self.snapshot.hosts()
    }

    fn configs(&self) -> &IdVec<ConfigId, Job> {
        self.snapshot.configs()
    }

    fn tasks_on(&self, host: HostId) -> &[ConfigId] {
        self.snapshot.tasks_on(host)
    }

    fn tasks_of(&self, job: &JobKey) -> Vec<Task> {
        if self.outlook.trusts_tasks {
            self.snapshot.tasks_of(job)
        } else {
            Vec::new()
        }
    }

    fn knows_tasks(&self) -> bool {
        self.trust(Source::State) == Trust::Fresh
    }

    fn unlocated_hosts(&self) -> &[HostId] {
        match self.outlook.undescribed {
            Undescribed::Move => &self.snapshot.undescribed,
            Undescribed::Stay | Undescribed::Harmless => &[],
        }
    }

    fn review_job(&self, job: &Job) -> Result<Vec<Warning>> {
        hints::check_tier_and_executor(&self.snapshot, job)?;
        Ok(hints::about(&self.snapshot, job))
    }

    fn review_pool(&self, pool: &Pool) -> Result<()> {
        virtual_hosts::check(&self.snapshot, pool)
    }

    fn fit(&self, deploy: &Deploy<'_, Job>, options: FitOptions, deadline: Deadline<'_>) -> Fit {
        self.count(deploy, options, deadline)
    }

    fn admit(&self, change: &Change<'_, Job>) -> Vec<Admission> {
        self.admissions(change)
    }

    fn diff(&self, deploy: &Deploy<'_, Job>) -> Diff {
        self.diff_of(deploy)
    }

    fn next_step(&self, job: &Job, progress: Progress) -> Option<Step> {
        diff::next_step(job, &self.snapshot.policy, progress)
    }

    fn claims(&self) -> &IdVec<ClaimId, Claim<Job>> {
        self.snapshot
            .claims
            .get_or_init(|| claims::of(&self.snapshot))
    }

    fn pending_tasks(&self) -> Option<u64> {
        let is_fresh = self.trust(Source::PendingTasks) == Trust::Fresh;
        is_fresh.then(|| self.snapshot.details.pending_tasks())
    }

    fn needs(&self, job: &Job) -> Resources {
        ResourceRequest::of(&self.snapshot, job).needs.into()
    }

    fn may_evict(&self, job: &Job, victim: &Job) -> bool {
        preemption::may_evict(&self.snapshot, job, victim)
    }

    fn standing(&self, job: &JobKey, default: Option<Sla>) -> Standing {
        self.standing_of(job, default.unwrap_or_default())
    }

    fn priority(&self, job: &Job) -> i32 {
        job.priority
    }

    fn tier<'a>(&'a self, job: &'a Job) -> Option<&'a str> {
        Some(self.snapshot.details.tiers.name_of(job))
    }

    fn usage(&self, job: &Job) -> Option<Usage> {
        let is_known = self.knows_tasks() && self.trust(Source::Agents) == Trust::Fresh;
        is_known.then(|| {
            let filter = self.filter(job, Deadline::NONE);
            inventory::usage(&self.snapshot, |agent| filter.vetoes.allow(agent))
        })
    }

    fn doubts(&self, change: &Change<'_, Job>, succeeds: bool) -> Vec<Doubt<Self>> {
        self.doubts_about(change, succeeds)
    }

    fn with_hosts(&self, pools: &[(&Pool, u32)]) -> Self {
        if pools.is_empty() {
            return self.clone();
        }
        // The copy shares the claims, which must be those of the real hosts.
        self.claims();
        let snapshot = self.snapshot.extended(|agents| {
            for &(pool, count) in pools {
                virtual_hosts::add(agents, pool, count);
            }
        });
        Self {
            snapshot: Arc::new(snapshot),
            ..self.clone()
        }
    }

    fn after_maintenance(&self) -> Option<Self> {
        let assumptions = Assumptions {
            is_maintenance_over: true,
            ..self.assumptions
        };
        (!self.snapshot.maintenance.hosts.is_empty()).then(|| Self {
            assumptions,
            ..self.clone()
        })
    }

    fn adjustments<'a>(&'a self, job: &'a Job) -> Vec<Adjustment<'a, Job>> {
        adjustments::of(job, self.snapshot.details.tasks.count_of(&job.key) as u32)
    }

    fn host_for(&self, jobs: &[&Job]) -> Option<Pool> {
        virtual_hosts::host_for(self, jobs)
    }

    fn simulation<'a>(
        &'a self,
        groups: &[&'a Job],
        deadline: Deadline<'a>,
    ) -> Result<AuroraSimulation<'a>> {
        AuroraSimulation::new(self, groups, deadline)
    }
}
