//! What resilience reports.

use serde::Serialize;
use utoipa::ToSchema;

use super::names::{Cause, Certainty, ok_and_cause};
use super::plan::StrandedJob;
use super::wording;
use crate::engine::{DomainLoss, ResilienceOutcome};
use crate::model::Verdict;
use crate::model::text::counted;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Resilience {
    pub summary: String,
    /// Whether any one domain can be lost without stranding a task. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// With `ok: true`.
    #[schema(required)]
    pub certainty: Option<Certainty>,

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

impl Resilience {
    pub fn new(by: &str, outcome: ResilienceOutcome) -> Self {
        let (ok, cause) = ok_and_cause(outcome.decision.verdict);
        let summary = summary(by, &outcome);
        let domains = outcome.domains.into_iter().map(Domain::from).collect();
        Self {
            summary,
            ok,
            cause,
            certainty: Certainty::of(outcome.decision),
            by: by.to_owned(),
            domains,
        }
    }
}

fn summary(by: &str, outcome: &ResilienceOutcome) -> String {
    // A label's prefix makes a poor noun.
    let noun = by.rsplit('/').next().unwrap_or(by);
    let all = counted(outcome.domains.len() as u64, noun);
    match (outcome.decision.verdict, outcome.domains.first()) {
        (Verdict::CannotTell(uncertainty), _) => wording::cannot_tell(uncertainty),
        (Verdict::No(_), Some(worst)) => {
            let fragile = outcome
                .domains
                .iter()
                .filter(|domain| domain.stranded > 0)
                .count();
            let stranded = counted(worst.stranded, "task");
            let blame = |obstruction| format!(", since {}", wording::obstructed(obstruction));
            let blame = worst.obstruction.as_ref().map(blame).unwrap_or_default();
            format!(
                "{fragile} of {all} cannot be lost; losing {} strands {stranded}{blame}.",
                worst.value
            )
        }
        _ => format!(
            "Any one of the {all} can be lost{}.{}",
            if outcome.ignores_jobs {
                ", though the ignored jobs may be stranded"
            } else {
                ""
            },
            wording::caveat(outcome.decision)
        ),
    }
}

impl From<DomainLoss> for Domain {
    fn from(loss: DomainLoss) -> Self {
        let stranded_job = |(job, stranded)| StrandedJob {
            job,
            stranded,
            reason: None,
        };
        Self {
            value: loss.value,
            agents: loss.hosts,
            tasks: loss.tasks,
            stranded: loss.stranded,
            jobs: loss.worst_hit.into_iter().map(stranded_job).collect(),
        }
    }
}
