//! What it costs to take a place from a victim, with the tasks of one rival on one host.

use crate::engine::rollout::Rollout;
use crate::model::{HostId, Scheduler, Simulation};

/// For each place to spoil, so many of the rivals with tasks left are compared.
pub(super) const RIVALS_COMPARED: usize = 24;
/// To find those, so many are looked at. A host that is nearly full would otherwise be offered all.
const RIVALS_LOOKED_AT: usize = 96;
/// Sizes and costs are in thousandths of one of the victim's tasks.
pub(super) const WHOLE_TASK: u64 = 1000;

/// So many tasks of one rival take a place from the victim, at this cost for each place taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// One of the victim's resources, on one host.
struct Stock {
    need: u64,
    free: u64,
    /// What is free beyond the victim's places.
    slack: u64,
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
        rivals: &[usize],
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
        for &rival in looked_at(rivals, host) {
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

/// If that is not all of them, each host starts somewhere else.
fn looked_at(rivals: &[usize], host: HostId) -> impl Iterator<Item = &usize> {
    let start = if rivals.len() > RIVALS_LOOKED_AT {
        host.index() * RIVALS_LOOKED_AT % rivals.len()
    } else {
        0
    };
    let (earlier, later) = rivals.split_at(start);
    later.iter().chain(earlier).take(RIVALS_LOOKED_AT)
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
