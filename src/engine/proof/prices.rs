//! The weights that the bound tries.
//!
//! With prices, a host weighs the cheapest way to close it. Take a task of 2 cpus and 4 GB, and a
//! host with 10 cpus and 12 GB free: others must eat 8 cpus there, or 8 GB. At 1 for a cpu and 2
//! for a GB, the host weighs 8. A rival of 3 cpus and 1 GB then closes at most 3, by its cpus.

use crate::model::{GroupId, HostId, Simulation};

/// Below this, a margin could be an error of rounding.
const LEAST_MARGIN: f64 = 1e-9;
/// Each price is tried so many times higher and lower, for as long as that helps.
const FACTORS: [f64; 4] = [8.0, 2.0, 1.4, 1.1];
const MOST_CHANGES_OF_A_PRICE: usize = 4;

pub struct Weights {
    pub hosts: Vec<f64>,
    /// The most that all rivals together close.
    pub closed_by_rivals: f64,
    /// The most that one of the launch's own tasks closes, by the resources that it takes.
    pub own_task: f64,
}

/// A group, and how many of its tasks are to come.
type Rival = (GroupId, f64);

/// Whether any weights give a `margin` above zero.
pub fn some_weights_prove<'a>(
    simulation: &impl Simulation<'a>,
    group: GroupId,
    hosts: &[HostId],
    rivals: &[Rival],
    margin: impl Fn(&Weights) -> f64,
) -> bool {
    if margin(&by_hosts(hosts, rivals)) > LEAST_MARGIN
        || margin(&by_places(simulation, group, hosts, rivals)) > LEAST_MARGIN
    {
        return true;
    }
    if rivals.is_empty() {
        return false;
    }

    let market = Market::new(simulation, group, hosts, rivals);
    let mut prices = market.opening_prices();
    let mut best = margin(&market.weights(&prices));
    for factor in FACTORS {
        for resource in 0..prices.len() {
            for change in [factor, 1.0 / factor] {
                for _ in 0..MOST_CHANGES_OF_A_PRICE {
                    if best > LEAST_MARGIN {
                        return true;
                    }
                    let mut changed = prices.clone();
                    changed[resource] *= change;
                    let with_change = margin(&market.weights(&changed));
                    if with_change <= best {
                        break;
                    }
                    (prices, best) = (changed, with_change);
                }
            }
        }
    }
    best > LEAST_MARGIN
}

fn by_hosts(hosts: &[HostId], rivals: &[Rival]) -> Weights {
    Weights {
        hosts: vec![1.0; hosts.len()],
        closed_by_rivals: rivals.iter().map(|&(_, tasks)| tasks).sum(),
        own_task: 1.0,
    }
}

fn by_places<'a>(
    simulation: &impl Simulation<'a>,
    group: GroupId,
    hosts: &[HostId],
    rivals: &[Rival],
) -> Weights {
    let places = |&host: &HostId| f64::from(simulation.potential(group, host));
    let places: Vec<_> = hosts.iter().map(places).collect();
    let most_on_a_host = places.iter().copied().fold(0.0, f64::max);

    // A task of 5 cpus can spoil three places of 2.
    let spoils = |&(rival, tasks): &Rival| {
        let request = simulation.request(group).iter();
        let spoilt =
            request.map(|&(resource, need)| simulation.takes(rival, resource).div_ceil(need));
        tasks * most_on_a_host.min(spoilt.max().unwrap_or(0) as f64)
    };
    Weights {
        closed_by_rivals: rivals.iter().map(spoils).sum(),
        hosts: places,
        own_task: 1.0,
    }
}

/// Amounts of the resources that the launch asks for, in the order of its request.
struct Market {
    own: Vec<f64>,
    /// Host after host, how much must be eaten of each resource before it is too little.
    surpluses: Vec<f64>,
    /// What one task takes, and how many there are.
    rivals: Vec<(Vec<f64>, f64)>,
}

impl Market {
    fn new<'a>(
        simulation: &impl Simulation<'a>,
        group: GroupId,
        hosts: &[HostId],
        rivals: &[Rival],
    ) -> Self {
        let request = simulation.request(group);
        let mut surpluses = Vec::with_capacity(hosts.len() * request.len());
        for &host in hosts {
            for &(resource, need) in request {
                // An exact fit is not counted on, since a scheduler may round.
                surpluses.push(simulation.free(host, resource).saturating_sub(need) as f64);
            }
        }
        let takes = |group| {
            let amounts = request
                .iter()
                .map(|&(resource, _)| simulation.takes(group, resource));
            amounts.map(|amount| amount as f64).collect()
        };
        Self {
            own: takes(group),
            surpluses,
            rivals: rivals
                .iter()
                .map(|&(rival, tasks)| (takes(rival), tasks))
                .collect(),
        }
    }

    /// At these, all that is asked for of each resource costs the same.
    fn opening_prices(&self) -> Vec<f64> {
        let price = |resource: usize| {
            let rivals = self
                .rivals
                .iter()
                .map(|(takes, tasks)| takes[resource] * tasks);
            1.0 / (self.own[resource] + rivals.sum::<f64>())
        };
        (0..self.own.len()).map(price).collect()
    }

    fn weights(&self, prices: &[f64]) -> Weights {
        let cheapest = |amounts: &[f64]| {
            let costs = amounts
                .iter()
                .zip(prices)
                .map(|(amount, price)| amount * price);
            costs.fold(f64::INFINITY, f64::min)
        };
        let hosts: Vec<_> = self
            .surpluses
            .chunks(prices.len().max(1))
            .map(cheapest)
            .collect();
        let heaviest = hosts.iter().copied().fold(0.0, f64::max);

        let closes = |amounts: &[f64]| {
            let costs = amounts
                .iter()
                .zip(prices)
                .map(|(amount, price)| amount * price);
            costs.fold(0.0, f64::max).min(heaviest)
        };
        Weights {
            closed_by_rivals: self
                .rivals
                .iter()
                .map(|(takes, tasks)| closes(takes) * tasks)
                .sum(),
            own_task: closes(&self.own),
            hosts,
        }
    }
}
