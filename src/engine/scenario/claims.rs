//! The scheduler's claims, as launches that may compete with a question's own.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use super::contest::Rival;
use super::{Contest, Scenario, is_among};
use crate::engine::launch::{Expiry, Launch, Origin};
use crate::model::{Claim, ClaimId, ClaimKind, Diff, GroupId, JobSpec, Scheduler, Task};

impl<'a, S: Scheduler> Scenario<'a, S> {
    /// All but those that are `covered` by a hold. `contest` has only our own launches so far.
    pub(super) fn claimed_rivals(
        &self,
        contest: &mut Contest,
        covered: &HashSet<ClaimId>,
    ) -> Vec<Rival<'a, S::Job>> {
        let mut rivals = self.old_instances_without_place(&contest.launches);
        for &(id, group) in self
            .claim_groups
            .iter()
            .filter(|(id, _)| !covered.contains(id))
        {
            self.add_claim(&self.scheduler.claims()[id], group, contest, &mut rivals);
        }
        rivals
    }

    /// The old instances that our own updates create first. They are no claims, and always count.
    pub(super) fn copies_of_old_instances(&self, own: &[Launch]) -> Vec<Rival<'a, S::Job>> {
        let mut rivals = Vec::new();
        for (update, deploy) in self.deploys.iter().enumerate() {
            let numbered = (0..).zip(&deploy.diff.old);
            let copies = numbered.filter_map(|(turn, old)| Some((old.copy_of?, turn)));
            for (config, of_config) in &copies.chunk_by(|&(config, _)| config) {
                let turns = of_config.map(|(_, turn)| turn).collect();
                let rival = |group| {
                    (
                        expiring(group, ClaimKind::Pending, own, update, turns),
                        None,
                    )
                };
                rivals.extend(self.group_of_config(config).map(rival));
            }
        }
        rivals
    }

    /// An update's old instances that are pending, or were on a lost host, want room until their
    /// turn.
    fn old_instances_without_place(&self, own: &[Launch]) -> Vec<Rival<'a, S::Job>> {
        let mut rivals = Vec::new();
        for (update, deploy) in self.deploys.iter().enumerate() {
            let mut turns = BTreeMap::<_, Vec<u32>>::new();
            for (turn, old) in (0..).zip(&own[update].diff.old) {
                let source = match (old.task, old.claim) {
                    (Some(_), _) => None,
                    (None, Some(claim)) => Some(ClaimKind::Pending).zip(self.group_of(claim)),
                    (None, None) => {
                        let lost = deploy.diff.old[turn as usize].task;
                        let group = lost.and_then(|task| self.movable.get(&task.config));
                        Some(ClaimKind::Draining).zip(group.copied())
                    }
                };
                if let Some(source) = source {
                    turns.entry(source).or_default().push(turn);
                }
            }
            for ((kind, group), turns) in turns {
                rivals.push((expiring(group, kind, own, update, turns), None));
            }
        }
        rivals
    }

    fn add_claim(
        &self,
        claim: &'a Claim<S::Job>,
        group: GroupId,
        contest: &mut Contest,
        rivals: &mut Vec<Rival<'a, S::Job>>,
    ) {
        let update = self.replaced_jobs.get(claim.job.key()).copied();
        let mut diff = claim.diff.clone();
        match claim.kind {
            // The deploy's own diff accounts for these.
            ClaimKind::Pending | ClaimKind::Update if update.is_some() => return,
            ClaimKind::Pending | ClaimKind::Held => {}
            ClaimKind::Update => {
                for old in &mut diff.old {
                    old.task.take_if(|task| is_among(&self.lost, task.host));
                }
            }
            ClaimKind::Draining => {
                // Those on lost hosts have been stopped, and are among our own.
                let mut leaving = claim.leaving.clone();
                leaving.retain(|task| !is_among(&self.lost, task.host));
                contest.leaving.extend(&leaving);
                diff = Diff::adding(leaving.len() as u32);

                if let Some(update) = update {
                    let turns = take_from(&mut contest.launches[update].diff, &leaving);
                    diff.creates -= turns.len() as u32;
                    if !turns.is_empty() {
                        let rival = expiring(group, claim.kind, &contest.launches, update, turns);
                        rivals.push((rival, None));
                    }
                }
            }
        }
        if !diff.is_empty() {
            let launch = Launch::new(group, Origin::Claim(claim.kind), diff);
            rivals.push((launch, Some(claim)));
        }
    }
}

fn expiring(
    group: GroupId,
    kind: ClaimKind,
    own: &[Launch],
    update: usize,
    mut turns: Vec<u32>,
) -> Launch {
    let diff = Diff::adding(turns.len() as u32);
    // Where the order is unknown, their turns may come last.
    if !own[update].diff.is_ordered {
        let end = own[update].diff.old.len() as u32;
        turns = (end - diff.creates..end).collect();
    }
    Launch {
        expiry: Some(Expiry { update, turns }),
        ..Launch::new(group, Origin::Claim(kind), diff)
    }
}

/// Takes their places from those of a diff's old instances that are `leaving`, and returns their
/// turns.
fn take_from(diff: &mut Diff, leaving: &[Task]) -> Vec<u32> {
    let mut unmatched = leaving.iter().copied().counts();
    let mut turns = Vec::new();
    for (turn, old) in (0..).zip(&mut diff.old) {
        if let Some(count @ 1..) = old.task.and_then(|task| unmatched.get_mut(&task)) {
            *count -= 1;
            old.task = None;
            turns.push(turn);
        }
    }
    turns
}
