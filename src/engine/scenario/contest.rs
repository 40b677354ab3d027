//! A question's own launches, with the claims and holds that they compete with.
//!
//! One that can never use a host that ours could changes nothing, and is left out. A hold that does
//! compete has to finish too, so whatever competes with that comes along.

use foldhash::HashSet;
use itertools::Itertools;

use super::Scenario;
use crate::engine::launch::{Launch, Origin};
use crate::model::{
    Claim, ClaimCounts, GroupId, HostId, JobId, PerHost, Result, Scheduler, Simulation, Task,
};

#[derive(Clone)]
pub struct Contest {
    /// Our own come first.
    pub launches: Vec<Launch>,
    /// The tasks that are to be stopped before anything is launched, such as those of draining
    /// hosts.
    pub leaving: Vec<Task>,
    /// The claims that have no room unless we free some.
    pub waiting_for_ours: HashSet<GroupId>,
    /// Of those that compete with our own.
    pub counts: ClaimCounts,
}

/// A launch that may compete, and the claim that it comes from, if one was listed.
pub(super) type Rival<'a, Job> = (Launch, Option<&'a Claim<Job>>);

impl Contest {
    pub fn without_rivals(own: &[Launch]) -> Self {
        Self {
            launches: own.to_vec(),
            leaving: Vec::new(),
            waiting_for_ours: HashSet::default(),
            counts: ClaimCounts::default(),
        }
    }
}

impl<'a, S: Scheduler> Scenario<'a, S> {
    /// Adds those of `rivals` that compete, once everything that is to stop has stopped.
    pub(super) fn add_competing(
        &mut self,
        mut rivals: Vec<Rival<'a, S::Job>>,
        contest: &mut Contest,
    ) -> Result<()> {
        let all = contest
            .launches
            .iter()
            .chain(rivals.iter().map(|(rival, _)| rival));
        // A listed claim's own hosts allow only for what the scheduler's other claims free.
        let unforeseen = all
            .clone()
            .filter(|launch| !matches!(launch.origin, Origin::Claim(_)));
        let opened = unforeseen
            .flat_map(|launch| launch.diff.stops())
            .map(|task| task.host);
        let opened = opened
            .chain(self.vacated.iter().copied())
            .unique()
            .collect_vec();

        let before = self.simulation.checkpoint();
        for task in all
            .flat_map(|launch| launch.diff.stops())
            .chain(contest.leaving.iter().copied())
        {
            self.simulation.stop(task);
        }
        let direct = self.take_competing(&mut rivals, &contest.launches, &opened)?;
        let protected = direct
            .iter()
            .map(|(rival, _)| rival)
            .filter(|rival| rival.is_required());
        let remote =
            self.take_competing(&mut rivals, &protected.cloned().collect_vec(), &opened)?;
        self.simulation.rewind(before);

        for (rival, claim) in direct {
            if let Some(kind) = rival.claim_kind() {
                contest.counts.add(kind, rival.diff.starts());
            }
            let hosts = self.scheduler.hosts().len();
            let has_no_room = claim.is_some_and(|claim| claim.hosts.iter(hosts).next().is_none());
            if has_no_room && matches!(rival.origin, Origin::Claim(_)) {
                contest.waiting_for_ours.insert(rival.group);
            }
            contest.launches.push(rival);
        }
        for (mut rival, _) in remote {
            rival.unprotect();
            contest.launches.push(rival);
        }
        Ok(())
    }

    /// Takes the rivals that bear on a host that one of `ours` could use.
    fn take_competing(
        &self,
        rivals: &mut Vec<Rival<'a, S::Job>>,
        ours: &[Launch],
        opened: &[HostId],
    ) -> Result<Vec<Rival<'a, S::Job>>> {
        let simulation = &self.simulation;
        let hosts = self.scheduler.hosts();
        let our_jobs: HashSet<JobId> = ours
            .iter()
            .map(|own| simulation.job_of(own.group))
            .collect();
        let mut known: PerHost<Option<bool>> = vec![None; hosts.len()].into();
        // With affinity, a host that refuses now may not later.
        let may_take = |group, host| {
            if simulation.has_affinity(group) {
                simulation.potential(group, host) > 0
            } else {
                simulation.room(group, host) > 0
            }
        };
        let depends = |launch: &Launch, other: &Launch| {
            simulation.has_affinity(launch.group)
                && simulation.depends_on(launch.group, other.group)
        };
        let mut is_ours = |host| {
            let can_use = |own: &Launch| own.diff.starts() > 0 && may_take(own.group, host);
            *known[host].get_or_insert_with(|| ours.iter().any(can_use))
        };

        // A gang is kept within a few hosts, which are far quicker to go through than a claim's.
        let candidates: Option<Vec<_>> = ours
            .iter()
            .map(|own| simulation.candidates(own.group))
            .collect();
        let candidates =
            candidates.map(|each| each.into_iter().flatten().copied().unique().collect_vec());

        let competes = |(rival, claim): &mut Rival<'a, S::Job>| {
            let needs_evictions = matches!(rival.origin, Origin::Held { number, .. } if self.holds[number].needs_evictions);
            let has_room = |host: HostId| {
                may_take(rival.group, host)
                    || (needs_evictions && simulation.admits(rival.group, host))
            };
            match claim {
                _ if self.deadline.has_passed() => false,
                _ if ours.iter().any(|own| depends(own, rival)) => true,
                _ if rival.diff.starts() == 0 => false,
                _ if rival.is_required() && ours.iter().any(|own| depends(rival, own)) => true,
                Some(claim)
                    if rival.is_required()
                        && self.lost.iter().any(|&host| claim.hosts.contains(host)) =>
                {
                    true
                }
                _ if ours.is_empty() => false,
                Some(claim) if !our_jobs.contains(&simulation.job_of(rival.group)) => {
                    let is_shared = |host| is_ours(host) && has_room(host);
                    match &candidates {
                        Some(few) => few.iter().copied().any(is_shared),
                        None => claim
                            .hosts
                            .iter(hosts.len())
                            .chain(opened.iter().copied())
                            .any(is_shared),
                    }
                }
                // An instance of our own job can use up a limit from any host.
                _ => rival.is_required() || hosts.all().any(has_room),
            }
        };
        let mut competing = rivals.extract_if(.., competes).collect_vec();
        self.deadline.check()?;

        // A rival with affinity may get to our hosts only by way of another.
        let mut checked = 0;
        while let Some((launch, _)) = competing.get(checked) {
            if simulation.has_affinity(launch.group) {
                self.deadline.check()?;
                let opens_the_way = |(other, _): &mut Rival<'a, S::Job>| depends(launch, other);
                let helpers = rivals.extract_if(.., opens_the_way).collect_vec();
                competing.extend(helpers);
            }
            checked += 1;
        }

        // What an update frees can let a larger claim onto one of our hosts.
        if !competing.is_empty() {
            let makes_room = |(rival, _): &mut Rival<'a, S::Job>| {
                rival.diff.stops().any(|task| is_ours(task.host))
            };
            competing.extend(rivals.extract_if(.., makes_room));
        }
        Ok(competing)
    }
}
