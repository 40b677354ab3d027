//! The machines that are to be drained, and what each would take from each job.

use foldhash::HashMap;
use itertools::Itertools;

use crate::engine::budget::{Budget, Budgets, Loss};
use crate::engine::machines::Machine;
use crate::engine::plan::select;
use crate::engine::scenario::Scenario;
use crate::model::{
    Change, GroupId, Hosts, JobId, JobSpec, Result, Scheduler, Simulation, Sla, Uncertainty,
    WaveRules,
};

pub struct Fleet<'a> {
    pub machines: Vec<Machine<'a>>,
    pub rules: &'a WaveRules,
    /// For each machine, in order of job.
    pub losses: Vec<Vec<(JobId, Loss)>>,
    /// For each machine, a number that it shares with those that may be in its wave.
    pub domains: Vec<usize>,
    pub jobs: HashMap<JobId, FleetJob>,
    /// The machines that have more of some job than it can ever lose at once, and that job.
    pub overloaded: HashMap<usize, (JobId, u32)>,
}

pub struct FleetJob {
    /// Any one of its groups.
    pub group: GroupId,
    pub budget: Budget,
    /// How many of its tasks are on the machines.
    tasks: u32,
}

impl<'a> Fleet<'a> {
    pub fn new<S: Scheduler>(
        scenario: &Scenario<'_, S>,
        change: &Change<'_, S::Job>,
        machines: Vec<Machine<'a>>,
        sla: Sla,
        rules: &'a WaveRules,
    ) -> Result<Self> {
        let scheduler = scenario.scheduler;
        let budgets = Budgets::new(scheduler, change, sla);
        let mut jobs = HashMap::<JobId, FleetJob>::default();
        let mut losses = Vec::new();
        for machine in &machines {
            scenario.deadline.check()?;
            let mut of_machine = Vec::new();
            for &host in &machine.hosts {
                let groups = scheduler
                    .tasks_on(host)
                    .iter()
                    .filter_map(|&config| scenario.group_of_config(config));
                let by_job = groups
                    .map(|group| (scenario.simulation.job_of(group), group))
                    .sorted_unstable();
                for (tasks, (id, group)) in by_job.dedup_by_with_count(|a, b| a.0 == b.0) {
                    let job = jobs.entry(id).or_insert_with(|| FleetJob {
                        group,
                        budget: budgets.of(scenario.jobs[group].key()),
                        tasks: 0,
                    });
                    job.tasks += tasks as u32;
                    of_machine.push((id, job.budget.loss_on(host, tasks as u32)));
                }
            }
            losses.push(summed_by_job(of_machine));
        }

        let mut overloaded = HashMap::default();
        for (machine, losses) in losses.iter().enumerate() {
            let too_many = losses
                .iter()
                .find(|(job, loss)| loss.tasks > jobs[job].budget.most_in_a_wave());
            overloaded.extend(too_many.map(|&(job, loss)| (machine, (job, loss.tasks))));
        }
        Ok(Self {
            domains: domains(scheduler.hosts(), &machines, rules.within.as_deref())?,
            machines,
            rules,
            losses,
            jobs,
            overloaded,
        })
    }

    pub fn tasks(&self) -> usize {
        self.jobs.values().map(|job| job.tasks as usize).sum()
    }

    pub fn tasks_on(&self, machine: usize) -> usize {
        self.losses[machine]
            .iter()
            .map(|(_, loss)| loss.tasks as usize)
            .sum()
    }

    /// The machines that are not overloaded. First come those whose jobs need the most waves.
    pub fn hardest_first(&self) -> Vec<usize> {
        let pressure = |&(job, loss): &(JobId, Loss)| {
            let FleetJob { budget, tasks, .. } = &self.jobs[&job];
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
        let by_job = summed_by_job(losses.collect()).into_iter();
        let for_slas = by_job.map(|(job, loss)| {
            loss.tasks.div_ceil(self.jobs[&job].budget.most_in_a_wave()) as usize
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
        losses.filter_map(|(job, _)| self.jobs[job].budget.doubt())
    }

    fn drainable(&self) -> impl Iterator<Item = usize> {
        (0..self.machines.len()).filter(|machine| !self.overloaded.contains_key(machine))
    }
}

fn summed_by_job(mut losses: Vec<(JobId, Loss)>) -> Vec<(JobId, Loss)> {
    losses.sort_by_key(|&(job, _)| job);
    let of_each = losses.chunk_by(|a, b| a.0 == b.0);
    let sum = |of_job: &[(JobId, Loss)]| {
        of_job
            .iter()
            .fold(Loss::default(), |sum, &(_, loss)| sum + loss)
    };
    of_each.map(|of_job| (of_job[0].0, sum(of_job))).collect()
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
