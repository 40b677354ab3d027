//! Limit constraints: an instance counts against every value that its agent has.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use itertools::Itertools;

use crate::aurora::job::{Job, MAX_CONSTRAINTS, Test};
use crate::aurora::snapshot::Snapshot;
use crate::model::{Column, HostId, Limit};

/// The job's limits, finest first. Of two on one attribute the smaller holds.
pub(super) fn of<'a>(snapshot: &'a Snapshot, job: &'a Job) -> Vec<Limit<'a>> {
    let mut limits = Vec::new();
    for constraint in &job.constraints {
        if let (Test::Limit(most), Some(attribute)) = (
            &constraint.test,
            snapshot.agents.hosts.attribute(&constraint.name),
        ) {
            let most = u32::try_from(*most).unwrap_or(0);
            limits.push(Limit {
                name: &constraint.name,
                column: snapshot.agents.hosts.column(attribute),
                most,
            });
        }
    }
    limits.sort_by_key(|limit| {
        (
            !limit.column.is_unique(),
            Reverse(limit.column.lacking()),
            limit.name,
            limit.most,
        )
    });
    limits.dedup_by_key(|limit| limit.name);
    limits.truncate(MAX_CONSTRAINTS);
    limits
}

/// The most values that one instance can count against, leaving out those that no two agents share.
/// Limits can cross only if it is more than one.
pub fn reach<'a>(columns: impl IntoIterator<Item = &'a Column>) -> u64 {
    columns
        .into_iter()
        .filter(|column| !column.is_unique())
        .map(|column| column.width() as u64)
        .sum()
}

/// Whether, among `agents`, each has one value of each limit, and each value lies within one of the
/// next limit's.
pub fn nest(limits: &[Limit<'_>], agents: impl Iterator<Item = HostId> + Clone) -> bool {
    let has_one_value_each = |limit: &Limit<'_>| {
        limit.column.width() <= 1
            || agents
                .clone()
                .all(|agent| limit.column.values_of(agent).len() <= 1)
    };
    if !limits.iter().all(has_one_value_each) {
        return false;
    }
    limits.iter().enumerate().all(|(number, finer)| {
        // Nesting carries over from one limit to the next, except through agents that lack the one
        // between.
        let coarser = limits[number + 1..].iter();
        let mut to_check = coarser.take_while_inclusive(|limit| !limit.column.is_complete());
        to_check.all(|coarser| lies_within(finer.column, coarser.column, agents.clone()))
    })
}

fn lies_within(finer: &Column, coarser: &Column, mut agents: impl Iterator<Item = HostId>) -> bool {
    if finer.is_unique() {
        return true;
    }
    let mut parents = vec![None; finer.class_count()];
    agents.all(|agent| {
        let class = finer.classes[agent];
        let parent = coarser.classes[agent];
        class == finer.lacking() || *parents[class as usize].get_or_insert(parent) == parent
    })
}

/// One job's instances by value, for placing them one at a time. Sparse, since a plan keeps one for
/// every job.
#[derive(Default)]
pub struct Tally(foldhash::HashMap<u64, u32>);

/// The attribute and the value as one word, which hashes and compares in one step.
fn key(limit: &Limit<'_>, value: u32) -> u64 {
    u64::from(limit.column.number()) << 32 | u64::from(value)
}

impl Tally {
    pub fn count(&self, limit: &Limit<'_>, value: u32) -> u32 {
        self.0.get(&key(limit, value)).copied().unwrap_or(0)
    }

    /// How many more instances `limits` allow on an agent.
    #[inline]
    pub fn allows(&self, limits: &[Limit<'_>], agent: HostId) -> u32 {
        let mut allowed = u32::MAX;
        for limit in limits.iter().rev() {
            for &value in limit.column.values_of(agent) {
                allowed = allowed.min(limit.most.saturating_sub(self.count(limit, value)));
                if allowed == 0 {
                    return 0;
                }
            }
        }
        allowed
    }

    pub fn add(&mut self, limits: &[Limit<'_>], agent: HostId, instances: i32) {
        for limit in limits {
            for &value in limit.column.values_of(agent) {
                match self.0.entry(key(limit, value)) {
                    Entry::Occupied(mut count) => {
                        match count.get().saturating_add_signed(instances) {
                            0 => _ = count.remove(),
                            sum => *count.get_mut() = sum,
                        }
                    }
                    Entry::Vacant(none) if instances > 0 => _ = none.insert(instances as u32),
                    Entry::Vacant(_) => {}
                }
            }
        }
    }
}
