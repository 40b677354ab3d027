//! `size_with`: the cheapest hosts to buy for a plan to succeed.

use super::survive::tasks_on;
use super::{PlanOutcome, Planner};
use crate::engine::decide::Decision;
use crate::engine::evacuate::Detail;
use crate::model::{
    Cause, GroupId, Refusal, Result, Scheduler, Simulation, Thousandths, Uncertainty, Unproved,
    Verdict,
};

/// A count that is not proved must also hold with up to so many more hosts.
const LARGER_COUNTS_CHECKED: usize = 3;

pub enum Purchase {
    Hosts(Order),
    /// Fewer hosts, or none, might do.
    CannotTell(Uncertainty),
    /// Such a host refuses a job that falls short, even when it is empty.
    Useless {
        job: String,
        refusal: Refusal,
    },
    /// What the plan comes to with the most hosts that were tried.
    NotEnough {
        hosts: u32,
        /// Whether more might help, but a plan may not add them.
        is_capped: bool,
        outcome: Box<PlanOutcome>,
    },
}

/// With these hosts the plan succeeds, and with any one fewer it does not.
pub struct Order {
    /// Each type's name and count, in the order of `size_with`.
    pub hosts: Vec<(String, u32)>,
    /// If the types have prices.
    pub price: Option<Thousandths>,
    pub is_proved: bool,
    /// Whether every cheaper mix has been ruled out.
    pub is_cheapest: bool,
    /// How many tasks of claims may take room on them too.
    pub claims: u64,
}

/// A count of each type that makes the plan succeed.
#[derive(Clone)]
pub(super) struct Mix {
    pub counts: Vec<u32>,
    pub decision: Decision,
}

impl Order {
    pub fn count(&self) -> u32 {
        self.hosts.iter().map(|&(_, count)| count).sum()
    }
}

impl<S: Scheduler> Planner<'_, S> {
    /// `as_given` is the outcome with no host bought.
    pub(super) fn purchase(&self, as_given: &PlanOutcome) -> Result<Purchase> {
        let types = self.plan.size_with.len();
        match as_given.decision.verdict {
            Verdict::Yes => {
                let nothing = Mix {
                    counts: vec![0; types],
                    decision: as_given.decision,
                };
                return self.order(nothing, true);
            }
            // More hosts may well bring a proof.
            Verdict::No(_)
            | Verdict::CannotTell(Uncertainty::Unproved(Unproved::TooManyOrders)) => {}
            Verdict::CannotTell(uncertainty) => return Ok(Purchase::CannotTell(uncertainty)),
        }

        let useful = self.most_useful(as_given);
        let most = useful.min(self.plan.most_to_buy.into()) as u32;
        let most_of_each = most.min(self.plan.most_to_buy / types as u32);
        if self.admission() == Verdict::Yes {
            match self.cheapest(most, most_of_each, as_given.decision.verdict)? {
                Found::Mix(mix) => {
                    let (mix, is_cheapest) = self.improve(mix)?;
                    return self.order(mix, is_cheapest);
                }
                Found::Doubt(uncertainty) => return Ok(Purchase::CannotTell(uncertainty)),
                Found::Nothing => {}
            }
        }

        let cluster = self.cluster_with(&vec![most_of_each; types]);
        let outcome = self.try_on(&cluster, Detail::Reasons)?;
        if most > 0
            && types == 1
            && let Some(useless) = self.find_useless(&cluster, &outcome)?
        {
            return Ok(useless);
        }
        let is_refused = matches!(
            outcome.decision.verdict,
            Verdict::No(Cause::Quota | Cause::Rejected | Cause::Sla)
        );
        Ok(Purchase::NotEnough {
            hosts: most_of_each * types as u32,
            is_capped: u64::from(most_of_each) < useful && !is_refused,
            outcome: Box::new(outcome),
        })
    }

    /// Beyond a host for each task, each with a value of its own, more cannot help.
    fn most_useful(&self, as_given: &PlanOutcome) -> u64 {
        let displaced: u64 = as_given.displaced.iter().map(|job| job.instances).sum();
        let claims = self.scheduler.claims().iter();
        let held = self.change.held().iter().map(|held| &held.claim);
        let claimed: u64 = claims
            .chain(held)
            .map(|claim| u64::from(claim.diff.starts()))
            .sum();
        let spare = u64::from(self.change.rigour.spare) * self.plan.jobs.len() as u64;
        // A domain that is lost may be one of ours, or the fullest that there is.
        let fullest = self
            .domains(self.scheduler)
            .first()
            .map(|(_, hosts)| tasks_on(self.scheduler, hosts));
        let for_survival = self
            .plan
            .survive
            .as_ref()
            .map_or(0, |_| 1 + fullest.unwrap_or(0) as u64);

        let tasks = self.plan.launches() + spare + displaced + claimed + for_survival;
        let spreads = self
            .plan
            .size_with
            .iter()
            .map(|kind| kind.pool.widest_spread());
        tasks.saturating_mul(spreads.max().unwrap_or(1).into())
    }

    /// The cheapest order of one type or, if no type does by itself, as many of each.
    fn cheapest(&self, most: u32, most_of_each: u32, with_none: Verdict) -> Result<Found> {
        let types = self.plan.size_with.len();
        let mut best = Found::Nothing;
        for kind in 0..types {
            let affordable = match &best {
                Found::Mix(best) => self.most_for_less(kind, self.price(&best.counts)).min(most),
                _ => most,
            };
            let only = |count| {
                (0..types)
                    .map(|other| if other == kind { count } else { 0 })
                    .collect()
            };
            match self.search(affordable, with_none, &only)? {
                Found::Nothing => {}
                doubt @ Found::Doubt(_) => return Ok(doubt),
                cheaper @ Found::Mix(_) => best = cheaper,
            }
        }
        match best {
            Found::Nothing if types > 1 => {
                self.search(most_of_each, with_none, &|count| vec![count; types])
            }
            best => Ok(best),
        }
    }

    fn order(&self, mix: Mix, is_cheapest: bool) -> Result<Purchase> {
        let has_claims = !(self.scheduler.claims().is_empty() && self.change.held().is_empty());
        let claims = if has_claims && mix.counts.iter().any(|&count| count > 0) {
            self.try_on(&self.cluster_with(&mix.counts), Detail::Verdict)?
                .claims
                .total()
        } else {
            0
        };
        let types = &self.plan.size_with;
        let has_prices = types.iter().all(|kind| kind.price.is_some());
        Ok(Purchase::Hosts(Order {
            price: has_prices.then(|| Thousandths(self.price(&mix.counts))),
            hosts: types
                .iter()
                .map(|kind| kind.pool.name.clone())
                .zip(mix.counts)
                .collect(),
            is_proved: mix.decision.unproved.is_none(),
            is_cheapest,
            claims,
        }))
    }

    /// Doubles a count until the hosts that it stands for work, and then bisects.
    pub(super) fn search(
        &self,
        most: u32,
        with_none: Verdict,
        hosts: &dyn Fn(u32) -> Vec<u32>,
    ) -> Result<Found> {
        let hosts_can_hurt = self.hosts_can_hurt();
        let mut too_few = 0;
        let mut with_too_few = with_none;
        let mut enough: Option<(u32, Decision)> = None;
        loop {
            let count = match enough {
                None if too_few == most => return Ok(Found::Nothing),
                // Where another host can hurt, doubling could step over the only counts that work.
                None if hosts_can_hurt => too_few + 1,
                None => (2 * too_few).clamp(1, most),
                Some((enough, _)) if too_few + 1 < enough => too_few.midpoint(enough),
                Some((count, decision)) => {
                    match self.failing_above(count, decision, most, hosts)? {
                        Some(larger) => {
                            (too_few, with_too_few) = larger;
                            enough = None;
                            continue;
                        }
                        None => {
                            return Ok(Found::new(
                                Mix {
                                    counts: hosts(count),
                                    decision,
                                },
                                with_too_few,
                            ));
                        }
                    }
                }
            };
            let decision = self.decision_with(&hosts(count))?;
            if decision.verdict == Verdict::Yes {
                enough = Some((count, decision));
            } else {
                (too_few, with_too_few) = (count, decision.verdict);
            }
        }
    }

    fn hosts_can_hurt(&self) -> bool {
        let scheduler = self.scheduler;
        let displaced = self
            .drained
            .iter()
            .flat_map(|&host| scheduler.tasks_on(host));
        let displaced = displaced.map(|&config| &scheduler.configs()[config]);
        let mut jobs = self.plan.jobs.iter().chain(displaced);
        jobs.any(|job| scheduler.is_hurt_by_hosts(job))
    }

    pub(super) fn decision_with(&self, bought: &[u32]) -> Result<Decision> {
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
        hosts: &dyn Fn(u32) -> Vec<u32>,
    ) -> Result<Option<(u32, Verdict)>> {
        for larger in (count + 1..=most).take(LARGER_COUNTS_CHECKED) {
            if decision.unproved != Some(Unproved::TooManyOrders) || self.hosts_can_hurt() {
                break;
            }
            decision = self.decision_with(&hosts(larger))?;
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

pub(super) enum Found {
    Mix(Mix),
    Doubt(Uncertainty),
    Nothing,
}

impl Found {
    /// Hosts are not to be bought to make up for a source that is failing.
    fn new(enough: Mix, with_one_fewer: Verdict) -> Self {
        match with_one_fewer {
            Verdict::CannotTell(uncertainty) if !uncertainty.is_routine() => {
                Self::Doubt(uncertainty)
            }
            _ => Self::Mix(enough),
        }
    }
}
