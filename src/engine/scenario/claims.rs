//! Which claims compete with a question's own launches.
//!
//! One that can never use a host that ours could changes nothing, and is left out.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;

use super::{Scenario, is_among};
use crate::engine::launch::{Expiry, Launch, Origin};
use crate::model::{
    Claim, ClaimCounts, ClaimKind, Diff, GroupId, HostId, JobId, JobSpec, PerHost, Result,
    Scheduler, Simulation, Task,
};

/// A question's own launches, and after them the claims that they compete with.
pub struct Contest {
    pub launches: Vec<Launch>,
    /// The tasks of draining hosts. They are to be stopped before anything is launched.
    pub leaving: Vec<Task>,
    /// The claims that have no room unless we free some.
    pub waiting_for_ours: HashSet<GroupId>,
}

impl Contest {
    pub fn counts(&self) -> ClaimCounts {
        let mut counts = ClaimCounts::default();
        for launch in &self.launches {
            if let Origin::Claim(kind) = launch.origin {
                counts.add(kind, launch.diff.starts());
            }
        }
        counts
    }
}

/// A claim's launch, and the claim if it is one that the scheduler listed.
type Rival<'a, Job> = (Launch, Option<&'a Claim<Job>>);

impl<'a, S: Scheduler> Scenario<'a, S> {
    /// `own` are the launches without the hosts that are lost now. `None` if no claim competes.
    pub fn contest(&mut self, own: &[Launch]) -> Result<Option<Contest>> {
        if !self.counts_claims {
            return Ok(None);
        }
        let mut contest = Contest {
            launches: own.to_vec(),
            leaving: Vec::new(),
            waiting_for_ours: HashSet::default(),
        };
        let mut rivals = self.old_instances_without_place(own);
        for &(id, group) in &self.claim_groups {
            let claim = &self.scheduler.claims()[id];
            self.add_claim(claim, group, &mut contest, &mut rivals);
        }
        if rivals.is_empty() {
            return Ok(None);
        }

        self.keep_competing(rivals, &mut contest)?;
        Ok((contest.launches.len() > own.len()).then_some(contest))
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
            ClaimKind::Pending => {}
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

    /// Adds the rivals that could use one of our hosts once everything that is to stop has stopped.
    fn keep_competing(
        &mut self,
        rivals: Vec<Rival<'a, S::Job>>,
        contest: &mut Contest,
    ) -> Result<()> {
        let rivals_stops = rivals.iter().flat_map(|(rival, _)| rival.diff.stops());
        let own_stops = contest.launches.iter().flat_map(|own| own.diff.stops());
        let opened = own_stops
            .clone()
            .map(|task| task.host)
            .chain(self.vacated.iter().copied());
        let opened: Vec<HostId> = opened.unique().collect();

        let before = self.simulation.checkpoint();
        for task in own_stops
            .chain(rivals_stops)
            .chain(contest.leaving.iter().copied())
        {
            self.simulation.stop(task);
        }
        let simulation = &self.simulation;
        let own = &contest.launches;
        let own_jobs: HashSet<JobId> = own.iter().map(|own| simulation.job_of(own.group)).collect();
        let hosts = self.scheduler.hosts();
        let mut known: PerHost<Option<bool>> = vec![None; hosts.len()].into();
        let mut is_ours = |host| {
            let can_use =
                |own: &Launch| own.diff.starts() > 0 && simulation.room(own.group, host) > 0;
            *known[host].get_or_insert_with(|| own.iter().any(can_use))
        };

        let mut competing = Vec::new();
        let mut making_room = Vec::new();
        for (rival, claim) in rivals {
            self.deadline.check()?;
            let has_room = |&host: &HostId| simulation.room(rival.group, host) > 0;
            let competes = match claim {
                _ if rival.diff.starts() == 0 => false,
                _ if self.scheduler.has_affinity() => true,
                Some(claim) if !own_jobs.contains(&simulation.job_of(rival.group)) => {
                    let mut before_we_stop = claim.hosts.iter(hosts.len()).peekable();
                    if before_we_stop.peek().is_none() {
                        contest.waiting_for_ours.insert(rival.group);
                    }
                    let mut reachable = before_we_stop.chain(opened.iter().copied());
                    reachable.any(|host| is_ours(host) && has_room(&host))
                }
                // An instance of our own job can use up a limit from any host.
                _ => hosts.all().any(|host| has_room(&host)),
            };
            if competes {
                competing.push(rival);
            } else if rival.diff.stops().any(|task| is_ours(task.host)) {
                making_room.push(rival);
            }
        }
        self.simulation.rewind(before);
        // What an update frees can let a larger claim onto one of our hosts.
        if !competing.is_empty() {
            competing.extend(making_room);
        }
        contest.launches.extend(competing);
        Ok(())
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
