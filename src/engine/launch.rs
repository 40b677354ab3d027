//! A launch: tasks of one group that need a place, and why they do.

use crate::model::{ClaimKind, Diff, GroupId};

#[derive(Clone)]
pub struct Launch {
    pub group: GroupId,
    pub origin: Origin,
    pub diff: Diff,
    /// For old instances that compete only until an update replaces them.
    pub expiry: Option<Expiry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Deploy,
    /// Left behind by a lost host.
    Displaced,
    /// Pending instances that this deploy, by its number, leaves as they are.
    LeftPending(usize),
    Claim(ClaimKind),
    /// One of the question's held deploys, by its number. If it is protected, it has to finish too.
    Held {
        number: usize,
        is_protected: bool,
    },
    /// In a sequence: it has gone before, and is only in the way, or it has yet to start.
    OutOfTurn,
}

#[derive(Clone)]
pub struct Expiry {
    /// The number of the update's launch.
    pub update: usize,
    /// Where each is among that update's old instances, in rising order.
    pub turns: Vec<u32>,
}

impl Launch {
    pub fn new(group: GroupId, origin: Origin, diff: Diff) -> Self {
        Self {
            group,
            origin,
            diff,
            expiry: None,
        }
    }

    /// Whether the question fails if one of its tasks finds no place.
    pub fn is_required(&self) -> bool {
        match self.origin {
            Origin::Deploy | Origin::Displaced | Origin::LeftPending(_) => true,
            Origin::Held { is_protected, .. } => is_protected,
            Origin::Claim(_) | Origin::OutOfTurn => false,
        }
    }

    pub fn claim_kind(&self) -> Option<ClaimKind> {
        match self.origin {
            Origin::Claim(kind) => Some(kind),
            Origin::Held { .. } => Some(ClaimKind::Held),
            Origin::Deploy | Origin::Displaced | Origin::LeftPending(_) | Origin::OutOfTurn => None,
        }
    }

    /// If it is held, it no longer has to finish.
    pub fn unprotect(&mut self) {
        if let Origin::Held { is_protected, .. } = &mut self.origin {
            *is_protected = false;
        }
    }

    /// What stops nothing starts whole.
    pub fn is_update(&self) -> bool {
        !self.diff.old.is_empty()
    }
}
