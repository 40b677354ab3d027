//! How many pods of one group the cluster takes, in the worst order and in the best.
//!
//! Most rules just set the room of each node. What is left are those that nodes share: caps
//! (anti-affinity over zones), spreads, and affinity to the group's own first pod. [`bounds`] has
//! formulas for them, and where those leave a gap in a small case, the [`search`] closes it.

mod bounds;
mod search;
mod spread;

use itertools::Itertools;

use self::bounds::{Bounds, Cap, Problem};
use self::spread::Spread;
use super::ClusterSimulation;
use super::books::{Books, Who};
use super::group::{Group, Veto};
use crate::kubernetes::filter::{Rule, Test};
use crate::model::{Blocked, Capacity, GroupId, HostId, HostNoun, HostSet, Task};

/// A group's question about the cluster as it is now.
pub(super) struct Count<'s, 'a> {
    simulation: &'s ClusterSimulation<'a>,
    group: GroupId,
    problem: Problem<'a>,
    /// The nodes that have room, each with how much. All of one run end up in one of these sets.
    choices: Vec<Vec<(HostId, u32)>>,
    rooms: Vec<u32>,
    has_leaving: bool,
}

impl<'a> ClusterSimulation<'a> {
    /// The `leaving` pods may go at any moment. What is guaranteed then holds whenever they do, and
    /// counts on none of their room.
    pub(super) fn count<'s>(&'s self, id: GroupId, leaving: &[Task]) -> Count<'s, 'a> {
        let books = self.books.borrow();
        let group = &self.groups[id];
        let nodes = self.cluster.snapshot.nodes.hosts.all();
        let rooms = nodes
            .clone()
            .map(|node| group.room(&books, node, |rule| !rule.is_shared()))
            .collect_vec();

        let mut problem = Problem::default();
        let mut open = nodes
            .zip(rooms.iter().copied())
            .filter(|&(_, room)| room > 0)
            .collect_vec();
        let mut has_leaving = false;
        for (number, rule) in group
            .rules
            .clone()
            .map(|number| (number, &books.rules[number]))
        {
            let is_counted = |task: &&Task| self.rules_that_count(task.config).contains(&number);
            let mut leaving = leaving
                .iter()
                .filter(is_counted)
                .map(|task| task.host)
                .peekable();
            let loses_pods = leaving.peek().is_some();
            has_leaving |= loses_pods;
            match (&rule.test, rule.column) {
                (&Test::Apart { most }, Some(column)) if rule.is_shared() => {
                    let left =
                        (0..column.lacking()).map(|domain| most.saturating_sub(rule.count(domain)));
                    problem.caps.push(Cap {
                        column,
                        left: left.collect(),
                    });
                }
                (Test::Spread { .. }, _) if rule.is_shared() => {
                    open.retain(|&(node, _)| rule.domain(node).is_some());
                    problem.spreads.extend(Spread::new(rule, leaving));
                }
                // Any node that it has could close.
                (Test::Spread { .. } | Test::Near, _) if loses_pods => open.clear(),
                _ => {}
            }
        }
        Count {
            simulation: self,
            group: id,
            problem,
            choices: choices(group, &books, open),
            rooms,
            has_leaving,
        }
    }
}

/// A pod that is drawn to its own kind takes all the others to the domain that it starts in.
fn choices<'a>(
    group: &Group<'a>,
    books: &Books<'a>,
    mut open: Vec<(HostId, u32)>,
) -> Vec<Vec<(HostId, u32)>> {
    if !group.is_first(books) || open.is_empty() {
        return vec![open];
    }
    let attractions = group
        .rules_in(books)
        .iter()
        .filter(|rule| matches!(rule.test, Test::Near));
    let domains = |&(node, _): &(HostId, u32)| {
        attractions
            .clone()
            .map(|rule| rule.domain(node))
            .collect_vec()
    };
    open.sort_by_cached_key(domains);
    open.chunk_by(|a, b| domains(a) == domains(b))
        .map(<[_]>::to_vec)
        .collect()
}

impl Count<'_, '_> {
    /// Its fill is that of the worst choice.
    fn bounds(&self) -> Bounds {
        let each = self
            .choices
            .iter()
            .map(|open| self.problem.bounds(open))
            .collect_vec();
        let at_most = each.iter().map(|bounds| bounds.at_most).max().unwrap_or(0);
        // A domain that takes none is never the one that the first pod starts in.
        let possible = each.into_iter().filter(|bounds| bounds.at_most > 0);
        let mut worst = possible
            .min_by_key(|bounds| (bounds.guaranteed, bounds.is_exact))
            .unwrap_or(Bounds::NONE);
        worst.at_most = at_most;
        if !worst.is_exact && !self.has_leaving {
            let open = self.choices.concat();
            if let Some((least, most)) =
                search::extremes(self.simulation, self.group, &open, at_most)
            {
                worst = Bounds {
                    guaranteed: least,
                    at_most: most,
                    is_exact: true,
                    ..worst
                };
            }
        }
        worst
    }

    pub fn guaranteed(&self) -> u64 {
        self.bounds().guaranteed
    }

    /// Also says whether some order places no more than is guaranteed.
    pub fn capacity(&self) -> (Capacity, bool) {
        let Bounds {
            guaranteed,
            at_most,
            is_exact,
            fill,
        } = self.bounds();
        let simulation = self.simulation;
        let blocked = simulation.trying(|| {
            for (node, pods) in fill {
                simulation.record(Who::New(self.group), node, pods as i32);
            }
            self.blocked()
        });
        (
            Capacity {
                guaranteed,
                at_most,
                blocked,
                hosts_are: HostNoun::Node,
            },
            is_exact && !self.has_leaving,
        )
    }

    fn blocked(&self) -> Vec<Blocked> {
        let books = self.simulation.books.borrow();
        let group = &self.simulation.groups[self.group];
        // A fill that errs low leaves some nodes open, which another order would have shut.
        let in_doubt = group
            .rules_in(&books)
            .iter()
            .position(Rule::is_shared)
            .map(Veto::Rule);
        let mut tally: Vec<(Veto<'_>, HostId, u64)> = Vec::new();
        for node in self.simulation.cluster.snapshot.nodes.hosts.all() {
            let veto = group
                .veto(&books, node)
                .or(in_doubt)
                .unwrap_or(Veto::Resource(0));
            match tally.iter_mut().find(|(known, ..)| *known == veto) {
                Some((.., nodes)) => *nodes += 1,
                None => tally.push((veto, node, 1)),
            }
        }
        Blocked::merged(tally.into_iter().map(|(veto, first, hosts)| Blocked {
            refusal: group.refusal(&books, veto, first),
            hosts,
            full_values: None,
        }))
    }

    /// If fewer than so many nodes are spoilt, `wanted` pods still get a place in every order.
    pub fn spare_nodes(&self, wanted: u64) -> u64 {
        let each = self
            .choices
            .iter()
            .map(|open| self.problem.spare_nodes(open, wanted));
        each.min().unwrap_or(0)
    }

    pub fn open_nodes(&self) -> HostSet {
        HostSet::with_any(&self.rooms)
    }
}
