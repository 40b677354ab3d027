//! `retire`: the most of some hosts that can go for good, with the plan still a yes.

use foldhash::HashSet;
use itertools::Itertools;

use super::survive::tasks_on;
use super::{PlanOutcome, Planner, select};
use crate::engine::decide::{Decision, decide};
use crate::engine::evacuate::Detail;
use crate::engine::eviction::{self, decide_drain};
use crate::engine::machines::{Gathering, Machine, Trial, hosts_of, machines};
use crate::engine::mover::Mover;
use crate::engine::scenario::Scenario;
use crate::model::{HostId, ResourceId, Result, Scheduler, Simulation, Verdict};

/// After so many machines in a row whose tasks find no room, the guess has all that it is going to.
const MOST_FAILURES_IN_A_ROW: usize = 1_000;

pub struct Retirement {
    /// On the plan without these hosts. Unless it is a yes, there are none.
    pub decision: Decision,
    pub hostnames: Vec<String>,
    pub hosts: Vec<HostId>,
    /// How many were asked about.
    pub candidates: usize,
    /// Whether each of the others was tried beside these, and cannot go.
    pub is_complete: bool,
}

impl<S: Scheduler> Planner<'_, S> {
    /// `as_given` is the outcome on `cluster`, with no host retired.
    pub(super) fn retire(&self, cluster: &S, as_given: &PlanOutcome) -> Result<Retirement> {
        let hosts = self.scheduler.hosts();
        let mut picked = select::hosts(hosts, &self.plan.retire, self.deadline)?;
        picked.retain(|host| self.drained.binary_search(host).is_err());
        let mut machines = machines(hosts, &picked);
        let mut retirement = Retirement {
            decision: as_given.decision,
            hostnames: Vec::new(),
            hosts: Vec::new(),
            candidates: machines.len(),
            is_complete: true,
        };
        if as_given.decision.verdict != Verdict::Yes {
            return Ok(retirement);
        }

        // One that could never be drained has to stay.
        let on_all = decide_drain(cluster, &self.change, &picked);
        machines.retain(|machine| self.can_drain(&machine.hosts));
        if machines.is_empty() {
            retirement.decision = retirement.decision.and(on_all);
        }
        let gang = as_given
            .together
            .as_ref()
            .and_then(|(_, value)| value.as_deref());
        let mut scenario = self.scenario_within(cluster, gang)?;

        sort_smallest_first(&scenario, &mut machines);
        let gathering = self.gather(&mut scenario, &machines)?;
        retirement.is_complete = !gathering.is_cut_short && on_all.verdict == Verdict::Yes;
        let Some(finding) = gathering.finding else {
            return Ok(retirement);
        };

        let lost = self.with_drained(&machines, &gathering.taken);
        let ask = |cluster: &S| {
            let mut scenario = self.scenario_within(cluster, gang)?;
            scenario.retire(&hosts_of(&machines, &gathering.taken));
            Ok(self
                .withstand(&mut scenario, &lost, Detail::Verdict)?
                .0
                .finding())
        };
        retirement.decision = decide(cluster, &self.change, finding, ask)?;
        if retirement.decision.verdict == Verdict::Yes {
            let hostnames = gathering
                .taken
                .iter()
                .map(|&machine| machines[machine].hostname);
            retirement.hostnames = hostnames.sorted().map(str::to_owned).collect();
            retirement.hosts = hosts_of(&machines, &gathering.taken);
        }
        Ok(retirement)
    }

    fn can_drain(&self, hosts: &[HostId]) -> bool {
        let refusals = eviction::refused(self.scheduler, &self.change, hosts);
        refusals.values().all(|refused| refused.for_good.is_none())
            && decide_drain(self.scheduler, &self.change, hosts).verdict == Verdict::Yes
    }

    fn gather(
        &self,
        scenario: &mut Scenario<'_, S>,
        machines: &[Machine<'_>],
    ) -> Result<Gathering> {
        let cluster = scenario.scheduler;
        let guess = self.guess(scenario, machines)?;
        let evacuations = 1 + self.domains(cluster).len();
        let mut try_out = |numbers: &[usize]| {
            let lost = self.with_drained(machines, numbers);
            scenario.retire(&hosts_of(machines, numbers));
            let (evacuation, _) = self.withstand(scenario, &lost, Detail::Verdict)?;
            let finding = evacuation.finding();
            if finding.failure.is_some()
                || !self.can_drain(&lost)
                || (!finding.is_proved && self.change.rigour.requires_proof)
            {
                return Ok(Trial::failure(scenario, &evacuation, machines, numbers));
            }
            let tasks = tasks_on(cluster, &lost) + self.plan.launches() as usize;
            Ok(Trial::success(finding, tasks, evacuations, cluster.hosts()))
        };

        let mut gathering = Gathering::default();
        gathering.offer(&guess, &mut try_out)?;
        // A host that was refused may go after all, once another has stopped using up a limit.
        loop {
            let taken: HashSet<_> = gathering.taken.iter().copied().collect();
            for machine in (0..machines.len()).filter(|machine| !taken.contains(machine)) {
                gathering.offer(&[machine], &mut try_out)?;
            }
            if gathering.taken.len() == taken.len() {
                return Ok(gathering);
            }
        }
    }

    /// The machines that could go if tasks were placed as we liked.
    fn guess(
        &self,
        scenario: &mut Scenario<'_, S>,
        machines: &[Machine<'_>],
    ) -> Result<Vec<usize>> {
        let all = (0..machines.len()).collect_vec();
        scenario.retire(&hosts_of(machines, &all));
        let mut mover = Mover::new(scenario, &self.with_drained(machines, &all));
        // The plan is a yes, so these have room, unless a deploy has to make it first.
        let _ = mover.empty(&self.drained, |_, _| ());
        let mut guess = Vec::new();
        for (number, machine) in machines.iter().enumerate() {
            self.deadline.check()?;
            if mover.empty(&machine.hosts, |_, _| ()).is_ok() {
                guess.push(number);
            } else if number > guess.last().unwrap_or(&0) + MOST_FAILURES_IN_A_ROW {
                break;
            }
        }
        Ok(guess)
    }

    fn with_drained(&self, machines: &[Machine<'_>], numbers: &[usize]) -> Vec<HostId> {
        let hosts = self
            .drained
            .iter()
            .copied()
            .chain(hosts_of(machines, numbers));
        hosts.unique().collect()
    }
}

/// The cluster loses all of a machine, used or free, so the most can go if the smallest do. Of equal
/// ones, the emptiest come first.
fn sort_smallest_first<S: Scheduler>(scenario: &Scenario<'_, S>, machines: &mut [Machine<'_>]) {
    let simulation = &scenario.simulation;
    let main = ResourceId::new(0);
    let used = |host: HostId| -> u64 {
        let configs = scenario.scheduler.tasks_on(host).iter();
        let groups = configs.filter_map(|&config| scenario.group_of_config(config));
        groups.map(|group| simulation.takes(group, main)).sum()
    };
    machines.sort_by_cached_key(|machine| {
        let used: u64 = machine.hosts.iter().map(|&host| used(host)).sum();
        let free: u64 = machine
            .hosts
            .iter()
            .map(|&host| simulation.free(host, main))
            .sum();
        (used + free, used)
    });
}
