//! What the offers show to have happened since the details were read.

use foldhash::{HashMap, HashSet};

use super::Free;
use crate::aurora::resources::ResourceBag;
use crate::model::{HostId, Hosts};

/// By agent: by its id in a poll, and by its row in a snapshot.
#[derive(Clone)]
pub struct Movement<Agent> {
    pub growth: HashMap<Agent, Growth>,
    /// The most that tasks can have taken which `/state` does not list yet.
    pub launched: HashMap<Agent, ResourceBag>,
    /// The same in all, since quota was read.
    pub launched_since_quota: ResourceBag,
    /// The agents that those are on. A saved cluster does not have them.
    pub unbilled: HashSet<Agent>,
    /// The agents whose offer has vanished early and may yet come back, each with all that it had
    /// for tasks, in use or not.
    pub withdrawn: HashMap<Agent, Free>,
    /// Whether `/agents` is too old to show that no idle host has begun to drain.
    pub idle_hosts_may_drain: bool,
}

/// How much an offer has grown since the tasks were listed.
///
/// A listed task may have stopped since then, so that its room is in the offer already. Stopping it
/// in a what-if must not give that room a second time.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    pub at_most: ResourceBag,
    /// The part that was seen to come free, on an agent that runs only one job.
    pub for_certain: ResourceBag,
}

impl<Agent> Default for Movement<Agent> {
    fn default() -> Self {
        Self {
            growth: HashMap::default(),
            launched: HashMap::default(),
            launched_since_quota: ResourceBag::default(),
            unbilled: HashSet::default(),
            withdrawn: HashMap::default(),
            idle_hosts_may_drain: false,
        }
    }
}

impl Movement<String> {
    pub(super) fn by_row(self, hosts: &Hosts) -> Movement<HostId> {
        Movement {
            growth: by_row(self.growth, hosts),
            launched: by_row(self.launched, hosts),
            launched_since_quota: self.launched_since_quota,
            unbilled: self
                .unbilled
                .iter()
                .filter_map(|id| hosts.find(id))
                .collect(),
            withdrawn: by_row(self.withdrawn, hosts),
            idle_hosts_may_drain: self.idle_hosts_may_drain,
        }
    }
}

fn by_row<T>(by_id: HashMap<String, T>, hosts: &Hosts) -> HashMap<HostId, T> {
    let with_row = |(id, value): (String, T)| Some((hosts.find(&id)?, value));
    by_id.into_iter().filter_map(with_row).collect()
}
