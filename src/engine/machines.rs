//! Machines: what an operator drains or retires. The hosts that share a hostname go together.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{HostId, Hosts, Result};

/// What a search for machines may cost once it has found any, in tasks placed.
const EFFORT: u64 = 700_000;
/// While it has found none, it may go on for so many times as long.
const PERSISTENCE: u64 = 8;

#[derive(Clone)]
pub struct Machine<'a> {
    pub hostname: &'a str,
    pub hosts: Vec<HostId>,
}

/// The machines of these hosts. One whose name is not known cannot be drained, and is left out.
pub fn machines<'a>(hosts: &'a Hosts, picked: &[HostId]) -> Vec<Machine<'a>> {
    let named = picked
        .iter()
        .filter(|&&host| !hosts.hostname(host).is_empty());
    let wanted: HashSet<_> = named.map(|&host| hosts.hostname_number(host)).collect();
    let mut positions = HashMap::default();
    let mut machines = Vec::new();
    for host in hosts
        .all()
        .filter(|&host| wanted.contains(&hosts.hostname_number(host)))
    {
        let position = *positions
            .entry(hosts.hostname_number(host))
            .or_insert_with(|| {
                machines.push(Machine {
                    hostname: hosts.hostname(host),
                    hosts: Vec::new(),
                });
                machines.len() - 1
            });
        machines[position].hosts.push(host);
    }
    machines
}

/// The hosts of the machines with these numbers.
pub fn hosts_of(machines: &[Machine<'_>], numbers: &[usize]) -> Vec<HostId> {
    numbers
        .iter()
        .flat_map(|&number| &machines[number].hosts)
        .copied()
        .collect()
}

/// Whether some machines can go, and about how many tasks were placed to find out.
pub struct Trial {
    pub succeeds: bool,
    pub cost: u64,
}

impl Trial {
    /// For an evacuation of so many tasks. A failure mostly shows in the first orders.
    pub fn new(succeeds: bool, tasks: usize, cluster: &Hosts) -> Self {
        let orders = if succeeds { 14 } else { 2 };
        Self {
            succeeds,
            cost: (orders * tasks + cluster.len() / 4 + 100) as u64,
        }
    }
}

/// Gathers as many machines as can go together, by their numbers.
#[derive(Default)]
pub struct Gathering {
    pub taken: Vec<usize>,
    /// Each was tried by itself, beside those that were taken by then.
    pub refused: Vec<usize>,
    /// Whether the effort ran out before all had been tried.
    pub is_cut_short: bool,
    spent: u64,
}

impl Gathering {
    /// Tries all of `batch` at once. A batch that fails is split, and its parts are tried in turn.
    pub fn offer(
        &mut self,
        batch: &[usize],
        try_out: &mut impl FnMut(&[usize]) -> Result<Trial>,
    ) -> Result<()> {
        let mut untried = vec![batch];
        while let Some(batch) = untried.pop().filter(|batch| !batch.is_empty()) {
            let allowed = if self.taken.is_empty() {
                EFFORT * PERSISTENCE
            } else {
                EFFORT
            };
            if self.spent > allowed {
                self.is_cut_short = true;
                break;
            }
            let together = self.taken.iter().chain(batch).copied().collect_vec();
            let trial = try_out(&together)?;
            self.spent += trial.cost;
            if trial.succeeds {
                self.taken = together;
            } else if let [only] = *batch {
                self.refused.push(only);
            } else {
                // The first guess is seldom far off.
                let eighths = if self.taken.is_empty() { 7 } else { 4 };
                let (first, second) = batch.split_at(batch.len() * eighths / 8);
                untried.extend([second, first]);
            }
        }
        Ok(())
    }
}
