//! `together`: keeps a plan's jobs within one value of an attribute.

use std::collections::BTreeMap;

use super::Planner;
use crate::engine::evacuate::{Detail, evacuate};
use crate::engine::launch::{Launch, Origin};
use crate::engine::scenario::Scenario;
use crate::model::{Attribute, Error, HostId, Plan, ResourceId, Result, Scheduler, Simulation};

/// A value of the attribute. A job's *share* is its room within the value, over what it wants.
struct Candidate<'a> {
    value: &'a str,
    least_share: f64,
    sum_of_shares: f64,
    /// Shares and totals admit nothing, but they do rule a value out cheaply.
    may_work: bool,
}

impl<S: Scheduler> Planner<'_, S> {
    /// Confines the deploys to the tightest value that works, and returns it. If none does, they
    /// are left confined to the one that comes nearest.
    pub(super) fn keep_together<'s>(
        &'s self,
        scenario: &mut Scenario<'s, S>,
    ) -> Result<Option<String>> {
        let Some(name) = &self.plan.together else {
            return Ok(None);
        };
        let Some(attribute) = scenario.scheduler.hosts().attribute(name) else {
            let mut for_sale = self
                .plan
                .size_with
                .iter()
                .flat_map(|kind| kind.pool.attributes_of(0));
            if !for_sale.any(|(other, _)| other == *name) {
                return Err(Error::invalid(
                    "together",
                    format!("no agent has the attribute `{name}`"),
                ));
            }
            scenario.confine_deploys(self.settled, name, None);
            return Ok(None);
        };

        let candidates = self.candidates(scenario, attribute)?;
        let mut misleading = Vec::new();
        for candidate in candidates.iter().filter(|candidate| candidate.may_work) {
            scenario.confine_deploys(self.settled, name, Some(candidate.value));
            if evacuate(scenario, &self.drained, Detail::Verdict)?
                .failure()
                .is_none()
            {
                if self.holds_as_rewritten(scenario.scheduler, name, candidate.value)? {
                    return Ok(Some(candidate.value.to_owned()));
                }
                misleading.push(candidate.value);
            }
        }
        let nearest = candidates
            .iter()
            .filter(|candidate| !misleading.contains(&candidate.value))
            .max_by(|a, b| a.least_share.total_cmp(&b.least_share));
        scenario.confine_deploys(self.settled, name, nearest.map(|candidate| candidate.value));
        Ok(None)
    }

    /// Whether there is still room once the jobs say what the answer tells their authors to add. The
    /// `cluster` has the plan's hosts already.
    fn holds_as_rewritten(&self, cluster: &S, attribute: &str, value: &str) -> Result<bool> {
        let rewritten: Vec<_> = self
            .plan
            .jobs
            .iter()
            .enumerate()
            .skip(self.settled)
            .filter_map(|(number, job)| {
                Some((number, cluster.rewritten_within(job, attribute, value)?))
            })
            .collect();
        if rewritten.is_empty() {
            return Ok(true);
        }
        let mut plan = Plan {
            together: None,
            add: Vec::new(),
            size_with: Vec::new(),
            retire: Vec::new(),
            ..self.plan.clone()
        };
        for (number, job) in rewritten {
            plan.jobs[number] = job;
        }
        let deploys = plan.deploys();
        let planner = Planner::new(cluster, &plan, &deploys, self.terms, self.deadline)?;
        let mut scenario = planner.scenario_within(cluster, None)?;
        scenario.confine_deploys(self.settled, attribute, Some(value));
        Ok(evacuate(&mut scenario, &self.drained, Detail::Verdict)?
            .failure()
            .is_none())
    }

    /// Tightest first.
    fn candidates<'s>(
        &self,
        scenario: &mut Scenario<'s, S>,
        attribute: &'s Attribute,
    ) -> Result<Vec<Candidate<'s>>> {
        let mut deploys = scenario.launches(&self.drained);
        deploys.retain(|launch| launch.origin == Origin::Deploy);
        scenario.restart_without(&self.drained);
        scenario.stop_replaced(&deploys);
        deploys.drain(..self.settled);

        let simulation = &scenario.simulation;
        let wanted = total_request(simulation, &deploys);
        let column = scenario.scheduler.hosts().column(attribute);
        let mut candidates = Vec::new();
        for (value, number) in attribute.values.iter().zip(0..) {
            self.deadline.check()?;
            let hosts = column.hosts_with(number);
            let shares: Vec<_> = deploys
                .iter()
                .map(|deploy| share(simulation, deploy, hosts))
                .collect();
            let least_share = shares.iter().copied().fold(f64::INFINITY, f64::min);
            let free = |resource| {
                hosts
                    .iter()
                    .map(|&host| simulation.free(host, resource))
                    .sum::<u64>()
            };
            let has_enough = wanted
                .iter()
                .all(|(&resource, &amount)| free(resource) >= amount);
            let may_work = least_share >= 1.0 && has_enough;
            candidates.push(Candidate {
                value,
                least_share,
                sum_of_shares: shares.iter().sum(),
                may_work,
            });
        }
        candidates.sort_by(|a, b| {
            a.sum_of_shares
                .total_cmp(&b.sum_of_shares)
                .then(a.value.cmp(b.value))
        });
        Ok(candidates)
    }
}

fn share<'a>(simulation: &impl Simulation<'a>, deploy: &Launch, hosts: &[HostId]) -> f64 {
    let places = hosts
        .iter()
        .map(|&host| f64::from(simulation.potential(deploy.group, host)));
    match deploy.diff.starts() {
        // With nothing to place, it fits anywhere.
        0 => 1.0,
        starts => places.sum::<f64>() / f64::from(starts),
    }
}

fn total_request<'a>(
    simulation: &impl Simulation<'a>,
    deploys: &[Launch],
) -> BTreeMap<ResourceId, u64> {
    let mut totals = BTreeMap::<_, u64>::new();
    for deploy in deploys {
        for &(resource, amount) in simulation.request(deploy.group) {
            let total = totals.entry(resource).or_default();
            *total = total.saturating_add(amount.saturating_mul(deploy.diff.starts().into()));
        }
    }
    totals
}
