//! Every host that the scheduler has ever seen: the only source for the attributes of one with no
//! offer.

use super::{AgentFlags, Agents};
use crate::model::storage::EmptyLike;
use crate::model::{HostId, Hosts};

/// The rows of `/agents`. Aurora keeps one for each hostname, so of two agents on a host it lists
/// one.
#[derive(Default)]
pub struct KnownHosts {
    /// Each attribute has its values as one string, commas and all.
    rows: Hosts,
    /// For each hostname, by its number, the first row that has it.
    first_rows: Vec<HostId>,
    draining: Vec<String>,
}

impl EmptyLike for KnownHosts {
    fn empty_like(&self) -> Self {
        Self {
            rows: self.rows.empty_like(),
            first_rows: self.first_rows.empty_like(),
            draining: Vec::new(),
        }
    }
}

impl KnownHosts {
    pub fn push<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        draining: bool,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        if let Some(row) = self.rows.push(id, hostname, attributes) {
            let is_new_hostname = self.rows.hostnames().len() > self.first_rows.len();
            if is_new_hostname {
                self.first_rows.push(row);
            }
        }
        if draining {
            self.draining.push(hostname.to_owned());
        }
    }

    pub(super) fn draining(&self) -> &[String] {
        &self.draining
    }

    /// Finds an agent, adding it if it has no offer.
    pub(super) fn find_or_add(&self, id: &str, agents: &mut Agents) -> HostId {
        if let Some(agent) = agents.hosts.find(id) {
            return agent;
        }
        let added = HostId::new(agents.len());
        match self.rows.find(id) {
            Some(row) => self.add_described(row, agents),
            None => add_undescribed(id, "", agents),
        }
        added
    }

    /// Adds an agent for a hostname that has none yet.
    pub(super) fn add_if_missing(&self, hostname: &str, agents: &mut Agents) {
        if agents.hosts.hostnames().find(hostname).is_some() {
            return;
        }
        match self.rows.hostnames().find(hostname) {
            Some(number) => self.add_described(self.first_rows[number as usize], agents),
            None => add_undescribed(hostname, hostname, agents),
        }
    }

    fn add_described(&self, row: HostId, agents: &mut Agents) {
        let mut attributes = Vec::new();
        for (name, joined) in self.rows.attributes(row) {
            // `a=[x,y]` is two values, unless some offer shows "x,y" to be one.
            let known = agents.hosts.attribute(name);
            if known.is_some_and(|attribute| attribute.values.find(joined).is_some()) {
                attributes.push((name, joined));
            } else {
                attributes.extend(joined.split(',').map(|value| (name, value)));
            }
        }
        agents.push_without_offer(self.rows.id(row), self.rows.hostname(row), attributes);
    }
}

fn add_undescribed(id: &str, hostname: &str, agents: &mut Agents) {
    if let Some(agent) = agents.push_without_offer(id, hostname, []) {
        agents.flag(agent, AgentFlags::UNDESCRIBED);
    }
}
