//! The hosts that a plan says to buy, or to retire.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::Displaced;
use super::summary::of_plan;
use crate::api::names::Certainty;
use crate::api::{Decimal, wording};
use crate::engine::{Order, Purchase, Retirement};
use crate::model::text::counted;
use crate::model::{Refusal, Verdict, resource};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PurchaseAnswer {
    /// By the name of each type of which any are to be bought.
    pub hosts: BTreeMap<String, u32>,
    /// Of all of them. `null` if the types have none.
    #[schema(required, value_type = Option<f64>)]
    pub price: Option<Decimal>,
    /// Whether every cheaper mix has been ruled out. No single type is cheaper either way.
    pub cheapest: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RetirementAnswer {
    /// How many hosts `retire` picks.
    pub candidates: usize,
    #[schema(required)]
    pub certainty: Option<Certainty>,
    /// Whether each of the others was tried beside `hosts_to_retire`, and cannot go.
    pub complete: bool,
}

impl From<&Order> for PurchaseAnswer {
    fn from(order: &Order) -> Self {
        Self {
            hosts: order
                .hosts
                .iter()
                .filter(|(_, count)| *count > 0)
                .cloned()
                .collect(),
            price: order.price.map(Decimal),
            cheapest: order.is_cheapest,
        }
    }
}

impl From<&Retirement> for RetirementAnswer {
    fn from(retirement: &Retirement) -> Self {
        Self {
            candidates: retirement.candidates,
            certainty: Certainty::of(retirement.decision),
            complete: retirement.is_complete,
        }
    }
}

/// `ok` is that of the plan as given.
pub fn retirement_sentence(retirement: &Retirement, ok: Option<bool>) -> String {
    let candidates = counted(retirement.candidates as u64, "host");
    let count = retirement.hostnames.len();
    match retirement.decision.verdict {
        Verdict::CannotTell(uncertainty) if ok.is_some() => {
            format!(
                " Which hosts can be retired is not known. {}",
                wording::cannot_tell(uncertainty)
            )
        }
        Verdict::CannotTell(_) => String::new(),
        Verdict::No(_) => " So no host can be retired.".into(),
        Verdict::Yes if retirement.is_complete => {
            format!(" {count} of {candidates} can be retired.")
        }
        Verdict::Yes => format!(" At least {count} of {candidates} can be retired."),
    }
}

fn order_sentence(order: &Order) -> String {
    let mut details = Vec::new();
    if order.hosts.len() > 1 {
        let bought = order.hosts.iter().filter(|(_, count)| *count > 0);
        details.push(wording::and_list(
            bought
                .map(|(name, count)| format!("{count} {name}"))
                .collect(),
        ));
    }
    details.extend(order.price.map(|price| format!("for {price}")));
    let details = if details.is_empty() {
        String::new()
    } else {
        format!(" ({})", details.join(", "))
    };
    let beside = match order.claims {
        0 => String::new(),
        claims => format!(
            ", beside {} that may take room first",
            counted(claims, "task")
        ),
    };
    format!(
        " With {} more{details} it succeeds{beside}.",
        counted(order.count().into(), "host")
    )
}

/// What to add to the summary.
pub fn purchase_sentence(purchase: &Purchase) -> String {
    let is_hopeless = match purchase {
        Purchase::Hosts(order) if order.count() == 0 => return String::new(),
        Purchase::Hosts(order) => return order_sentence(order),
        Purchase::CannotTell(_) => false,
        Purchase::Useless { .. } => true,
        Purchase::NotEnough {
            is_capped, outcome, ..
        } => !is_capped && matches!(outcome.decision.verdict, Verdict::No(_)),
    };
    if is_hopeless {
        " No number of such hosts helps.".into()
    } else {
        " How many hosts would help is not known.".into()
    }
}

pub fn why_no_number(purchase: &Purchase) -> Option<String> {
    let reason = match purchase {
        Purchase::Hosts(_) => return None,
        Purchase::CannotTell(uncertainty) => wording::cannot_tell(*uncertainty),
        Purchase::Useless {
            job,
            refusal: Refusal::Resource { name, needed, free },
        } => {
            let hint = if name == resource::CPUS && *free == 0 {
                " (a revocable job uses only `revocable_cpus`)"
            } else {
                ""
            };
            let [needed, free] = [needed, free].map(|&amount| resource::describe(name, amount));
            format!("One instance of {job} needs {needed}, and such a host has {free}{hint}.")
        }
        Purchase::Useless { job, .. } => {
            format!("Such hosts do not have the attributes that {job} asks for or limits.")
        }
        Purchase::NotEnough {
            hosts,
            is_capped,
            outcome,
        } => {
            let hosts = counted((*hosts).into(), "host");
            let cap = if *is_capped {
                ", the most that a plan may add"
            } else {
                ""
            };
            let still = of_plan(outcome, &Displaced::new(&outcome.displaced, false));
            format!("Even with {hosts} more{cap}: {still}")
        }
    };
    Some(reason)
}
