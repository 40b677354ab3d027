//! Kubernetes as a [`Simulation`]. It is also what every count is made on.

mod books;
mod count;
mod deploy;
mod group;
mod preemption;
mod setup;
mod stall;
mod topology;
mod why;

use std::cell::RefCell;
use std::ptr;

use foldhash::HashMap;

use self::books::{Books, Event, Who};
use self::group::Group;
use super::Kubernetes;
use super::filter::Test;
use crate::model::{
    Checkpoint, ConfigId, Diff, Fit, GroupId, HostId, IdVec, JobId, JobSpec, Limit, Presence,
    Refusal, ResourceId, Simulation, Task,
};

pub struct ClusterSimulation<'a> {
    cluster: &'a Kubernetes,
    groups: IdVec<GroupId, Group<'a>>,
    /// For each config that counts in any rule, the numbers of those rules.
    rules_counting: HashMap<ConfigId, Vec<usize>>,
    /// A count tries things out, and leaves the books as it found them.
    books: RefCell<Books<'a>>,
}

impl<'a> ClusterSimulation<'a> {
    fn record(&self, who: Who, node: HostId, pods: i32) {
        let mut books = self.books.borrow_mut();
        self.apply(&mut books, who, node, pods);
        books.log.push(Event::Moved { who, node, pods });
    }

    /// So many pods come to a node or, below zero, leave it.
    #[inline]
    fn apply(&self, books: &mut Books<'a>, who: Who, node: HostId, pods: i32) {
        let snapshot = &self.cluster.snapshot;
        let (pod, rules) = match who {
            Who::New(group) => {
                let group = &self.groups[group];
                for &(resource, amount) in &group.request {
                    books.take(resource, node, amount, pods);
                }
                (&group.pod, &group.counted_in[..])
            }
            Who::Resident(config) | Who::Victim(config) => {
                let pod = &snapshot.residents.pods[config];
                for (name, amount) in pod.request.amounts() {
                    if let Some(resource) = snapshot.nodes.resource(name) {
                        books.take(resource, node, amount, pods);
                    }
                }
                (pod, self.rules_that_count(config))
            }
        };
        for &number in rules {
            let rule = &mut books.rules[number];
            // Preemption looks at one node at a time, so it cures only what is wrong there.
            let is_local = || {
                matches!(rule.test, Test::Apart { .. })
                    && rule.column.is_some_and(|column| column.is_unique())
            };
            if !matches!(who, Who::Victim(_)) || is_local() {
                rule.add(node, pods);
            }
        }
        if let Some(attachments) = &mut books.attachments {
            attachments.add(pod, node, pods);
        }
    }

    fn rules_that_count(&self, config: ConfigId) -> &[usize] {
        self.rules_counting.get(&config).map_or(&[], Vec::as_slice)
    }

    fn undo_since(&self, Checkpoint(length): Checkpoint) {
        let books = &mut *self.books.borrow_mut();
        while books.log.len() > length
            && let Some(event) = books.log.pop()
        {
            match event {
                Event::Moved { who, node, pods } => self.apply(books, who, node, -pods),
                Event::Closed(node) => books.is_closed[node] = false,
                Event::Left { node, before } => _ = books.set_presence(node, before),
            }
        }
    }

    /// Does `work`, and undoes what it did.
    fn trying<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.checkpoint();
        let result = work();
        self.undo_since(before);
        result
    }

    fn stop_all(&self, tasks: impl IntoIterator<Item = Task>) {
        for task in tasks {
            self.record(Who::Resident(task.config), task.host, -1);
        }
    }

    /// The nodes that would take a group's pods, if its rules on other pods let them.
    pub fn potentials(&self, group: GroupId) -> Vec<u32> {
        let books = self.books.borrow();
        let nodes = self.cluster.snapshot.nodes.hosts.all();
        nodes
            .map(|node| self.groups[group].room_by_itself(&books, node))
            .collect()
    }
}

impl<'a> Simulation<'a> for ClusterSimulation<'a> {
    #[inline]
    fn room(&self, group: GroupId, node: HostId) -> u32 {
        self.groups[group].room(&self.books.borrow(), node, |_| true)
    }

    fn explain(&self, group: GroupId, node: HostId) -> Option<Refusal> {
        let books = self.books.borrow();
        let group = &self.groups[group];
        group
            .veto(&books, node)
            .map(|veto| group.refusal(&books, veto, node))
    }

    fn fit(&self, group: GroupId, diff: &Diff) -> Fit {
        self.check_deploy(group, diff, &[])
    }

    fn place(&mut self, group: GroupId, node: HostId, count: u32) {
        self.record(Who::New(group), node, count as i32);
    }

    fn remove(&mut self, group: GroupId, node: HostId) {
        self.record(Who::New(group), node, -1);
    }

    fn stop(&mut self, task: Task) {
        self.stop_all([task]);
    }

    fn close_host(&mut self, node: HostId) {
        let books = self.books.get_mut();
        if !std::mem::replace(&mut books.is_closed[node], true) {
            books.log.push(Event::Closed(node));
        }
        self.set_presence(node, Presence::Closed);
    }

    fn set_presence(&mut self, node: HostId, presence: Presence) {
        let books = self.books.get_mut();
        if books.presence[node] != presence {
            let before = books.set_presence(node, presence);
            books.log.push(Event::Left { node, before });
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.books.borrow().log.len())
    }

    fn rewind(&mut self, checkpoint: Checkpoint) {
        self.undo_since(checkpoint);
    }

    fn confine(&mut self, group: GroupId, label: &'a str, value: Option<&str>) {
        let hosts = &self.cluster.snapshot.nodes.hosts;
        let members = hosts
            .attribute(label)
            .zip(value)
            .and_then(|(attribute, value)| {
                Some(
                    hosts
                        .column(attribute)
                        .hosts_with(attribute.values.find(value)?),
                )
            });
        self.groups[group].confinement = Some((label, members.unwrap_or_default()));
    }

    fn request(&self, group: GroupId) -> &[(ResourceId, u64)] {
        &self.groups[group].request
    }

    fn takes(&self, group: GroupId, resource: ResourceId) -> u64 {
        let mut request = self.request(group).iter();
        request
            .find(|(own, _)| *own == resource)
            .map_or(0, |&(_, amount)| amount)
    }

    fn free(&self, node: HostId, resource: ResourceId) -> u64 {
        self.books.borrow().free(resource, node).max(0) as u64
    }

    fn potential(&self, group: GroupId, node: HostId) -> u32 {
        let books = self.books.borrow();
        let group = &self.groups[group];
        if group.has_affinity {
            return group.room_by_itself(&books, node);
        }
        let limits = group
            .limits
            .iter()
            .filter(|limit| !limit.column.values_of(node).is_empty());
        let room = group.room(&books, node, |rule| !rule.counts_itself);
        limits.map(|limit| limit.most).fold(room, u32::min)
    }

    fn admits(&self, group: GroupId, node: HostId) -> bool {
        self.groups[group].admits(&self.books.borrow(), node)
    }

    fn job_of(&self, group: GroupId) -> JobId {
        self.groups[group].job
    }

    fn has_affinity(&self, group: GroupId) -> bool {
        self.groups[group].has_affinity
    }

    fn depends_on(&self, group: GroupId, other: GroupId) -> bool {
        let (group, other) = (&self.groups[group], &self.groups[other]);
        let stopped = self
            .cluster
            .snapshot
            .residents
            .configs_of(other.workload.key());
        let of_stopped = stopped.flat_map(|config| self.rules_that_count(config));
        other
            .counted_in
            .iter()
            .chain(of_stopped)
            .any(|rule| group.rules.contains(rule))
    }

    fn limits(&self, group: GroupId) -> &[Limit<'a>] {
        &self.groups[group].limits
    }

    fn counted(&self, group: GroupId, limit: &Limit<'_>, value: u32) -> u32 {
        let books = self.books.borrow();
        let rules = self.groups[group].rules_in(&books).iter().filter(|rule| {
            let has_same_most = matches!(rule.test, Test::Apart { most } if most == limit.most);
            has_same_most
                && rule.counts_itself
                && rule
                    .column
                    .is_some_and(|column| ptr::eq(column, limit.column))
        });
        rules.map(|rule| rule.count(value)).max().unwrap_or(0)
    }

    fn instances(&self, group: GroupId) -> u32 {
        let books = self.books.borrow();
        let own = self.groups[group]
            .rules_in(&books)
            .iter()
            .filter(|rule| rule.counts_itself);
        own.map(|rule| rule.total()).max().unwrap_or(0)
    }

    fn candidates(&self, group: GroupId) -> Option<&[HostId]> {
        self.groups[group].confinement.map(|(_, members)| members)
    }

    fn order_matters(&self, group: GroupId) -> bool {
        let books = self.books.borrow();
        let group = &self.groups[group];
        let shared = group
            .rules_in(&books)
            .iter()
            .filter(|rule| rule.is_shared());
        group.has_affinity || shared.count() > 1
    }
}
