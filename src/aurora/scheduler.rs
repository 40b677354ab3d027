//! Aurora as a [`Scheduler`].

use std::borrow::Cow;
use std::sync::Arc;

use super::doubts::{Offers, Outlook, Undescribed};
use super::filter::{Assumptions, Filter};
use super::job::Job;
use super::simulation::AuroraSimulation;
use super::snapshot::{AgentFlags, Free, FreeColumns, Snapshot, Source, Trust};
use super::{hints, inventory, virtual_hosts};
use crate::model::{
    Admission, Change, Claims, ConfigId, Deadline, Deploy, Doubt, Fit, FitOptions, HostId, Hosts,
    IdVec, JobKey, Pool, Result, Scheduler, Task, Usage, Warning,
};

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

    /// Of the room that an agent's listed tasks hold, how much is in its offer already.
    pub(super) fn debt(&self, agent: HostId) -> Free {
        let Some(growth) = self.snapshot.growth.get(&agent) else {
            return Free::default();
        };
        let grown = if self.outlook.holds_back_all_growth {
            growth.at_most
        } else {
            growth.for_certain
        };
        Free::of_views(grown, grown)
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

    fn has_affinity(&self) -> bool {
        false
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

    fn claims(&self) -> Option<Claims> {
        let is_fresh = self.trust(Source::PendingTasks) == Trust::Fresh;
        is_fresh.then(|| Claims {
            pending: self.snapshot.details.pending_tasks(),
        })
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

    fn simulation<'a>(
        &'a self,
        groups: &[&'a Job],
        deadline: Deadline<'a>,
    ) -> Result<AuroraSimulation<'a>> {
        AuroraSimulation::new(self, groups, deadline)
    }
}
