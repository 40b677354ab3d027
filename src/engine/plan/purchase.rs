//! `size_with`: the fewest hosts to buy for a plan to succeed.

use super::{PlanOutcome, Planner};
use crate::engine::evacuate::Detail;
use crate::model::{
    Cause, GroupId, Pool, Refusal, Result, Scheduler, Simulation, Uncertainty, Verdict,
};

pub enum Purchase {
    /// With so many more hosts the plan succeeds, and with one fewer it does not.
    Hosts(u32),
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

impl<S: Scheduler> Planner<'_, S> {
    /// `as_given` is the outcome with no host bought.
    pub(super) fn purchase(&self, pool: &Pool, as_given: &PlanOutcome) -> Result<Purchase> {
        match as_given.verdict {
            Verdict::Yes => return Ok(Purchase::Hosts(0)),
            Verdict::CannotTell(uncertainty) => return Ok(Purchase::CannotTell(uncertainty)),
            Verdict::No(_) => {}
        }
        // Beyond a host for each task, each with a value of its own, more cannot help.
        let displaced: u64 = as_given.displaced.iter().map(|job| job.instances).sum();
        let useful = (self.plan.launches() + displaced).saturating_mul(pool.widest_spread().into());
        let most = useful.min(self.plan.most_to_buy.into()) as u32;

        if self.admission() == Verdict::Yes
            && let Some(purchase) = self.search(most, as_given.verdict)?
        {
            return Ok(purchase);
        }
        let cluster = self.cluster_with(most);
        let outcome = self.try_on(&cluster, Detail::Reasons)?;
        if most > 0
            && let Some(useless) = self.find_useless(&cluster, &outcome)?
        {
            return Ok(useless);
        }
        let is_refused = matches!(outcome.verdict, Verdict::No(Cause::Quota | Cause::Rejected));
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
        let mut enough = None;
        loop {
            let count = match enough {
                None if too_few == most => return Ok(None),
                // Where another host can hurt, doubling could step over the only counts that work.
                None if self.scheduler.has_affinity() => too_few + 1,
                None => (2 * too_few).clamp(1, most),
                Some(enough) if too_few + 1 < enough => too_few.midpoint(enough),
                Some(enough) => return Ok(Some(purchase_of(enough, with_too_few))),
            };
            let verdict = self
                .try_on(&self.cluster_with(count), Detail::Verdict)?
                .verdict;
            if verdict == Verdict::Yes {
                enough = Some(count);
            } else {
                too_few = count;
                with_too_few = verdict;
            }
        }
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
fn purchase_of(enough: u32, with_one_fewer: Verdict) -> Purchase {
    match with_one_fewer {
        Verdict::CannotTell(uncertainty) if !uncertainty.is_routine() => {
            Purchase::CannotTell(uncertainty)
        }
        _ => Purchase::Hosts(enough),
    }
}
