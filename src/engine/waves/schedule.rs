//! One attempt at a schedule: each wave takes the machines that it can, in a given order.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::blocked::{MOST_EXPLAINED, Stranding};
use super::fleet::{Fleet, Ward};
use crate::engine::budget::Loss;
use crate::engine::decide::Finding;
use crate::engine::evacuate::{Detail, evacuate};
use crate::engine::machines::{Gathering, Trial, hosts_of};
use crate::engine::mover::Mover;
use crate::engine::scenario::Scenario;
use crate::model::{Diff, Result, Scheduler, Simulation, Uncertainty};

/// After so many machines in a row whose tasks find no room, a wave is full.
const MOST_FAILURES_IN_A_ROW: usize = 64;

#[derive(Default)]
pub struct Schedule {
    pub waves: Vec<Wave>,
    /// On the evacuation of the first wave, unless that is empty.
    pub finding: Option<Finding>,
    /// With what strands a task, or `None` for a machine that is overloaded.
    pub blocked: Vec<(usize, Option<Stranding>)>,
}

#[derive(Default)]
pub struct Wave {
    pub machines: Vec<usize>,
    pub tasks: u64,
}

pub struct Scheduling<'s, 'a, S: Scheduler> {
    pub scenario: &'s mut Scenario<'a, S>,
    pub fleet: &'s Fleet<'s>,
    pub requires_proof: bool,
    /// Whether each set of machines that has been tried can go now.
    pub tried: BTreeMap<Vec<usize>, Trial>,
}

impl<S: Scheduler> Scheduling<'_, '_, S> {
    pub fn run(&mut self, order: &[usize]) -> Result<Schedule> {
        let fleet = self.fleet;
        let mut schedule = Schedule::default();
        schedule
            .blocked
            .extend(fleet.overloaded.keys().map(|&machine| (machine, None)));

        let first = self.first_wave(order)?;
        schedule.finding = first.finding;
        let stuck = self.stuck(&first)?;
        for (number, &machine) in stuck.iter().enumerate() {
            let stranding = Stranding::of(
                self.scenario,
                &fleet.machines[machine].hosts,
                number < MOST_EXPLAINED,
            )?;
            schedule.blocked.push((machine, Some(stranding)));
        }
        let is_settled: HashSet<_> = first.taken.iter().chain(&stuck).collect();
        let left = order
            .iter()
            .copied()
            .filter(|machine| !is_settled.contains(machine))
            .collect_vec();

        let tasks = first
            .taken
            .iter()
            .map(|&machine| fleet.tasks_on(machine) as u64)
            .sum();
        schedule.waves.push(Wave {
            machines: first.taken,
            tasks,
        });
        self.add_later_waves(&left, &mut schedule)?;
        schedule.waves.pop_if(|wave| wave.machines.is_empty());
        Ok(schedule)
    }

    /// Of the machines that the first wave refused, those for which no wave can make room.
    fn stuck(&mut self, first: &Gathering) -> Result<Vec<usize>> {
        // With no first wave nothing moves.
        if first.taken.is_empty() {
            return Ok(first.refused.clone());
        }
        let fleet = self.fleet;
        let mut stuck = Vec::new();
        for &machine in first.refused.iter().take(MOST_EXPLAINED) {
            let alone = Stranding::of(self.scenario, &fleet.machines[machine].hosts, false)?;
            let Some(group) = alone.group else {
                continue;
            };
            // Only a host that comes back emptier than it went has more to give.
            let comes_back_emptier = |&other: &usize| {
                fleet.rules.hosts_return && other != machine && fleet.tasks_on(other) > 0
            };
            let others = (0..fleet.machines.len()).filter(comes_back_emptier);
            let mut hosts = others.flat_map(|other| &fleet.machines[other].hosts);
            if !hosts.any(|&host| self.scenario.simulation.admits(group, host)) {
                stuck.push(machine);
            }
        }
        Ok(stuck)
    }

    /// Of the first domain that has a machine that can go now.
    fn first_wave(&mut self, order: &[usize]) -> Result<Gathering> {
        let fleet = self.fleet;
        let mut first = Gathering::default();
        for mut queue in by_domain(fleet, order) {
            // What was in the way of the others may turn out not to go itself.
            while first.taken.is_empty() && !first.is_cut_short {
                let mut mover = Mover::new(self.scenario, &hosts_of(&fleet.machines, order));
                let (guess, failed) = fill(&mut mover, fleet, &mut queue, Turn::First);
                // Where nothing seems to work, the guess may be what is wrong.
                let batches = match &guess.machines[..] {
                    [] => failed.chunks(1).collect_vec(),
                    machines => vec![machines],
                };
                if batches.is_empty() {
                    break;
                }
                for batch in batches {
                    if first.taken.is_empty() {
                        first.offer(batch, &mut |machines| self.try_now(machines))?;
                    }
                }
                let refused: HashSet<_> = first.refused.iter().collect();
                queue.retain(|machine| !refused.contains(machine));
            }
        }
        Ok(first)
    }

    fn try_now(&mut self, machines: &[usize]) -> Result<Trial> {
        let key = machines.iter().copied().sorted_unstable().collect_vec();
        if let Some(trial) = self.tried.get(&key) {
            return Ok(trial.clone());
        }
        let fleet = self.fleet;
        let lost = hosts_of(&fleet.machines, machines);
        let evacuation = evacuate(self.scenario, &lost, Detail::Verdict)?;
        let trial =
            if evacuation.failure().is_none() && (evacuation.is_proved || !self.requires_proof) {
                let tasks = machines
                    .iter()
                    .map(|&machine| fleet.tasks_on(machine))
                    .sum();
                Trial::success(
                    evacuation.finding(),
                    tasks,
                    1,
                    self.scenario.scheduler.hosts(),
                )
            } else {
                Trial::failure(self.scenario, &evacuation, &fleet.machines, machines)
            };
        self.tried.insert(key, trial.clone());
        Ok(trial)
    }

    fn add_later_waves(&mut self, left: &[usize], schedule: &mut Schedule) -> Result<()> {
        let fleet = self.fleet;
        let deadline = self.scenario.deadline;
        let first = &schedule.waves[0].machines;
        let to_empty = hosts_of(&fleet.machines, &[first, left].concat());
        let mut mover = Mover::new(self.scenario, &to_empty);
        // It holds in every order, and so in this one.
        let _ = mover.empty(&hosts_of(&fleet.machines, first), |_, _| ());
        finish(&mut mover, fleet, first);

        let mut queues = by_domain(fleet, left);
        loop {
            let waves_before = schedule.waves.len();
            for queue in &mut queues {
                while !queue.is_empty() {
                    deadline.check()?;
                    let (wave, _) = fill(&mut mover, fleet, queue, Turn::Later);
                    if wave.machines.is_empty() {
                        break;
                    }
                    finish(&mut mover, fleet, &wave.machines);
                    schedule.waves.push(wave);
                }
            }
            if schedule.waves.len() == waves_before {
                break;
            }
        }

        for (number, machine) in queues.into_iter().flatten().enumerate() {
            deadline.check()?;
            let explain = |simulation: &S::Simulation<'_>, group| Stranding {
                group: Some(group),
                capacity: (number < MOST_EXPLAINED)
                    .then(|| simulation.fit(group, &Diff::adding(1)).end),
                is_after_waves: true,
            };
            let stranding = mover.empty(&fleet.machines[machine].hosts, explain).err();
            schedule
                .blocked
                .push((machine, Some(stranding.unwrap_or_default())));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// As the jobs stand now.
    First,
    /// Once all that has moved is up.
    Later,
}

/// The domains, each with its machines, as they first come up in `order`.
fn by_domain(fleet: &Fleet<'_>, order: &[usize]) -> Vec<VecDeque<usize>> {
    let mut positions = HashMap::default();
    let mut queues = Vec::<VecDeque<_>>::new();
    for &machine in order {
        let position = *positions
            .entry(fleet.domains[machine])
            .or_insert(queues.len());
        queues.resize_with(queues.len().max(position + 1), VecDeque::new);
        queues[position].push_back(machine);
    }
    queues
}

/// Takes a wave out of `queue`. Also returns the machines whose tasks found no room.
fn fill<S: Scheduler>(
    mover: &mut Mover<'_, '_, S>,
    fleet: &Fleet<'_>,
    queue: &mut VecDeque<usize>,
    turn: Turn,
) -> (Wave, Vec<usize>) {
    let mut wave = Wave::default();
    let mut tally = Tally::default();
    let mut passed_over = Vec::new();
    let mut failed = Vec::new();
    let mut failures_in_a_row = 0;
    while wave.machines.len() < fleet.most_in_a_wave()
        && failures_in_a_row < MOST_FAILURES_IN_A_ROW
        && let Some(machine) = queue.pop_front()
    {
        let Some(losses) = tally.allowed_losses(mover, fleet, machine, turn) else {
            passed_over.push(machine);
            continue;
        };
        // No machine is given up on without a full search.
        if wave.machines.is_empty() {
            mover.rest();
        }
        let hosts = &fleet.machines[machine].hosts;
        let arrivals: usize = hosts
            .iter()
            .map(|&host| mover.settled_on(host).count())
            .sum();
        if mover.empty(hosts, |_, _| ()).is_ok() {
            tally.add(losses);
            wave.machines.push(machine);
            wave.tasks += (fleet.tasks_on(machine) + arrivals) as u64;
            failures_in_a_row = 0;
        } else {
            failed.push(machine);
            failures_in_a_row += usize::from(!wave.machines.is_empty());
        }
    }
    for &machine in passed_over.iter().rev() {
        queue.push_front(machine);
    }
    queue.extend(&failed);
    (wave, failed)
}

fn finish<S: Scheduler>(mover: &mut Mover<'_, '_, S>, fleet: &Fleet<'_>, machines: &[usize]) {
    if fleet.rules.hosts_return {
        for host in hosts_of(&fleet.machines, machines) {
            mover.bring_back(host);
        }
    }
    mover.next_round();
}

/// What the wave in hand takes from each ward.
#[derive(Default)]
struct Tally(HashMap<Ward, Loss>);

impl Tally {
    /// What a machine would add, or `None` if some ward cannot lose that too.
    fn allowed_losses<S: Scheduler>(
        &self,
        mover: &Mover<'_, '_, S>,
        fleet: &Fleet<'_>,
        machine: usize,
        turn: Turn,
    ) -> Option<Vec<(Ward, Loss)>> {
        let is_allowed = |&(ward, loss): &(Ward, Loss)| {
            let budget = &fleet.wards[&ward].budget;
            let in_all = self.0.get(&ward).copied().unwrap_or_default() + loss;
            // A job that has just changed can wait for the next wave.
            let is_in_flux = matches!(budget.doubt(), Some(Uncertainty::Unmatched(_)));
            match turn {
                Turn::First => {
                    in_all.tasks <= budget.may_stop(in_all)
                        && !budget.is_down_after(in_all)
                        && !is_in_flux
                }
                Turn::Later => in_all.tasks <= budget.most_in_a_wave(),
            }
        };
        let own = &fleet.losses[machine];
        if !own.iter().all(is_allowed) {
            return None;
        }

        let mut losses = own.clone();
        let wards_of = |group| {
            let job = Ward::Job(mover.simulation().job_of(group));
            fleet
                .budget_of
                .get(&group)
                .copied()
                .into_iter()
                .chain([job])
        };
        let arrivals = fleet.machines[machine]
            .hosts
            .iter()
            .flat_map(|&host| mover.settled_on(host));
        for ward in arrivals.flat_map(wards_of) {
            let position = losses
                .iter()
                .position(|&(other, _)| other == ward)
                .unwrap_or(losses.len());
            losses.resize(losses.len().max(position + 1), (ward, Loss::default()));
            // A machine is not blocked for the sake of our own guess.
            let tasks = &mut losses[position].1.tasks;
            *tasks = (*tasks + 1).min(fleet.wards[&ward].budget.most_in_a_wave());
        }
        losses.iter().all(is_allowed).then_some(losses)
    }

    fn add(&mut self, losses: Vec<(Ward, Loss)>) {
        for (ward, loss) in losses {
            let sum = self.0.entry(ward).or_default();
            *sum = *sum + loss;
        }
    }
}
