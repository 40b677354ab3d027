//! What a scheduler finds when it is asked about one job.

use super::{Blocked, Cause, HostId, HostSet, Hosts, Resources};

#[derive(Clone, Copy, Default)]
pub struct FitOptions {
    /// Count on the room of tasks that the job may evict.
    pub preemption: bool,
    /// Give one valid placement.
    pub placement: bool,
    /// Give up, as if out of time, rather than go beyond the count.
    pub counts_only: bool,
}

/// Whether there is room for a deploy, taking the snapshot at its word.
#[derive(Clone, Default)]
pub struct Fit {
    pub running: u64,
    /// What one instance takes from a host.
    pub needs: Resources,
    /// Beside the running instances.
    pub now: Capacity,
    /// Once the instances that the deploy replaces or evicts have gone.
    pub end: Capacity,
    /// How many instances the end state has no room for.
    pub shortfall: u64,
    pub stall: Option<Stall>,
    /// If not, a failure rests on a count that errs low.
    pub is_exact: bool,
    /// So many hosts still take the last instance, wherever the others go and with nothing stopped.
    /// It may err low.
    pub spare_hosts: u64,
    /// The hosts that take an instance now. A scheduler that has no claims may leave it empty.
    pub open_hosts: HostSet,
    /// For a job that is too large for every host: the nearest instance that is not.
    pub largest_instance: Option<Resources>,
    pub preemption: Option<Preemption>,
    pub placement: Option<Vec<Placement>>,
}

impl Fit {
    pub fn failure(&self) -> Option<Cause> {
        if self.shortfall > 0 {
            return Some(Cause::Capacity);
        }
        self.stall.is_some().then_some(Cause::Stall)
    }
}

/// How many instances of one job a cluster takes.
#[derive(Clone, Default)]
pub struct Capacity {
    /// No order of hosts places fewer.
    pub guaranteed: u64,
    /// No order places more.
    pub at_most: u64,
    /// Why each host takes no more after that, the commonest reason first.
    pub blocked: Vec<Blocked>,
    pub hosts_are: HostNoun,
}

/// What a scheduler calls its hosts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum HostNoun {
    #[default]
    Agent,
    Node,
}

impl HostNoun {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Node => "node",
        }
    }
}

/// The point at which an update may wait for ever, although its end state has room.
#[derive(Clone, Debug)]
pub struct Stall {
    /// How the update paces itself, in words.
    pub strategy: String,
    pub launched: u64,
    pub stopped: u64,
    /// How many of the launched are sure to have found room.
    pub placed: u64,
    /// The nearest strategy that gets through, in words.
    pub way_out: Option<String>,
    /// The count could only not rule it out. The numbers are then bounds, and it takes a
    /// simulation to find an order that fails.
    pub is_suspected: bool,
    /// Whether the job's SLA has a say in how many may stop, so that no queue is wide enough alone.
    pub is_sla_aware: bool,
}

#[derive(Clone)]
pub struct Preemption {
    /// How many more instances fit if the scheduler evicts what it may.
    pub fits: u64,
    /// Whether the deploy fails without it.
    pub is_needed: bool,
    /// The most affected job first.
    pub at_risk: Vec<AtRisk>,
}

/// A job whose tasks stand in room that preemption would use.
#[derive(Clone)]
pub struct AtRisk {
    pub job: String,
    pub tasks: u64,
}

/// So many instances on one host.
#[derive(Clone, Debug)]
pub struct Placement {
    pub hostname: String,
    /// As the scheduler knows it.
    pub host_id: String,
    pub instances: u32,
}

impl Placement {
    pub fn on(hosts: &Hosts, host: HostId, instances: u32) -> Self {
        Self {
            hostname: hosts.hostname(host).into(),
            host_id: hosts.id(host).into(),
            instances,
        }
    }
}
