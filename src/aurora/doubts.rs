//! Where a snapshot may be wrong, and which findings that could overturn.

use super::Aurora;
use super::job::Job;
use super::snapshot::{Source, Trust};
use crate::model::{Change, Deploy, Doubt, HostId, JobKey, Scheduler, Uncertainty};

const UNLISTED: Uncertainty = Uncertainty::Unlisted(Source::Agents.path());

/// How a snapshot is read. A doubt is tested by asking again under another outlook.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    pub offers: Offers,
    /// If not, the listed tasks may be long gone, and have no room to give.
    pub trusts_tasks: bool,
    /// Whether all of an offer's growth is taken to be the room of tasks that are still listed.
    pub holds_back_all_growth: bool,
    pub undescribed: Undescribed,
}

/// Which offers count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offers {
    All,
    /// Not those that have vanished and are expected back.
    Held,
    /// Nor those of idle agents: only `/agents` shows a draining host that has no tasks.
    HeldAndBusy,
}

/// What becomes of the tasks on agents whose attributes are unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Undescribed {
    /// They stay, and may count against any value of a limit.
    Stay,
    /// Their agents are among those that are drained.
    Move,
    /// They stay, and are in no task's way.
    Harmless,
}

impl Outlook {
    pub const AT_FACE_VALUE: Self = Self {
        offers: Offers::All,
        trusts_tasks: true,
        holds_back_all_growth: true,
        undescribed: Undescribed::Stay,
    };
}

impl Aurora {
    pub(super) fn doubts_about(
        &self,
        change: &Change<'_, Job>,
        succeeds: bool,
    ) -> Vec<Doubt<Self>> {
        if let Some(source) = self.indispensable_source(change, succeeds) {
            return vec![Doubt {
                uncertainty: missing(source),
                if_true: None,
            }];
        }
        if succeeds {
            self.doubts_about_a_yes(change)
        } else {
            self.doubts_about_a_no(change)
        }
    }

    /// A source without which there is no telling how the cluster stands for this change.
    fn indispensable_source(&self, change: &Change<'_, Job>, succeeds: bool) -> Option<Source> {
        let for_a_deploy = change
            .deploys
            .iter()
            .find_map(|deploy| self.needed_by_deploy(deploy, succeeds));
        let moves_tasks =
            change.drains || !change.stops.is_empty() || (change.preempts && !succeeds);
        if for_a_deploy.is_some() || !moves_tasks {
            return for_a_deploy;
        }
        if !self.knows_tasks() {
            return Some(Source::State);
        }
        if !self.snapshot.details.knows_tiers() {
            return Some(Source::Tiers);
        }
        // An undescribed agent would give room to nobody that we know of.
        let stops_undescribed = || {
            change
                .stops
                .iter()
                .any(|job| self.runs_on(job, |agent| self.is_undescribed(agent)))
        };
        let counts_on_undescribed = !succeeds && (change.preempts || stops_undescribed());
        let is_page_at_fault = self.trust(Source::Agents) != Trust::Fresh;
        let has_undescribed = !self.snapshot.undescribed.is_empty();
        (has_undescribed && (is_page_at_fault || counts_on_undescribed)).then_some(Source::Agents)
    }

    fn needed_by_deploy(&self, deploy: &Deploy<'_, Job>, succeeds: bool) -> Option<Source> {
        let &Deploy { job, size } = deploy;
        if self.snapshot.details.known_tier(job).is_none() {
            return Some(Source::Tiers);
        }
        let is_named = job.key.is_complete();
        // Unseen instances could count against the job's limits, or give their room back.
        let needs_state = match self.trust(Source::State) {
            Trust::Fresh => false,
            Trust::Doubtful => job.has_limits() || (!succeeds && is_named && size.replaces()),
            Trust::Off => succeeds && is_named && job.has_limits(),
        };
        if needs_state {
            return Some(Source::State);
        }
        let depends_on_instances = !succeeds && (size.replaces() || job.has_limits());
        let needs_agents =
            depends_on_instances && self.runs_on(&job.key, |agent| self.is_undescribed(agent));
        needs_agents.then_some(Source::Agents)
    }

    /// Each outlook builds on the last, since the doubts could all come true at once.
    fn doubts_about_a_yes(&self, change: &Change<'_, Job>) -> Vec<Doubt<Self>> {
        let mut doubts = Vec::new();
        let mut outlook = self.outlook;
        if self.trust(Source::State) == Trust::Doubtful {
            outlook.trusts_tasks = false;
            doubts.push(self.doubt(missing(Source::State), outlook));
        }
        let mut outlooks = vec![outlook];
        if change.drains && !self.snapshot.undescribed.is_empty() {
            // Either may be the worse: tasks that move need room, and tasks that stay are in the
            // way.
            outlook.undescribed = Undescribed::Move;
            outlooks.push(outlook);
            doubts.push(self.doubt(UNLISTED, outlook));
        }
        let (offers, uncertainty) = if self.trust(Source::Agents) == Trust::Doubtful {
            (Offers::HeldAndBusy, missing(Source::Agents))
        } else if self.snapshot.carried_offers > 0 {
            (Offers::Held, Uncertainty::OffersInFlux)
        } else {
            return doubts;
        };
        for outlook in outlooks {
            doubts.push(self.doubt(uncertainty, Outlook { offers, ..outlook }));
        }
        doubts
    }

    /// Each outlook is brighter than the last.
    fn doubts_about_a_no(&self, change: &Change<'_, Job>) -> Vec<Doubt<Self>> {
        let mut doubts = Vec::new();
        let mut outlook = self.outlook;
        if change.drains && !self.snapshot.undescribed.is_empty() {
            outlook.undescribed = Undescribed::Harmless;
            doubts.push(self.doubt(UNLISTED, outlook));
        }
        if self.counts_on_uncertain_growth(change) {
            outlook.holds_back_all_growth = false;
            doubts.push(self.doubt(Uncertainty::Outdated(Source::State.path()), outlook));
        }
        doubts
    }

    /// Whether the change stops tasks on an agent whose offer may or may not have their room
    /// already.
    fn counts_on_uncertain_growth(&self, change: &Change<'_, Job>) -> bool {
        let growth = &self.snapshot.growth;
        if growth.is_empty() {
            return false;
        }
        let is_uncertain = |agent| {
            growth
                .get(&agent)
                .is_some_and(|growth| growth.at_most != growth.for_certain)
        };
        let updates = change
            .deploys
            .iter()
            .filter(|deploy| deploy.size.replaces());
        let mut leaving = updates.map(|deploy| &deploy.job.key).chain(change.stops);
        change.preempts || leaving.any(|job| self.runs_on(job, is_uncertain))
    }

    fn runs_on(&self, job: &JobKey, is_such_an_agent: impl Fn(HostId) -> bool) -> bool {
        self.snapshot
            .tasks_of(job)
            .iter()
            .any(|task| is_such_an_agent(task.host))
    }

    fn is_undescribed(&self, agent: HostId) -> bool {
        self.snapshot.agents.is_undescribed(agent)
    }

    fn doubt(&self, uncertainty: Uncertainty, outlook: Outlook) -> Doubt<Self> {
        Doubt {
            uncertainty,
            if_true: Some(Self {
                outlook,
                ..self.clone()
            }),
        }
    }
}

fn missing(source: Source) -> Uncertainty {
    Uncertainty::Missing(source.path())
}
