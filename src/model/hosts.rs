//! The hosts of a snapshot: their ids, names and attributes, as columns.

use super::storage::{EmptyLike, Names};
use super::{Attribute, Attributes, Column, HostId, PerHost};

/// A host is whatever a scheduler places tasks on: an agent, or a node. Two may share a hostname.
#[derive(Clone, Default)]
pub struct Hosts {
    ids: Names,
    hostnames: Names,
    hostname_of: PerHost<u32>,
    attributes: Attributes,
}

impl Hosts {
    /// Returns `None`, and adds nothing, if the id is taken.
    pub fn push<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<HostId> {
        let is_new = self.ids.intern(id) as usize == self.len();
        if !is_new {
            return None;
        }
        self.attributes.push(attributes);
        let hostname = self.hostnames.intern(hostname);
        Some(self.hostname_of.push(hostname))
    }

    pub fn len(&self) -> usize {
        self.hostname_of.len()
    }

    pub fn all(&self) -> impl Iterator<Item = HostId> + Clone + use<> {
        self.hostname_of.ids()
    }

    /// By the id that the scheduler knows it by.
    pub fn find(&self, id: &str) -> Option<HostId> {
        let row = self.ids.find(id)?;
        Some(HostId::new(row as usize))
    }

    pub fn id(&self, host: HostId) -> &str {
        self.ids.get(host.index() as u32)
    }

    pub fn hostname(&self, host: HostId) -> &str {
        self.hostnames.get(self.hostname_of[host])
    }

    /// The number of a host's name among [`Self::hostnames`].
    pub fn hostname_number(&self, host: HostId) -> u32 {
        self.hostname_of[host]
    }

    pub fn hostnames(&self) -> &Names {
        &self.hostnames
    }

    pub fn attributes(&self, host: HostId) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.of(host)
    }

    pub fn attribute_names(&self) -> &Names {
        self.attributes.names()
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.find(name)
    }

    pub fn column<'a>(&self, attribute: &'a Attribute) -> &'a Column {
        self.attributes.column(attribute)
    }
}

impl EmptyLike for Hosts {
    fn empty_like(&self) -> Self {
        Self {
            ids: self.ids.empty_like(),
            hostnames: self.hostnames.empty_like(),
            hostname_of: self.hostname_of.empty_like(),
            attributes: self.attributes.empty_like(),
        }
    }
}
