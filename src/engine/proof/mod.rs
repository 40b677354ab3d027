//! Whether launches complete in *every* order that the scheduler could choose.
//!
//! There are three ways to find out, and each is for what the one before leaves open:
//!
//! 1. The [`bound`] proves that a launch has room left, however much the others waste.
//! 2. The [`search`] covers every order, where a fixed number of steps is enough for that.
//! 3. [`sampling`] looks for an order that fails, with an [`attack`] on the launches in danger.
//!
//! Nothing depends on the clock, so the same question always gets the same answer.

mod attack;
mod blocking;
mod blows;
mod bound;
mod prices;
mod run;
mod sampling;
mod search;

pub use self::bound::{Bound, is_roomy};
pub use self::run::{Run, Turns};
use super::rollout::Rollout;
use crate::model::{Result, Scheduler};

/// A step is about one look at one host for one launch.
const SEARCH_STEPS: u64 = 1_000_000;
const LOCAL_SEARCH_STEPS: u64 = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// No order fails.
    Complete,
    /// No order that was tried fails.
    Sampled,
    /// The rollout has been left in a state from which a launch that is required cannot finish.
    Stuck,
}

/// What is left of the steps that one evacuation may take.
pub struct Effort {
    search: u64,
    local_search: u64,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            search: SEARCH_STEPS,
            local_search: LOCAL_SEARCH_STEPS,
        }
    }
}

/// Unless it is stuck, the rollout is left as it was.
pub fn prove<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>, effort: &mut Effort) -> Result<Proof> {
    let in_danger = bound::in_danger(rollout)?;
    if in_danger.is_empty() {
        return Ok(Proof::Complete);
    }
    if let Some(proof) = sample_once_and_search(rollout, &in_danger, effort)? {
        return Ok(proof);
    }
    let is_stuck = sampling::find_stuck(rollout, &in_danger, usize::MAX, &mut effort.local_search)?;
    Ok(if is_stuck {
        Proof::Stuck
    } else {
        Proof::Sampled
    })
}

/// Whether there is a proof, for launches that other checks have given up on. The rollout may be
/// left stuck.
pub fn is_provable<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Result<bool> {
    if !search::is_within_reach(rollout) {
        return Ok(false);
    }
    let in_danger = bound::in_danger(rollout)?;
    Ok(
        sample_once_and_search(rollout, &in_danger, &mut Effort::default())?
            == Some(Proof::Complete),
    )
}

/// `None` if the search is out of reach. Most orders that fail are found by a single run, at a
/// fraction of its cost.
fn sample_once_and_search<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    in_danger: &[usize],
    effort: &mut Effort,
) -> Result<Option<Proof>> {
    if !search::is_within_reach(rollout) {
        return Ok(None);
    }
    if sampling::find_stuck(rollout, in_danger, 1, &mut 0)? {
        return Ok(Some(Proof::Stuck));
    }
    let proof = search::every_order(rollout, &mut effort.search)?;
    if proof == Some(Proof::Stuck) {
        Run::new(rollout, 0).finish(rollout)?;
    }
    Ok(proof)
}
