//! Tries every order of a small count. Nodes that are in the same domains are alike, and make a cell.

use foldhash::HashSet;
use itertools::Itertools;

use crate::kubernetes::filter::Test;
use crate::kubernetes::simulation::ClusterSimulation;
use crate::kubernetes::simulation::books::Who;
use crate::model::{GroupId, HostId, Simulation};

const MOST_CELLS: usize = 40;
/// It also limits how deep the calls go.
const MOST_PODS: u64 = 300;
/// A step is one look at one cell.
const MOST_STEPS: usize = 100_000;

struct Search<'s, 'a> {
    simulation: &'s ClusterSimulation<'a>,
    group: GroupId,
    cells: Vec<Vec<HostId>>,
    /// By cell.
    placed: Vec<u16>,
    seen: HashSet<Vec<u16>>,
    least: u64,
    most: u64,
}

/// The fewest and the most that any order places. `None` if there are too many to try.
pub fn extremes(
    simulation: &ClusterSimulation<'_>,
    group: GroupId,
    open: &[(HostId, u32)],
    at_most: u64,
) -> Option<(u64, u64)> {
    if at_most > MOST_PODS {
        return None;
    }
    let cells = {
        let books = simulation.books.borrow();
        let rules = simulation.groups[group].rules_in(&books).iter();
        let shared = rules.filter(|rule| rule.is_shared() || matches!(rule.test, Test::Near));
        let domains = |&node: &HostId| shared.clone().map(|rule| rule.domain(node)).collect_vec();
        let by_domains = open
            .iter()
            .map(|&(node, _)| node)
            .into_group_map_by(domains);
        by_domains.into_values().sorted().collect_vec()
    };
    if cells.len() > MOST_CELLS {
        return None;
    }
    let mut search = Search {
        simulation,
        group,
        placed: vec![0; cells.len()],
        cells,
        seen: HashSet::default(),
        least: u64::MAX,
        most: 0,
    };
    search.walk(0)?;
    Some((search.least, search.most))
}

impl Search<'_, '_> {
    /// `None` if the steps run out.
    fn walk(&mut self, pods: u64) -> Option<()> {
        if !self.seen.insert(self.placed.clone()) {
            return Some(());
        }
        if self.seen.len() * self.cells.len() > MOST_STEPS {
            return None;
        }
        let (simulation, group) = (self.simulation, self.group);
        let mut is_stuck = true;
        for cell in 0..self.cells.len() {
            let Some(&node) = self.cells[cell]
                .iter()
                .find(|&&node| simulation.room(group, node) > 0)
            else {
                continue;
            };
            is_stuck = false;
            self.placed[cell] += 1;
            simulation.trying(|| {
                simulation.record(Who::New(group), node, 1);
                self.walk(pods + 1)
            })?;
            self.placed[cell] -= 1;
        }
        if is_stuck {
            self.least = self.least.min(pods);
            self.most = self.most.max(pods);
        }
        Some(())
    }
}
