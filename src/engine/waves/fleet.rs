//! The machines that are to be drained, and what each would take from each job.

use foldhash::HashMap;
use itertools::Itertools;

use crate::engine::budget::{Budget, Budgets, Loss};
use crate::engine::eviction::BudgetsAfter;
use crate::engine::machines::Machine;
use crate::engine::plan::select;
use crate::engine::scenario::Scenario;
use crate::model::{
    Change, ConfigId, GroupId, Hosts, JobId, JobSpec, Result, Scheduler, Simulation, Sla,
    Uncertainty, WaveRules,
};

pub struct Fleet<'a> {
    pub machines: Vec<Machine<'a>>,
    pub rules: &'a WaveRules,
    /// For each machine, in order of ward.
    pub losses: Vec<Vec<(Ward, Loss)>>,
    /// For each machine, a number that it shares with those that may be in its wave.
    pub domains: Vec<usize>,
    pub wards: HashMap<Ward, Allowed>,
    /// For each group whose evictions spend a budget.
    pub budget_of: HashMap<GroupId, Ward>,
    /// The machines that have more of some ward than it can ever lose at once, and that ward.
    pub overloaded: HashMap<usize, (Ward, u32)>,
    /// Those of them that would use up a budget, with tasks that nothing replaces.
    pub exhausting: HashMap<usize, Ward>,
}

/// The tasks that one allowance protects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ward {
    /// Those under one of the scheduler's eviction budgets, by its number.
    Budget(u32),
    Job(JobId),
}

pub struct Allowed {
    /// Any one of the ward's configs.
    pub config: ConfigId,
    pub budget: Budget,
    /// How many of its tasks are on the machines.
    tasks: u32,
}

impl<'a> Fleet<'a> {
    pub fn new<S: Scheduler>(
        scenario: &Scenario<'_, S>,
        change: &Change<'_, S::Job>,
        machines: Vec<Machine<'a>>,
        sla: Option<Sla>,
        rules: &'a WaveRules,
    ) -> Result<Self> {
        let scheduler = scenario.scheduler;
        let budgets = Budgets::new(scheduler, change, sla);
        let mut wards = HashMap::<Ward, Allowed>::default();
        let mut budget_of = HashMap::default();
        let enforced = BudgetsAfter::new(scheduler, change);
        let mut for_ever = Vec::new();
        let mut losses = Vec::new();
        for machine in &machines {
            scenario.deadline.check()?;
            let mut of_machine = Vec::new();
            for &host in &machine.hosts {
                let mut tasks = Vec::new();
                for &config in scheduler
                    .tasks_on(host)
                    .iter()
                    .filter(|&&config| !scenario.is_stopped(config))
                {
                    let group = scenario.group_of_config(config);
                    let job = group.map(|group| Ward::Job(scenario.simulation.job_of(group)));
                    let number = enforced
                        .as_ref()
                        .and_then(|budgets| budgets.number_of(config));
                    let budget = number.map(|number| Ward::Budget(number as u32));
                    budget_of.extend(group.zip(budget));
                    for_ever.extend(
                        budget
                            .filter(|_| !scheduler.is_replaced(config))
                            .map(|ward| (losses.len(), ward)),
                    );
                    tasks.extend(job.into_iter().chain(budget).map(|ward| (ward, config)));
                }
                tasks.sort_unstable();
                for (count, &(ward, config)) in tasks.iter().dedup_by_with_count(|a, b| a.0 == b.0)
                {
                    let budget = || match (ward, &enforced) {
                        (Ward::Budget(number), Some(all)) => {
                            Budget::from(&all.get(number as usize))
                        }
                        _ => budgets.of(scheduler.configs()[config].key()),
                    };
                    let allowed = wards.entry(ward).or_insert_with(|| Allowed {
                        config,
                        budget: budget(),
                        tasks: 0,
                    });
                    allowed.tasks += count as u32;
                    of_machine.push((ward, allowed.budget.loss_on(host, count as u32)));
                }
            }
            losses.push(summed_by_ward(of_machine));
        }

        let mut overloaded = HashMap::default();
        for (machine, losses) in losses.iter().enumerate() {
            let too_many = losses
                .iter()
                .find(|(ward, loss)| loss.tasks > wards[ward].budget.most_in_a_wave());
            overloaded.extend(too_many.map(|&(ward, loss)| (machine, (ward, loss.tasks))));
        }
        let exhausting = exhausting(&for_ever, &wards, &overloaded);
        overloaded.extend(
            exhausting
                .iter()
                .map(|(&machine, &ward)| (machine, (ward, 0))),
        );
        Ok(Self {
            domains: domains(scheduler.hosts(), &machines, rules.within.as_deref())?,
            machines,
            rules,
            losses,
            wards,
            budget_of,
            overloaded,
            exhausting,
        })
    }

    pub fn tasks(&self) -> usize {
        (0..self.machines.len())
            .map(|machine| self.tasks_on(machine))
            .sum()
    }

    pub fn tasks_on(&self, machine: usize) -> usize {
        self.losses[machine]
            .iter()
            .filter(|(ward, _)| matches!(ward, Ward::Job(_)))
            .map(|(_, loss)| loss.tasks as usize)
            .sum()
    }

    /// The machines that are not overloaded. First come those whose jobs need the most waves.
    pub fn hardest_first(&self) -> Vec<usize> {
        let pressure = |&(ward, loss): &(Ward, Loss)| {
            let Allowed { budget, tasks, .. } = &self.wards[&ward];
            let each_wave = f64::from(budget.most_in_a_wave());
            f64::from(*tasks) / each_wave * f64::from(loss.tasks) / each_wave
        };
        let weights = self
            .losses
            .iter()
            .map(|losses| losses.iter().map(pressure).sum::<f64>())
            .collect_vec();
        let mut order = self.drainable().collect_vec();
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        order
    }

    /// No schedule of all those has fewer.
    pub fn fewest_waves(&self) -> usize {
        let losses = self
            .drainable()
            .flat_map(|machine| self.losses[machine].iter().copied());
        let by_ward = summed_by_ward(losses.collect()).into_iter();
        let for_slas = by_ward.map(|(ward, loss)| {
            loss.tasks
                .div_ceil(self.wards[&ward].budget.most_in_a_wave()) as usize
        });
        let sizes = self
            .drainable()
            .map(|machine| self.domains[machine])
            .counts();
        let for_size = sizes
            .values()
            .map(|size| size.div_ceil(self.most_in_a_wave()))
            .sum();
        for_slas.fold(for_size, usize::max)
    }

    pub fn most_in_a_wave(&self) -> usize {
        self.rules
            .max_hosts
            .map_or(usize::MAX, |most| most as usize)
    }

    /// About the SLAs of the jobs on these machines.
    pub fn doubts_about(&self, machines: &[usize]) -> impl Iterator<Item = Uncertainty> {
        let losses = machines.iter().flat_map(|&machine| &self.losses[machine]);
        losses.filter_map(|(ward, _)| self.wards[ward].budget.doubt())
    }

    fn drainable(&self) -> impl Iterator<Item = usize> {
        (0..self.machines.len()).filter(|machine| !self.overloaded.contains_key(machine))
    }
}

/// A task that nothing replaces never gives its eviction back. `for_ever` has each such task's machine
/// and budget, in order of machine.
fn exhausting(
    for_ever: &[(usize, Ward)],
    wards: &HashMap<Ward, Allowed>,
    overloaded: &HashMap<usize, (Ward, u32)>,
) -> HashMap<usize, Ward> {
    let in_all = for_ever.iter().map(|&(_, ward)| ward).counts();
    let mut spent = HashMap::<Ward, u32>::default();
    let mut machines = HashMap::default();
    for &(machine, ward) in for_ever
        .iter()
        .filter(|(machine, _)| !overloaded.contains_key(machine))
    {
        let allowed = &wards[&ward];
        // The tasks that are replaced need one eviction to take turns with.
        let reserve = u32::from(allowed.tasks as usize > in_all[&ward]);
        let spent = spent.entry(ward).or_default();
        *spent += 1;
        if *spent + reserve > allowed.budget.most_in_a_wave() {
            machines.insert(machine, ward);
        }
    }
    machines
}

fn summed_by_ward(mut losses: Vec<(Ward, Loss)>) -> Vec<(Ward, Loss)> {
    losses.sort_by_key(|&(ward, _)| ward);
    let of_each = losses.chunk_by(|a, b| a.0 == b.0);
    let sum = |of_ward: &[(Ward, Loss)]| {
        of_ward
            .iter()
            .fold(Loss::default(), |sum, &(_, loss)| sum + loss)
    };
    of_each
        .map(|of_ward| (of_ward[0].0, sum(of_ward)))
        .collect()
}

/// A machine that lacks the attribute goes by itself.
fn domains(hosts: &Hosts, machines: &[Machine<'_>], within: Option<&str>) -> Result<Vec<usize>> {
    let Some(name) = within else {
        return Ok(vec![0; machines.len()]);
    };
    let attribute = select::attribute(hosts, "within", name)?;
    let domain = |(number, machine): (usize, &Machine<'_>)| {
        let value = hosts.column(attribute).values_of(machine.hosts[0]).first();
        value.map_or(attribute.values.len() + number, |&value| value as usize)
    };
    Ok(machines.iter().enumerate().map(domain).collect())
}
