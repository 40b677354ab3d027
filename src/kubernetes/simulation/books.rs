//! All that changes in a simulation.

use super::topology::Topology;
use crate::kubernetes::filter::{Attachments, Rule};
use crate::model::{ConfigId, GroupId, HostId, IdVec, PerHost, Presence, ResourceId};

pub struct Books<'a> {
    pub free: IdVec<ResourceId, PerHost<i64>>,
    /// Those of each group come together.
    pub rules: Vec<Rule<'a>>,
    /// Only if some group has a volume to attach.
    pub attachments: Option<Attachments<'a>>,
    pub is_closed: PerHost<bool>,
    pub presence: PerHost<Presence>,
    pub topologies: Vec<Topology<'a>>,
    /// Oldest first.
    pub log: Vec<Event>,
}

pub enum Event {
    Moved { who: Who, node: HostId, pods: i32 },
    Closed(HostId),
    Left { node: HostId, before: Presence },
}

#[derive(Clone, Copy)]
pub enum Who {
    New(GroupId),
    Resident(ConfigId),
    /// A resident that is preempted.
    Victim(ConfigId),
}

impl Books<'_> {
    /// Returns what it was before.
    pub fn set_presence(&mut self, node: HostId, presence: Presence) -> Presence {
        let before = std::mem::replace(&mut self.presence[node], presence);
        for topology in &mut self.topologies {
            topology.update(node, before, presence, &mut self.rules);
        }
        before
    }

    /// No node has any of a resource that has no column.
    #[inline]
    pub fn free(&self, resource: ResourceId, node: HostId) -> i64 {
        self.free.get(resource).map_or(0, |column| column[node])
    }

    #[inline]
    pub fn take(&mut self, resource: ResourceId, node: HostId, each: u64, pods: i32) {
        if resource.index() < self.free.len() {
            let free = &mut self.free[resource][node];
            // Wrapping, so that the reverse always undoes it.
            *free = free.wrapping_sub((each as i64).wrapping_mul(pods.into()));
        }
    }
}
