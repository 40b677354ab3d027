//! Keeping a plan's jobs within one value of an attribute.

use super::scenario::Scenario;
use super::trial::Trial;
use super::{Deadline, PlanError};
use crate::capacity::placement::Assumptions;
use crate::cluster::Kind;
use crate::document::Error;
use crate::job::{Constraint, Job, Test};
use crate::resources::{Resource, Resources};

/// The plan's jobs as they are to be tried.
pub struct Confined {
    pub jobs: Vec<Job>,
    /// The tightest value that works. If none does, `jobs` are confined to the one that comes nearest.
    pub value: Option<String>,
}

pub fn confine(
    scenario: &Scenario<'_>,
    assumptions: Assumptions,
    deadline: Deadline<'_>,
) -> Result<Confined, PlanError> {
    let (plan, agents) = (scenario.plan, &scenario.snapshot.agents);
    let Some(name) = &plan.together else { return Ok(Confined { jobs: plan.jobs.clone(), value: None }) };
    let within = |value: Option<&str>| -> Vec<Job> {
        let test = Test::Values { values: value.into_iter().map(str::to_owned).collect(), negated: false };
        let constraint = Constraint { name: name.clone(), test };
        plan.jobs
            .iter()
            .map(|job| Job {
                constraints: [&job.constraints, std::slice::from_ref(&constraint)].concat(),
                ..job.clone()
            })
            .collect()
    };
    let Some(attribute) = agents.attribute(name) else {
        if plan.size_with.as_ref().is_some_and(|pool| pool.attributes_of(0).iter().any(|(other, _)| other == name)) {
            return Ok(Confined { jobs: within(None), value: None });
        }
        return Err(Error::invalid("together", format!("no agent has the attribute `{name}`")).into());
    };

    // For each value: the least and the sum, over the jobs, of room as a share of the instances wanted.
    let (column, free) = (agents.column(attribute), scenario.vacated(agents.free()));
    let mut shares = vec![(f64::INFINITY, 0.0); attribute.values.len()];
    let unconfined = Trial::new(scenario, &plan.jobs, assumptions, deadline)?;
    let mut wanted = Resources::default();
    for (load, &(_, instances)) in unconfined.loads.iter().zip(&unconfined.work).take(plan.jobs.len()) {
        deadline.check()?;
        let placer = &load.placer;
        let most = placer.limits.iter().map(|limit| limit.most).min().unwrap_or(u32::MAX);
        let mut rooms = vec![0_u64; shares.len()];
        for (agent, room) in
            placer.demand.rooms(&free).into_iter().enumerate().filter(|&(agent, _)| placer.admits(agent))
        {
            column
                .values_of(agent)
                .iter()
                .for_each(|&value| rooms[value as usize] += u64::from(room.count().min(most)));
        }
        for ((least, sum), room) in shares.iter_mut().zip(rooms) {
            let share = room as f64 / f64::from(instances);
            (*least, *sum) = (least.min(share), *sum + share);
        }
        wanted = wanted + placer.demand.needs.times(instances.into());
    }
    // Totals admit nothing, but they do rule a value out cheaply.
    let mut totals = vec![Resources::default(); shares.len()];
    for agent in 0..agents.len() {
        let spare = free.get(agent);
        let mut of_both_kinds = spare.seen_by(Kind::Revocable);
        of_both_kinds[Resource::Cpus] += spare.seen_by(Kind::Ordinary)[Resource::Cpus];
        column
            .values_of(agent)
            .iter()
            .for_each(|&value| totals[value as usize] = totals[value as usize] + of_both_kinds);
    }

    let mut values: Vec<_> = attribute
        .values
        .iter()
        .zip(shares)
        .zip(totals)
        .map(|((value, shares), total)| (value, shares, total))
        .collect();
    values.sort_by(|a, b| a.1.1.total_cmp(&b.1.1).then(a.0.cmp(b.0)));
    for &(value, _, _) in values.iter().filter(|(_, (least, _), total)| *least >= 1.0 && wanted.less(*total).is_zero())
    {
        let jobs = within(Some(value));
        if Trial::new(scenario, &jobs, assumptions, deadline)?.holds(agents.free())? {
            return Ok(Confined { jobs, value: Some(value.to_owned()) });
        }
    }
    let nearest = values.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0)).map(|&(value, ..)| value);
    Ok(Confined { jobs: within(nearest), value: None })
}
