//! Fills the whole cluster with one job, in time that is linear in agents however many instances fit.

use std::hint::select_unpredictable;

use serde::Serialize;
use utoipa::ToSchema;

use super::vetoes::blame;
use super::{Limit, Placer, Room, crossing, nest};
use crate::cluster::{Instance, Marks};
use crate::resources::Resource;

pub struct Fill {
    /// No order of offers places fewer.
    pub guaranteed: u64,
    /// No order places more.
    pub at_most: u64,
    /// Instances on each agent, in one order.
    pub placed: Vec<u32>,
    /// Whether the limits nest, so that all orders place the same number.
    pub nested: bool,
    /// The places that running instances on undescribed agents may take, since they could count against any value.
    pub unlocated: u64,
    /// Why each agent takes no more, after `placed`.
    blame: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Dedicated,
    Maintenance,
    Constraint,
    Limit,
    Resource,
    NoOffer,
}

impl Reason {
    pub fn label(self) -> &'static str {
        match self {
            Self::Dedicated => "dedicated",
            Self::Maintenance => "maintenance",
            Self::Constraint => "constraint",
            Self::Limit => "limit",
            Self::Resource => "resource",
            Self::NoOffer => "no offer",
        }
    }
}

/// The agents that refuse the next instance for one reason.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Blocked {
    pub reason: Reason,
    /// The attribute or the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub agents: u64,
}

impl Blocked {
    pub fn label(&self) -> String {
        self.name
            .as_ref()
            .map_or(self.reason.label().into(), |name| {
                format!("{}: {name}", self.reason.label())
            })
    }
}

impl Placer<'_> {
    /// Places instances beside the `running` ones until no agent takes another.
    pub fn fill(&self, rooms: &[Room], running: &[Instance<'_>]) -> Fill {
        let marks = self.snapshot.agents.marks();
        let mut blame = self.vetoes.first_of_each();
        let admitted = |(room, &veto): (&Room, &u8)| {
            select_unpredictable(veto == blame::NONE, room.count(), 0)
        };
        let mut placed: Vec<u32> = rooms.iter().zip(&blame).map(admitted).collect();
        // Narrowing to bytes is a pass of its own, so that the pass after it takes four times as many agents at once.
        let scarcest: Vec<u8> = rooms.iter().map(|room| room.scarcest()).collect();
        for ((blame, scarcest), marks) in blame.iter_mut().zip(&scarcest).zip(marks) {
            let when_full = select_unpredictable(
                marks.contains(Marks::NO_OFFER),
                blame::NO_OFFER,
                blame::RESOURCE + scarcest,
            );
            *blame = select_unpredictable(*blame == blame::NONE, when_full, *blame);
        }

        // A limit on an attribute that no two agents share, such as `host`, is just less room.
        let (own, shared) = self.limits.split_at(
            self.limits
                .partition_point(|limit| limit.column.is_unique()),
        );
        let occupied = || running.iter().map(|instance| instance.agent);
        let own_left: Vec<_> = own
            .iter()
            .map(|limit| limit.left_by_agent(occupied()))
            .collect();
        for left in &own_left {
            placed
                .iter_mut()
                .zip(left)
                .for_each(|(placed, &left)| *placed = (*placed).min(left));
        }

        let mut left: Vec<_> = shared.iter().map(|limit| limit.left(occupied())).collect();
        let nested = nest(shared, (0..placed.len()).filter(|&agent| placed[agent] > 0));
        let bounds = (!nested).then(|| crossing::bounds(shared, &left, &placed, self.deadline));
        if nested {
            // Trimming to the finest limit first leaves a packing to which nothing can be added.
            shared
                .iter()
                .zip(&mut left)
                .for_each(|(limit, left)| trim(&mut placed, limit, left));
        } else {
            trim_together(&mut placed, shared, &mut left);
        }

        // Coarser limits overwrite finer ones: a full rack stays full whichever of its hosts were used.
        let mut codes = blame::LIMIT..;
        for (left, code) in own_left.iter().zip(&mut codes) {
            blame_where(
                &mut blame,
                code,
                placed.iter().zip(left).map(|(placed, left)| placed == left),
            );
        }
        for ((limit, left), code) in shared
            .iter()
            .zip(&left)
            .zip(codes)
            .filter(|((_, left), _)| left.contains(&0))
        {
            let full = limit
                .column
                .classes_where(left.iter().map(|&left| left == 0));
            blame_where(
                &mut blame,
                code,
                limit
                    .column
                    .classes
                    .iter()
                    .map(|&class| full[class as usize]),
            );
        }

        let total = placed.iter().map(|&count| u64::from(count)).sum();
        let (fewest, at_most) = bounds.unwrap_or((total, total));
        let undescribed =
            |&agent: &usize| !self.limits.is_empty() && marks[agent].contains(Marks::UNDESCRIBED);
        let unlocated = occupied().filter(undescribed).count() as u64 * self.reach().max(1);
        Fill {
            guaranteed: fewest.saturating_sub(unlocated),
            at_most,
            placed,
            nested,
            unlocated,
            blame,
        }
    }

    /// Every agent under exactly one reason, the commonest first.
    pub fn blocked_by(&self, fill: &Fill) -> Vec<Blocked> {
        let fixed = [
            (blame::DEDICATED, Reason::Dedicated, None),
            (blame::MAINTENANCE, Reason::Maintenance, None),
            (blame::UNDESCRIBED, Reason::NoOffer, None),
            (blame::NO_OFFER, Reason::NoOffer, None),
        ];
        let checks = self.vetoes.check_names().zip(blame::CONSTRAINT..);
        let limits = self.limits.iter().zip(blame::LIMIT..);
        let codes = (fixed.into_iter())
            .chain(checks.map(|(name, code)| (code, Reason::Constraint, Some(name))))
            .chain(limits.map(|(limit, code)| (code, Reason::Limit, Some(limit.name))))
            .chain(self.demand.needs.present().map(|(resource, _)| {
                (
                    blame::RESOURCE + resource as u8,
                    Reason::Resource,
                    Some(Resource::name(resource)),
                )
            }));

        let mut blocked: Vec<Blocked> = Vec::new();
        for (code, reason, name) in codes {
            let agents = occurrences(&fill.blame, code);
            match blocked
                .iter_mut()
                .find(|same| same.reason == reason && same.name.as_deref() == name)
            {
                Some(same) => same.agents += agents,
                None if agents > 0 => blocked.push(Blocked {
                    reason,
                    name: name.map(str::to_owned),
                    agents,
                }),
                None => {}
            }
        }
        blocked.sort_by_key(|entry| (std::cmp::Reverse(entry.agents), entry.reason));
        blocked
    }

    /// Of a limit's values on admitted agents, how many stop an agent, and how many there are.
    pub fn values_at_limit(&self, fill: &Fill, number: usize) -> (u64, u64) {
        let (column, code) = (self.limits[number].column, blame::LIMIT + number as u8);
        let mut states = vec![0_u8; column.class_count()];
        for (&class, &blame) in column.classes.iter().zip(&fill.blame) {
            states[class as usize] |=
                u8::from(blame >= blame::NO_OFFER) | u8::from(blame == code) << 1;
        }
        let full = occurrences(&states, 0b11);
        (full, full + occurrences(&states, 0b01))
    }
}

impl Fill {
    pub fn is_admitted(&self, agent: usize) -> bool {
        self.blame[agent] >= blame::NO_OFFER
    }

    /// Whether more resources are all that the agent would need to take another instance.
    pub fn lacks_only_resources(&self, agent: usize) -> bool {
        (blame::NO_OFFER..blame::LIMIT).contains(&self.blame[agent])
    }
}

/// Cuts each agent's instances down to what its value has left, first come first served.
fn trim(placed: &mut [u32], limit: &Limit<'_>, left: &mut [u32]) {
    for (placed, &class) in placed.iter_mut().zip(&limit.column.classes) {
        let left = &mut left[class as usize];
        *placed = (*placed).min(*left);
        *left -= *placed;
    }
}

/// [`trim`] for limits that cross, which have to be looked at together.
fn trim_together(placed: &mut [u32], limits: &[Limit<'_>], left: &mut [Vec<u32>]) {
    for (agent, placed) in placed.iter_mut().enumerate() {
        for (limit, left) in limits.iter().zip(&*left) {
            *placed = limit
                .column
                .values_of(agent)
                .iter()
                .map(|&value| left[value as usize])
                .fold(*placed, u32::min);
        }
        for (limit, left) in limits.iter().zip(&mut *left) {
            limit
                .column
                .values_of(agent)
                .iter()
                .for_each(|&value| left[value as usize] -= *placed);
        }
    }
}

/// Puts the blame for the admitted agents that are `full` on a limit.
fn blame_where(blames: &mut [u8], code: u8, full: impl Iterator<Item = bool>) {
    let full: Vec<bool> = full.collect();
    for (blame, full) in blames.iter_mut().zip(full) {
        *blame = select_unpredictable((*blame >= blame::NO_OFFER) & full, code, *blame);
    }
}

/// Counts in bytes, a run at a time, which compiles to vector instructions.
fn occurrences(codes: &[u8], code: u8) -> u64 {
    let in_run = |run: &[u8]| {
        run.iter()
            .fold(0_u8, |count, &other| count + u8::from(other == code))
    };
    codes.chunks(224).map(|run| u64::from(in_run(run))).sum()
}
