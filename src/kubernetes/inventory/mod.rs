//! What a snapshot has, with no question asked: the report, usage, and the sums for gauges.
//!
//! These are in the usual units, cpus and MB, so that both schedulers fill the same dashboards.

mod consumption;
mod overview;

pub use consumption::{OWNERS, consumption, tier};
use foldhash::HashMap;
use itertools::Itertools;
pub use overview::{overview, totals, usage};

use super::snapshot::Snapshot;
use crate::model::resource::{self, exact};
use crate::model::{GroupTotals, HostId, Report, Resources, Thousandths};

/// The group of a node: its value of a label or, by default, the taint that sets it aside.
pub fn group_of(snapshot: &Snapshot, by: Option<&str>, node: HostId) -> String {
    let nodes = &snapshot.nodes;
    if let Some(label) = by {
        return nodes
            .label(node, label)
            .unwrap_or(GroupTotals::NO_VALUE)
            .into();
    }
    match nodes
        .taints(node)
        .iter()
        .find(|taint| !taint.is_a_condition())
    {
        Some(taint) if taint.value.is_empty() => taint.key.clone(),
        Some(taint) => format!("{}={}", taint.key, taint.value),
        None => GroupTotals::NOT_DEDICATED.into(),
    }
}

/// What a node has free, named as in the report. What it has none of is left out.
pub fn offered(snapshot: &Snapshot, node: HostId) -> Vec<(String, Thousandths)> {
    let mut free = Resources::default();
    for name in snapshot.nodes.objects[node].status.allocatable.names() {
        let unit = if exact::is_bytes(name) && exact::usual(name).is_none() {
            exact::MB
        } else {
            1
        };
        free.set(name.to_owned(), snapshot.free_on(node, name) / unit);
    }
    let free = free.in_usual_units(std::ops::Div::div);
    let in_thousandths = |(name, amount): (&str, u64)| {
        let scale = if resource::is_in_thousandths(name) {
            1
        } else {
            1000
        };
        (name.to_owned(), Thousandths(amount.saturating_mul(scale)))
    };
    free.iter()
        .filter(|&(_, amount)| amount > 0)
        .map(in_thousandths)
        .collect()
}

/// The nodes that are in service, group by group in order of name.
pub fn report(snapshot: &Snapshot, by: Option<&str>) -> Report {
    let in_service = snapshot
        .nodes
        .hosts
        .all()
        .filter(|&node| !snapshot.nodes.is_out_of_service(node));
    let groups = in_service.into_group_map_by(|&node| group_of(snapshot, by, node));
    let mut report = Report::default();
    for (group, members) in groups.into_iter().sorted() {
        let mut amounts = HashMap::<_, Vec<_>>::default();
        for (resource, amount) in members.iter().flat_map(|&node| offered(snapshot, node)) {
            amounts.entry(resource).or_default().push(amount);
        }
        report.push(&group, members.len() as u64, amounts.into_iter().collect());
    }
    report
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maintenance {
    /// Cordoned or unwell, with pods that would have to move.
    Draining,
    Drained,
}

pub fn maintenance(snapshot: &Snapshot, node: HostId) -> Option<Maintenance> {
    let is_empty = snapshot.residents.movable_on_node(node).is_empty();
    let state = if is_empty {
        Maintenance::Drained
    } else {
        Maintenance::Draining
    };
    snapshot.nodes.is_out_of_service(node).then_some(state)
}

impl Maintenance {
    pub fn name(state: Option<Self>) -> &'static str {
        match state {
            None => "none",
            Some(Self::Draining) => "draining",
            Some(Self::Drained) => "drained",
        }
    }
}
