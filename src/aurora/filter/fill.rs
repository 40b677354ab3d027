//! Fills the whole cluster with one job, in time that is linear in agents however many instances
//! fit.
//!
//! Each step is a pass over columns with no branch in it, so that it compiles to vector
//! instructions.

use std::hint::select_unpredictable;

use super::refusals::code;
use super::{Filter, Room, crossing, nest};
use crate::aurora::snapshot::AgentFlags;
use crate::model::{HostId, HostSet, Limit, PerHost};

/// Where a job's instances already are, and where none may go.
#[derive(Clone, Copy)]
pub struct Occupancy<'a> {
    /// The agent of each instance that counts against the job's limits.
    pub occupied: &'a [HostId],
    /// The agents that a what-if has drained.
    pub closed: &'a [HostId],
}

pub struct Fill {
    /// No order of offers places fewer.
    pub guaranteed: u64,
    /// No order places more.
    pub at_most: u64,
    /// Instances on each agent, in one order.
    pub placed: PerHost<u32>,
    /// Whether the limits nest, so that all orders place the same number.
    pub nested: bool,
    /// See [`Filter::unlocated_places`].
    pub unlocated: u64,
    /// The agents that take a first instance.
    pub open: HostSet,
    /// Why each agent takes no more, after `placed`.
    pub(super) codes: PerHost<u8>,
}

impl Filter<'_> {
    /// Places instances until no agent takes another. `rooms` is what resources alone allow.
    pub fn fill(&self, rooms: &[Room], Occupancy { occupied, closed }: Occupancy<'_>) -> Fill {
        let mut codes = self.vetoes.first_of_each(closed);
        let mut placed = where_admitted(rooms, &codes);
        self.blame_resources(&mut codes, rooms);

        // A limit on an attribute that no two agents share, such as `host`, is just less room.
        let unique = self
            .limits
            .partition_point(|limit| limit.column.is_unique());
        let (own, shared) = self.limits.split_at(unique);
        let own_left: Vec<_> = own
            .iter()
            .map(|limit| limit.left_by_agent(occupied))
            .collect();
        for left in &own_left {
            for (placed, &left) in placed.iter_mut().zip(left.iter()) {
                *placed = left.min(*placed);
            }
        }

        close_where_full(&mut placed, shared, occupied);
        let open = HostSet::with_any(&placed);
        let mut shared_left: Vec<_> = shared.iter().map(|limit| limit.left(occupied)).collect();
        let nested = nest(shared, placed.ids().filter(|&agent| placed[agent] > 0));
        let bounds =
            (!nested).then(|| crossing::bounds(shared, &shared_left, &placed, self.deadline));
        if nested {
            // Trimming to the finest limit first leaves a packing to which nothing can be added.
            for (limit, left) in shared.iter().zip(&mut shared_left) {
                placed = trimmed(&placed, limit, left);
            }
        } else {
            trim_together(&mut placed, shared, &mut shared_left);
        }

        // Coarser limits overwrite finer ones: a full rack stays full whichever of its hosts were
        // used.
        let mut limit_codes = code::LIMIT..;
        for (left, code) in own_left.iter().zip(&mut limit_codes) {
            let is_full = placed
                .iter()
                .zip(left.iter())
                .map(|(placed, left)| placed == left);
            blame_limit(&mut codes, code, is_full.collect());
        }
        for ((limit, left), code) in shared.iter().zip(&shared_left).zip(limit_codes) {
            let values = &left[..limit.column.lacking() as usize];
            if values.iter().all(|&left| left == 0) {
                blame_limit(&mut codes, code, vec![true; placed.len()]);
            } else if values.contains(&0) {
                let full_classes = limit
                    .column
                    .classes_where(left.iter().map(|&left| left == 0));
                let is_full = limit
                    .column
                    .classes
                    .iter()
                    .map(|&class| full_classes[class as usize]);
                blame_limit(&mut codes, code, is_full.collect());
            }
        }

        let total = placed.iter().map(|&count| u64::from(count)).sum();
        let (fewest, at_most) = bounds.unwrap_or((total, total));
        let unlocated = self.unlocated_places(occupied);
        Fill {
            guaranteed: fewest.saturating_sub(unlocated),
            at_most,
            placed,
            nested,
            unlocated,
            open,
            codes,
        }
    }

    /// [`Fill::open`], without the rest of a fill.
    pub fn open_hosts(
        &self,
        rooms: &[Room],
        Occupancy { occupied, closed }: Occupancy<'_>,
    ) -> HostSet {
        let mut open = where_admitted(rooms, &self.vetoes.first_of_each(closed));
        close_where_full(&mut open, &self.limits, occupied);
        HostSet::with_any(&open)
    }

    /// The places that instances on undescribed agents may take, since they could count against any
    /// value.
    pub fn unlocated_places(&self, occupied: &[HostId]) -> u64 {
        if self.limits.is_empty() {
            return 0;
        }
        let unlocated = occupied
            .iter()
            .filter(|&&agent| self.snapshot.agents.is_undescribed(agent));
        unlocated.count() as u64 * self.reach().max(1)
    }

    /// Gives each admitted agent the code of the resource that it runs out of.
    fn blame_resources(&self, codes: &mut [u8], rooms: &[Room]) {
        // Narrowing to bytes is a pass of its own, so that the next takes four times as many agents
        // at once.
        let scarcest: Vec<u8> = rooms.iter().map(|room| room.scarcest()).collect();
        let flags = self.snapshot.agents.flags();
        for ((code, scarcest), flags) in codes.iter_mut().zip(&scarcest).zip(flags.iter()) {
            let has_no_offer = flags.contains(AgentFlags::NO_OFFER);
            let when_full =
                select_unpredictable(has_no_offer, code::NO_OFFER, code::RESOURCE + scarcest);
            *code = select_unpredictable(*code == code::NONE, when_full, *code);
        }
    }
}

impl Fill {
    pub fn is_admitted(&self, agent: HostId) -> bool {
        self.codes[agent] >= code::NO_OFFER
    }

    /// Whether more resources are all that the agent would need to take another instance.
    pub fn lacks_only_resources(&self, agent: HostId) -> bool {
        (code::NO_OFFER..code::LIMIT).contains(&self.codes[agent])
    }
}

/// Takes the room from each agent that has a value which `occupied` has filled.
fn close_where_full(rooms: &mut [u32], limits: &[Limit<'_>], occupied: &[HostId]) {
    for limit in limits
        .iter()
        .filter(|limit| limit.most as usize <= occupied.len())
    {
        let is_full = limit
            .column
            .classes_where(limit.left(occupied).into_iter().map(|left| left == 0));
        for (room, &class) in rooms.iter_mut().zip(limit.column.classes.iter()) {
            *room = select_unpredictable(is_full[class as usize], 0, *room);
        }
    }
}

fn where_admitted(rooms: &[Room], vetoes: &[u8]) -> PerHost<u32> {
    let if_admitted =
        |(room, &veto): (&Room, &u8)| select_unpredictable(veto == code::NONE, room.count(), 0);
    rooms.iter().zip(vetoes).map(if_admitted).collect()
}

/// Cuts each agent's instances down to what its value has left, first come first served. Most
/// agents of a full value are never looked at.
fn trimmed(placed: &PerHost<u32>, limit: &Limit<'_>, left: &mut [u32]) -> PerHost<u32> {
    let mut trimmed: PerHost<u32> = vec![0; placed.len()].into();
    for (value, left) in (0..limit.column.lacking()).zip(left) {
        for &agent in limit.column.hosts_with(value) {
            if *left == 0 {
                break;
            }
            trimmed[agent] = placed[agent].min(*left);
            *left -= trimmed[agent];
        }
    }
    trimmed
}

/// [`trimmed`] for limits that cross, which have to be looked at together.
fn trim_together(placed: &mut PerHost<u32>, limits: &[Limit<'_>], left: &mut [Vec<u32>]) {
    for agent in placed.ids() {
        for (limit, left) in limits.iter().zip(&*left) {
            for &value in limit.column.values_of(agent) {
                placed[agent] = placed[agent].min(left[value as usize]);
            }
        }
        for (limit, left) in limits.iter().zip(&mut *left) {
            for &value in limit.column.values_of(agent) {
                left[value as usize] -= placed[agent];
            }
        }
    }
}

/// Gives a limit's code to the admitted agents that are full.
fn blame_limit(codes: &mut [u8], limit_code: u8, is_full: Vec<bool>) {
    for (code, is_full) in codes.iter_mut().zip(is_full) {
        *code = select_unpredictable((*code >= code::NO_OFFER) & is_full, limit_code, *code);
    }
}
