//! The table of agents. An agent is its row number, and each fact about agents is a column.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::attributes::{Attribute, Attributes, Column};
use super::free::{Free, Kind, Spare};
use super::storage::{EmptyLike, Names, Rows};
use crate::job::DEDICATED;
use crate::resources::{Resource, Resources, Thousandths};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Marks: u8 {
        const DEDICATED = 1;
        const SCHEDULED = 1 << 1;
        const DRAINING = 1 << 2;
        const DRAINED = 1 << 3;
        const NO_OFFER = 1 << 4;
        /// Its offer has vanished, and is expected back.
        const CARRIED = 1 << 5;
        /// Neither an offer nor `/agents` gives its attributes.
        const UNDESCRIBED = 1 << 6;
        const HAS_TASKS = 1 << 7;

        const IN_MAINTENANCE = Self::SCHEDULED.bits() | Self::DRAINING.bits() | Self::DRAINED.bits();
    }
}

/// One resource entry of an offer. An offer can have several of one name.
#[derive(Clone, Copy)]
pub struct Entry<Name> {
    pub name: Name,
    pub amount: Thousandths,
    pub revocable: bool,
    pub reserved: bool,
}

pub struct Offer<'a, Entries> {
    pub id: &'a str,
    pub entries: Entries,
    pub unavailable_from: Option<SystemTime>,
}

#[derive(Clone)]
pub struct Agents {
    ids: Names,
    hostnames: Names,
    hostname_of: Vec<u32>,
    marks: Vec<Marks>,
    attributes: Attributes,
    offer_ids: Rows<u8>,
    /// Aurora's own six come first, so that their numbers are those of [`Resource`].
    resource_names: Names,
    entries: Rows<Entry<u32>>,
    free: Free,
    unavailability: BTreeMap<usize, SystemTime>,
    split_cpus: Vec<u32>,
}

impl Default for Agents {
    fn default() -> Self {
        let mut resource_names = Names::default();
        for resource in Resource::ALL {
            resource_names.intern(resource.name());
        }
        Self {
            ids: Names::default(),
            hostnames: Names::default(),
            hostname_of: Vec::new(),
            marks: Vec::new(),
            attributes: Attributes::default(),
            offer_ids: Rows::default(),
            resource_names,
            entries: Rows::default(),
            free: Free::default(),
            unavailability: BTreeMap::new(),
            split_cpus: Vec::new(),
        }
    }
}

impl EmptyLike for Agents {
    fn empty_like(&self) -> Self {
        Self {
            ids: self.ids.empty_like(),
            hostnames: self.hostnames.empty_like(),
            hostname_of: self.hostname_of.empty_like(),
            attributes: self.attributes.empty_like(),
            offer_ids: self.offer_ids.empty_like(),
            entries: self.entries.empty_like(),
            free: self.free.empty_like(),
            ..Self::default()
        }
    }
}

impl Agents {
    /// Adds an agent with an offer. Returns `None`, and adds nothing, if its id is taken.
    pub fn push<'a, 'b>(
        &mut self,
        id: &str,
        hostname: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
        offer: Offer<'_, impl IntoIterator<Item = Entry<&'b str>>>,
    ) -> Option<usize> {
        let agent = self.len();
        if self.ids.intern(id) as usize != agent {
            return None;
        }
        self.hostname_of.push(self.hostnames.intern(hostname));
        let mut marks = Marks::empty();
        self.attributes
            .push(attributes.into_iter().inspect(|&(name, _)| {
                if name == DEDICATED {
                    marks |= Marks::DEDICATED;
                }
            }));
        self.marks.push(marks);

        self.offer_ids.push(offer.id.bytes());
        self.unavailability
            .extend(offer.unavailable_from.map(|start| (agent, start)));
        self.entries.push(offer.entries.into_iter().map(
            |Entry {
                 name,
                 amount,
                 revocable,
                 reserved,
             }| {
                let name = Resource::named(name)
                    .map_or_else(|| self.resource_names.intern(name), |known| known as u32);
                Entry {
                    name,
                    amount,
                    revocable,
                    reserved,
                }
            },
        ));
        self.sum_entries(agent);
        Some(agent)
    }

    pub fn push_without_offer<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<usize> {
        let agent = self.push(
            id,
            hostname,
            attributes,
            Offer {
                id: "",
                entries: [],
                unavailable_from: None,
            },
        )?;
        self.mark(agent, Marks::NO_OFFER);
        Some(agent)
    }

    /// Copies an agent and its offer from an earlier table.
    pub fn carry(&mut self, earlier: &Self, agent: usize) {
        let (id, hostname) = (earlier.id(agent), earlier.hostname(agent));
        if let Some(carried) = self.push(
            id,
            hostname,
            earlier.attributes(agent),
            earlier.offer(agent),
        ) {
            self.mark(
                carried,
                Marks::CARRIED | (earlier.marks[agent] & Marks::DEDICATED),
            );
        }
    }

    /// Lets `add` push more agents onto a table that has been in use.
    pub fn extend(&mut self, add: impl FnOnce(&mut Self)) {
        add(self);
        self.attributes.forget_columns();
    }

    fn sum_entries(&mut self, agent: usize) {
        let (mut sums, mut cpu_entries) = ([Resources::default(); 2], [0; 2]);
        for entry in self.entries.get(agent) {
            if let Some(&resource) = Resource::ALL.get(entry.name as usize) {
                let sum = &mut sums[usize::from(entry.revocable)][resource];
                *sum = sum.saturating_add(entry.amount.0);
                cpu_entries[usize::from(entry.revocable)] +=
                    usize::from(resource == Resource::Cpus);
            }
        }
        // Tasks ask for whole units of everything but cpus, so a fraction of one is of no use.
        let usable = |sum: Resources| {
            Resources::from_fn(|resource| sum[resource] / 1000)
                .with(Resource::Cpus, sum[Resource::Cpus])
        };
        self.free
            .push(Spare::offered(usable(sums[0]), usable(sums[1])));
        if cpu_entries.iter().any(|&count| count > 1) {
            self.split_cpus.push(agent as u32);
        }
    }

    pub fn mark(&mut self, agent: usize, marks: Marks) {
        self.marks[agent] |= marks;
    }

    /// Marks every agent of each hostname.
    pub(super) fn mark_hosts<'a>(&mut self, hosts: impl Iterator<Item = (&'a str, Marks)>) {
        let mut by_hostname = vec![Marks::empty(); self.hostnames.len()];
        for (hostname, marks) in hosts {
            if let Some(number) = self.hostnames.find(hostname) {
                by_hostname[number as usize] = marks;
            }
        }
        for (marks, &hostname) in self.marks.iter_mut().zip(&self.hostname_of) {
            *marks |= by_hostname[hostname as usize];
        }
    }

    pub fn len(&self) -> usize {
        self.marks.len()
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.ids.find(id).map(|agent| agent as usize)
    }

    pub fn id(&self, agent: usize) -> &str {
        self.ids.get(agent as u32)
    }

    pub fn hostname(&self, agent: usize) -> &str {
        self.hostnames.get(self.hostname_of[agent])
    }

    pub fn hostnames(&self) -> &Names {
        &self.hostnames
    }

    pub fn marks(&self) -> &[Marks] {
        &self.marks
    }

    pub fn has_offer(&self, agent: usize) -> bool {
        !self.marks[agent].contains(Marks::NO_OFFER)
    }

    pub fn offer(&self, agent: usize) -> Offer<'_, impl Iterator<Item = Entry<&str>>> {
        Offer {
            id: self.offer_id(agent),
            entries: self.entries(agent),
            unavailable_from: self.unavailability.get(&agent).copied(),
        }
    }

    pub fn offer_id(&self, agent: usize) -> &str {
        str::from_utf8(self.offer_ids.get(agent)).unwrap_or_default()
    }

    fn entries(&self, agent: usize) -> impl Iterator<Item = Entry<&str>> {
        self.entries.get(agent).iter().map(
            |&Entry {
                 name,
                 amount,
                 revocable,
                 reserved,
             }| Entry {
                name: self.resource_names.get(name),
                amount,
                revocable,
                reserved,
            },
        )
    }

    /// The offer's sum for each name, with revocable entries apart.
    pub fn offered(&self, agent: usize) -> Vec<((&str, bool), Thousandths)> {
        let mut sums: Vec<_> = self
            .entries(agent)
            .map(|entry| ((entry.name, entry.revocable), entry.amount))
            .collect();
        sums.sort_unstable();
        sums.dedup_by(|(later, amount), (first, sum)| {
            sum.0 = sum
                .0
                .saturating_add(if later == first { amount.0 } else { 0 });
            later == first
        });
        sums
    }

    pub fn free(&self) -> &Free {
        &self.free
    }

    pub fn unavailability(&self) -> &BTreeMap<usize, SystemTime> {
        &self.unavailability
    }

    /// In rising order, the agents whose cpus of one kind come in several entries.
    pub fn split_cpus(&self) -> &[u32] {
        &self.split_cpus
    }

    /// An agent's cpu entries in the reverse of the order that Aurora uses them up, which is reserved ones first.
    pub fn cpus_last_used_first(
        &self,
        agent: usize,
        kind: Kind,
    ) -> impl Iterator<Item = Thousandths> {
        let entries = self.entries.get(agent).iter().rev();
        let cpus = entries.filter(move |entry| {
            entry.name == Resource::Cpus as u32 && entry.revocable == (kind == Kind::Revocable)
        });
        cpus.clone()
            .filter(|entry| !entry.reserved)
            .chain(cpus.filter(|entry| entry.reserved))
            .map(|entry| entry.amount)
    }

    pub fn attributes(&self, agent: usize) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.of(agent)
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
