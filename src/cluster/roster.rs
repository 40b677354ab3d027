//! Every host that the scheduler has ever seen: the only source for the attributes of one with no offer.

use super::attributes::Attributes;
use super::storage::{EmptyLike, Names};
use super::{Agents, Marks};

/// One row for each hostname.
#[derive(Default)]
pub struct Roster {
    ids: Names,
    hostnames: Names,
    /// Each attribute has its values as one string, commas and all.
    attributes: Attributes,
    draining: Vec<String>,
}

impl EmptyLike for Roster {
    fn empty_like(&self) -> Self {
        let (ids, hostnames) = (self.ids.empty_like(), self.hostnames.empty_like());
        Self {
            ids,
            hostnames,
            attributes: self.attributes.empty_like(),
            draining: Vec::new(),
        }
    }
}

impl Roster {
    pub fn push<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        draining: bool,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        if self.hostnames.find(hostname).is_none()
            && self.ids.intern(id) as usize == self.hostnames.len()
        {
            self.hostnames.intern(hostname);
            self.attributes.push(attributes);
        }
        self.draining.extend(draining.then(|| hostname.to_owned()));
    }

    pub(super) fn draining(&self) -> &[String] {
        &self.draining
    }

    /// Finds an agent, adding it if it has no offer.
    pub(super) fn admit_by_id(&self, id: &str, agents: &mut Agents) -> usize {
        agents.find(id).unwrap_or_else(|| {
            self.admit(self.ids.find(id), id, "", agents);
            agents.len() - 1
        })
    }

    pub(super) fn admit_by_hostname(&self, hostname: &str, agents: &mut Agents) {
        if agents.hostnames().find(hostname).is_none() {
            let row = self.hostnames.find(hostname);
            self.admit(
                row,
                row.map_or(hostname, |row| self.ids.get(row)),
                hostname,
                agents,
            );
        }
    }

    fn admit(&self, row: Option<u32>, id: &str, hostname: &str, agents: &mut Agents) {
        let Some(row) = row else {
            if let Some(agent) = agents.push_without_offer(id, hostname, []) {
                agents.mark(agent, Marks::UNDESCRIBED);
            }
            return;
        };
        let mut attributes = Vec::new();
        for (name, joined) in self.attributes.of(row as usize) {
            // `a=[x,y]` is two values, unless some offer shows "x,y" to be one.
            let is_one = || {
                agents
                    .attribute(name)
                    .is_some_and(|attribute| attribute.values.find(joined).is_some())
            };
            let most = if joined.contains(',') && !is_one() {
                usize::MAX
            } else {
                1
            };
            attributes.extend(joined.splitn(most, ',').map(|value| (name, value)));
        }
        agents.push_without_offer(id, self.hostnames.get(row), attributes);
    }
}
