//! Yes, no, or can't tell.

use super::{Resources, Stall, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    No(Cause),
    CannotTell(Uncertainty),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Capacity,
    Stall,
    Quota,
    Rejected,
    Sla,
}

/// What is not known, and could change an answer. A source is named as its scheduler names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncertainty {
    /// The source is failing, stale or turned off.
    Missing(&'static str),
    /// Room has come free since this source listed the tasks, and it is not known whose it was.
    Outdated(&'static str),
    /// A job's tasks have changed since this source gave their instance ids.
    Unmatched(&'static str),
    /// A host runs tasks, and this source does not say where that host is.
    Unlisted(&'static str),
    /// The answer depends on this, which is not modelled.
    Unsupported(&'static str),
    /// What is held is not known.
    Holds,
    /// A yes would rest on offers that have vanished, and are only expected back.
    OffersInFlux,
    /// A no would rest on offers that have vanished early, and may yet come back.
    OffersWithdrawn,
    /// It takes only the proof from a yes, unless proof is required.
    Unproved(Unproved),
}

/// Why a yes is not proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unproved {
    /// No order that was tried fails, but there are too many to try them all.
    TooManyOrders,
    /// Which instances an update moves, or in what order, is not known.
    AssumedUpdate,
    /// An outside service decides when an instance may stop.
    Coordinator,
    /// It is not known how long tasks have run, so all are taken to be up.
    UnknownUptime,
    /// Tasks are pending, and what they need is not known.
    UnseenClaims,
    /// Tasks have launched since the details were read, or an idle host may have begun to drain.
    RecentChanges,
}

impl Uncertainty {
    /// Whether it is part of a healthy cluster's life, and passes by itself within seconds.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::OffersInFlux | Self::OffersWithdrawn | Self::Unproved(_)
        )
    }
}

impl Verdict {
    /// The verdict on two conditions that must both hold.
    ///
    /// A sure no outweighs a doubt, and a doubt a yes. A rejection outweighs any other no, since no
    /// amount of room mends it. Otherwise the first counts.
    pub fn and(self, other: Self) -> Self {
        if other.weight() > self.weight() {
            other
        } else {
            self
        }
    }

    fn weight(self) -> u8 {
        match self {
            Self::Yes => 0,
            Self::CannotTell(_) => 1,
            Self::No(Cause::Capacity | Cause::Stall | Cause::Quota | Cause::Sla) => 2,
            Self::No(Cause::Rejected) => 3,
        }
    }
}

/// Whether the scheduler would accept a deploy at all, whatever room there is.
#[derive(Clone)]
pub struct Admission {
    pub verdict: Verdict,
    /// Why it is rejected, as a sentence.
    pub rejection: Option<String>,
    /// Whether that ends by itself, as another update of the job does.
    pub is_rejection_temporary: bool,
    /// On quota alone.
    pub quota_verdict: Verdict,
    /// For a job that needs quota.
    pub quota: Option<QuotaCheck>,
    /// What could not be checked.
    pub warning: Option<Warning>,
}

impl Admission {
    pub const ACCEPTED: Self = Self {
        verdict: Verdict::Yes,
        rejection: None,
        is_rejection_temporary: false,
        quota_verdict: Verdict::Yes,
        quota: None,
        warning: None,
    };
}

#[derive(Clone)]
pub struct QuotaCheck {
    /// Whose quota it is.
    pub role: String,
    /// Where a role can have several quotas: that of the one which allows the fewest.
    pub name: Option<String>,
    /// How many instances quota allows: in all for a deploy that replaces, or else more.
    pub allows: u64,
    /// The resource that runs out first.
    pub scarcest: String,
    pub limit: Resources,
    /// By the whole role, this job included.
    pub used: Resources,
    /// Whether some of that is only held.
    pub includes_holds: bool,
    /// By how much the limit is too low for this deploy and those before it.
    pub lacks: Resources,
    /// For an update whose end state it allows, and not the way there.
    pub stall: Option<Stall>,
    /// Why it allows none, if that is not a matter of amounts.
    pub objection: Option<String>,
}
