//! What it costs to take a place from a victim, with the tasks of one rival on one host.

use std::collections::VecDeque;

use crate::engine::rollout::Rollout;
use crate::model::{HostId, Scheduler, Simulation};

/// For each place to spoil, so many of the rivals with tasks left are compared.
pub(super) const RIVALS_COMPARED: usize = 24;
/// To find those, so many are looked at. A host that is nearly full would otherwise be offered all.
const RIVALS_AT_HAND: usize = 96;
/// Sizes and costs are in thousandths of one of the victim's tasks.
pub(super) const WHOLE_TASK: u64 = 1000;

/// So many tasks of one rival take a place from the victim, at this cost for each place taken.
#[derive(Clone, Copy)]
pub(super) struct Blow {
    pub cost: u64,
    pub host: HostId,
    pub rival: usize,
    pub tasks: u32,
}

/// Every launch, measured in the victim's resources.
pub(super) struct Blows {
    victim: usize,
    /// Launch after launch, what one task takes of each.
    takes: Vec<u64>,
    /// For each launch, the largest share that one task takes of what the victim needs.
    sizes: Vec<u64>,
}

/// The rivals that have tasks left. If they are many, they take turns at hand, one at a time, so
/// that what is known of them stays in the processor's cache.
pub(super) struct Rivals {
    at_hand: VecDeque<usize>,
    /// Some may have been used up since they were at hand.
    waiting: VecDeque<usize>,
}

/// One of the victim's resources, on one host.
struct Stock {
    need: u64,
    free: u64,
    /// What is free beyond the victim's places.
    slack: u64,
}

impl Rivals {
    pub fn new<S: Scheduler>(rollout: &Rollout<'_, '_, S>, launches: &[usize]) -> Self {
        let mut rivals = Self {
            at_hand: VecDeque::new(),
            waiting: launches.iter().copied().collect(),
        };
        rivals.refill(rollout);
        rivals
    }

    pub fn is_empty(&self) -> bool {
        self.at_hand.is_empty()
    }

    /// For one that has been used up.
    pub fn remove<S: Scheduler>(&mut self, rollout: &Rollout<'_, '_, S>, rival: usize) {
        self.at_hand.retain(|&other| other != rival);
        self.refill(rollout);
    }

    fn take_turns<S: Scheduler>(&mut self, rollout: &Rollout<'_, '_, S>) {
        if !self.waiting.is_empty() {
            self.waiting.extend(self.at_hand.pop_front());
            self.refill(rollout);
        }
    }

    fn refill<S: Scheduler>(&mut self, rollout: &Rollout<'_, '_, S>) {
        while self.at_hand.len() < RIVALS_AT_HAND
            && let Some(rival) = self.waiting.pop_front()
        {
            if rollout.pending(rival) > 0 {
                self.at_hand.push_back(rival);
            }
        }
    }
}

impl Blows {
    pub fn against<S: Scheduler>(rollout: &Rollout<'_, '_, S>, victim: usize) -> Self {
        let simulation = rollout.simulation();
        let mut takes = Vec::new();
        let mut sizes = Vec::new();
        for launch in rollout.all() {
            let mut size = 0;
            for &(resource, need) in simulation.request(rollout.group(victim)) {
                let amount = simulation.takes(rollout.group(launch), resource);
                takes.push(amount);
                size = size.max(amount * WHOLE_TASK / need);
            }
            sizes.push(size);
        }
        Self {
            victim,
            takes,
            sizes,
        }
    }

    pub fn cheapest<S: Scheduler>(
        &self,
        rollout: &Rollout<'_, '_, S>,
        host: HostId,
        rivals: &mut Rivals,
    ) -> Option<Blow> {
        let places = u64::from(rollout.room(self.victim, host));
        if places == 0 {
            return None;
        }
        let simulation = rollout.simulation();
        let stock_of = |&(resource, need): &(_, u64)| {
            let free = simulation.free(host, resource);
            Stock {
                need,
                free,
                slack: free.saturating_sub(places * need),
            }
        };
        let stocks: Vec<_> = simulation
            .request(rollout.group(self.victim))
            .iter()
            .map(stock_of)
            .collect();

        let mut cheapest: Option<Blow> = None;
        let mut compared = 0;
        rivals.take_turns(rollout);
        for &rival in &rivals.at_hand {
            let takes = &self.takes[rival * stocks.len()..][..stocks.len()];
            let Some(needed) = tasks_to_take_a_place(takes, &stocks) else {
                continue;
            };
            let cost_with = |tasks| {
                let taken = places_taken(takes, tasks, &stocks).min(places).max(1);
                self.sizes[rival].saturating_mul(needed) / taken
            };
            let is_cheaper = |cost| cheapest.is_none_or(|cheapest| cost < cheapest.cost);
            // The sums come first, since to ask the simulation takes far longer.
            if is_cheaper(cost_with(needed)) {
                // Too few to take a place still bring the next blow nearer.
                let tasks = needed.min(available(rollout, rival, host).into());
                if tasks == 0 {
                    continue;
                }
                let cost = cost_with(tasks);
                if is_cheaper(cost) {
                    cheapest = Some(Blow {
                        cost,
                        host,
                        rival,
                        tasks: tasks as u32,
                    });
                }
            }
            compared += 1;
            if compared == RIVALS_COMPARED {
                break;
            }
        }
        cheapest
    }
}

/// How many of a rival's tasks can go to a host now.
pub(super) fn available<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    rival: usize,
    host: HostId,
) -> u32 {
    rollout.room(rival, host).min(rollout.pending(rival))
}

/// `None` if not even one fits, or if no number takes one.
fn tasks_to_take_a_place(takes: &[u64], stocks: &[Stock]) -> Option<u64> {
    let mut fewest = u64::MAX;
    for (&takes, stock) in takes.iter().zip(stocks) {
        if takes > stock.free {
            return None;
        }
        // Most resources cannot beat the fewest so far, and need no division.
        if takes.saturating_mul(fewest - 1) > stock.slack {
            fewest = stock.slack / takes + 1;
        }
    }
    (fewest < u64::MAX).then_some(fewest)
}

fn places_taken(takes: &[u64], tasks: u64, stocks: &[Stock]) -> u64 {
    let mut most = 0;
    for (&takes, stock) in takes.iter().zip(stocks) {
        let bite = takes.saturating_mul(tasks).saturating_sub(stock.slack);
        if bite > most * stock.need {
            most = bite.div_ceil(stock.need);
        }
    }
    most
}
