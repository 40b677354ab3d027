//! What a question would do to the cluster, and what its yes has to stand up to.

use std::sync::Arc;

use super::{Deploy, HeldDeploy, Holds, JobKey, JobPattern};

pub struct Change<'a, Job> {
    pub deploys: &'a [Deploy<'a, Job>],
    /// Whether each deploy waits for the one before it to finish.
    pub is_sequence: bool,
    pub stops: &'a [JobKey],
    /// Whether the tasks of some hosts have to move.
    pub drains: bool,
    /// Jobs whose displaced tasks take room if they can, and may go without.
    pub dispensable: &'a [JobPattern],
    /// Whether the deploys may evict other tasks.
    pub preempts: bool,
    pub rigour: Rigour,
    pub holds: Holds<'a, Job>,
}

/// How strict the asker wants the answer.
#[derive(Clone, Copy)]
pub struct Rigour {
    /// Whether what is on its way takes room first. Holds always do.
    pub counts_claims: bool,
    /// Whether a yes that is not proved is "can't tell".
    pub requires_proof: bool,
    /// So many more instances of each job must fit once it is deployed.
    pub spare: u32,
}

/// All that a yes has to stand up to.
pub struct Terms<'a, Job> {
    pub rigour: Rigour,
    /// Without those of the jobs that are asked about.
    pub holds: Holds<'a, Job>,
}

impl Default for Rigour {
    fn default() -> Self {
        Self {
            counts_claims: true,
            requires_proof: false,
            spare: 0,
        }
    }
}

impl Rigour {
    pub fn without_holds<'a, Job>(self) -> Terms<'a, Job> {
        Terms {
            rigour: self,
            holds: Some(&[]),
        }
    }
}

// A derive would ask the same of `Job`.
impl<Job> Copy for Terms<'_, Job> {}

impl<Job> Clone for Terms<'_, Job> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, Job> Change<'a, Job> {
    pub fn deploying(deploys: &'a [Deploy<'a, Job>], terms: Terms<'a, Job>) -> Self {
        Self {
            deploys,
            is_sequence: false,
            stops: &[],
            drains: false,
            dispensable: &[],
            preempts: false,
            rigour: terms.rigour,
            holds: terms.holds,
        }
    }

    /// The held deploys that are known.
    pub fn held(&self) -> &'a [Arc<HeldDeploy<Job>>] {
        self.holds.unwrap_or_default()
    }
}
