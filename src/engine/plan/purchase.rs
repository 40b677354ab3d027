//! `size_with`: the fewest hosts to buy for a plan to succeed.

use super::{PlanOutcome, Planner};
use crate::engine::decide::Decision;
use crate::engine::evacuate::Detail;
use crate::model::{
    Cause, GroupId, Pool, Refusal, Result, Scheduler, Simulation, Uncertainty, Unproved, Verdict,
};

/// A count that is not proved must also hold with up to so many more hosts.
const LARGER_COUNTS_CHECKED: usize = 3;

pub enum Purchase {
    /// With so many more hosts the plan succeeds, and with one fewer it does not.
    Hosts {
        count: u32,
        is_proved: bool,
        /// How many tasks of claims may take room on them too.
        claims: u64,
    },
    /// Fewer hosts, or none, might do.
    CannotTell(Uncertainty),
    /// Such a host refuses a job that falls short, even when it is empty.
    Useless { job: String, refusal: Refusal },
    /// What the plan comes to with the most hosts that were tried.
    NotEnough {
        hosts: u32,
        /// Whether more might help, but a plan may not add them.
        is_capped: bool,
        outcome: Box<PlanOutcome>,
    },
}

impl Purchase {
    fn of(count: u32, decision: Decision) -> Self {
        Self::Hosts {
            count,
            is_proved: decision.unproved.is_none(),
            claims: 0,
        }
    }
}

impl<S: Scheduler> Planner<'_, S> {
    /// `as_given` is the outcome with no host bought.
    pub(super) fn purchase(&self, pool: &Pool, as_given: &PlanOutcome) -> Result<Purchase> {
        match as_given.decision.verdict {
            Verdict::Yes => return Ok(Purchase::of(0, as_given.decision)),
            // More hosts may well bring a proof.
            Verdict::No(_)
            | Verdict::CannotTell(Uncertainty::Unproved(Unproved::TooManyOrders)) => {}
            Verdict::CannotTell(uncertainty) => return Ok(Purchase::CannotTell(uncertainty)),
        }

        // Beyond a host for each task, each with a value of its own, more cannot help.
        let displaced: u64 = as_given.displaced.iter().map(|job| job.instances).sum();
        let claims = self
            .scheduler
            .claims()
            .iter()
            .map(|claim| u64::from(claim.diff.starts()));
        let held = self
            .change
            .held()
            .iter()
            .map(|held| u64::from(held.claim.diff.starts()));
        let spare = u64::from(self.change.rigour.spare) * self.plan.jobs.len() as u64;
        let tasks = self.plan.launches() + spare + displaced + claims.chain(held).sum::<u64>();
        let useful = tasks.saturating_mul(pool.widest_spread().into());
        let most = useful.min(self.plan.most_to_buy.into()) as u32;

        if self.admission() == Verdict::Yes
            && let Some(mut purchase) = self.search(most, as_given.decision.verdict)?
        {
            if let Purchase::Hosts { count, claims, .. } = &mut purchase
                && !(self.scheduler.claims().is_empty() && self.change.held().is_empty())
            {
                *claims = self
                    .try_on(&self.cluster_with(*count), Detail::Verdict)?
                    .claims
                    .total();
            }
            return Ok(purchase);
        }
        let cluster = self.cluster_with(most);
        let outcome = self.try_on(&cluster, Detail::Reasons)?;
        if most > 0
            && let Some(useless) = self.find_useless(&cluster, &outcome)?
        {
            return Ok(useless);
        }
        let is_refused = matches!(
            outcome.decision.verdict,
            Verdict::No(Cause::Quota | Cause::Rejected)
        );
        let is_capped = u64::from(most) < useful && !is_refused;
        Ok(Purchase::NotEnough {
            hosts: most,
            is_capped,
            outcome: Box::new(outcome),
        })
    }

    /// Doubles the count until it works, and then bisects. `None` if `most` does not work.
    fn search(&self, most: u32, with_none: Verdict) -> Result<Option<Purchase>> {
        let mut too_few = 0;
        let mut with_too_few = with_none;
        let mut enough: Option<(u32, Decision)> = None;
        loop {
            let count = match enough {
                None if too_few == most => return Ok(None),
                // Where another host can hurt, doubling could step over the only counts that work.
                None if self.scheduler.has_affinity() => too_few + 1,
                None => (2 * too_few).clamp(1, most),
                Some((enough, _)) if too_few + 1 < enough => too_few.midpoint(enough),
                Some((count, decision)) => match self.failing_above(count, decision, most)? {
                    Some(larger) => {
                        (too_few, with_too_few) = larger;
                        enough = None;
                        continue;
                    }
                    None => return Ok(Some(purchase_of(count, decision, with_too_few))),
                },
            };
            let decision = self.decision_with(count)?;
            if decision.verdict == Verdict::Yes {
                enough = Some((count, decision));
            } else {
                (too_few, with_too_few) = (count, decision.verdict);
            }
        }
    }

    pub(super) fn decision_with(&self, bought: u32) -> Result<Decision> {
        Ok(self
            .try_on(&self.cluster_with(bought), Detail::Verdict)?
            .decision)
    }

    /// An order that fails with more hosts would fail with fewer too. So if a slightly larger count
    /// fails, the sampling of this one was only lucky.
    fn failing_above(
        &self,
        count: u32,
        mut decision: Decision,
        most: u32,
    ) -> Result<Option<(u32, Verdict)>> {
        for larger in (count + 1..=most).take(LARGER_COUNTS_CHECKED) {
            if decision.unproved != Some(Unproved::TooManyOrders) || self.scheduler.has_affinity() {
                break;
            }
            decision = self.decision_with(larger)?;
            if let Verdict::No(_) = decision.verdict {
                return Ok(Some((larger, decision.verdict)));
            }
        }
        Ok(None)
    }

    /// `cluster` ends with a bought host.
    fn find_useless(&self, cluster: &S, outcome: &PlanOutcome) -> Result<Option<Purchase>> {
        let Some(bought) = cluster.hosts().all().last() else {
            return Ok(None);
        };
        let jobs: Vec<_> = self.plan.jobs.iter().collect();
        let simulation = cluster.simulation(&jobs, self.deadline)?;
        for (number, job) in outcome.jobs.iter().enumerate() {
            let group = GroupId::new(number);
            if job.shortfall == 0 || simulation.potential(group, bought) > 0 {
                continue;
            }
            match simulation.explain(group, bought) {
                // A limit is no fault of the host's.
                None | Some(Refusal::Limit { .. }) => {}
                Some(refusal) => {
                    return Ok(Some(Purchase::Useless {
                        job: job.name.clone(),
                        refusal,
                    }));
                }
            }
        }
        Ok(None)
    }
}

/// Hosts are not to be bought to make up for a source that is failing.
fn purchase_of(enough: u32, decision: Decision, with_one_fewer: Verdict) -> Purchase {
    match with_one_fewer {
        Verdict::CannotTell(uncertainty) if !uncertainty.is_routine() => {
            Purchase::CannotTell(uncertainty)
        }
        _ => Purchase::of(enough, decision),
    }
}
