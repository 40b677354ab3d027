//! The table of agents. An agent is its row number, and each fact about agents is a column.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::SystemTime;

use super::free::{Free, FreeColumns, Revocable, TaskKind};
use crate::aurora::job::DEDICATED;
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::model::storage::{EmptyLike, Names, Rows, Suffixes};
use crate::model::{HostId, Hosts, PerHost, Thousandths};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AgentFlags: u8 {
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
    pub id: Cow<'a, str>,
    pub entries: Entries,
    pub unavailable_from: Option<SystemTime>,
}

#[derive(Clone)]
pub struct Agents {
    pub hosts: Hosts,
    flags: PerHost<AgentFlags>,
    /// Mesos begins each with its master's id.
    offer_ids: Suffixes,
    /// Aurora's own six come first, so that their numbers are those of [`ResourceType`].
    resource_names: Names,
    entries: Rows<Entry<u32>>,
    free: FreeColumns,
    revocable: Revocable,
    unavailability: BTreeMap<HostId, SystemTime>,
    split_cpus: Vec<HostId>,
}

impl Default for Agents {
    fn default() -> Self {
        let mut resource_names = Names::default();
        for resource in ResourceType::ALL {
            resource_names.intern(resource.name());
        }
        Self {
            hosts: Hosts::default(),
            flags: PerHost::default(),
            offer_ids: Suffixes::default(),
            resource_names,
            entries: Rows::default(),
            free: FreeColumns::default(),
            revocable: Revocable::default(),
            unavailability: BTreeMap::new(),
            split_cpus: Vec::new(),
        }
    }
}

impl EmptyLike for Agents {
    fn empty_like(&self) -> Self {
        Self {
            hosts: self.hosts.empty_like(),
            offer_ids: self.offer_ids.empty_like(),
            entries: self.entries.empty_like(),
            free: self.free.empty_like(),
            revocable: self.revocable,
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
    ) -> Option<HostId> {
        let mut flags = AgentFlags::empty();
        let attributes = attributes.into_iter().inspect(|&(name, _)| {
            if name == DEDICATED {
                flags |= AgentFlags::DEDICATED;
            }
        });
        let agent = self.hosts.push(id, hostname, attributes)?;
        self.flags.push(flags);
        self.offer_ids.push(&offer.id);
        if let Some(start) = offer.unavailable_from {
            self.unavailability.insert(agent, start);
        }
        let numbered = offer.entries.into_iter().map(|entry| {
            let number = match ResourceType::named(entry.name) {
                Some(known) => known as u32,
                None => self.resource_names.intern(entry.name),
            };
            entry.with_name(number)
        });
        self.entries.push(numbered);
        self.sum_entries(agent);
        Some(agent)
    }

    pub fn push_without_offer<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<HostId> {
        let nothing = Offer {
            id: "".into(),
            entries: [],
            unavailable_from: None,
        };
        let agent = self.push(id, hostname, attributes, nothing)?;
        self.flag(agent, AgentFlags::NO_OFFER);
        Some(agent)
    }

    /// Copies an agent and its offer from an earlier table.
    pub fn carry(&mut self, earlier: &Self, agent: HostId) {
        let hosts = &earlier.hosts;
        let pushed = self.push(
            hosts.id(agent),
            hosts.hostname(agent),
            hosts.attributes(agent),
            earlier.offer(agent),
        );
        if let Some(carried) = pushed {
            let dedicated = earlier.flags[agent] & AgentFlags::DEDICATED;
            self.flag(carried, AgentFlags::CARRIED | dedicated);
        }
    }

    /// Adds up the offers again, if the scheduler keeps other resources apart than was assumed.
    pub fn set_revocable(&mut self, revocable: Revocable) {
        if revocable != self.revocable {
            self.revocable = revocable;
            self.free = self.free.empty_like();
            self.split_cpus.clear();
            for agent in self.hosts.all() {
                self.sum_entries(agent);
            }
        }
    }

    /// Copies an agent from an earlier table, without its offer.
    pub fn keep_without_offer(&mut self, earlier: &Self, agent: HostId) {
        let hosts = &earlier.hosts;
        if let Some(kept) = self.push_without_offer(
            hosts.id(agent),
            hosts.hostname(agent),
            hosts.attributes(agent),
        ) {
            self.flag(kept, earlier.flags[agent] & AgentFlags::DEDICATED);
        }
    }

    fn sum_entries(&mut self, agent: HostId) {
        // Of ordinary entries, and of revocable ones.
        let mut sums = [ResourceBag::default(); 2];
        let mut cpu_entries = [0; 2];
        for entry in self.entries.get(agent.index()) {
            let Some(&resource) = ResourceType::ALL.get(entry.name as usize) else {
                continue;
            };
            let kind = usize::from(entry.revocable);
            sums[kind][resource] = sums[kind][resource].saturating_add(entry.amount.0);
            cpu_entries[kind] += usize::from(resource == ResourceType::Cpus);
        }
        // Tasks ask for whole units of everything but cpus, so a fraction of one is of no use.
        let sums = sums.map(|sum| {
            let whole = ResourceBag::from_fn(|resource| sum[resource] / 1000);
            whole.with(ResourceType::Cpus, sum[ResourceType::Cpus])
        });
        self.free.push(Free::offered(sums, self.revocable));
        if cpu_entries.iter().any(|&count| count > 1) {
            self.split_cpus.push(agent);
        }
    }

    pub fn flag(&mut self, agent: HostId, flags: AgentFlags) {
        self.flags[agent] |= flags;
    }

    /// Flags every agent of each hostname.
    pub(super) fn flag_hostnames<'a>(
        &mut self,
        hostnames: impl Iterator<Item = (&'a str, AgentFlags)>,
    ) {
        let mut by_hostname = vec![AgentFlags::empty(); self.hosts.hostnames().len()];
        for (hostname, flags) in hostnames {
            if let Some(number) = self.hosts.hostnames().find(hostname) {
                by_hostname[number as usize] = flags;
            }
        }
        for agent in self.hosts.all() {
            self.flags[agent] |= by_hostname[self.hosts.hostname_number(agent) as usize];
        }
    }

    pub fn len(&self) -> usize {
        self.flags.len()
    }

    pub fn flags(&self) -> &PerHost<AgentFlags> {
        &self.flags
    }

    pub fn has_offer(&self, agent: HostId) -> bool {
        !self.flags[agent].contains(AgentFlags::NO_OFFER)
    }

    pub fn is_undescribed(&self, agent: HostId) -> bool {
        self.flags[agent].contains(AgentFlags::UNDESCRIBED)
    }

    pub fn offer(&self, agent: HostId) -> Offer<'_, impl Iterator<Item = Entry<&str>>> {
        Offer {
            id: self.offer_id(agent).into(),
            entries: self.entries(agent),
            unavailable_from: self.unavailability.get(&agent).copied(),
        }
    }

    pub fn offer_id(&self, agent: HostId) -> String {
        self.offer_ids.get(agent.index())
    }

    pub fn has_same_offer(&self, agent: HostId, other: &Self, of_other: HostId) -> bool {
        self.offer_ids
            .bytes(agent.index())
            .eq(other.offer_ids.bytes(of_other.index()))
    }

    fn entries(&self, agent: HostId) -> impl Iterator<Item = Entry<&str>> {
        let entries = self.entries.get(agent.index()).iter();
        entries.map(|entry| entry.with_name(self.resource_names.get(entry.name)))
    }

    /// The offer's sum for each name, with revocable entries apart.
    pub fn offered(&self, agent: HostId) -> Vec<(OfferedResource<'_>, Thousandths)> {
        let mut sums: Vec<(_, Thousandths)> = Vec::new();
        for entry in self.entries(agent) {
            sums.push((
                OfferedResource {
                    name: entry.name,
                    revocable: entry.revocable,
                },
                entry.amount,
            ));
        }
        sums.sort_unstable();
        sums.dedup_by(|(later, amount), (first, sum)| {
            if later == first {
                sum.0 = sum.0.saturating_add(amount.0);
            }
            later == first
        });
        sums
    }

    pub fn free(&self) -> &FreeColumns {
        &self.free
    }

    pub fn unavailability(&self) -> &BTreeMap<HostId, SystemTime> {
        &self.unavailability
    }

    /// In rising order, the agents whose cpus of one kind come in several entries.
    pub fn split_cpus(&self) -> &[HostId] {
        &self.split_cpus
    }

    /// An agent's cpu entries, in the reverse of the order that Aurora uses them up: it takes
    /// reserved ones first.
    pub fn cpus_last_used_first(
        &self,
        agent: HostId,
        kind: TaskKind,
    ) -> impl Iterator<Item = Thousandths> {
        let is_usable = move |entry: &&Entry<u32>| {
            entry.name == ResourceType::Cpus as u32
                && entry.revocable == (kind == TaskKind::Revocable)
        };
        let cpus = self
            .entries
            .get(agent.index())
            .iter()
            .rev()
            .filter(is_usable);
        let unreserved = cpus.clone().filter(|entry| !entry.reserved);
        let reserved = cpus.filter(|entry| entry.reserved);
        unreserved.chain(reserved).map(|entry| entry.amount)
    }
}

impl<Name> Entry<Name> {
    pub fn with_name<Other>(&self, name: Other) -> Entry<Other> {
        Entry {
            name,
            amount: self.amount,
            revocable: self.revocable,
            reserved: self.reserved,
        }
    }
}

/// Shown as `cpus`, or as `cpus_revocable`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OfferedResource<'a> {
    name: &'a str,
    revocable: bool,
}

impl std::fmt::Display for OfferedResource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let suffix = if self.revocable { "_revocable" } else { "" };
        write!(f, "{}{suffix}", self.name)
    }
}
