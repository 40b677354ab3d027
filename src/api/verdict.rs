//! What the answers of fit and plan have in common.

use serde::Serialize;
use utoipa::ToSchema;

use super::names::{Cause, ok_and_cause};
use super::{GrantedHold, Remedy, wording};
use crate::model::{self, Admission, ClaimCounts, Verdict};

/// One check that fails, or that cannot be made.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Failure {
    pub cause: Cause,
    /// `null` if it is about no job in particular, or the job has no key.
    #[schema(required)]
    pub job: Option<String>,
    pub message: String,
    /// For a rejection that ends by itself, as one for another update of the job does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub temporary: bool,
}

/// Instances that may take the same room first.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Claims {
    pub pending: u64,
    /// On hosts that are draining already.
    pub draining: u64,
    /// Those that other jobs' updates have yet to launch.
    pub updates: u64,
    /// Those that other jobs' holds have yet to launch.
    pub held: u64,
}

impl From<ClaimCounts> for Claims {
    fn from(counts: ClaimCounts) -> Self {
        Self {
            pending: counts.pending,
            draining: counts.draining,
            updates: counts.updates,
            held: counts.held,
        }
    }
}

/// What a fit or a plan has only if it was asked for.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Extras {
    /// With `hold` and a yes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<GrantedHold>,
    /// With `remedies=true` and a no: the changes that make it a yes, the least first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedies: Option<Vec<Remedy>>,
}

/// Collects failures in any order.
#[derive(Default)]
pub(super) struct Failures(Vec<(Verdict, Failure)>);

impl Failures {
    /// A yes adds nothing, and nor does what has just been said.
    pub fn add(&mut self, verdict: Verdict, job: Option<&str>, message: String) {
        let (_, Some(cause)) = ok_and_cause(verdict) else {
            return;
        };
        let job = job.filter(|job| !job.is_empty()).map(str::to_owned);
        let failure = Failure {
            cause,
            job,
            message,
            temporary: false,
        };
        if self.0.last().is_none_or(|(_, last)| *last != failure) {
            self.0.push((verdict, failure));
        }
    }

    /// All that keeps the scheduler from accepting a job of `wanted` instances.
    pub fn add_admission(&mut self, admission: &Admission, job: &str, wanted: u64) {
        if let Some(rejection) = &admission.rejection {
            self.add(
                Verdict::No(model::Cause::Rejected),
                Some(job),
                rejection.clone(),
            );
            if let Some((_, failure)) = self.0.last_mut() {
                failure.temporary = admission.is_rejection_temporary;
            }
        }
        if let (Verdict::No(_), Some(quota)) = (admission.quota_verdict, &admission.quota) {
            self.add(
                admission.quota_verdict,
                Some(job),
                wording::over_quota(quota, wanted),
            );
        }
        let mut doubts = [admission.quota_verdict, admission.verdict]
            .into_iter()
            .filter_map(|verdict| match verdict {
                Verdict::CannotTell(uncertainty) => Some(uncertainty),
                Verdict::Yes | Verdict::No(_) => None,
            });
        if let Some(uncertainty) = doubts.next() {
            self.add(
                Verdict::CannotTell(uncertainty),
                Some(job),
                wording::cannot_tell(uncertainty),
            );
        }
    }

    /// First come those that give the answer its `verdict`, and last those that could not be
    /// checked.
    pub fn sorted(mut self, verdict: Verdict) -> Vec<Failure> {
        let rank = |own: Verdict| (own != verdict, matches!(own, Verdict::CannotTell(_)));
        self.0.sort_by_key(|&(own, _)| rank(own));
        self.0.into_iter().map(|(_, failure)| failure).collect()
    }
}
