//! What a plan reports.

mod hosts;
mod queue;
mod sla;
mod summary;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use self::hosts::{PurchaseAnswer, RetirementAnswer};
use self::sla::SlaBreach;
pub use self::sla::{lost_warning, sla_warnings};
use super::fit::{Blocked, Placement};
use super::names::{Cause, Certainty, ok_and_cause};
use super::verdict::{Claims, Extras, Failure};
use super::wording;
use crate::engine::{JobOutcome, Order, PlanOutcome, Purchase};
use crate::model::Verdict;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PlanAnswer {
    pub summary: String,
    /// Whether the plan as given succeeds. `null` is "can't tell".
    #[schema(required)]
    pub ok: Option<bool>,
    #[schema(required)]
    pub cause: Option<Cause>,
    /// With `ok: true`.
    #[schema(required)]
    pub certainty: Option<Certainty>,
    /// Every check that fails. `cause` is that of the first.
    pub failures: Vec<Failure>,
    pub claims: Claims,
    #[serde(flatten)]
    pub extras: Extras,

    /// In the worst order tried.
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    /// The jobs that would lose more at once than they may.
    pub sla: Vec<SlaBreach>,
    /// With `survive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survive: Option<Survival>,
    #[schema(required)]
    pub together: Option<Together>,
    /// The fewest hosts of `size_with` that make the plan `ok`. `null` if no number helps, or none
    /// was asked for.
    #[schema(required)]
    pub hosts_to_add: Option<u32>,
    /// How sure it is that so many do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts_to_add_certainty: Option<Certainty>,
    /// Why no number of hosts helps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts_to_add_reason: Option<String>,
    /// Which types those hosts are of.
    #[schema(required)]
    pub purchase: Option<PurchaseAnswer>,
    /// The most hosts of `retire` that can go, with the plan still `ok`. `null` if that is not known, or was not asked.
    #[schema(required)]
    pub hosts_to_retire: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retirement: Option<RetirementAnswer>,
    pub orders: OrdersTried,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PlannedJob {
    pub job: String,
    pub instances: u64,
    pub placed: u64,
    pub shortfall: u64,
    /// Why one more instance has nowhere to go, once the job has taken all it could.
    pub blocked_by: Vec<Blocked>,
    /// With `placement=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Vec<Placement>>,
    /// With `admit`.
    #[serde(flatten)]
    #[schema(value_type = queue::Queued)]
    pub queued: Option<queue::Queued>,
}

/// The tasks of drained hosts.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Displaced {
    pub tasks: u64,
    /// Those that found no other place.
    pub stranded: u64,
    /// The jobs with stranded tasks, worst first.
    pub jobs: Vec<StrandedJob>,
    /// The jobs that nothing replaces, such as bare pods. They are not among `tasks`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// With `placement=true`: where each job's tasks went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<BTreeMap<String, Vec<Placement>>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StrandedJob {
    pub job: String,
    pub stranded: u64,
    /// Plans give it, and resilience does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Together {
    pub name: String,
    /// The tightest value that works.
    #[schema(required)]
    pub value: Option<String>,
    /// What to add to each job's `constraints`.
    #[schema(required)]
    pub constraint: Option<BTreeMap<String, String>>,
    /// On Kubernetes: the same, to add to each pod's `nodeSelector`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Survival {
    pub name: String,
    /// A value that cannot be lost. `jobs` and `displaced` are then about that loss.
    #[schema(required)]
    pub fails_without: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OrdersTried {
    pub tried: u32,
    pub succeeded: u32,
    /// If only some succeed: an order of jobs that did, each being placed before the next starts.
    #[schema(required)]
    pub launch_order: Option<Vec<String>>,
    /// How sure it is that this order succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_order_certainty: Option<Certainty>,
}

impl PlanAnswer {
    pub fn new(outcome: &PlanOutcome, with_placement: bool) -> Self {
        let (ok, cause) = ok_and_cause(outcome.decision.verdict);
        let displaced = Displaced {
            lost: outcome.lost.clone(),
            ..Displaced::new(&outcome.displaced, with_placement)
        };
        let mut summary = summary::of_plan(outcome, &displaced);
        let purchase = outcome.purchase.as_ref();
        summary.extend(purchase.map(hosts::purchase_sentence));
        let retirement = outcome.retirement.as_ref();
        summary.extend(retirement.map(|retirement| hosts::retirement_sentence(retirement, ok)));
        let retirement = retirement
            .filter(|retirement| !matches!(retirement.decision.verdict, Verdict::CannotTell(_)));
        let order = match purchase {
            Some(Purchase::Hosts(order)) => Some(order),
            _ => None,
        };
        Self {
            summary,
            ok,
            cause,
            certainty: Certainty::of(outcome.decision),
            failures: summary::failures(outcome, &displaced),
            claims: outcome.claims.into(),
            extras: Extras::default(),
            jobs: outcome
                .jobs
                .iter()
                .map(|job| PlannedJob::new(job, with_placement))
                .collect(),
            displaced,
            together: outcome
                .together
                .clone()
                .map(|(name, value)| Together::new(name, value)),
            sla: SlaBreach::all(&outcome.disruptions),
            survive: outcome
                .survival
                .clone()
                .map(|(name, fails_without)| Survival {
                    name,
                    fails_without,
                }),
            hosts_to_add: order.map(Order::count),
            hosts_to_add_certainty: order.map(|order| Certainty::new(order.is_proved)),
            hosts_to_add_reason: purchase.and_then(hosts::why_no_number),
            purchase: order.map(PurchaseAnswer::from),
            hosts_to_retire: retirement.map(|retirement| retirement.hostnames.clone()),
            retirement: retirement.map(RetirementAnswer::from),
            orders: OrdersTried {
                tried: outcome.orders_tried,
                succeeded: outcome.orders_succeeded,
                launch_order: outcome.launch_order.clone(),
                launch_order_certainty: outcome
                    .launch_order
                    .is_some()
                    .then(|| Certainty::new(outcome.is_launch_order_proved)),
            },
        }
    }
}

impl PlanAnswer {
    /// Gives each `together` in the words of a manifest too.
    pub fn add_node_selectors(&mut self) {
        let of_jobs = self
            .jobs
            .iter_mut()
            .filter_map(|job| job.queued.as_mut()?.together.as_mut());
        for together in of_jobs.chain(&mut self.together) {
            together.node_selector.clone_from(&together.constraint);
        }
    }
}

impl PlannedJob {
    fn new(job: &JobOutcome, with_placement: bool) -> Self {
        Self {
            job: job.name.clone(),
            instances: job.instances,
            placed: job.instances - job.shortfall,
            shortfall: job.shortfall,
            blocked_by: job.capacity.as_ref().map(Blocked::all).unwrap_or_default(),
            placement: with_placement.then(|| Placement::all(&job.placement)),
            queued: None,
        }
    }
}

impl Displaced {
    /// Adds up the configs of each job.
    fn new(configs: &[JobOutcome], with_placement: bool) -> Self {
        let mut stranded_by_job = BTreeMap::<&str, (u64, Option<String>)>::new();
        let mut placement = BTreeMap::<String, Vec<Placement>>::new();
        for config in configs {
            if config.shortfall > 0 {
                let (stranded, reason) = stranded_by_job.entry(&config.name).or_default();
                *stranded += config.shortfall;
                if reason.is_none() {
                    *reason = config.capacity.as_ref().map(wording::what_binds);
                }
            }
            if with_placement {
                placement
                    .entry(config.name.clone())
                    .or_default()
                    .extend(Placement::all(&config.placement));
            }
        }
        let mut jobs = Vec::new();
        for (job, (stranded, reason)) in stranded_by_job {
            let reason = reason.unwrap_or_else(|| "no host takes another".into());
            jobs.push(StrandedJob {
                job: job.into(),
                stranded,
                reason: Some(reason),
            });
        }
        jobs.sort_by_key(|job| Reverse(job.stranded));
        Self {
            tasks: configs.iter().map(|config| config.instances).sum(),
            stranded: jobs.iter().map(|job| job.stranded).sum(),
            jobs,
            lost: Vec::new(),
            placement: with_placement.then_some(placement),
        }
    }
}

impl Together {
    fn new(name: String, value: Option<String>) -> Self {
        let constraint = value
            .clone()
            .map(|value| BTreeMap::from([(name.clone(), value)]));
        Self {
            name,
            value,
            constraint,
            node_selector: None,
        }
    }
}
