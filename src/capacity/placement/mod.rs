//! Aurora's placement rules. They exist here and nowhere else.
//!
//! A [`Placer`] is one job's rules, compiled against one snapshot. It can be asked about all agents at once, a column
//! at a time ([`Placer::fill`]), or about one agent ([`Placer::room_on`]), and both go through the same pieces:
//!
//! | Order | Rule | Where |
//! |---|---|---|
//! | 1 to 3 | dedicated, maintenance, value constraints | [`vetoes`] |
//! | 4 | limit constraints | [`limits`] |
//! | 5 | resources | [`demand`] |

mod crossing;
mod demand;
mod fill;
mod limits;
mod vetoes;

pub use demand::{Demand, Room};
pub use fill::{Blocked, Fill, Reason};
pub use limits::{Limit, Tally, nest, reach};
use vetoes::Vetoes;

use super::Deadline;
use crate::clock::Moment;
use crate::cluster::Snapshot;
use crate::resources::Resources;

pub struct Placer<'a> {
    pub snapshot: &'a Snapshot,
    pub demand: Demand<'a>,
    /// One for each limited attribute, finest first.
    pub limits: Vec<Limit<'a>>,
    vetoes: Vetoes<'a>,
    deadline: Deadline<'a>,
}

/// What a question assumes besides the snapshot.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub now: Moment,
    /// Aurora uses SCHEDULED hosts, but they are about to drain.
    pub include_scheduled: bool,
}

impl<'a> Placer<'a> {
    pub fn new(snapshot: &'a Snapshot, demand: Demand<'a>, assumptions: Assumptions) -> Self {
        let (limits, vetoes) = (
            limits::of(snapshot, demand.job),
            Vetoes::new(snapshot, demand.job, assumptions),
        );
        Self {
            snapshot,
            demand,
            limits,
            vetoes,
            deadline: Deadline::NONE,
        }
    }

    /// Past the deadline, counts that take long are cut short, and err low.
    pub fn until(self, deadline: Deadline<'a>) -> Self {
        Self { deadline, ..self }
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

    /// Whether the agent could take the job at all, however much it has free and whatever runs already.
    #[inline]
    pub fn admits(&self, agent: usize) -> bool {
        self.vetoes.admit(agent)
    }

    /// How many instances an agent with this much free has room for, limits aside.
    #[inline]
    pub fn room_on(&self, agent: usize, free: Resources) -> u32 {
        if self.admits(agent) {
            self.demand.room(agent, free).count()
        } else {
            0
        }
    }
}
