//! Remedies, as answers give them.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::plan_file::write_plan;
use super::wording::{and_list, hold_name};
use crate::engine::{self, Revision};
use crate::model::text::counted;
use crate::model::{Alteration, HoldLabel, Pool, Size};

const MOST_NAMED: usize = 5;

/// One change that makes the answer a yes.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Remedy {
    pub kind: RemedyKind,
    pub message: String,
    /// A plan that gives `ok: true` with the same `cluster`, `claims`, `spare`, `require_proof` and
    /// `include_scheduled`. `null` where the change is outside a plan.
    #[schema(required, value_type = Option<Object>)]
    pub retry: Option<Value>,
}

/// Later releases add more.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RemedyKind {
    Sequence,
    UpdateStrategy,
    FewerInstances,
    SmallerInstance,
    RelaxConstraint,
    Preemption,
    WaitForHold,
    WaitForClaims,
    WaitForDrain,
    Quota,
    AddHosts,
}

impl Remedy {
    /// `write_job` writes a job as its scheduler's files have it.
    pub fn new<Job>(remedy: &engine::Remedy<Job>, write_job: impl Fn(&Job) -> Value) -> Self {
        let mut retry = None;
        let (kind, message) = match remedy {
            engine::Remedy::Retry(revision, plan) => {
                retry = Some(write_plan(plan, write_job));
                describe(revision, plan.jobs.len() > 1 || !plan.drain.is_empty())
            }
            engine::Remedy::Preemption => (RemedyKind::Preemption, "Count on evicting other tasks, with `preemption=true`.".into()),
            engine::Remedy::Quota(by_role) => {
                let each = by_role.iter().map(|(role, more)| format!("of role {role} by {more}"));
                (RemedyKind::Quota, format!("Raise the quota {}.", each.format(", and ")))
            }
            engine::Remedy::WaitForHolds(holds) => (RemedyKind::WaitForHold, wait_for(&holds.iter().map(AsRef::as_ref).collect_vec())),
            engine::Remedy::WaitForClaims => (RemedyKind::WaitForClaims,
                "Ask again once the pending tasks, drains and updates under way have settled, or accept the risk with `claims=false`.".into()),
            engine::Remedy::WaitForMaintenance => (RemedyKind::WaitForDrain, "Wait until the hosts in maintenance are back in service.".into()),
        };
        Self {
            kind,
            message,
            retry,
        }
    }
}

fn describe(revision: &Revision, names_the_job: bool) -> (RemedyKind, String) {
    match revision {
        Revision::Job { name, alteration } => {
            let (kind, sentence) = describe_alteration(alteration);
            (
                kind,
                if names_the_job {
                    format!("{name}: {sentence}")
                } else {
                    sentence
                },
            )
        }
        Revision::Sequence(jobs) if jobs.len() <= MOST_NAMED => (
            RemedyKind::Sequence,
            format!("Deploy one after another: {}.", jobs.join(", then ")),
        ),
        Revision::Sequence(_) => (
            RemedyKind::Sequence,
            "Deploy one after another, in the order of `retry`.".into(),
        ),
        Revision::Hosts(pools, claims) => (RemedyKind::AddHosts, hosts_to_add(pools, *claims)),
    }
}

fn describe_alteration(alteration: &Alteration) -> (RemedyKind, String) {
    match alteration {
        Alteration::FewerInstances {
            to: Size::Total(to),
        } => (
            RemedyKind::FewerInstances,
            format!("Ask for {}.", counted((*to).into(), "instance")),
        ),
        Alteration::FewerInstances { to: Size::Add(to) } => (
            RemedyKind::FewerInstances,
            format!("Add only {}.", counted((*to).into(), "instance")),
        ),
        Alteration::SmallerInstance { to } => (
            RemedyKind::SmallerInstance,
            format!("Give each instance {to}."),
        ),
        Alteration::HigherLimit { attribute, to } => (
            RemedyKind::RelaxConstraint,
            format!("Raise the limit on `{attribute}` to {to}."),
        ),
        Alteration::MoreSkew { attribute, to } => (
            RemedyKind::RelaxConstraint,
            format!("Raise `maxSkew` over `{attribute}` to {to}."),
        ),
        Alteration::WithoutConstraint { attribute } => (
            RemedyKind::RelaxConstraint,
            format!("Drop the constraint on `{attribute}`."),
        ),
        Alteration::Strategy { to } => (RemedyKind::UpdateStrategy, format!("Update with {to}.")),
    }
}

fn hosts_to_add(pools: &[Pool], claims: u64) -> String {
    let beside = match claims {
        0 => String::new(),
        _ => format!(
            " That allows for {} that may take room first.",
            counted(claims, "task")
        ),
    };
    format!(
        "Add {}.{beside}",
        pools.iter().map(describe_pool).format("; and ")
    )
}

fn describe_pool(pool: &Pool) -> String {
    let fixed = pool
        .attributes
        .iter()
        .map(|(name, value)| format!("`{name}` {value}"));
    let spread = pool.spread.iter().map(|(name, every)| match every {
        1 => format!("a new `{name}` for each"),
        _ => format!("a new `{name}` for every {every}"),
    });
    let amounts = pool
        .node
        .resources
        .iter()
        .map(|(name, quantity)| format!("{quantity} {name}"));
    let traits = amounts.chain(fixed).chain(spread).collect_vec();
    let size = match &pool.node.like {
        Some(model) => format!("like {model}"),
        None => format!("of {}", pool.resources),
    };
    let with = if traits.is_empty() {
        String::new()
    } else {
        format!("; with {}", and_list(traits))
    };
    format!("{} {size}{with}", counted(pool.count.into(), "host"))
}

fn wait_for(holds: &[&HoldLabel]) -> String {
    let mut named = holds
        .iter()
        .take(MOST_NAMED)
        .map(|hold| hold_name(hold))
        .collect_vec();
    if holds.len() > MOST_NAMED {
        named.push(counted((holds.len() - MOST_NAMED) as u64, "other hold"));
    }
    let until = holds.last().map_or("", |last| &last.expires_at);
    format!(
        "Wait for {} to be released, or to expire unused by {until}.",
        and_list(named)
    )
}
