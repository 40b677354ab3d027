//! Holds: deploys that were told yes, and whose room no later yes may put at risk.

use std::sync::Arc;

use super::{Claim, ClaimId};

/// What is left of one held deploy, as one snapshot shows it.
pub struct HeldDeploy<Job> {
    pub hold: Arc<HoldLabel>,
    pub claim: Claim<Job>,
    /// The scheduler's claims that are this same deploy, and so must not count as well.
    pub covers: Vec<ClaimId>,
    /// As in [`super::Fit`].
    pub spare_hosts: u64,
    /// Whether it has no room without evictions. Any host that it may use is then one that it
    /// needs.
    pub needs_evictions: bool,
    /// If not, its holder accepted the risk from the scheduler's claims.
    pub counts_claims: bool,
}

/// What tells people which hold it is.
#[derive(Debug)]
pub struct HoldLabel {
    pub id: String,
    pub holder: Option<String>,
    /// As answers print it.
    pub expires_at: String,
}

/// The first to expire comes first. `None` if they are not known, as while their store cannot be
/// read.
pub type Holds<'a, Job> = Option<&'a [Arc<HeldDeploy<Job>>]>;
