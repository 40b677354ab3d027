//! Claims: what is already on its way, and may take room first.

use super::{Diff, HostSet, Task};

/// Alike instances of one job that the scheduler is going to place, whatever we answer.
pub struct Claim<Job> {
    pub kind: ClaimKind,
    pub job: Job,
    pub diff: Diff,
    /// The tasks that it comes from, which are on their way out.
    pub leaving: Vec<Task>,
    /// The hosts that could take one if only other claims were to move. A superset will do.
    pub hosts: HostSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClaimKind {
    Pending,
    /// Tasks on hosts that are draining already.
    Draining,
    /// The rest of an update that is under way.
    Update,
    /// A deploy that has a hold.
    Held,
}

/// How many instances may take room first.
#[derive(Clone, Copy, Default)]
pub struct ClaimCounts {
    pub pending: u64,
    pub draining: u64,
    pub updates: u64,
    pub held: u64,
}

impl ClaimCounts {
    pub fn add(&mut self, kind: ClaimKind, instances: u32) {
        let count = match kind {
            ClaimKind::Pending => &mut self.pending,
            ClaimKind::Draining => &mut self.draining,
            ClaimKind::Update => &mut self.updates,
            ClaimKind::Held => &mut self.held,
        };
        *count += u64::from(instances);
    }

    pub fn total(self) -> u64 {
        self.pending + self.draining + self.updates + self.held
    }
}
