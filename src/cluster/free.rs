//! Free resources, as ordinary and revocable tasks each see them.

use super::EmptyLike;
use crate::resources::{Resource, Resources};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// Sees only revocable cpus, and both kinds of everything else.
    Revocable,
}

/// What is free on one agent.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Spare([[u32; 6]; 2]);

impl Spare {
    /// Of any resource: two million cpus, or two petabytes.
    pub const MOST: u32 = i32::MAX as u32;

    #[inline]
    pub fn seen_by(&self, kind: Kind) -> Resources {
        Resources::from_fn(|resource| self.0[kind as usize][resource as usize].into())
    }

    pub fn take(&mut self, kind: Kind, amounts: Resources) {
        self.change(kind, amounts, u32::saturating_sub);
    }

    pub fn give(&mut self, kind: Kind, amounts: Resources) {
        self.change(kind, amounts, |spare, given| {
            (spare + given).min(Self::MOST)
        });
    }

    pub fn plus(self, other: Self) -> Self {
        self.combined(other, |spare, given| (spare + given).min(Self::MOST))
    }

    pub fn less(self, other: Self) -> Self {
        self.combined(other, u32::saturating_sub)
    }

    fn combined(mut self, other: Self, apply: impl Fn(u32, u32) -> u32) -> Self {
        for (amount, &other) in self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened())
        {
            *amount = apply(*amount, other);
        }
        self
    }

    /// The two kinds have cpus of their own, and share the rest.
    fn change(&mut self, kind: Kind, amounts: Resources, apply: impl Fn(u32, u32) -> u32) {
        for (view, spare) in self.0.iter_mut().enumerate() {
            for resource in Resource::ALL {
                if resource != Resource::Cpus || view == kind as usize {
                    spare[resource as usize] =
                        apply(spare[resource as usize], narrow(amounts[resource]));
                }
            }
        }
    }

    pub(super) fn offered(ordinary: Resources, revocable: Resources) -> Self {
        let both = (ordinary + revocable).with(Resource::Cpus, revocable[Resource::Cpus]);
        let mut spare = Self::default();
        for resource in Resource::ALL {
            spare.0[Kind::Ordinary as usize][resource as usize] = narrow(ordinary[resource]);
            spare.0[Kind::Revocable as usize][resource as usize] = narrow(both[resource]);
        }
        spare
    }
}

fn narrow(amount: u64) -> u32 {
    amount.min(Spare::MOST.into()) as u32
}

/// What is free on every agent, one column for each kind and resource.
#[derive(Clone, Default)]
pub struct Free([[Vec<u32>; 6]; 2]);

impl EmptyLike for Free {
    fn empty_like(&self) -> Self {
        Self(
            self.0
                .each_ref()
                .map(|view| view.each_ref().map(Vec::empty_like)),
        )
    }
}

impl Free {
    pub fn len(&self) -> usize {
        self.0[0][0].len()
    }

    pub fn column(&self, kind: Kind, resource: Resource) -> &[u32] {
        &self.0[kind as usize][resource as usize]
    }

    pub fn get(&self, agent: usize) -> Spare {
        let mut spare = Spare::default();
        for (amount, column) in spare
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(self.0.as_flattened())
        {
            *amount = column[agent];
        }
        spare
    }

    pub fn update(&mut self, agent: usize, change: impl FnOnce(&mut Spare)) {
        let mut spare = self.get(agent);
        change(&mut spare);
        for (column, &amount) in self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(spare.0.as_flattened())
        {
            column[agent] = amount;
        }
    }

    /// A copy in which the agents that fail `keep` have nothing.
    pub fn keeping(&self, keep: impl Fn(usize) -> bool) -> Self {
        let mut kept = self.clone();
        for agent in (0..self.len()).filter(|&agent| !keep(agent)) {
            kept.update(agent, |spare| *spare = Spare::default());
        }
        kept
    }

    pub(super) fn push(&mut self, spare: Spare) {
        for (column, &amount) in self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(spare.0.as_flattened())
        {
            column.push(amount);
        }
    }
}
