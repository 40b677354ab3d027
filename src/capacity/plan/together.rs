//! Keeping a plan's jobs within one value of an attribute.

use super::scenario::Scenario;
use super::trial::Trial;
use super::{Deadline, PlanError};
use crate::capacity::Size;
use crate::capacity::placement::{Assumptions, Demand, Placer};
use crate::cluster::{Attribute, Kind};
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
    let Some(name) = &plan.together else {
        return Ok(Confined {
            jobs: plan.jobs.clone(),
            value: None,
        });
    };
    let within = |value: Option<&str>| -> Vec<Job> {
        let test = Test::Values {
            values: value.into_iter().map(str::to_owned).collect(),
            negated: false,
        };
        let constraint = Constraint {
            name: name.clone(),
            test,
        };
        plan.jobs
            .iter()
            .map(|job| Job {
                constraints: [&job.constraints, std::slice::from_ref(&constraint)].concat(),
                ..job.clone()
            })
            .collect()
    };
    let Some(attribute) = agents.attribute(name) else {
        if plan
            .size_with
            .as_ref()
            .is_some_and(|pool| pool.attributes_of(0).iter().any(|(other, _)| other == name))
        {
            return Ok(Confined {
                jobs: within(None),
                value: None,
            });
        }
        return Err(
            Error::invalid("together", format!("no agent has the attribute `{name}`")).into(),
        );
    };

    let candidates = candidates(scenario, attribute, assumptions, deadline)?;
    for Candidate { value, .. } in candidates.iter().filter(|candidate| candidate.may_work) {
        let jobs = within(Some(value));
        if Trial::new(scenario, &jobs, assumptions, deadline)?.holds(agents.free())? {
            return Ok(Confined {
                jobs,
                value: Some(value.to_string()),
            });
        }
    }
    let nearest = candidates
        .iter()
        .max_by(|a, b| a.least_share.total_cmp(&b.least_share));
    Ok(Confined {
        jobs: within(nearest.map(|candidate| candidate.value)),
        value: None,
    })
}

/// A value of the attribute. A job's *share* is its room within the value, over the instances that it wants.
struct Candidate<'a> {
    value: &'a str,
    least_share: f64,
    sum_of_shares: f64,
    /// Shares and totals admit nothing, but they do rule a value out cheaply.
    may_work: bool,
}

/// Tightest first.
fn candidates<'a>(
    scenario: &Scenario<'_>,
    attribute: &'a Attribute,
    assumptions: Assumptions,
    deadline: Deadline<'_>,
) -> Result<Vec<Candidate<'a>>, PlanError> {
    let (jobs, agents) = (&scenario.plan.jobs, &scenario.snapshot.agents);
    let (column, free) = (agents.column(attribute), scenario.vacated(agents.free()));
    let values_of = |agent: usize| column.values_of(agent).iter().map(|&value| value as usize);
    let untried = |value| Candidate {
        value,
        least_share: f64::INFINITY,
        sum_of_shares: 0.0,
        may_work: false,
    };
    let mut candidates: Vec<_> = attribute.values.iter().map(untried).collect();

    let mut wanted = Resources::default();
    for job in jobs {
        deadline.check()?;
        let placer = Placer::new(
            &scenario.snapshot,
            Demand::of(&scenario.snapshot, job),
            assumptions,
        );
        let (instances, most, mut rooms) = (
            Size::of(job).launches(),
            placer.tightest_limit(),
            vec![0; candidates.len()],
        );
        for (agent, room) in placer
            .demand
            .rooms(&free)
            .into_iter()
            .enumerate()
            .filter(|&(agent, _)| placer.admits(agent))
        {
            values_of(agent).for_each(|value| rooms[value] += u64::from(room.count().min(most)));
        }
        for (candidate, room) in candidates.iter_mut().zip(rooms) {
            let share = room as f64 / instances as f64;
            candidate.least_share = candidate.least_share.min(share);
            candidate.sum_of_shares += share;
        }
        wanted = wanted + placer.demand.needs.times(instances);
    }

    let mut totals = vec![Resources::default(); candidates.len()];
    for agent in 0..agents.len() {
        let spare = free.get(agent);
        let mut of_both_kinds = spare.seen_by(Kind::Revocable);
        of_both_kinds[Resource::Cpus] += spare.seen_by(Kind::Ordinary)[Resource::Cpus];
        values_of(agent).for_each(|value| totals[value] = totals[value] + of_both_kinds);
    }
    for (candidate, total) in candidates.iter_mut().zip(totals) {
        candidate.may_work = candidate.least_share >= 1.0 && wanted.less(total).is_zero();
    }
    candidates.sort_by(|a, b| {
        a.sum_of_shares
            .total_cmp(&b.sum_of_shares)
            .then(a.value.cmp(b.value))
    });
    Ok(candidates)
}
