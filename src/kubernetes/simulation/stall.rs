//! Whether a rollout whose end has room can deadlock on the way there.
//!
//! It does if, at some stage, the old pods that have gone so far have made too little room for the
//! new ones that have to run. Where nodes do not bear on each other, that is a matter of the least
//! that any so many old pods free. Otherwise all that is known is the room that holds throughout.

use std::collections::VecDeque;

use itertools::Itertools;

use super::ClusterSimulation;
use crate::kubernetes::filter::{Rule, Test};
use crate::kubernetes::workload::{Pace, Stage};
use crate::model::{Column, ConfigId, Diff, GroupId, HostId, Simulation, Stall, Task};

/// With more unlike old pods on one node, not every set of them is tried.
const MOST_PODS_COMBINED: usize = 6;

/// By the number of old pods that have stopped, how many new ones are sure to have a place.
struct Supply {
    places: Vec<u64>,
    /// Whether some order has no more.
    is_exact: bool,
}

/// Nodes whose room depends on no others: one, or a domain of an anti-affinity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Node(HostId),
    Domain(u32),
}

/// The only topology wider than a node that a rollout changes anything in, if there is one.
#[derive(Clone, Copy)]
struct Units<'a>(Option<&'a Column>);

impl<'a> ClusterSimulation<'a> {
    /// `now` is what fits beside all the old pods, and whether that count is exact.
    pub(super) fn find_stall(
        &self,
        id: GroupId,
        diff: &Diff,
        victims: &[Task],
        now: (u64, bool),
    ) -> Option<Stall> {
        let pace = self.groups[id].workload.pace();
        let mut stall = Stall {
            strategy: pace.to_string(),
            launched: 0,
            stopped: 0,
            placed: 0,
            way_out: None,
            is_suspected: false,
            is_sla_aware: false,
        };
        if pace.stages(diff).is_none() {
            stall.strategy = "`OrderedReady` and an old pod that is Pending,".into();
            return Some(stall);
        }

        let units = self
            .units(id, diff)
            .filter(|_| !self.is_steered_by(id, victims.iter().copied()));
        let supply = match units {
            Some(units) => self.supply_by_unit(id, diff, units, now.0),
            None => self.supply_throughout(id, diff, victims),
        };
        let stuck_at = |pace: Pace| {
            let is_short = |stage: &Stage| {
                let stopped = stage.stopped as usize;
                // Once all have gone it is the count for the end that matters, unless they have
                // steered the first new pods.
                let is_open =
                    stopped < diff.old.len() || (units.is_none() && pace != Pace::Recreate);
                is_open && supply.places[stopped] < stage.needs.into()
            };
            pace.stages(diff)?.into_iter().find(is_short)
        };
        let Stage { stopped, needs } = stuck_at(pace)?;
        let cannot_start = stopped == 0 && now.1 && now.0 < needs.into();
        Some(Stall {
            launched: needs.into(),
            stopped: stopped.into(),
            placed: supply.places[stopped as usize],
            way_out: pace
                .way_out(|pace| stuck_at(pace).is_none())
                .map(Pace::setting),
            is_suspected: !(supply.is_exact || cannot_start),
            ..stall
        })
    }

    /// `None` if the cluster does not fall into such units.
    fn units(&self, id: GroupId, diff: &Diff) -> Option<Units<'a>> {
        let books = self.books.borrow();
        let old = diff
            .old
            .iter()
            .filter_map(|old| old.task.map(|task| task.config).or(old.copy_of));
        let counting_old = old
            .dedup()
            .flat_map(|config| self.rules_that_count(config))
            .collect_vec();
        let mut wide = Vec::new();
        for number in self.groups[id].rules.clone() {
            let rule = &books.rules[number];
            match rule.test {
                _ if !rule.counts_itself && !counting_old.contains(&&number) => {}
                Test::Spread { .. } | Test::Near => return None,
                Test::Apart { .. } | Test::InPlace { .. } => {
                    wide.extend(rule.column.filter(|column| !column.is_unique()))
                }
            }
        }
        wide.into_iter().at_most_one().ok().map(Units)
    }

    fn supply_throughout(&self, id: GroupId, diff: &Diff, victims: &[Task]) -> Supply {
        let leaving = diff.stops().chain(victims.iter().copied()).collect_vec();
        let count = self.count(id, &leaving);
        let starts = u64::from(diff.starts());
        let places = match copies(diff) {
            None => count.guaranteed(),
            // Each may spoil a node and a domain of each rule, and counts in a spread as one of ours.
            Some((_, copies)) => {
                let spoilt = copies * self.groups[id].rules.len().max(1) as u64;
                if count.spare_nodes(starts + copies) > spoilt
                    && !self.groups[id].is_first(&self.books.borrow())
                {
                    starts
                } else {
                    0
                }
            }
        };
        Supply {
            places: vec![places; diff.old.len() + 1],
            is_exact: false,
        }
    }

    fn supply_by_unit(&self, id: GroupId, diff: &Diff, units: Units<'a>, now: u64) -> Supply {
        let (each_spoils, copies) = copies(diff).map_or((0, 0), |(config, copies)| {
            (self.places_spoilt(id, config), copies)
        });
        let is_ample = now.saturating_sub(each_spoils * copies) >= diff.starts().into();
        let (gains, is_exact) = match diff.is_ordered {
            _ if is_ample => (vec![0; diff.old.len()], false),
            true => (self.gains_in_order(id, diff, units), true),
            false => self.least_gains(id, diff, units),
        };
        let gains = [0].into_iter().chain(gains).collect_vec();
        let without_node = diff.old.len() - diff.stops().count();
        let net = net_gains(&gains, without_node, each_spoils);
        let places = gains
            .iter()
            .zip(net)
            .enumerate()
            .map(|(stopped, (gain, net))| {
                let alive = copies.min((diff.old.len() - stopped) as u64);
                let at_worst = (now + gain).saturating_sub(each_spoils * alive);
                if copies > 0 {
                    at_worst.max((i128::from(now) + net).max(0) as u64)
                } else {
                    at_worst
                }
            });
        Supply {
            places: places.collect(),
            is_exact: is_exact && copies == 0,
        }
    }

    /// The most places that one more old pod can take from the new ones.
    fn places_spoilt(&self, id: GroupId, config: ConfigId) -> u64 {
        let books = self.books.borrow();
        let group = &self.groups[id];
        let old = &self.cluster.snapshot.residents.pods[config].request;
        let by_resource = group
            .resource_names
            .iter()
            .zip(&group.request)
            .map(|(name, &(_, need))| old.amount(name).div_ceil(need));
        let rules = self
            .rules_that_count(config)
            .iter()
            .filter(|number| group.rules.contains(number));
        let shuts_out = rules
            .map(|&number| &books.rules[number])
            .any(|rule| !rule.counts_itself);
        let most = u64::from(u32::MAX);
        if shuts_out {
            most
        } else {
            by_resource.fold(1, u64::max).min(most) + u64::from(!group.rules.is_empty())
        }
    }

    /// After each stop, all that has been gained.
    fn gains_in_order(&self, id: GroupId, diff: &Diff, units: Units<'a>) -> Vec<u64> {
        let mut gained = 0;
        let after_stopping = |task: Option<Task>| {
            if let Some(task) = task {
                let before = self.room_of_unit(id, units, task.host);
                self.stop_all([task]);
                gained += self
                    .room_of_unit(id, units, task.host)
                    .saturating_sub(before);
            }
            gained
        };
        self.trying(|| {
            diff.old
                .iter()
                .map(|old| old.task)
                .map(after_stopping)
                .collect()
        })
    }

    /// The same in the worst order, and whether that is exact.
    ///
    /// If a node gains 0, 0 and then 3 places as its pods go, the worst is to take the first two from
    /// each such node. But if it gains 1 and then 0, the second cannot be had without the first. So
    /// each node's gains are evened out until they only rise, here to 0.5 and 0.5.
    fn least_gains(&self, id: GroupId, diff: &Diff, units: Units<'a>) -> (Vec<u64>, bool) {
        let by_unit = diff
            .stops()
            .sorted_by_key(|task| (units.of(task.host), *task))
            .collect_vec();
        // Those that have no node free nothing.
        let mut steps = vec![0.0; diff.old.len() - by_unit.len()];
        let mut is_exact = true;
        for tasks in by_unit.chunk_by(|a, b| units.of(a.host) == units.of(b.host)) {
            let (gains, is_complete) = self.gains_of_unit(id, units, tasks);
            let evened = evened_out(&gains);
            is_exact &= is_complete && gains.iter().tuple_windows().all(|(a, b, c)| b - a <= c - b);
            steps.extend(evened);
        }
        steps.sort_by(f64::total_cmp);
        let sums = steps.into_iter().scan(0.0, |sum, step| {
            *sum += step;
            // Gains are whole numbers, and the sum is a little off.
            Some((*sum - 1e-6_f64).ceil() as u64)
        });
        (sums.collect(), is_exact)
    }

    /// The least that a unit gains when 0, 1, 2… of its old pods go, and whether all sets were tried.
    fn gains_of_unit(&self, id: GroupId, units: Units<'a>, tasks: &[Task]) -> (Vec<u64>, bool) {
        let node = tasks[0].host;
        let before = self.room_of_unit(id, units, node);
        let gain = |gone: &[Task]| {
            self.trying(|| {
                self.stop_all(gone.iter().copied());
                self.room_of_unit(id, units, node).saturating_sub(before)
            })
        };
        let is_complete = tasks.iter().all_equal() || tasks.len() <= MOST_PODS_COMBINED;
        let least = |size| match size {
            _ if tasks.iter().all_equal() || size == tasks.len() => gain(&tasks[..size]),
            _ if is_complete => tasks
                .iter()
                .copied()
                .combinations(size)
                .map(|gone| gain(&gone))
                .min()
                .unwrap_or(0),
            _ => 0,
        };
        // More room never leaves less.
        let rising = (0..=tasks.len()).map(least).scan(0, |most, gain| {
            *most = gain.max(*most);
            Some(*most)
        });
        (rising.collect(), is_complete)
    }

    /// Of the unit that a node is in.
    fn room_of_unit(&self, id: GroupId, units: Units<'a>, node: HostId) -> u64 {
        let (Unit::Domain(domain), Some(column)) = (units.of(node), units.0) else {
            return self.room(id, node).into();
        };
        let rooms = column
            .hosts_with(domain)
            .iter()
            .map(|&member| u64::from(self.room(id, member)));
        let books = self.books.borrow();
        let shared = self.groups[id]
            .rules_in(&books)
            .iter()
            .filter(|rule| Rule::is_shared(rule));
        shared
            .map(|rule| u64::from(rule.allows(node, false)))
            .fold(rooms.sum(), u64::min)
    }
}

impl Units<'_> {
    fn of(self, node: HostId) -> Unit {
        let domain = self.0.and_then(|column| column.values_of(node).first());
        domain.map_or(Unit::Node(node), |&domain| Unit::Domain(domain))
    }
}

/// The config of the old pods that a rollout creates first, and their number.
fn copies(diff: &Diff) -> Option<(ConfigId, u64)> {
    let mut configs = diff.old.iter().filter_map(|old| old.copy_of);
    configs
        .next()
        .map(|config| (config, 1 + configs.count() as u64))
}

/// By the number of old pods that have stopped, the least that is gained, less what the copies that
/// are left spoil. Each stop is either of a pod that frees its node, or of one that spoils no more.
///
/// `gains` takes those that are `without_node` to go first.
fn net_gains(gains: &[u64], without_node: usize, each_spoils: u64) -> Vec<i128> {
    let of_running = &gains[without_node..];
    let spoils = i128::from(each_spoils);
    let net = |running: usize| i128::from(of_running[running]) - spoils * running as i128;
    // The numbers of running pods that can have stopped, of which the first nets the least.
    let mut window = VecDeque::new();
    let after = |stopped: usize| {
        if stopped < of_running.len() {
            while window
                .pop_back_if(|&mut last| net(last) >= net(stopped))
                .is_some()
            {}
            window.push_back(stopped);
        }
        window.pop_front_if(|&mut first| first + without_node < stopped);
        let least = window.front().map_or(0, |&running| net(running));
        least - spoils * (without_node as i128 - stopped as i128)
    };
    (0..gains.len()).map(after).collect()
}

/// The steps of the highest curve that only gets steeper, and is nowhere above `sums`.
fn evened_out(sums: &[u64]) -> Vec<f64> {
    // Each run has its rise, and its length.
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for (before, after) in sums.iter().tuple_windows() {
        let (mut rise, mut length) = (after - before, 1);
        while let Some(steeper) = runs.pop_if(|last| last.0 * length > rise * last.1) {
            rise += steeper.0;
            length += steeper.1;
        }
        runs.push((rise, length));
    }
    let steps = |(rise, length): (u64, u64)| {
        std::iter::repeat_n(rise as f64 / length as f64, length as usize)
    };
    runs.into_iter().flat_map(steps).collect()
}
