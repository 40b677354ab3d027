//! The contests that a yes has to win.
//!
//! With no holds there is one, against the claims. But a hold may be released at any moment, so
//! nothing may count on room that it is yet to free: each that could free any is also left out.

use foldhash::HashSet;
use itertools::Itertools;

use super::contest::Rival;
use super::{Contest, Scenario, is_among};
use crate::engine::launch::{Launch, Origin};
use crate::model::{ClaimCounts, ClaimId, Diff, JobSpec, Result, Scheduler, Simulation, Task};

/// With more holds that could free room, only all and none of them are tried.
const MOST_HOLDS_COMBINED: usize = 3;

pub struct Contests {
    /// The first has every rival. None is without any.
    pub each: Vec<Contest>,
    /// Whether they cover every set of holds that may be released.
    pub are_complete: bool,
}

impl Contests {
    pub fn counts(&self) -> ClaimCounts {
        self.each
            .first()
            .map(|fullest| fullest.counts)
            .unwrap_or_default()
    }
}

impl<'a, S: Scheduler> Scenario<'a, S> {
    /// `own` are the launches without the hosts that are lost now.
    pub fn contests(&mut self, own: &[Launch]) -> Result<Contests> {
        let Some(fullest) = self.contest(own, self.counts_claims, &[])? else {
            return Ok(Contests {
                each: Vec::new(),
                are_complete: true,
            });
        };
        let holds = self.holds;
        let held = fullest
            .launches
            .iter()
            .filter_map(|launch| match launch.origin {
                Origin::Held { number, .. } => Some((launch, &holds[number])),
                _ => None,
            });
        let freeing = held
            .clone()
            .filter(|(launch, _)| self.may_free_room(launch));
        let freeing = freeing
            .map(|(_, held)| held.hold.id.as_str())
            .unique()
            .collect_vec();
        let are_complete = freeing.len() <= MOST_HOLDS_COMBINED;
        let releases = if are_complete {
            freeing.into_iter().powerset().collect_vec()
        } else {
            vec![Vec::new(), freeing]
        };

        // A hold must not count on a claim's room either, and one that ignores claims is protected
        // only without them.
        let is_claims_update =
            |launch: &Launch| matches!(launch.origin, Origin::Claim(_)) && launch.is_update();
        let claims_free_room = fullest.launches.iter().any(is_claims_update);
        let also_without_claims = self.counts_claims
            && held
                .clone()
                .any(|(_, held)| claims_free_room || !held.counts_claims);
        let choices = [self.counts_claims]
            .into_iter()
            .chain(also_without_claims.then_some(false));

        let mut each = vec![fullest];
        for (with_claims, released) in choices.cartesian_product(&releases).skip(1) {
            each.extend(self.contest(own, with_claims, released)?);
        }
        Ok(Contests { each, are_complete })
    }

    /// `None` if nothing competes. The `released` holds are left out.
    fn contest(
        &mut self,
        own: &[Launch],
        with_claims: bool,
        released: &[&str],
    ) -> Result<Option<Contest>> {
        let mut contest = Contest::without_rivals(own);
        let (mut rivals, covered) = self.held_rivals(with_claims, released);
        rivals.extend(self.copies_of_old_instances(own));
        if with_claims {
            rivals.extend(self.claimed_rivals(&mut contest, &covered));
        }
        if !self.dispensable.is_empty() {
            rivals.extend(self.dispensable_launches().map(|launch| (launch, None)));
        }
        if rivals.is_empty() {
            return Ok(None);
        }
        self.add_competing(rivals, &mut contest)?;
        Ok((contest.launches.len() > own.len()).then_some(contest))
    }

    /// Also returns the claims that they stand for.
    fn held_rivals(
        &self,
        with_claims: bool,
        released: &[&str],
    ) -> (Vec<Rival<'a, S::Job>>, HashSet<ClaimId>) {
        let mut rivals = Vec::new();
        let mut covered = HashSet::default();
        let mut jobs = HashSet::default();
        for (number, held) in self.holds.iter().enumerate() {
            if held.claim.diff.is_empty() || released.contains(&held.hold.id.as_str()) {
                continue;
            }
            // A job has a second hold while we have yet to see its first fulfilled. No task stops
            // twice.
            let mut diff = if jobs.insert(held.claim.job.key()) {
                held.claim.diff.clone()
            } else {
                Diff::adding(held.claim.diff.starts())
            };
            let is_gone = |task: &mut Task| {
                is_among(&self.lost, task.host) || self.stopped.contains(&task.config)
            };
            for old in &mut diff.old {
                old.task.take_if(is_gone);
            }
            let origin = Origin::Held {
                number,
                is_protected: held.counts_claims || !with_claims,
            };
            rivals.push((
                Launch::new(self.held_groups[number], origin, diff),
                Some(&held.claim),
            ));
            covered.extend(&held.covers);
        }
        (rivals, covered)
    }

    /// Whether an update removes an instance, shrinks one, or has to move one elsewhere.
    fn may_free_room(&self, launch: &Launch) -> bool {
        let diff = &launch.diff;
        if diff.replacements < diff.old.len() as u32 {
            return true;
        }
        let new = self.scheduler.needs(self.jobs[launch.group]);
        let shrinks = |config| {
            let old = self.scheduler.needs(&self.scheduler.configs()[config]);
            old.iter()
                .any(|(resource, amount)| new.get(resource) < amount)
        };
        let moves = |task: Task| !self.simulation.admits(launch.group, task.host);
        diff.stops().any(moves) || diff.stops().map(|task| task.config).unique().any(shrinks)
    }
}
