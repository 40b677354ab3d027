//! What an evacuation comes to.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Detail, MOST_STRANDED_GROUPS_EXPLAINED, Obstruction};
use crate::engine::decide::Finding;
use crate::engine::launch::{Launch, Origin};
use crate::engine::rollout::Rollout;
use crate::model::{
    Capacity, Cause, ClaimCounts, Diff, GroupId, HostId, Hosts, Placement, Result, Scheduler,
    Simulation, Stall,
};

#[derive(Default)]
pub struct Evacuation {
    /// In the worst order. Those of the deploys come first.
    pub groups: Vec<GroupOutcome>,
    pub orders_tried: u32,
    pub orders_succeeded: u32,
    /// The groups that can wait for ever when all are launched side by side.
    pub stuck: Vec<GroupId>,
    /// For a deploy that succeeds, how many of its spare instances find no place.
    pub spare_missing: Vec<(GroupId, u64)>,
    /// For a success: whether every order is covered.
    pub is_proved: bool,
    pub claims: ClaimCounts,
    /// For a failure that takes claims or holds to come about.
    pub obstruction: Option<Obstruction>,
    /// If only some orders succeed: a sequence of the groups that does, whichever hosts each takes.
    pub safe_sequence: Option<SafeSequence>,
}

pub struct SafeSequence {
    pub groups: Vec<GroupId>,
    pub is_proved: bool,
}

#[derive(Clone)]
pub struct GroupOutcome {
    pub group: GroupId,
    pub origin: Origin,
    pub wanted: u32,
    pub shortfall: u64,
    pub stall: Option<Stall>,
    /// Whether the scheduler's own count was made, and is exact.
    pub is_exact: bool,
    /// What stops the next task. With [`Detail::Reasons`], for deploys and the most stranded
    /// groups.
    pub capacity: Option<Capacity>,
    /// Where its tasks went, with [`Detail::Reasons`]. A host may be listed twice.
    pub hosts: Vec<(HostId, u32)>,
}

impl GroupOutcome {
    pub(super) fn new(launch: &Launch, shortfall: u32) -> Self {
        Self {
            group: launch.group,
            origin: launch.origin,
            wanted: launch.diff.starts(),
            shortfall: shortfall.into(),
            stall: None,
            is_exact: false,
            capacity: None,
            hosts: Vec::new(),
        }
    }

    pub fn placement(&self, hosts: &Hosts) -> Vec<Placement> {
        let mut by_host = BTreeMap::new();
        for &(host, count) in &self.hosts {
            *by_host.entry(host).or_default() += count;
        }
        by_host
            .into_iter()
            .map(|(host, count)| Placement::on(hosts, host, count))
            .collect()
    }
}

impl Evacuation {
    pub(super) fn proved(own: &[Launch]) -> Self {
        Self {
            groups: own
                .iter()
                .map(|launch| GroupOutcome::new(launch, 0))
                .collect(),
            is_proved: true,
            ..Self::default()
        }
    }

    pub fn failure(&self) -> Option<Cause> {
        if self.groups.iter().any(|group| group.shortfall > 0) {
            return Some(Cause::Capacity);
        }
        if !self.stuck.is_empty() || self.groups.iter().any(|group| group.stall.is_some()) {
            return Some(Cause::Stall);
        }
        let endangers_a_hold = self
            .obstruction
            .iter()
            .any(|obstruction| !obstruction.endangered.is_empty());
        (endangers_a_hold || !self.spare_missing.is_empty()).then_some(Cause::Capacity)
    }

    pub fn finding(&self) -> Finding {
        Finding::new(self.failure(), self.is_proved)
    }

    /// How many of the pending instances that a deploy leaves as they are find no place.
    pub fn left_pending(&self, deploy: usize) -> u64 {
        let is_its_own = |group: &&GroupOutcome| group.origin == Origin::LeftPending(deploy);
        self.groups
            .iter()
            .filter(is_its_own)
            .map(|group| group.shortfall)
            .sum()
    }

    /// The scheduler's own count explains best, for each group that is stuck as it had suspected.
    pub(super) fn confirm_stalls(&mut self, suspected: Vec<Option<Stall>>) {
        for (outcome, stall) in self.groups.iter_mut().zip(suspected) {
            if stall.is_some() && self.stuck.contains(&outcome.group) {
                self.stuck.retain(|&group| group != outcome.group);
                outcome.stall = stall;
            }
        }
    }

    /// Takes the end of a rollout for the worst order. `is_stall` tells, for a launch that has not
    /// finished, whether that is a stall or a lack of room.
    pub(super) fn end_with<S: Scheduler>(
        &mut self,
        rollout: &Rollout<'_, '_, S>,
        is_stall: impl Fn(&Launch) -> bool,
        detail: Detail,
    ) -> Result<()> {
        let own = 0..self.groups.len();
        let unfinished = own
            .filter(|&launch| rollout.is_unfinished(launch))
            .collect_vec();
        if !unfinished.is_empty()
            && unfinished
                .iter()
                .all(|&launch| is_stall(&rollout.launches[launch]))
        {
            // The end state that was found before has room, and stays the one to show.
            self.stuck = unfinished
                .iter()
                .map(|&launch| rollout.group(launch))
                .collect();
            return Ok(());
        }

        let mut hosts = vec![Vec::new(); rollout.launches.len()];
        for step in &rollout.moves {
            hosts[step.launch].push((step.host, step.count));
        }

        let mut explained = 0;
        for ((number, outcome), hosts) in self.groups.iter_mut().enumerate().zip(hosts) {
            if !rollout.launches[number].is_required() {
                continue;
            }
            outcome.stall = None;
            outcome.shortfall = rollout.unplaced(number).into();
            outcome.hosts = hosts;
            if outcome.shortfall > 0
                && detail == Detail::Reasons
                && explained < MOST_STRANDED_GROUPS_EXPLAINED
            {
                rollout.scenario.deadline.check()?;
                let fit = rollout
                    .simulation()
                    .fit(outcome.group, &Diff::adding(u32::MAX));
                outcome.capacity = Some(fit.end);
                explained += 1;
            }
        }
        Ok(())
    }
}
