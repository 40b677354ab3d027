//! What-if questions: several jobs at once, on a changed copy of the snapshot.

mod answer;
mod board;
mod file;
mod findings;
mod orders;
mod purchase;
mod resilience;
mod rollout;
mod scenario;
mod together;
mod trial;

use std::collections::BTreeMap;

pub use answer::{PlanAnswer, StrandedJob};
pub use file::Plan;
pub use resilience::{Resilience, resilience};

use self::answer::Together;
use self::findings::Findings;
use self::scenario::Scenario;
use self::trial::Trial;
use super::placement::{Assumptions, Demand};
use super::quota::{self, Account};
use super::verdict::{Cause, Doubts, PLACEMENT_SOURCES, Verdict, partial_data};
use super::{Size, Warned, explain, hints};
use crate::cluster::{Snapshot, Source, Trust};
use crate::document::Error;
use crate::warning::Warning;

/// Says whether the time for a question is up. It is asked often, so that the work really stops.
#[derive(Clone, Copy)]
pub struct Deadline<'a>(pub &'a dyn Fn() -> bool);

impl Deadline<'_> {
    pub const NONE: Deadline<'static> = Deadline(&|| false);

    pub fn has_passed(self) -> bool {
        self.0()
    }

    pub fn check(self) -> Result<(), PlanError> {
        if self.0() {
            Err(PlanError::OutOfTime)
        } else {
            Ok(())
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Invalid(#[from] Error),
    #[error("the question ran out of time")]
    OutOfTime,
}

struct Planner<'a> {
    snapshot: &'a Snapshot,
    plan: &'a Plan,
    demands: Vec<Demand<'a>>,
    drained: Vec<bool>,
    assumptions: Assumptions,
    deadline: Deadline<'a>,
}

pub fn plan(
    snapshot: &Snapshot,
    plan: &Plan,
    with_placement: bool,
    assumptions: Assumptions,
    deadline: Deadline<'_>,
) -> Result<Warned<PlanAnswer>, PlanError> {
    let planner = Planner::new(snapshot, plan, assumptions, deadline)?;
    let scenario = planner.scenario(0);
    let mut answer = planner.answer(&scenario, with_placement)?;
    if let Some(pool) = &plan.size_with {
        planner.add_purchase(pool, &mut answer)?;
    }

    deadline.check()?;
    let mut warnings = plan.warnings.clone();
    for (number, demand) in planner.demands.iter().enumerate() {
        deadline.check()?;
        let of_job = |hint: Warning| Warning {
            message: format!("{}: {}", plan.job_name(number), hint.message),
            ..hint
        };
        warnings.extend(
            hints::about(&scenario.snapshot, demand)
                .into_iter()
                .chain(quota::unchecked(demand))
                .map(of_job),
        );
    }
    let quotas = planner
        .demands
        .iter()
        .any(quota::applies)
        .then_some(Source::Quotas);
    let sources: Vec<_> = PLACEMENT_SOURCES.into_iter().chain(quotas).collect();
    warnings.extend(hints::competition(snapshot));
    warnings.extend(partial_data(snapshot, &sources, assumptions.now));
    Ok((answer, warnings))
}

impl<'a> Planner<'a> {
    fn new(
        snapshot: &'a Snapshot,
        plan: &'a Plan,
        assumptions: Assumptions,
        deadline: Deadline<'a>,
    ) -> Result<Self, PlanError> {
        let demand = |(number, job)| {
            Demand::of_question(snapshot, job)
                .map_err(|error| Error::invalid(&format!("jobs[{number}]"), error))
        };
        let demands = plan
            .jobs
            .iter()
            .enumerate()
            .map(demand)
            .collect::<Result<_, _>>()?;
        if snapshot.trust(Source::State, assumptions.now) == Trust::Fresh
            && let Some(key) = plan
                .stop
                .iter()
                .find(|key| snapshot.instances_of(key).is_empty())
        {
            return Err(Error::invalid("stop", format!("{key} is not running")).into());
        }
        // A rack that is spelt 1 for 1.0 would be a new rack, with a limit of its own.
        for (name, value) in plan
            .add
            .iter()
            .chain(&plan.size_with)
            .flat_map(|pool| pool.attributes_of(0))
        {
            deadline.check()?;
            let known = snapshot
                .agents
                .attribute(&name)
                .map(|attribute| &attribute.values);
            if let Some(hint) = known.and_then(|known| hints::scalar_spelling(&name, &value, known))
            {
                return Err(Error::invalid("attributes", hint.message).into());
            }
        }
        Ok(Self {
            snapshot,
            plan,
            demands,
            drained: scenario::select(snapshot, &plan.drain, deadline)?,
            assumptions,
            deadline,
        })
    }

    fn scenario(&self, bought: u32) -> Scenario<'_> {
        Scenario::new(self.snapshot, self.plan, &self.drained, bought)
    }

    fn answer(
        &self,
        scenario: &Scenario<'_>,
        with_placement: bool,
    ) -> Result<PlanAnswer, PlanError> {
        let confined = together::confine(scenario, self.assumptions, self.deadline)?;
        let trial = Trial::new(scenario, &confined.jobs, self.assumptions, self.deadline)?;
        let findings = Findings::of(scenario, &trial, with_placement)?;
        let capacity = self.allowing_for_doubt(
            scenario,
            &trial,
            findings.failure.as_ref().map(|(cause, _)| *cause),
        )?;
        let (admission, refusal) = self.admission();
        let verdict = if admission == Verdict::No(Cause::Rejected) {
            admission
        } else {
            capacity.and(admission)
        };

        let together = self.plan.together.as_ref().map(|name| Together {
            name: name.clone(),
            constraint: confined
                .value
                .clone()
                .map(|value| BTreeMap::from([(name.clone(), value)])),
            value: confined.value.clone(),
        });
        let summary = match verdict {
            Verdict::No(Cause::Quota | Cause::Rejected) => refusal,
            Verdict::Missing(_) | Verdict::InFlux => verdict.doubt(),
            Verdict::Yes | Verdict::No(_) => Some(findings.summary(together.as_ref())),
        };
        let Findings {
            jobs,
            displaced,
            orders,
            ..
        } = findings;
        Ok(PlanAnswer {
            summary: summary.unwrap_or_default(),
            ok: verdict.ok(),
            cause: verdict.cause(),
            jobs,
            displaced,
            together,
            hosts_to_add: None,
            hosts_to_add_reason: None,
            orders,
        })
    }

    /// The verdict on capacity, given what the replays met.
    fn allowing_for_doubt(
        &self,
        scenario: &Scenario<'_>,
        trial: &Trial<'_>,
        failure: Option<Cause>,
    ) -> Result<Verdict, PlanError> {
        let (snapshot, plan) = (&*scenario.snapshot, self.plan);
        let doubts = Doubts::new(snapshot, self.assumptions.now);
        let occupied = |demand: &Demand<'_>| {
            snapshot
                .instances_of(&demand.job.key)
                .into_iter()
                .map(|instance| instance.agent)
        };
        let moves_tasks = !plan.drain.is_empty() || !plan.stop.is_empty();
        let counts_on_room = self
            .demands
            .iter()
            .any(|demand| Size::of(demand.job).replaces() && occupied(demand).len() > 0);

        let about_deploy = |demand: &Demand<'_>| {
            doubts.about_deploy(
                demand,
                Size::of(demand.job),
                failure.is_none(),
                occupied(demand),
            )
        };
        let rests_on_old_tasks =
            failure.is_none() && counts_on_room && doubts.state == Trust::Doubtful;
        let doubt = (self.demands.iter().find_map(about_deploy))
            .or_else(|| doubts.about_moving_tasks().filter(|_| moves_tasks))
            .or(rests_on_old_tasks.then_some(Source::State));
        if let Some(verdict) = doubt.map(Verdict::Missing).or(failure.map(Verdict::No)) {
            return Ok(verdict);
        }
        // Running out of time counts as not holding, and is then reported as itself.
        let verdict = doubts.confirm(|free| trial.holds(free).unwrap_or(false));
        self.deadline.check().map(|()| verdict)
    }

    /// Whether Aurora would accept the jobs at all, and if not, why. The jobs of one role draw on one quota.
    fn admission(&self) -> (Verdict, Option<String>) {
        let named = |number, reason| Some(format!("{}: {reason}", self.plan.job_name(number)));
        if let Some((number, job)) = self
            .plan
            .jobs
            .iter()
            .enumerate()
            .find(|(_, job)| !job.rejections.is_empty())
        {
            return (
                Verdict::No(Cause::Rejected),
                named(number, explain::rejection(job)),
            );
        }
        let consumed = |key| quota::consumed_by(self.snapshot, &self.snapshot.instances_of(key));
        let (mut accounts, mut verdict) = (BTreeMap::new(), Verdict::Yes);
        for (number, demand) in self
            .demands
            .iter()
            .enumerate()
            .filter(|(_, demand)| quota::applies(demand))
        {
            let (key, size) = (&demand.job.key, Size::of(demand.job));
            let account = accounts.entry(&key.role).or_insert_with(|| {
                let mut account = Account::open(self.snapshot, &key.role, self.assumptions.now)?;
                self.plan
                    .stop
                    .iter()
                    .filter(|stopped| stopped.role == key.role)
                    .for_each(|stopped| account.release(consumed(stopped)));
                Some(account)
            });
            match account
                .as_mut()
                .map(|account| account.charge(demand, size, consumed(key)))
            {
                Some((refused @ Verdict::No(_), quota)) => {
                    return (refused, named(number, quota.refusal(size.launches())));
                }
                Some((charged, _)) => verdict = verdict.and(charged),
                None => verdict = verdict.and(Verdict::Missing(Source::Quotas)),
            }
        }
        (verdict, None)
    }
}
