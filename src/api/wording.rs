//! The sentences that say what binds, and what to change.

use itertools::Itertools;

use crate::engine::{Claimant, Decision, Obstruction};
use crate::model::text::{counted, plural};
use crate::model::{
    Blocked, Capacity, ClaimKind, FullValues, HoldLabel, QuotaCheck, Reason, Refusal, Stall,
    Uncertainty, Unproved, resource,
};

const MOST_CLAIMANTS_NAMED: usize = 3;

pub fn cannot_tell(uncertainty: Uncertainty) -> String {
    match uncertainty {
        Uncertainty::Missing(source) => {
            format!("Can't tell: the answer depends on {source}, of which there is no fresh reading.")
        }
        Uncertainty::Unsupported(what) => {
            format!("Can't tell: the answer depends on {what}, which headroom does not model.")
        }
        Uncertainty::Holds => "Can't tell: it seems to fit, but the store of holds cannot be read, or shows a launch of this job that the snapshot has yet to.".into(),
        Uncertainty::Outdated(source) => format!(
            "Can't tell yet: it fits only if the tasks to be stopped still hold their room, and offers have \
             grown since {source} listed them; ask again shortly."
        ),
        Uncertainty::Unlisted(source) => format!(
            "Can't tell: the answer depends on where an agent is that {source} does not list, \
             as happens when two agents share a hostname."
        ),
        Uncertainty::Unmatched(source) => format!("Can't tell yet: the job's tasks have changed since {source} gave their instance ids; ask again shortly."),
        Uncertainty::OffersWithdrawn => "Can't tell yet: it does not fit now, but would if offers that have just vanished came back; ask again shortly.".into(),
        Uncertainty::Unproved(reason) => format!("Can't tell for sure: it seems to fit, but {}.", why_unproved(reason)),
        Uncertainty::OffersInFlux => {
            "Can't tell yet: it fits only if offers that have just vanished come back; ask again shortly.".into()
        }
    }
}

fn why_unproved(reason: Unproved) -> &'static str {
    match reason {
        Unproved::TooManyOrders => "there are too many orders to try them all",
        Unproved::AssumedUpdate => "how the update runs is partly assumed",
        Unproved::Coordinator => "an SLA coordinator decides when instances may stop",
        Unproved::UnknownUptime => {
            "the scheduler does not show how long tasks have run, so all count as up"
        }
        Unproved::UnseenClaims => "what some pending tasks need is not known",
        Unproved::RecentChanges => {
            "tasks may have launched, or idle hosts begun to drain, since the details were read"
        }
    }
}

/// What to add to the summary of a yes.
pub fn caveat(decision: Decision) -> String {
    let sentence = |reason| format!(" This is not proved: {}.", why_unproved(reason));
    decision.unproved.map(sentence).unwrap_or_default()
}

fn list(claimants: &[Claimant], describe: impl Fn(&Claimant) -> String, other: &str) -> String {
    let mut named = claimants
        .iter()
        .take(MOST_CLAIMANTS_NAMED)
        .map(describe)
        .collect_vec();
    let others = claimants.len() - named.len();
    if others > 0 {
        named.push(counted(others as u64, other));
    }
    and_list(named)
}

/// "a, b and c"
pub fn and_list(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() {
        last
    } else {
        format!("{} and {last}", items.join(", "))
    }
}

/// "hold 5f2c… of release-42"
pub fn hold_name(hold: &HoldLabel) -> String {
    match &hold.holder {
        Some(holder) => format!("hold {} of {holder}", hold.id),
        None => format!("hold {}", hold.id),
    }
}

fn held_job(claimant: &Claimant) -> String {
    let hold = claimant.hold.as_deref().map(hold_name).unwrap_or_default();
    format!("{} ({hold})", claimant.job)
}

/// "2 pending tasks of www/prod/api can take the room first."
pub fn obstructed(obstruction: &Obstruction) -> String {
    if obstruction.claimants.is_empty() {
        return format!(
            "it could take the room that is held for {}",
            list(&obstruction.endangered, held_job, "other job")
        );
    }
    let describe = |claimant: &Claimant| {
        let Claimant {
            job, kind, tasks, ..
        } = claimant;
        match kind {
            ClaimKind::Pending => format!("{} of {job}", counted(*tasks, "pending task")),
            ClaimKind::Draining if claimant.is_ignored => format!(
                "{} of {job}, which is ignored,",
                counted(*tasks, "displaced task")
            ),
            ClaimKind::Draining => {
                format!("{} of {job} from a draining host", counted(*tasks, "task"))
            }
            ClaimKind::Update => format!("the update of {job}"),
            ClaimKind::Held => format!(
                "{} of {}",
                counted(*tasks, "held instance"),
                held_job(claimant)
            ),
        }
    };
    let who = list(&obstruction.claimants, describe, "other claim");
    if obstruction.is_race {
        format!(
            "{who} can take the room that the update frees. That is a race, which the update usually wins; `claims=false` accepts the risk"
        )
    } else {
        format!("{who} can take the room first")
    }
}

pub fn lacks_spare(missing: u64, spare: u32) -> String {
    format!(
        "only {} of the {spare} spare would",
        u64::from(spare).saturating_sub(missing)
    )
}

pub fn left_pending(instances: u64) -> String {
    format!(
        "{} that the deploy leaves unchanged may find no room",
        counted(instances, "pending instance")
    )
}

/// An entry of `blocked_by` as people read it: "no offer", "limit: rack".
pub fn blocked_label(reason: &str, name: Option<&str>) -> String {
    let reason = reason.replace('_', " ");
    match name {
        Some(name) => format!("{reason}: {name}"),
        None => reason,
    }
}

/// As [`blocked_label`] has it.
pub fn refusal_label(refusal: &Refusal) -> String {
    let reason = super::names::Reason::from(refusal.reason());
    blocked_label(&reason.to_string(), refusal.name())
}

pub fn over_quota(quota: &QuotaCheck, wanted: u64) -> String {
    let QuotaCheck {
        role,
        name,
        allows,
        scarcest,
        limit,
        used,
        includes_holds,
        ..
    } = quota;
    let owner = match name {
        Some(name) => format!("the quota {role}/{name}"),
        None => format!("role {role}"),
    };
    if let Some(objection) = &quota.objection {
        return format!("Quota allows 0 of {wanted}: {owner} {objection}.");
    }
    let state = if limit.is_zero() && name.is_none() {
        format!("role {role} has no quota")
    } else {
        let used = resource::number(scarcest, used.get(scarcest));
        let limit = resource::describe(scarcest, limit.get(scarcest));
        let verb = if *includes_holds {
            "uses or holds"
        } else {
            "uses"
        };
        format!("{owner} {verb} {used} of its {limit}")
    };
    if let Some(stall) = &quota.stall {
        return format!(
            "Quota allows all {wanted} in the end, but {state}, and {}.",
            stalling(stall)
        );
    }
    let or_else = if name.is_none() {
        " or use a preemptible tier"
    } else {
        ""
    };
    format!("Quota allows {allows} of {wanted}: {state}; raise the quota{or_else}.")
}

pub fn stalling(stall: &Stall) -> String {
    let Stall {
        strategy,
        launched,
        stopped,
        placed,
        way_out,
        is_suspected,
        is_sla_aware,
    } = stall;
    if *is_sla_aware && *placed == *launched {
        return format!(
            "after stopping {stopped} the update waits for ever, since its SLA allows no further stop while instances are pending or partitioned"
        );
    }
    let (and_sla, without_sla) = if *is_sla_aware {
        (" and its SLA", " that is not SLA-aware")
    } else {
        ("", "")
    };
    let has_no_figures = *is_suspected || *launched == 0;
    let room = match (placed, launched) {
        (0, 1) => "no room for its first new instance".to_owned(),
        _ => format!(
            "room for {placed} of its first {}",
            counted(*launched, "new instance")
        ),
    };
    let when = match stopped {
        _ if has_no_figures => String::new(),
        0 => format!(", having {room}"),
        _ => format!(", having {room} after stopping {stopped}"),
    };
    let way_out = way_out
        .as_ref()
        .map(|way_out| format!("; {way_out}{without_sla} gets through"));
    format!(
        "with {strategy}{and_sla} the update can stall{when}{}",
        way_out.unwrap_or_default()
    )
}

/// Names what stops the hosts that the job could use or, if it could use none, what shuts it out of
/// them.
pub fn what_binds(capacity: &Capacity) -> String {
    let mut blocked: Vec<_> = capacity.blocked.iter().collect();
    blocked.sort_by_key(|entry| distance(entry));
    let Some(&first) = blocked.first() else {
        return format!("the cluster has no {}s", capacity.hosts_are.as_str());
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
        format!(
            "{} {verb}",
            counted(blocked.hosts, capacity.hosts_are.as_str())
        )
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
        Refusal::Taint { key } => format!("{} the taint `{key}`", agents("has", "have")),
        Refusal::Unavailable { key } => format!("{} out of service (`{key}`)", agents("is", "are")),
        Refusal::Affinity { attribute } => format!(
            "{} the pod affinity on `{attribute}`",
            agents("fails", "fail")
        ),
        Refusal::AntiAffinity { attribute } => format!(
            "{} kept off by pod anti-affinity on `{attribute}`",
            agents("is", "are")
        ),
        Refusal::Spread {
            attribute,
            max_skew,
        } => format!(
            "{} the spread over `{attribute}` (maxSkew {max_skew})",
            agents("fails", "fail")
        ),
        Refusal::Volume { claim } => format!(
            "{} the volume of `{claim}`",
            agents("cannot use", "cannot use")
        ),
        Refusal::HostPort { port } => format!("{} {port} in use", agents("has", "have")),
        Refusal::Inadmissible => "its pods are refused at admission".into(),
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
