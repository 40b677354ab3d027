//! Machines: what an operator drains or retires. The hosts that share a hostname go together.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::decide::Finding;
use super::evacuate::Evacuation;
use super::scenario::Scenario;
use crate::model::{HostId, Hosts, Result, Scheduler};

/// What a search for machines may cost once it has found any, in tasks placed.
const EFFORT: u64 = 700_000;
/// While it has found none, it may go on for so many times as long.
const PERSISTENCE: u64 = 8;
const ORDERS_OF_A_SUCCESS: usize = 14;
/// A failure mostly shows in the first orders.
const ORDERS_OF_A_FAILURE: usize = 2;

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
#[derive(Clone)]
pub struct Trial {
    /// `None` if they cannot.
    pub success: Option<Finding>,
    pub cost: u64,
    /// Those of the machines that have a task of a group that was stranded.
    pub culprits: HashSet<usize>,
}

impl Trial {
    /// For so many successful evacuations of so many tasks.
    pub fn success(finding: Finding, tasks: usize, evacuations: usize, cluster: &Hosts) -> Self {
        Self {
            success: Some(finding),
            cost: cost(ORDERS_OF_A_SUCCESS * tasks * evacuations, cluster),
            culprits: HashSet::default(),
        }
    }

    /// For the evacuation of the `tried` machines.
    pub fn failure<S: Scheduler>(
        scenario: &Scenario<'_, S>,
        evacuation: &Evacuation,
        machines: &[Machine<'_>],
        tried: &[usize],
    ) -> Self {
        let short = evacuation
            .groups
            .iter()
            .filter(|outcome| outcome.shortfall > 0);
        let stranded: HashSet<_> = short.map(|outcome| outcome.group).collect();
        let is_culprit = |&number: &usize| {
            let hosts = machines[number].hosts.iter();
            let configs = hosts.flat_map(|&host| scenario.scheduler.tasks_on(host));
            let mut groups = configs.filter_map(|&config| scenario.group_of_config(config));
            groups.any(|group| stranded.contains(&group))
        };
        let tasks: usize = evacuation
            .groups
            .iter()
            .map(|outcome| outcome.wanted as usize)
            .sum();
        Self {
            success: None,
            cost: cost(ORDERS_OF_A_FAILURE * tasks, scenario.scheduler.hosts()),
            culprits: tried.iter().copied().filter(is_culprit).collect(),
        }
    }
}

fn cost(tasks_placed: usize, cluster: &Hosts) -> u64 {
    (tasks_placed + cluster.len() / 4 + 100) as u64
}

/// Gathers as many machines as can go together, by their numbers.
#[derive(Default)]
pub struct Gathering {
    pub taken: Vec<usize>,
    /// On the evacuation of those, if there are any.
    pub finding: Option<Finding>,
    /// Each was tried by itself, beside those that were taken by then.
    pub refused: Vec<usize>,
    /// Whether the effort ran out before all had been tried.
    pub is_cut_short: bool,
    spent: u64,
    /// What the last success cost. The next would cost more.
    last_success: u64,
}

impl Gathering {
    /// Tries all of `batch` at once. A batch that fails is split, and its parts are tried in turn.
    pub fn offer(
        &mut self,
        batch: &[usize],
        try_out: &mut impl FnMut(&[usize]) -> Result<Trial>,
    ) -> Result<()> {
        let mut untried = vec![batch.to_vec()];
        while let Some(batch) = untried.pop().filter(|batch| !batch.is_empty()) {
            let allowed = if self.taken.is_empty() {
                EFFORT * PERSISTENCE
            } else {
                EFFORT
            };
            if self.spent + self.last_success > allowed {
                self.is_cut_short = true;
                break;
            }
            let together = self.taken.iter().chain(&batch).copied().collect_vec();
            let trial = try_out(&together)?;
            self.spent += trial.cost;
            if trial.success.is_some() {
                self.finding = trial.success;
                self.taken = together;
                self.last_success = trial.cost;
            } else if let [only] = batch[..] {
                self.refused.push(only);
            } else {
                let [first, second] = self.split(batch, &trial.culprits);
                untried.extend([second, first]);
            }
        }
        Ok(())
    }

    /// The first part is the one that is likelier to succeed. Neither is empty.
    fn split(&self, mut batch: Vec<usize>, culprits: &HashSet<usize>) -> [Vec<usize>; 2] {
        batch.sort_by_key(|machine| culprits.contains(machine));
        // The first guess is for a lucky order, and the worst one tends to need half as much room again.
        let sixths = if self.taken.is_empty() { 4 } else { 3 };
        let second = batch.split_off(batch.len() * sixths / 6);
        [batch, second]
    }
}
