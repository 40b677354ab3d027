//! The sentences that say what binds, and what to change.

use crate::model::text::{counted, plural};
use crate::model::{
    Blocked, Capacity, FullValues, QuotaCheck, Reason, Refusal, Stall, Uncertainty, resource,
};

pub fn cannot_tell(uncertainty: Uncertainty) -> String {
    match uncertainty {
        Uncertainty::Missing(source) => {
            format!("Can't tell: the answer depends on {source}, of which there is no fresh reading.")
        }
        Uncertainty::Outdated(source) => format!(
            "Can't tell yet: it fits only if the tasks to be stopped still hold their room, and offers have \
             grown since {source} listed them; ask again shortly."
        ),
        Uncertainty::Unlisted(source) => format!(
            "Can't tell: the answer depends on where an agent is that {source} does not list, \
             as happens when two agents share a hostname."
        ),
        Uncertainty::OffersInFlux => {
            "Can't tell yet: it fits only if offers that have just vanished come back; ask again shortly.".into()
        }
    }
}

/// An entry of `blocked_by` as people read it: "no offer", "limit: rack".
pub fn blocked_label(reason: &str, name: Option<&str>) -> String {
    let reason = reason.replace('_', " ");
    match name {
        Some(name) => format!("{reason}: {name}"),
        None => reason,
    }
}

pub fn over_quota(quota: &QuotaCheck, wanted: u64) -> String {
    let QuotaCheck {
        role,
        allows,
        scarcest,
        limit,
        used,
    } = quota;
    let state = if limit.is_zero() {
        format!("role {role} has no quota")
    } else {
        let used = resource::number(scarcest, used.get(scarcest));
        let limit = resource::describe(scarcest, limit.get(scarcest));
        format!("role {role} uses {used} of its {limit}")
    };
    format!(
        "Quota allows {allows} of {wanted}: {state}; raise the quota or use a preemptible tier."
    )
}

pub fn stalling(stall: &Stall) -> String {
    let Stall {
        strategy,
        launched,
        stopped,
        placed,
        queue_that_completes,
    } = stall;
    let launched = counted(*launched, "new instance");
    format!(
        "with {strategy} the update can stall, having room for {placed} of its first {launched} after stopping \
         {stopped}; a queue of {queue_that_completes} gets through"
    )
}

/// Names what stops the hosts that the job could use or, if it could use none, what shuts it out of
/// them.
pub fn what_binds(capacity: &Capacity) -> String {
    let mut blocked: Vec<_> = capacity.blocked.iter().collect();
    blocked.sort_by_key(|entry| distance(entry));
    let Some(&first) = blocked.first() else {
        return "the cluster has no agents".into();
    };
    // Beside a host that came near, name a second reason only if it stops a fair share.
    let is_worth_naming = |second: &&&Blocked| {
        distance(first) > 0
            || (second.refusal.reason() >= Reason::Limit && second.hosts * 4 >= first.hosts)
    };
    match blocked.get(1).filter(is_worth_naming) {
        Some(second) => format!(
            "{}, and {}",
            clause(first, capacity),
            clause(second, capacity)
        ),
        None => clause(first, capacity),
    }
}

/// The further a host gets through the checks, the nearer it is to taking the job.
fn distance(blocked: &Blocked) -> u8 {
    match blocked.refusal.reason() {
        Reason::Limit | Reason::Resource => 0,
        Reason::NoOffer => 1,
        Reason::Constraint => 2,
        Reason::Maintenance => 3,
        Reason::Dedicated => 4,
    }
}

fn clause(blocked: &Blocked, capacity: &Capacity) -> String {
    let agents = |one: &str, many: &str| {
        let verb = if blocked.hosts == 1 { one } else { many };
        format!("{} {verb}", counted(blocked.hosts, "agent"))
    };
    match &blocked.refusal {
        Refusal::Limit { attribute, most } => {
            let subject = blocked
                .full_values
                .map(|values| values_reach(attribute, values));
            format!(
                "{} the limit of {most}",
                subject.unwrap_or_else(|| agents("reaches", "reach"))
            )
        }
        Refusal::Resource { name, needed, .. } if capacity.at_most == 0 => {
            format!(
                "{} the {} that one needs",
                agents("lacks", "lack"),
                resource::describe(name, *needed)
            )
        }
        Refusal::Resource { name, .. } => format!("{} out of {name}", agents("runs", "run")),
        Refusal::NoOffer => format!("{} nothing on offer", agents("has", "have")),
        Refusal::Constraint { attribute } => format!(
            "{} the constraint on `{attribute}`",
            agents("fails", "fail")
        ),
        Refusal::MissingAttribute { attribute } => {
            format!("{} no `{attribute}` to limit by", agents("has", "have"))
        }
        Refusal::Maintenance => format!("{} in maintenance", agents("is", "are")),
        Refusal::Dedicated => format!("{} a `dedicated` constraint", agents("needs", "need")),
    }
}

fn values_reach(attribute: &str, FullValues { full, all }: FullValues) -> String {
    match (full, all) {
        (1, 1) => format!("the only {attribute} reaches"),
        (2, 2) => format!("both {} reach", plural(attribute)),
        _ if full == all => format!("all {} reach", counted(all, attribute)),
        (1, _) => format!("1 of {} reaches", counted(all, attribute)),
        _ => format!("{full} of {} reach", counted(all, attribute)),
    }
}
