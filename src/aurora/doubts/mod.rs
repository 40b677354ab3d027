//! Where a snapshot may be wrong, and which findings that could overturn.

mod unproved;

use super::Aurora;
use super::job::Job;
use super::snapshot::{Source, Trust};
use crate::model::{Change, Deploy, Doubt, HostId, JobKey, Scheduler, Uncertainty, Unproved};

const UNLISTED: Uncertainty = Uncertainty::Unlisted(Source::Agents.path());

/// How a snapshot is read. A doubt is tested by asking again under another outlook.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    pub offers: Offers,
    /// If not, the listed tasks may be long gone, and have no room to give.
    pub trusts_tasks: bool,
    /// If not, an update may have to create all its instances before it stops any.
    pub trusts_ids: bool,
    /// Whether what has launched unseen is taken to be of the job that is asked about.
    pub fears_launches: bool,
    /// Whether all of an offer's growth is taken to be the room of tasks that are still listed.
    pub holds_back_all_growth: bool,
    pub undescribed: Undescribed,
}

/// Which offers count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offers {
    /// Even those that have vanished early, as one does that is returned to be merged.
    WithdrawnToo,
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
        trusts_ids: true,
        fears_launches: false,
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
            return vec![beyond_telling(missing(source))];
        }
        if succeeds {
            self.doubts_about_a_yes(change)
        } else {
            self.doubts_about_a_no(change)
        }
    }

    /// A source without which there is no telling how the cluster stands for this change.
    fn indispensable_source(&self, change: &Change<'_, Job>, succeeds: bool) -> Option<Source> {
        if !self.snapshot.details.has_read(Source::Flags) {
            return Some(Source::Flags);
        }
        if succeeds && change.rigour.counts_claims && self.trust(Source::Updates) == Trust::Doubtful
        {
            return Some(Source::Updates);
        }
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
        if !self.snapshot.details.has_read(Source::Tiers) {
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
        let mut doubts = Vec::from_iter(self.unseen_claims(change));
        let mut outlook = self.outlook;
        if self.trust(Source::State) == Trust::Doubtful {
            outlook.trusts_tasks = false;
            doubts.push(self.doubt(missing(Source::State), outlook));
        } else if let Some(uncertainty) = self.unknown_ids(change) {
            outlook.trusts_ids = false;
            doubts.push(self.doubt(uncertainty, outlook));
        }

        let mut outlooks = vec![outlook];
        if change.drains && !self.snapshot.undescribed.is_empty() {
            // Either may be the worse: tasks that move need room, and tasks that stay are in the
            // way.
            let moving = Outlook {
                undescribed: Undescribed::Move,
                ..outlook
            };
            outlooks.push(moving);
            doubts.push(self.doubt(UNLISTED, moving));
        }

        if let Some((offers, uncertainty, hosts)) = self.doubtful_offers() {
            // The count of hosts covers the outlook only if they are all that it changes.
            let hosts_at_stake = hosts.filter(|_| outlook.trusts_tasks && outlook.trusts_ids);
            for outlook in outlooks {
                doubts.push(Doubt {
                    hosts_at_stake,
                    ..self.doubt(uncertainty, Outlook { offers, ..outlook })
                });
            }
            outlook.offers = offers;
        }
        doubts.extend(self.doubts_about_a_proof(change, outlook));
        doubts
    }

    /// The offers that can be counted on, if not all can; why; and how many are left out, if that
    /// is known.
    fn doubtful_offers(&self) -> Option<(Offers, Uncertainty, Option<u64>)> {
        if self.trust(Source::Agents) == Trust::Doubtful {
            return Some((Offers::HeldAndBusy, missing(Source::Agents), None));
        }
        let carried = self.snapshot.carried_offers;
        (carried > 0).then_some((Offers::Held, Uncertainty::OffersInFlux, Some(carried)))
    }

    /// Pending tasks of which only `/pendingtasks` tells, and which could need anything.
    fn unseen_claims(&self, change: &Change<'_, Job>) -> Option<Doubt<Self>> {
        if !change.rigour.counts_claims {
            return None;
        }
        let listed = self.pending_tasks();
        let (uncertainty, tasks) = match self.trust(Source::Instances) {
            Trust::Doubtful => (missing(Source::Instances), listed),
            Trust::Fresh | Trust::Off => {
                let known = self.snapshot.details.instances.unsettled.pending_tasks();
                (
                    Uncertainty::Unproved(Unproved::UnseenClaims),
                    Some(listed?.saturating_sub(known)),
                )
            }
        };
        (tasks != Some(0)).then(|| Doubt {
            hosts_at_stake: tasks,
            ..beyond_telling(uncertainty)
        })
    }

    /// Why the ids of a job that is updated are not known, although the scheduler shows them.
    fn unknown_ids(&self, change: &Change<'_, Job>) -> Option<Uncertainty> {
        let uncertainty = match self.trust(Source::Instances) {
            Trust::Off => return None,
            Trust::Doubtful => missing(Source::Instances),
            Trust::Fresh => Uncertainty::Unmatched(Source::Instances.path()),
        };
        let is_unknown = |job: &Job| {
            let may_run = self.trust(Source::Instances) == Trust::Fresh || self.is_running(job);
            may_run && self.instances_of(job).is_none()
        };
        updates(change).any(is_unknown).then_some(uncertainty)
    }

    pub(super) fn is_running(&self, job: &Job) -> bool {
        self.snapshot.details.tasks.count_of(&job.key) > 0
    }

    /// Each outlook is brighter than the last.
    fn doubts_about_a_no(&self, change: &Change<'_, Job>) -> Vec<Doubt<Self>> {
        // The update may well leave some instances as they are.
        let mut doubts = Vec::from_iter(self.unknown_ids(change).map(beyond_telling));
        let mut outlook = self.outlook;
        if change.drains && !self.snapshot.undescribed.is_empty() {
            outlook.undescribed = Undescribed::Harmless;
            doubts.push(self.doubt(UNLISTED, outlook));
        }
        if self.counts_on_uncertain_growth(change) {
            outlook.holds_back_all_growth = false;
            doubts.push(self.doubt(Uncertainty::Outdated(Source::State.path()), outlook));
        }
        if !self.snapshot.movement.withdrawn.is_empty() {
            outlook.offers = Offers::WithdrawnToo;
            doubts.push(self.doubt(Uncertainty::OffersWithdrawn, outlook));
        }
        doubts
    }

    /// Whether the change stops tasks on an agent whose offer may or may not have their room
    /// already.
    fn counts_on_uncertain_growth(&self, change: &Change<'_, Job>) -> bool {
        let growth = &self.snapshot.movement.growth;
        if growth.is_empty() {
            return false;
        }
        let is_uncertain = |agent| {
            growth
                .get(&agent)
                .is_some_and(|growth| growth.at_most != growth.for_certain)
        };
        let mut leaving = updates(change).map(|job| &job.key).chain(change.stops);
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
            hosts_at_stake: None,
        }
    }
}

fn missing(source: Source) -> Uncertainty {
    Uncertainty::Missing(source.path())
}

fn beyond_telling(uncertainty: Uncertainty) -> Doubt<Aurora> {
    Doubt {
        uncertainty,
        if_true: None,
        hosts_at_stake: None,
    }
}

/// The jobs that are deployed in place of whatever runs under their key.
fn updates<'a>(change: &Change<'a, Job>) -> impl Iterator<Item = &'a Job> {
    let replacing = change
        .deploys
        .iter()
        .filter(|deploy| deploy.size.replaces());
    replacing
        .map(|deploy| deploy.job)
        .filter(|job| job.key.is_complete())
}
