//! The second of the two traits: a cluster that can be changed, and changed back.

use super::{Diff, Fit, GroupId, HostId, JobId, Limit, Refusal, ResourceId, Task};

/// A state that a simulation can be rewound to.
#[derive(Clone, Copy)]
pub struct Checkpoint(pub usize);

/// Whether a host is part of the cluster, for the rules that go by which hosts there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    InService,
    /// Drained or dead, and still listed.
    Closed,
    Gone,
}

/// The only place where what-if bookkeeping happens.
///
/// It places *task groups*: alike tasks, of a job that is deployed or of one that has to move.
pub trait Simulation<'a> {
    /// How many more of a group a host takes now, under all of the scheduler's rules.
    fn room(&self, group: GroupId, host: HostId) -> u32;

    /// Why [`Self::room`] is zero, if it is. It may take a pass over all hosts, and name a limit
    /// that the group has yet to reach.
    fn explain(&self, group: GroupId, host: HostId) -> Option<Refusal>;

    /// [`super::Scheduler::fit`], on the cluster as it is now. It takes a pass over all hosts.
    fn fit(&self, group: GroupId, diff: &Diff) -> Fit;

    /// Puts tasks on a host without a check. What they overdraw is made up by later stops.
    fn place(&mut self, group: GroupId, host: HostId, count: u32);

    /// Stops one task that has been placed, within the room that there was.
    fn remove(&mut self, group: GroupId, host: HostId);

    /// Stops a task of the snapshot. Each may be stopped once.
    fn stop(&mut self, task: Task);

    /// From now on the host takes nothing. Its tasks are for the caller to stop.
    fn close_host(&mut self, host: HostId);

    /// Says what has become of a host, without closing or opening it. To close one makes it
    /// [`Presence::Closed`].
    fn set_presence(&mut self, _host: HostId, _presence: Presence) {}

    fn checkpoint(&self) -> Checkpoint;

    /// Undoes all that was done since the checkpoint, at the cost of what changed.
    fn rewind(&mut self, checkpoint: Checkpoint);

    /// Keeps a group within one value of an attribute, in place of any that it was kept within.
    /// With no value, no host takes it.
    fn confine(&mut self, group: GroupId, attribute: &'a str, value: Option<&str>);

    /// What one task takes of each resource that it uses, the main ones first.
    fn request(&self, group: GroupId) -> &[(ResourceId, u64)];

    /// The most that one task takes from what is [`Self::free`] of a resource, whether or not it
    /// asks for it by that id.
    fn takes(&self, group: GroupId, resource: ResourceId) -> u64;

    /// Resources are numbered from zero, the main ones first. An unknown one is never free.
    fn free(&self, host: HostId, resource: ResourceId) -> u64;

    /// The room that a host's own resources and attributes leave, wherever other tasks are.
    /// It is never less than [`Self::room`].
    fn potential(&self, group: GroupId, host: HostId) -> u32;

    /// Whether a host could take a group at all, if enough were stopped.
    fn admits(&self, group: GroupId, host: HostId) -> bool;

    fn job_of(&self, group: GroupId) -> JobId;

    /// Whether a group's room depends on more than a host's own resources and its job's
    /// [`Self::limits`].
    ///
    /// If not, another job's task spoils only its own host, a refusal is final until something
    /// stops, and the engine takes short cuts.
    fn has_affinity(&self, _group: GroupId) -> bool {
        false
    }

    /// For a group with affinity: whether the tasks of `other`, or those that its job stops, bear on
    /// its room from afar.
    fn depends_on(&self, _group: GroupId, _other: GroupId) -> bool {
        true
    }

    /// Without affinity, these are all that keeps [`Self::room`] below [`Self::potential`].
    fn limits(&self, _group: GroupId) -> &[Limit<'a>] {
        &[]
    }

    /// How many instances of a group's job count against one value of one of its limits.
    fn counted(&self, _group: GroupId, _limit: &Limit<'_>, _value: u32) -> u32 {
        0
    }

    /// How many instances of a group's job have a place. Only limits need it.
    fn instances(&self, _group: GroupId) -> u32 {
        0
    }

    /// Those of them that could count against any value, since it is not known where they are.
    fn unlocated(&self, _group: GroupId) -> u32 {
        0
    }

    /// If a group can only ever use a few hosts, those. It spares the engine a search.
    fn candidates(&self, _group: GroupId) -> Option<&[HostId]> {
        None
    }

    /// Whether every host that refuses `other` is sure to refuse `group`. It spares a search too.
    fn is_stricter(&self, _group: GroupId, _other: GroupId) -> bool {
        false
    }

    /// Whether the hosts that a group's first tasks take can change how many of it fit.
    fn order_matters(&self, group: GroupId) -> bool;

    /// Of `count` more tasks, how many find no place in the worst order of hosts.
    fn worst_shortfall(&mut self, group: GroupId, count: u32) -> u64 {
        self.fit(group, &Diff::adding(count)).shortfall
    }
}
