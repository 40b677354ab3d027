//! The enums that clients match on. Each mirrors a plain one, so that the spec can list its values.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use crate::engine::Decision;
use crate::model::{self, Uncertainty, Verdict};

macro_rules! mirror {
    ($(#[$attribute:meta])* $name:ident of $plain:ty { $($variant:ident),* $(,)? }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($variant),*
        }

        impl From<$plain> for $name {
            fn from(plain: $plain) -> Self {
                match plain {
                    $(<$plain>::$variant => Self::$variant),*
                }
            }
        }

        /// As JSON spells it.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    };
}

mirror! {
    Reason of model::Reason { Dedicated, Maintenance, Constraint, Limit, Resource, NoOffer }
}
mirror! {
    Indicator of model::Indicator { Fits, PendingTasks, CpuUtilization, MemoryUtilization }
}
mirror! {
    /// From best to worst.
    Level of crate::engine::Level { Perfect, Good, Poor, Unknown }
}
mirror! {
    /// A stable name for programs to match on. Later releases add more.
    WarningCode of model::Code {
        UnknownKey,
        EmptyValue,
        UnknownAttribute,
        UnknownValue,
        ScalarSpelling,
        LooksLikeBytes,
        ProductionWithoutTier,
        MissingTier,
        IgnoredStrategy,
        OtherCluster,
        PartialJobKey,
        SimilarJob,
        QuotaNotChecked,
        CountIgnored,
        AuroraWouldReject,
        Canary,
        AssumedUpdate,
        SettingDiffers,
        PendingTasks,
        PartialData,
        PollFailing,
        StaleData,
        SkippedOffers,
        HoldsUnreadable,
        SameShape,
        RemediesCutShort,
        SlaExceeded,
        JobDown,
        InMaintenance,
        LooksLikeMillibytes,
        UnknownNamespace,
        PassedOver,
        ScalesFirst, TasksLost, GangQueue,
    }
}

/// Why the answer is not a yes. The last four go with `ok: null`, and the others with `ok: false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Capacity,
    Stall,
    Quota,
    Rejected,
    Sla,
    MissingData,
    OffersInFlux,
    Unproved,
    Unsupported,
}

/// How sure a yes is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// No order of offers, launches and claims can fail.
    Proved,
    /// None that was tried does.
    Sampled,
}

impl Certainty {
    pub fn new(is_proved: bool) -> Self {
        if is_proved {
            Self::Proved
        } else {
            Self::Sampled
        }
    }

    /// `None` unless it is a yes.
    pub fn of(decision: Decision) -> Option<Self> {
        (decision.verdict == Verdict::Yes).then(|| Self::new(decision.unproved.is_none()))
    }
}

/// A verdict as the `ok` and the `cause` of an answer.
pub fn ok_and_cause(verdict: Verdict) -> (Option<bool>, Option<Cause>) {
    let (ok, cause) = match verdict {
        Verdict::Yes => return (Some(true), None),
        Verdict::No(model::Cause::Capacity) => (Some(false), Cause::Capacity),
        Verdict::No(model::Cause::Stall) => (Some(false), Cause::Stall),
        Verdict::No(model::Cause::Quota) => (Some(false), Cause::Quota),
        Verdict::No(model::Cause::Sla) => (Some(false), Cause::Sla),
        Verdict::No(model::Cause::Rejected) => (Some(false), Cause::Rejected),
        Verdict::CannotTell(
            Uncertainty::Missing(_)
            | Uncertainty::Holds
            | Uncertainty::Outdated(_)
            | Uncertainty::Unlisted(_)
            | Uncertainty::Unmatched(_),
        ) => (None, Cause::MissingData),
        Verdict::CannotTell(Uncertainty::OffersInFlux | Uncertainty::OffersWithdrawn) => {
            (None, Cause::OffersInFlux)
        }
        Verdict::CannotTell(Uncertainty::Unsupported(_)) => (None, Cause::Unsupported),
        Verdict::CannotTell(Uncertainty::Unproved(_)) => (None, Cause::Unproved),
    };
    (ok, Some(cause))
}
