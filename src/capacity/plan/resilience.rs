//! For each value of an attribute, whether its tasks would find room elsewhere if it were lost.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::board::{Board, Load, Work};
use super::orders::{Effort, Orders};
use super::{Deadline, PlanError, StrandedJob};
use crate::capacity::Warned;
use crate::capacity::placement::{Assumptions, Demand, Placer};
use crate::capacity::verdict::{Cause, Doubts, PLACEMENT_SOURCES, Verdict, partial_data};
use crate::cluster::{Free, Snapshot, Spare};
use crate::document::Error;
use crate::words::{counted, did_you_mean};

/// Fewer orders than a plan gets, since there is one replay for each domain.
const EFFORT: Effort = Effort {
    shuffles: 1,
    victims: 1,
};
const MOST_JOBS_LISTED: usize = 10;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Resilience {
    pub summary: String,
    /// Whether any one domain can be lost without stranding a task. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    pub by: String,
    /// Worst first.
    pub domains: Vec<Domain>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Domain {
    pub value: String,
    pub agents: u64,
    pub tasks: u64,
    /// Tasks with nowhere to go, in the worst order tried.
    pub stranded: u64,
    /// The ten jobs with the most stranded tasks.
    pub jobs: Vec<StrandedJob>,
}

pub fn resilience(
    snapshot: &Snapshot,
    by: &str,
    assumptions: Assumptions,
    deadline: Deadline<'_>,
) -> Result<Warned<Resilience>, PlanError> {
    let agents = &snapshot.agents;
    let attribute = agents.attribute(by).ok_or_else(|| {
        let advice = did_you_mean(by, agents.attribute_names().iter()).unwrap_or_default();
        Error::invalid("by", format!("no agent has the attribute `{by}`{advice}"))
    })?;
    let mut members: Vec<_> = attribute
        .values
        .iter()
        .map(|value| (value, Vec::new()))
        .collect();
    for agent in 0..agents.len() {
        agents
            .column(attribute)
            .values_of(agent)
            .iter()
            .for_each(|&value| members[value as usize].1.push(agent));
    }

    let (mut jobs, mut loads) = (BTreeMap::new(), Vec::new());
    for config in snapshot.details.tasks.configs() {
        deadline.check()?;
        let next = jobs.len();
        let job = *jobs.entry(&config.key).or_insert(next);
        loads.push(Load {
            placer: Placer::new(snapshot, Demand::of(snapshot, config), assumptions),
            job,
        });
    }
    let lose_each = |free: &Free| -> Result<Vec<Domain>, PlanError> {
        let mut losses = Losses::new(snapshot, &loads, free, deadline)?;
        members
            .iter()
            .map(|(value, agents)| losses.lose(value, agents))
            .collect()
    };
    let mut domains = lose_each(agents.free())?;
    domains.sort_by(|a, b| (b.stranded, b.tasks, &a.value).cmp(&(a.stranded, a.tasks, &b.value)));

    let (doubts, fragile) = (
        Doubts::new(snapshot, assumptions.now),
        domains.iter().filter(|domain| domain.stranded > 0).count(),
    );
    let verdict = match doubts.about_moving_tasks() {
        Some(source) => Verdict::Missing(source),
        None if fragile > 0 => Verdict::No(Cause::Capacity),
        None => doubts.confirm(|free| {
            lose_each(free).is_ok_and(|domains| domains.iter().all(|domain| domain.stranded == 0))
        }),
    };
    deadline.check()?;

    let all = counted(domains.len() as u64, by);
    let summary =
        verdict
            .doubt()
            .unwrap_or_else(|| match domains.first().filter(|_| fragile > 0) {
                Some(worst) => format!(
                    "{fragile} of {all} cannot be lost; losing {} strands {}.",
                    worst.value,
                    counted(worst.stranded, "task")
                ),
                None => format!("Any one of the {all} can be lost."),
            });
    let answer = Resilience {
        summary,
        ok: verdict.ok(),
        cause: verdict.cause(),
        by: by.to_owned(),
        domains,
    };
    Ok((
        answer,
        partial_data(snapshot, &PLACEMENT_SOURCES, assumptions.now),
    ))
}

/// One board for all domains, each of which is taken off it and put back.
struct Losses<'a> {
    snapshot: &'a Snapshot,
    board: Board<'a>,
    orders: Orders<'a>,
    deadline: Deadline<'a>,
}

impl<'a> Losses<'a> {
    fn new(
        snapshot: &'a Snapshot,
        loads: &'a [Load<'a>],
        free: &'a Free,
        deadline: Deadline<'a>,
    ) -> Result<Self, PlanError> {
        let mut losses = Self {
            snapshot,
            board: Board::new(loads, free),
            orders: Orders::new(loads, free, deadline)?,
            deadline,
        };
        (0..snapshot.agents.len()).for_each(|agent| losses.count_tasks(agent, 1));
        Ok(losses)
    }

    fn count_tasks(&mut self, agent: usize, sign: i32) {
        for &config in self.snapshot.tasks_on(agent) {
            self.board
                .count(self.board.loads[config as usize].job, agent, sign);
        }
    }

    fn lose(&mut self, value: &str, agents: &[usize]) -> Result<Domain, PlanError> {
        let configs = agents
            .iter()
            .flat_map(|&agent| self.snapshot.tasks_on(agent))
            .sorted_unstable();
        let work: Vec<Work> = configs
            .dedup_with_count()
            .map(|(count, &config)| (config as usize, count as u32))
            .collect();
        let saved: Vec<Spare> = agents
            .iter()
            .map(|&agent| std::mem::take(self.board.spare(agent)))
            .collect();
        agents.iter().for_each(|&agent| self.count_tasks(agent, -1));

        let (mut stranded, mut worst) = (0, Vec::new());
        for order in self.orders.for_work(&work, EFFORT) {
            let unplaced = self
                .orders
                .replay(&mut self.board, &work, order, self.deadline)?;
            let total = unplaced.iter().map(|&count| u64::from(count)).sum();
            if total > stranded {
                (stranded, worst) = (total, unplaced);
            }
        }

        self.board.clear();
        for (&agent, spare) in agents.iter().zip(saved) {
            *self.board.spare(agent) = spare;
            self.count_tasks(agent, 1);
        }
        let job = |(&(load, _), count): (&Work, u32)| {
            let job = self.board.loads[load].placer.demand.job.key.to_string();
            StrandedJob {
                job,
                stranded: count.into(),
                reason: None,
            }
        };
        let mut jobs = StrandedJob::merged(
            work.iter()
                .zip(worst)
                .filter(|&(_, count)| count > 0)
                .map(job)
                .collect(),
        );
        jobs.truncate(MOST_JOBS_LISTED);
        let tasks = work.iter().map(|&(_, count)| u64::from(count)).sum();
        Ok(Domain {
            value: value.to_owned(),
            agents: agents.len() as u64,
            tasks,
            stranded,
            jobs,
        })
    }
}
