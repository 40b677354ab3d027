//! "Never a false yes": the one place where a finding becomes a verdict.

use crate::model::{Cause, Change, Result, Scheduler, Uncertainty, Unproved, Verdict};

/// What a question comes to, taking the snapshot at its word.
#[derive(Clone, Copy)]
pub struct Finding {
    pub failure: Option<Cause>,
    /// For a success: whether every order is covered.
    pub is_proved: bool,
    /// For a success: it stands if fewer than so many hosts close.
    pub spare_hosts: u64,
}

impl Finding {
    pub fn new(failure: Option<Cause>, is_proved: bool) -> Self {
        Self {
            failure,
            is_proved,
            spare_hosts: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub verdict: Verdict,
    /// For a yes: why it is not proved, if it is not.
    pub unproved: Option<Unproved>,
}

impl Decision {
    pub const PROVED: Self = Self {
        verdict: Verdict::Yes,
        unproved: None,
    };

    /// On two conditions that must both hold.
    pub fn and(self, other: Self) -> Self {
        match self.verdict.and(other.verdict) {
            Verdict::Yes => Self {
                unproved: self.unproved.or(other.unproved),
                ..self
            },
            verdict => Self::without_proof(verdict),
        }
    }

    /// With the verdict on admission, which must hold too. If it `comes_first`, its no is the one that counts:
    /// as before a race with claims, which may be won.
    pub fn and_admission(self, admission: Verdict, comes_first: bool) -> Self {
        let verdict = if comes_first {
            admission.and(self.verdict)
        } else {
            self.verdict.and(admission)
        };
        Self { verdict, ..self }
    }

    pub(super) fn without_proof(verdict: Verdict) -> Self {
        Self {
            verdict,
            unproved: None,
        }
    }
}

/// The verdict on the room for a change.
///
/// A finding stands only if no doubt could overturn it. Where the scheduler can show the cluster
/// as it is if a doubt comes true, `ask` puts the same question to that cluster.
pub fn decide<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    finding: Finding,
    mut ask: impl FnMut(&S) -> Result<Finding>,
) -> Result<Decision> {
    let succeeds = finding.failure.is_none();
    if succeeds && change.holds.is_none() {
        return Ok(Decision::without_proof(Verdict::CannotTell(
            Uncertainty::Holds,
        )));
    }
    let mut unproved = (!finding.is_proved).then_some(Unproved::TooManyOrders);

    // The hosts that doubts which were passed over may close, and which no later outlook shows.
    let mut hosts_in_doubt = 0;

    for doubt in scheduler.doubts(change, succeeds) {
        let hosts_at_stake = doubt.hosts_at_stake.filter(|_| succeeds);
        let is_too_small =
            hosts_at_stake.is_some_and(|hosts| hosts + hosts_in_doubt < finding.spare_hosts);
        if is_too_small && doubt.if_true.is_none() {
            hosts_in_doubt += hosts_at_stake.unwrap_or(0);
        }
        let is_moot = unproved.is_some() && matches!(doubt.uncertainty, Uncertainty::Unproved(_));
        if is_too_small || is_moot {
            continue;
        }

        let if_true = doubt.if_true.as_ref().map(&mut ask).transpose()?;
        match (if_true, doubt.uncertainty) {
            (Some(other), _) if other.failure.is_none() == succeeds => {
                if hosts_in_doubt > 0 && other.spare_hosts <= hosts_in_doubt {
                    unproved.get_or_insert(Unproved::UnseenClaims);
                }
                if !other.is_proved {
                    unproved.get_or_insert(Unproved::TooManyOrders);
                }
            }
            (_, Uncertainty::Unproved(reason)) => unproved = Some(reason),
            (_, uncertainty) => {
                return Ok(Decision::without_proof(Verdict::CannotTell(uncertainty)));
            }
        }
    }

    Ok(match (finding.failure, unproved) {
        (Some(cause), _) => Decision::without_proof(Verdict::No(cause)),
        (None, Some(reason)) if change.rigour.requires_proof => {
            Decision::without_proof(Verdict::CannotTell(Uncertainty::Unproved(reason)))
        }
        (None, unproved) => Decision {
            verdict: Verdict::Yes,
            unproved,
        },
    })
}
