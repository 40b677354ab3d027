//! Aurora's placement rules (`SchedulingFilterImpl`). They exist here and nowhere else.
//!
//! A [`Filter`] is one job's rules, compiled against one snapshot. It can be asked about all agents
//! at once, a column at a time ([`Filter::fill`]), or about one agent ([`Filter::room_on`]). Both
//! go through the same pieces, in Aurora's order:
//!
//! | Order | Rule | Where |
//! |---|---|---|
//! | 1 to 3 | dedicated, maintenance, value constraints | [`vetoes`] |
//! | 4 | limit constraints | [`limits`] |
//! | 5 | resources | [`resource_request`] |

mod checklist;
mod crossing;
mod fill;
mod limits;
mod refusals;
mod resource_request;
mod vetoes;

pub use checklist::Checklist;
pub use fill::{Fill, Occupancy};
pub use limits::{Tally, nest, reach};
pub use resource_request::{ResourceRequest, Room};
use vetoes::Vetoes;

use super::job::Job;
use super::resources::ResourceBag;
use super::snapshot::{FreeColumns, Snapshot};
use crate::model::{Deadline, HostId, Limit, Moment, PerHost};

pub struct Filter<'a> {
    pub snapshot: &'a Snapshot,
    pub job: &'a Job,
    pub request: ResourceRequest<'a>,
    /// One for each limited attribute, finest first.
    pub limits: Vec<Limit<'a>>,
    pub vetoes: Vetoes<'a>,
    deadline: Deadline<'a>,
}

/// What a question assumes besides the snapshot.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub now: Moment,
    /// Aurora uses SCHEDULED hosts, but they are about to drain.
    pub include_scheduled: bool,
    /// Whether every host in maintenance is back in service.
    pub is_maintenance_over: bool,
}

impl Assumptions {
    /// Nothing but the time.
    pub fn at(now: Moment) -> Self {
        Self {
            now,
            include_scheduled: false,
            is_maintenance_over: false,
        }
    }
}

impl<'a> Filter<'a> {
    /// Past the deadline, counts that take long are cut short, and err low.
    pub fn new(
        snapshot: &'a Snapshot,
        job: &'a Job,
        assumptions: Assumptions,
        deadline: Deadline<'a>,
    ) -> Self {
        Self {
            snapshot,
            job,
            request: ResourceRequest::of(snapshot, job),
            limits: limits::of(snapshot, job),
            vetoes: Vetoes::new(snapshot, job, assumptions),
            deadline,
        }
    }

    pub fn reach(&self) -> u64 {
        reach(self.limits.iter().map(|limit| limit.column))
    }

    /// The most instances that the limits allow on any one agent.
    pub fn tightest_limit(&self) -> u32 {
        self.limits
            .iter()
            .map(|limit| limit.most)
            .min()
            .unwrap_or(u32::MAX)
    }

    /// What resources allow on each agent. Past the one instance that a limit on `host` may allow,
    /// it does not count on.
    pub fn rooms(&self, free: &FreeColumns) -> PerHost<Room> {
        let is_one_per_agent = |limit: &Limit<'_>| limit.most == 1 && limit.column.is_unique();
        if self.limits.iter().any(is_one_per_agent) {
            self.request.rooms_for_one(free)
        } else {
            self.request.rooms(free)
        }
    }

    /// How many instances an agent with this much free has room for, limits aside.
    #[inline]
    pub fn room_on(&self, agent: HostId, free: ResourceBag) -> u32 {
        if self.vetoes.allow(agent) {
            self.request.room(agent, free).count()
        } else {
            0
        }
    }
}
