//! "Never a false yes": the one place where a finding becomes a verdict.

use crate::model::{Cause, Change, Result, Scheduler, Verdict};

/// The verdict on the room for a change, given the `failure` that was found, if any.
///
/// The finding stands only if no doubt could overturn it. Where the scheduler can show the cluster
/// as it is if a doubt comes true, `succeeds_on` asks the same question of that cluster.
pub fn decide<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    failure: Option<Cause>,
    mut succeeds_on: impl FnMut(&S) -> Result<bool>,
) -> Result<Verdict> {
    let succeeds = failure.is_none();
    for doubt in scheduler.doubts(change, succeeds) {
        let is_harmless = match &doubt.if_true {
            Some(cluster) => succeeds_on(cluster)? == succeeds,
            None => false,
        };
        if !is_harmless {
            return Ok(Verdict::CannotTell(doubt.uncertainty));
        }
    }
    Ok(failure.map_or(Verdict::Yes, Verdict::No))
}
