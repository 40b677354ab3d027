//! What a drain in waves reports.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::names::{Cause, Certainty, ok_and_cause};
use super::plan_file::write_plan;
use super::wording;
use crate::engine::{BlockedHost, Obstacle, WavesOutcome};
use crate::model::text::counted;
use crate::model::{Plan, Selector, Verdict, WaveRules};

#[derive(Serialize, ToSchema)]
pub struct Waves {
    pub summary: String,
    /// Whether every host is in a wave. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// How sure it is that the first wave holds.
    #[schema(required)]
    pub certainty: Option<Certainty>,
    /// The hostnames that can be drained now: the first wave, unless `ok` is `null`.
    pub next: Vec<String>,
    /// Only the first is exact. It is empty if every host has to wait for tasks to count as up.
    pub waves: Vec<Wave>,
    pub blocked: Vec<BlockedFromWaves>,
    /// The same question about all hosts but `next`, or `null` if none is left. After a wave it has no `add` or `stop`.
    #[schema(required, value_type = Option<Object>)]
    pub rest: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct Wave {
    pub hosts: Vec<String>,
    /// How many it displaces.
    pub tasks: u64,
}

/// A host that is in no wave.
#[derive(Serialize, ToSchema)]
pub struct BlockedFromWaves {
    pub hostname: String,
    #[schema(required)]
    pub job: Option<String>,
    /// `capacity` if a task would be stranded. `sla` if the host has more of a job than may stop at once.
    #[schema(required)]
    pub cause: Option<Cause>,
    pub message: String,
}

impl Waves {
    pub fn new<Job: Clone>(outcome: WavesOutcome, plan: &Plan<Job>, rules: &WaveRules) -> Self {
        let (ok, cause) = ok_and_cause(outcome.decision.verdict);
        let (now, later) = outcome
            .waves
            .split_at(usize::from(ok.is_some()).min(outcome.waves.len()));
        let blocked = outcome.blocked.iter().map(|host| &host.hostname);
        let left = later
            .iter()
            .flat_map(|wave| &wave.hostnames)
            .chain(blocked)
            .sorted()
            .cloned()
            .collect_vec();
        let next = now
            .iter()
            .flat_map(|wave| wave.hostnames.clone())
            .collect_vec();
        let rest = (!left.is_empty()).then(|| write_rest(plan, rules, &next, left));
        Self {
            summary: summary(&outcome),
            ok,
            cause,
            certainty: Certainty::of(outcome.first_wave),
            next,
            rest,
            blocked: outcome.blocked.iter().map(BlockedFromWaves::from).collect(),
            waves: outcome
                .waves
                .into_iter()
                .map(|wave| Wave {
                    hosts: wave.hostnames,
                    tasks: wave.tasks,
                })
                .collect(),
        }
    }
}

fn write_rest<Job: Clone>(
    plan: &Plan<Job>,
    rules: &WaveRules,
    next: &[String],
    hostnames: Vec<String>,
) -> Value {
    let selector = Selector {
        path: String::new(),
        terms: vec![(Selector::HOSTNAME.into(), hostnames)],
    };
    let mut rest = Plan {
        drain: vec![selector],
        ..plan.clone()
    };
    // A wave counts on these, so by the next one they are part of the cluster.
    if !next.is_empty() {
        rest.add.clear();
        rest.stop.clear();
    }
    let mut file = write_plan(&rest, |_| Value::Null);
    file["hosts_return"] = json!(rules.hosts_return);
    if let Some(most) = rules.max_hosts {
        file["max_hosts"] = json!(most);
    }
    if let Some(attribute) = &rules.within {
        file["within"] = json!(attribute);
    }
    file
}

fn summary(outcome: &WavesOutcome) -> String {
    if let Verdict::CannotTell(uncertainty) = outcome.decision.verdict {
        return wording::cannot_tell(uncertainty);
    }
    let Some(first) = outcome.waves.first() else {
        return "No host can be drained.".into();
    };
    let hosts = outcome
        .waves
        .iter()
        .map(|wave| wave.hostnames.len() as u64)
        .sum();
    let waves = outcome.waves.len() - usize::from(first.hostnames.is_empty());
    let mut summary = format!(
        "{} can be drained in {}",
        counted(hosts, "host"),
        counted(waves as u64, "wave")
    );
    summary += &match outcome.blocked.len() {
        0 => ".".into(),
        blocked => format!(", and {blocked} cannot."),
    };
    if first.hostnames.is_empty() {
        summary += " None was found that can go now. Ask again once the tasks that are new, or are being drained already, count as up.";
    } else if outcome.waves.len() > 1 {
        summary += " Only the first wave is exact, so ask again after each.";
    }
    summary + &wording::caveat(outcome.first_wave)
}

impl From<&BlockedHost> for BlockedFromWaves {
    fn from(host: &BlockedHost) -> Self {
        let message = match &host.obstacle {
            Obstacle::NoRoom(_) if host.job.is_none() => {
                "Its tasks could take room that is held.".into()
            }
            Obstacle::NoRoom(Some(capacity)) => format!(
                "A task would be stranded: {}.",
                wording::what_binds(capacity)
            ),
            Obstacle::NoRoom(None) => "A task would be stranded.".into(),
            Obstacle::NoRoomLeft(Some(capacity)) => format!(
                "After the waves, a task would be stranded: {}.",
                wording::what_binds(capacity)
            ),
            Obstacle::NoRoomLeft(None) => "After the waves, a task would be stranded.".into(),
            Obstacle::Sla { may_stop: 0, .. } => {
                "The job's SLA allows no stop until its pending tasks have a place.".into()
            }
            Obstacle::Sla { tasks, may_stop } => format!(
                "It has {tasks} of the job's tasks, and the SLA allows {may_stop} to stop at once. An SLA-aware drain of it alone takes several passes."
            ),
            Obstacle::Budget {
                name, may_stop: 0, ..
            } => format!("No eviction is allowed by {name}."),
            Obstacle::Budget {
                name,
                tasks,
                may_stop,
            } => format!(
                "It has {tasks} tasks under {name}, which allows {may_stop} at once. A drain of it alone takes several passes."
            ),
            Obstacle::Exhausted(name) => format!(
                "Nothing replaces its tasks, so together with the other hosts it would use up {name} for good."
            ),
            Obstacle::AllInstances(1) => {
                "It has the only instance of the job that is not pending.".into()
            }
            Obstacle::AllInstances(tasks) => format!("It has all {tasks} of the job's instances."),
        };
        Self {
            hostname: host.hostname.clone(),
            job: host.job.clone(),
            cause: ok_and_cause(Verdict::No(host.obstacle.cause())).1,
            message,
        }
    }
}
