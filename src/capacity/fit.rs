//! How many instances of a job fit, and whether its deploy completes.

use serde::Serialize;
use utoipa::ToSchema;

use super::deploy::{Deploy, Size};
use super::placement::{Assumptions, Blocked, Demand, Fill, Placer, reach};
use super::preemption::{AtRisk, Victims};
use super::quota::{self, Account, QuotaAnswer};
use super::verdict::{Cause, Doubts, PLACEMENT_SOURCES, Verdict, partial_data};
use super::{Deadline, PlanError, Warned, explain, hints};
use crate::cluster::{Attribute, Free, Instance, Snapshot, Source, Trust};

use crate::job::{Job, Test};
use crate::resources::Amounts;

pub struct Question {
    pub job: Job,
    pub size: Size,
    pub preemption: bool,
    pub placement: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Fit {
    pub summary: String,
    /// How many more instances can launch now, beside the running ones, in whatever order Aurora takes its offers.
    pub fits: u64,
    /// No order places more.
    pub fits_at_most: u64,
    /// With `preemption=true`: `fits`, if Aurora evicts what it may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits_with_preemption: Option<u64>,
    pub running: u64,
    /// The job's size after the deploy.
    pub instances: u64,
    /// Whether the deploy completes. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// How many instances the end state has no room for.
    pub shortfall: u64,
    /// One instance, executor included.
    pub needs: Amounts,
    /// How many agents are known.
    pub agents: u64,
    /// Why the instance after `fits` has nowhere to go. The counts add up to `agents`.
    pub blocked_by: Vec<Blocked>,
    /// For a job that needs quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaAnswer>,
    /// For a job that is too large for every agent: the nearest instance that is not, without its executor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_instance: Option<Amounts>,
    /// With `preemption=true`: the jobs that stand to lose instances.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_risk: Option<Vec<AtRisk>>,
    /// With `placement=true`: one valid placement of the instances that the deploy launches, or of those that fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Vec<Placement>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Placement {
    pub hostname: String,
    pub agent_id: String,
    pub instances: u32,
}

impl Placement {
    pub(super) fn on(snapshot: &Snapshot, agent: usize, instances: u32) -> Self {
        Self {
            hostname: snapshot.agents.hostname(agent).into(),
            agent_id: snapshot.agents.id(agent).into(),
            instances,
        }
    }
}

impl Question {
    /// Whether the answer is a few passes over the columns, and so too brief to be worth another thread.
    pub fn is_quick(&self, snapshot: &Snapshot) -> bool {
        const MOST_CELLS: usize = 100_000;
        const MOST_RUNNING: usize = 200;
        let limited = self
            .job
            .constraints
            .iter()
            .filter(|constraint| matches!(constraint.test, Test::Limit(_)));
        let attributes =
            limited.filter_map(|constraint| snapshot.agents.attribute(&constraint.name));
        !self.preemption
            && !self.placement
            && snapshot.agents.len() * (2 + self.job.constraints.len()) <= MOST_CELLS
            && self
                .job
                .constraints
                .iter()
                .filter_map(|constraint| snapshot.agents.attribute(&constraint.name))
                .all(Attribute::is_indexed)
            && reach(attributes.map(|attribute| snapshot.agents.column(attribute))) <= 1
            && hints::are_quick(snapshot, &self.job)
            && snapshot.details.tasks.count_of(&self.job.key) <= MOST_RUNNING
    }
}

pub fn fit(
    snapshot: &Snapshot,
    question: &Question,
    assumptions: Assumptions,
    deadline: Deadline<'_>,
) -> Result<Warned<Fit>, PlanError> {
    let (job, size, now) = (&question.job, question.size, assumptions.now);
    let placer =
        Placer::new(snapshot, Demand::of_question(snapshot, job)?, assumptions).until(deadline);
    let running = snapshot.instances_of(&job.key);
    let free = snapshot.agents.free();
    let plain = Deploy::check(&placer, free, &running, size);

    let all_victims = question.preemption.then(|| Victims::new(&placer));
    let other_victims = all_victims.as_ref().and_then(Victims::of_other_jobs);
    let victims = other_victims.as_ref().or(all_victims.as_ref());
    let gate = Gate {
        placer: &placer,
        running: &running,
        size,
        victims,
        doubts: Doubts::new(snapshot, now),
    };
    let preempting = victims
        .filter(|_| !plain.completes())
        .map(|victims| gate.deploy(&victims.evicted_from(free)));
    let deploy = preempting.as_ref().unwrap_or(&plain);

    let mut sources = PLACEMENT_SOURCES.to_vec();
    let (mut verdict, mut quota) = (gate.verdict(deploy), None);
    if quota::applies(&placer.demand) {
        sources.push(Source::Quotas);
        let consumed = quota::consumed_by(snapshot, &running);
        let charged = Account::open(snapshot, &job.key.role, now)
            .map(|mut role| role.charge(&placer.demand, size, consumed));
        verdict = verdict.and(
            charged
                .as_ref()
                .map_or(Verdict::Missing(Source::Quotas), |(verdict, _)| *verdict),
        );
        quota = charged.map(|(_, answer)| answer);
    }
    if !job.rejections.is_empty() {
        verdict = Verdict::No(Cause::Rejected);
    }

    let largest_instance =
        explain::largest_instance(&placer, deploy.end()).filter(|_| running.is_empty());
    let outcome = explain::Outcome {
        placer: &placer,
        deploy,
        size,
        running: running.len() as u64,
        preempts: preempting.is_some(),
        quota: quota.as_ref(),
        largest_instance,
    };
    let answer = Fit {
        summary: outcome.summary(verdict),
        fits: plain.now.guaranteed,
        fits_at_most: plain.now.at_most,
        fits_with_preemption: all_victims.as_ref().map(|victims| {
            let rooms = placer.demand.rooms(&victims.evicted_from(free));
            placer
                .fill(&rooms, &running)
                .guaranteed
                .max(plain.now.guaranteed)
        }),
        running: running.len() as u64,
        instances: size.launches()
            + if size.replaces() {
                0
            } else {
                running.len() as u64
            },
        ok: verdict.ok(),
        cause: verdict.cause(),
        shortfall: deploy.shortfall,
        needs: placer.demand.needs.into(),
        agents: snapshot.agents.len() as u64,
        blocked_by: placer.blocked_by(&plain.now),
        largest_instance: largest_instance.map(Amounts::from),
        at_risk: victims.map(|victims| victims.at_risk(plain.end())),
        placement: question
            .placement
            .then(|| placement(snapshot, deploy.end(), size.launches() - deploy.shortfall)),
        quota,
    };
    // A count that ran out of time errs low, and must not pass for an answer.
    deadline.check()?;
    let mut warnings = hints::about(snapshot, &placer.demand);
    warnings.extend(quota::unchecked(&placer.demand));
    warnings.extend(hints::competition(snapshot));
    warnings.extend(partial_data(snapshot, &sources, now));
    if running.is_empty() && !size.replaces() {
        warnings.extend(hints::similar_job(snapshot, &job.key));
    }
    Ok((answer, warnings))
}

/// Turns a deploy into a verdict on capacity, allowing for what is not known.
struct Gate<'a> {
    placer: &'a Placer<'a>,
    running: &'a [Instance<'a>],
    size: Size,
    victims: Option<&'a Victims<'a>>,
    doubts: Doubts<'a>,
}

impl Gate<'_> {
    fn deploy(&self, free: &Free) -> Deploy {
        Deploy::check(self.placer, free, self.running, self.size)
    }

    fn completes_with(&self, free: &Free) -> bool {
        if self.doubts.state != Trust::Fresh {
            // Tasks from an old list may be long gone, and have no room to give.
            return Deploy::check(self.placer, free, &[], self.size).completes();
        }
        self.deploy(free).completes()
            || self
                .victims
                .is_some_and(|victims| self.deploy(&victims.evicted_from(free)).completes())
    }

    fn verdict(&self, deploy: &Deploy) -> Verdict {
        let (doubts, demand, snapshot) = (&self.doubts, &self.placer.demand, self.placer.snapshot);
        let occupied = self.running.iter().map(|instance| instance.agent);
        if let Some(source) = doubts.about_deploy(demand, self.size, deploy.completes(), occupied) {
            return Verdict::Missing(source);
        }
        if !deploy.completes() {
            let cause = if deploy.shortfall > 0 {
                Cause::Capacity
            } else {
                Cause::Stall
            };
            return self
                .victims
                .and_then(|_| doubts.about_moving_tasks())
                .map_or(Verdict::No(cause), Verdict::Missing);
        }
        if doubts.state == Trust::Doubtful && !self.completes_with(snapshot.agents.free()) {
            return Verdict::Missing(Source::State);
        }
        doubts.confirm(|free| self.completes_with(free))
    }
}

/// The first `count` instances of a fill. Any part of a valid placement is valid.
fn placement(snapshot: &Snapshot, fill: &Fill, mut count: u64) -> Vec<Placement> {
    let take = |(agent, &placed): (usize, &u32)| {
        let instances = count.min(placed.into());
        count -= instances;
        (instances > 0).then(|| Placement::on(snapshot, agent, instances as u32))
    };
    fill.placed.iter().enumerate().filter_map(take).collect()
}
