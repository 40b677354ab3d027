//! What a snapshot has, with no question asked: the report, and the sums for gauges and charts.

mod consumption;
mod overview;
mod stranded;

pub use consumption::{OWNERS, consumption};
use foldhash::HashMap;
pub use overview::{overview, totals, usage};

use super::job::DEDICATED;
use super::snapshot::{AgentFlags, Snapshot};
use crate::model::{Attribute, Column, GroupTotals, HostId, PerHost, Report};

/// Sorts agents by the first value of an attribute.
pub struct Grouping<'a> {
    attribute: Option<(&'a Attribute, &'a Column)>,
    /// The group of agents that lack it.
    otherwise: &'static str,
}

impl<'a> Grouping<'a> {
    /// By the given attribute, or else by `dedicated`.
    pub fn new(snapshot: &'a Snapshot, by: Option<&str>) -> Self {
        let name = by.unwrap_or(DEDICATED);
        let hosts = snapshot.hosts();
        Self {
            attribute: hosts
                .attribute(name)
                .map(|attribute| (attribute, hosts.column(attribute))),
            otherwise: if name == DEDICATED {
                GroupTotals::NOT_DEDICATED
            } else {
                GroupTotals::NO_VALUE
            },
        }
    }

    pub fn of(&self, agent: HostId) -> &'a str {
        let Some((attribute, column)) = self.attribute else {
            return self.otherwise;
        };
        column
            .values_of(agent)
            .first()
            .map_or(self.otherwise, |&value| attribute.values.get(value))
    }
}

/// The offers outside maintenance, group by group in order of name.
pub fn report(snapshot: &Snapshot, by: Option<&str>) -> Report {
    let grouping = Grouping::new(snapshot, by);
    let in_maintenance = in_maintenance(snapshot);
    let counts = |&agent: &HostId| snapshot.agents.has_offer(agent) && !in_maintenance[agent];
    let mut agents: Vec<_> = snapshot.hosts().all().filter(counts).collect();
    agents.sort_unstable_by_key(|&agent| grouping.of(agent));

    let mut report = Report::default();
    for members in agents.chunk_by(|&a, &b| grouping.of(a) == grouping.of(b)) {
        let mut amounts = HashMap::<_, Vec<_>>::default();
        for &agent in members {
            for (resource, amount) in snapshot.agents.offered(agent) {
                amounts.entry(resource).or_default().push(amount);
            }
        }
        let amounts = amounts
            .into_iter()
            .map(|(resource, amounts)| (resource.to_string(), amounts));
        report.push(
            grouping.of(members[0]),
            members.len() as u64,
            amounts.collect(),
        );
    }
    report
}

/// For each agent, whether it is in maintenance, Aurora's or Mesos'.
fn in_maintenance(snapshot: &Snapshot) -> PerHost<bool> {
    let flags = snapshot.agents.flags().iter();
    let mut in_maintenance: PerHost<_> = flags
        .map(|flags| flags.intersects(AgentFlags::IN_MAINTENANCE))
        .collect();
    for agent in snapshot.unavailable(snapshot.taken_at) {
        in_maintenance[agent] = true;
    }
    in_maintenance
}
