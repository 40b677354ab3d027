//! Free resources, as ordinary and revocable tasks each see them.

use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::model::storage::EmptyLike;
use crate::model::{HostId, PerHost, ResourceId};

const RESOURCES: usize = ResourceType::ALL.len();
/// Each resource as ordinary tasks see it, and then each as revocable tasks do.
const COLUMNS: usize = 2 * RESOURCES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Ordinary,
    /// Sees only the revocable entries of what is [`Revocable`], and both kinds of everything else.
    Revocable,
}

impl TaskKind {
    pub const ALL: [Self; 2] = [Self::Ordinary, Self::Revocable];

    /// The column in which such a task looks for a resource.
    #[inline]
    pub fn column(self, resource: ResourceType) -> ResourceId {
        ResourceId::new(self as usize * RESOURCES + resource as usize)
    }
}

/// The resources that revocable tasks take only from revocable entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revocable {
    pub cpus: bool,
    pub ram: bool,
}

impl Default for Revocable {
    fn default() -> Self {
        Self {
            cpus: true,
            ram: false,
        }
    }
}

impl Revocable {
    fn has(self, resource: ResourceType) -> bool {
        (self.cpus && resource == ResourceType::Cpus) || (self.ram && resource == ResourceType::Ram)
    }
}

/// What is free on one agent. Its arithmetic stops at zero, and at [`Free::MOST`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Free([u32; COLUMNS]);

impl Free {
    /// Of any resource: two million cpus, or two petabytes.
    pub const MOST: u32 = i32::MAX as u32;

    /// What tasks of one kind hold. The two kinds each have their own of what is revocable, and
    /// share the rest.
    pub fn held(kind: TaskKind, amounts: ResourceBag, revocable: Revocable) -> Self {
        let shared = ResourceBag::from_fn(|resource| {
            if revocable.has(resource) {
                0
            } else {
                amounts[resource]
            }
        });
        match kind {
            TaskKind::Ordinary => Self::of_views(amounts, shared),
            TaskKind::Revocable => Self::of_views(shared, amounts),
        }
    }

    /// From the sums of an offer's ordinary entries, and of its revocable ones.
    pub(super) fn offered([ordinary, revocable]: [ResourceBag; 2], apart: Revocable) -> Self {
        let shared = ResourceBag::from_fn(|resource| {
            if apart.has(resource) {
                0
            } else {
                ordinary[resource]
            }
        });
        Self::of_views(ordinary, shared + revocable)
    }

    /// From what each kind of task sees.
    pub fn of_views(ordinary: ResourceBag, revocable: ResourceBag) -> Self {
        let mut free = Self::default();
        for (kind, view) in TaskKind::ALL.into_iter().zip([ordinary, revocable]) {
            for resource in ResourceType::ALL {
                free.0[kind.column(resource).index()] = narrow(view[resource]);
            }
        }
        free
    }

    #[inline]
    pub fn seen_by(&self, kind: TaskKind) -> ResourceBag {
        ResourceBag::from_fn(|resource| self.get(kind.column(resource)))
    }

    #[inline]
    pub fn get(&self, column: ResourceId) -> u64 {
        self.0
            .get(column.index())
            .map_or(0, |&amount| amount.into())
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|column| {
            (self.0[column] + other.0[column]).min(Self::MOST)
        }))
    }

    pub fn less(self, other: Self) -> Self {
        Self(std::array::from_fn(|column| {
            self.0[column].saturating_sub(other.0[column])
        }))
    }

    pub fn times(self, count: u32) -> Self {
        Self(
            self.0
                .map(|amount| narrow(u64::from(amount) * u64::from(count))),
        )
    }
}

fn narrow(amount: u64) -> u32 {
    amount.min(Free::MOST.into()) as u32
}

/// What is free on every agent, one column for each kind of task and resource.
#[derive(Clone, Default)]
pub struct FreeColumns([PerHost<u32>; COLUMNS]);

impl EmptyLike for FreeColumns {
    fn empty_like(&self) -> Self {
        Self(self.0.each_ref().map(EmptyLike::empty_like))
    }
}

impl FreeColumns {
    pub fn from_rows(rows: &[Free]) -> Self {
        // A block of rows stays in the processor's nearest cache from one column to the next.
        const BLOCK: usize = 256;
        let mut columns = [(); COLUMNS].map(|()| Vec::with_capacity(rows.len()));
        for block in rows.chunks(BLOCK) {
            for (number, column) in columns.iter_mut().enumerate() {
                column.extend(block.iter().map(|row| row.0[number]));
            }
        }
        Self(columns.map(PerHost::from))
    }

    pub fn column(&self, kind: TaskKind, resource: ResourceType) -> &[u32] {
        &self.0[kind.column(resource).index()]
    }

    pub fn get(&self, agent: HostId) -> Free {
        Free(self.0.each_ref().map(|column| column[agent]))
    }

    pub fn set(&mut self, agent: HostId, free: Free) {
        for (column, amount) in self.0.iter_mut().zip(free.0) {
            column[agent] = amount;
        }
    }

    /// A copy in which the agents that fail `keep` have nothing.
    pub fn keeping(&self, keep: impl Fn(HostId) -> bool) -> Self {
        let mut kept = self.clone();
        for agent in self.0[0].ids().filter(|&agent| !keep(agent)) {
            kept.set(agent, Free::default());
        }
        kept
    }

    pub(super) fn push(&mut self, free: Free) {
        for (column, amount) in self.0.iter_mut().zip(free.0) {
            column.push(amount);
        }
    }
}
