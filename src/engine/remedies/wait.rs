//! Remedies that change nothing: a hold, a claim or a maintenance may end.

use std::sync::Arc;

use itertools::Itertools;

use super::{Remedy, Search, is_yes, least_that_works};
use crate::engine::plan;
use crate::model::{HoldLabel, Result, Rigour, Scheduler, Terms};

/// Up to so many holds are each tried for whether they matter.
const MOST_HOLDS_SIFTED: usize = 16;

impl<S: Scheduler> Search<'_, S> {
    pub(super) fn try_waiting(&mut self) -> Result<()> {
        if let Some(holds) = self.holds_in_the_way()? {
            self.found.push(Remedy::WaitForHolds(holds));
        }
        let rigour = Rigour {
            counts_claims: false,
            ..self.terms.rigour
        };
        let has_claims = self.terms.rigour.counts_claims && !self.scheduler.claims().is_empty();
        if has_claims
            && self.succeeds_on(
                self.scheduler,
                Terms {
                    rigour,
                    ..self.terms
                },
            )?
        {
            self.found.push(Remedy::WaitForClaims);
        }
        if let Some(later) = self.scheduler.after_maintenance()
            && self.succeeds_on(&later, self.terms)?
        {
            self.found.push(Remedy::WaitForMaintenance);
        }
        Ok(())
    }

    fn succeeds_on(&self, cluster: &S, terms: Terms<'_, S::Job>) -> Result<bool> {
        is_yes(plan::verdict(cluster, &self.plan, terms, self.deadline))
    }

    /// The holds without which the plan succeeds, and of which the last expires as early as can be.
    fn holds_in_the_way(&self) -> Result<Option<Vec<Arc<HoldLabel>>>> {
        let held = self.terms.holds.unwrap_or_default();
        let succeeds_without = |ended: &[Arc<HoldLabel>]| {
            let remains = held
                .iter()
                .filter(|held| ended.iter().all(|hold| hold.id != held.hold.id));
            let holds = remains.cloned().collect_vec();
            self.succeeds_on(
                self.scheduler,
                Terms {
                    holds: Some(&holds),
                    rigour: self.terms.rigour,
                },
            )
        };
        let mut holds = held
            .iter()
            .map(|held| held.hold.clone())
            .dedup_by(|a, b| a.id == b.id)
            .collect_vec();
        let Some(count) = least_that_works(holds.len() as u32, |count| {
            succeeds_without(&holds[..count as usize])
        })?
        else {
            return Ok(None);
        };
        holds.truncate(count as usize);

        let last = holds.len() - 1;
        if last > 0 && succeeds_without(&holds[last..])? {
            return Ok(Some(holds.split_off(last)));
        }
        for number in (0..last.min(MOST_HOLDS_SIFTED)).rev() {
            let hold = holds.remove(number);
            if !succeeds_without(&holds)? {
                holds.insert(number, hold);
            }
        }
        Ok(Some(holds))
    }
}
