//! The count for one deploy: what fits now, what fits in the end, and whether it gets there.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::ClusterSimulation;
use super::books::Who;
use super::group::Veto;
use crate::kubernetes::filter::Test;
use crate::model::resource::exact;
use crate::model::{
    Diff, Fit, GroupId, HostId, JobSpec, Placement, Resources, Scheduler, Simulation, Task,
};

impl ClusterSimulation<'_> {
    /// `victims` have been evicted already, though they may not all be.
    pub(super) fn check_deploy(&self, id: GroupId, diff: &Diff, victims: &[Task]) -> Fit {
        let group = &self.groups[id];
        let starts = u64::from(diff.starts());
        let count = self.count(id, victims);
        let (now, is_exact_now) = count.capacity();
        let (end, is_exact) = match diff.stops().next() {
            None => (now.clone(), is_exact_now),
            Some(_) => self.trying(|| {
                self.stop_all(diff.stops());
                self.count(id, victims).capacity()
            }),
        };

        let mut fit = Fit {
            running: self.cluster.running(group.workload.key()),
            needs: self.cluster.needs(group.workload),
            shortfall: starts.saturating_sub(end.guaranteed),
            // A rollout is measured against its old pods, and may end where no fresh start could.
            is_exact: is_exact && !self.is_steered_by(id, diff.stops()),
            open_hosts: count.open_nodes(),
            now,
            end,
            ..Fit::default()
        };
        if fit.shortfall == 0 && !diff.old.is_empty() {
            fit.stall = self.find_stall(id, diff, victims, (fit.now.guaranteed, is_exact_now));
            fit.is_exact = fit.stall.as_ref().is_none_or(|stall| !stall.is_suspected);
        } else if fit.shortfall == 0 {
            fit.spare_hosts = count.spare_nodes(starts);
        }
        fit
    }

    /// Whether any of these pods counts in a spread or an affinity of the group.
    pub(super) fn is_steered_by(&self, id: GroupId, tasks: impl Iterator<Item = Task>) -> bool {
        let books = self.books.borrow();
        let mut rules = tasks
            .map(|task| task.config)
            .dedup()
            .flat_map(|config| self.rules_that_count(config));
        rules.any(|&number| {
            self.groups[id].rules.contains(&number)
                && matches!(books.rules[number].test, Test::Spread { .. } | Test::Near)
        })
    }

    /// One valid placement of a deploy's pods, or of those that fit.
    pub fn placement(&self, id: GroupId, diff: &Diff, wanted: u64) -> Vec<Placement> {
        let hosts = self.cluster.hosts();
        // In a random order, so that a spread's turn comes round quickly.
        let mut nodes = hosts.all().collect_vec();
        fastrand::Rng::with_seed(0).shuffle(&mut nodes);
        let mut by_node = BTreeMap::<HostId, u32>::new();
        self.trying(|| {
            self.stop_all(diff.stops());
            let mut left = wanted;
            let mut before = u64::MAX;
            while left > 0 && std::mem::replace(&mut before, left) > left {
                nodes.retain(|&node| self.potential(id, node) > 0);
                for &node in &nodes {
                    if left > 0 && self.room(id, node) > 0 {
                        self.record(Who::New(id), node, 1);
                        *by_node.entry(node).or_default() += 1;
                        left -= 1;
                    }
                }
            }
        });
        by_node
            .into_iter()
            .map(|(node, pods)| Placement::on(hosts, node, pods))
            .collect()
    }

    /// For a pod that no node has the resources for: the least shrunken one that some node has.
    pub fn largest_instance(&self, id: GroupId) -> Option<Resources> {
        let books = self.books.borrow();
        let group = &self.groups[id];
        let shrunk = |node| {
            let request = group.request.iter().enumerate();
            request
                .map(|(position, &(_, need))| (need.min(group.free(&books, position, node)), need))
                .collect_vec()
        };
        let likeness = |node| {
            shrunk(node)
                .iter()
                .map(|&(amount, need)| amount as f64 / need as f64)
                .product::<f64>()
        };
        let lacks_only_resources = |&node: &HostId| {
            let passes = group
                .rules_in(&books)
                .iter()
                .all(|rule| rule.allows(node, group.is_first(&books)) > 0);
            matches!(group.veto(&books, node), Some(Veto::Resource(_)))
                && group.admits(&books, node)
                && passes
        };
        let rated = self
            .cluster
            .hosts()
            .all()
            .filter(lacks_only_resources)
            .map(|node| (likeness(node), node));
        let (_, node) = rated
            .filter(|&(likeness, _)| likeness > 0.0)
            .max_by(|a, b| a.0.total_cmp(&b.0))?;

        let mut largest = Resources::default();
        for (name, (amount, _)) in group
            .resource_names
            .iter()
            .zip(shrunk(node))
            .filter(|(name, _)| *name != exact::PODS)
        {
            let whole_megabytes = Some(amount - amount % exact::MB)
                .filter(|&rounded| rounded > 0 && exact::is_bytes(name));
            largest.set(name.clone(), whole_megabytes.unwrap_or(amount));
        }
        Some(largest)
    }
}
