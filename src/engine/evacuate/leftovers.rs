//! An index of what is left on each host, for a replay that has nearly filled a large cluster.
//!
//! Few hosts take a task then, and trying all of them for each launch would be quadratic. So each
//! host is filed under its scarcest resource. One with 0.2 cpus and 30 GB is filed under 0.2 cpus,
//! and no task that wants more than that is offered it.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::launch::Launch;
use crate::model::{GroupId, HostId, ResourceId, Simulation};

pub struct Leftovers {
    /// One for each resource that most launches ask for.
    lists: Vec<List>,
}

struct List {
    resource: ResourceId,
    /// The yardstick by which one resource is scarcer than another.
    usual_request: f64,
    /// Each with what was free when it was filed. In a replay that can only have fallen since.
    hosts: BTreeSet<(u64, HostId)>,
}

/// How far one search has got.
#[derive(Default)]
pub struct Cursor {
    list: usize,
    last: Option<(u64, HostId)>,
}

impl Leftovers {
    /// `None` if the launches have no resource in common.
    pub fn new<'a>(
        simulation: &impl Simulation<'a>,
        launches: &[Launch],
        hosts: impl Iterator<Item = HostId>,
    ) -> Option<Self> {
        let mut requests = BTreeMap::<ResourceId, Vec<f64>>::new();
        for launch in launches {
            for &(resource, amount) in simulation.request(launch.group) {
                requests.entry(resource).or_default().push(amount as f64);
            }
        }
        let mut lists = Vec::new();
        for (resource, amounts) in requests {
            if 2 * amounts.len() > launches.len() {
                let usual_request = amounts.iter().sum::<f64>() / amounts.len() as f64;
                lists.push(List {
                    resource,
                    usual_request,
                    hosts: BTreeSet::new(),
                });
            }
        }
        let mut leftovers = Self { lists };
        let mut entries = vec![Vec::new(); leftovers.lists.len()];
        for host in hosts {
            let (list, free) = leftovers.scarcest(simulation, host)?;
            entries[list].push((free, host));
        }
        for (list, entries) in leftovers.lists.iter_mut().zip(entries) {
            list.hosts = BTreeSet::from_iter(entries);
        }
        Some(leftovers)
    }

    /// The next host that takes a task of `group`. The roomiest come first, which wastes the most.
    pub fn next_with_room<'a>(
        &mut self,
        simulation: &impl Simulation<'a>,
        group: GroupId,
        cursor: &mut Cursor,
    ) -> Option<HostId> {
        while let Some(list) = self.lists.get(cursor.list) {
            let needed = simulation
                .request(group)
                .iter()
                .find(|(resource, _)| *resource == list.resource);
            let least = (needed.map_or(0, |&(_, amount)| amount), HostId::new(0));
            let above_all = (u64::MAX, HostId::new(0));
            let unseen = list.hosts.range(least..cursor.last.unwrap_or(above_all));

            let mut outdated = Vec::new();
            let mut found = None;
            for &(filed_under, host) in unseen.rev() {
                if simulation.room(group, host) > 0 {
                    found = Some((filed_under, host));
                    break;
                }
                if simulation.free(host, list.resource) < filed_under {
                    outdated.push((filed_under, host));
                }
            }
            self.file_again(simulation, cursor.list, outdated);
            cursor.last = found;
            match found {
                Some((_, host)) => return Some(host),
                None => cursor.list += 1,
            }
        }
        None
    }

    fn file_again<'a>(
        &mut self,
        simulation: &impl Simulation<'a>,
        from: usize,
        entries: Vec<(u64, HostId)>,
    ) {
        for entry @ (_, host) in entries {
            if let Some((list, free)) = self.scarcest(simulation, host) {
                self.lists[from].hosts.remove(&entry);
                self.lists[list].hosts.insert((free, host));
            }
        }
    }

    /// The list that a host belongs in, and what it has of that resource.
    fn scarcest<'a>(&self, simulation: &impl Simulation<'a>, host: HostId) -> Option<(usize, u64)> {
        let free = self
            .lists
            .iter()
            .map(|list| simulation.free(host, list.resource));
        let in_tasks = |&(list, free): &(usize, u64)| free as f64 / self.lists[list].usual_request;
        free.enumerate()
            .min_by(|a, b| in_tasks(a).total_cmp(&in_tasks(b)))
    }
}
