//! `size_with`: the fewest hosts to buy for a plan to succeed.

use super::answer::PlannedJob;

use super::trial::Trial;
use super::{PlanAnswer, PlanError, Planner, together};
use crate::capacity::placement::{Demand, Placer};
use crate::capacity::verdict::{Cause, Verdict};
use crate::job::Job;
use crate::pool::Pool;
use crate::words::counted;

impl Planner<'_> {
    pub(super) fn add_purchase(
        &self,
        pool: &Pool,
        answer: &mut PlanAnswer,
    ) -> Result<(), PlanError> {
        let useful = (self.plan.launches() + answer.displaced.tasks)
            .saturating_mul(pool.widest_spread().into());
        let allowed = self.plan.most_virtual_hosts() - self.plan.virtual_hosts();
        let most = useful.min(allowed.into()) as u32;
        answer.hosts_to_add = if answer.ok == Some(true) {
            Some(0)
        } else {
            self.fewest_hosts(most)?
        };
        match answer.hosts_to_add {
            Some(0) => {}
            Some(hosts) => {
                answer.summary +=
                    &format!(" With {} more it succeeds.", counted(hosts.into(), "host"))
            }
            None => {
                let (is_sure, reason) =
                    self.why_no_hosts_help(pool, most, u64::from(most) == useful)?;
                answer.summary += match is_sure {
                    true => " No number of such hosts helps.",
                    false => " How many hosts would help is not known.",
                };
                answer.hosts_to_add_reason = Some(reason);
            }
        }
        Ok(())
    }

    /// Doubles and then bisects, so the number works and one fewer does not. Zero is known not to.
    fn fewest_hosts(&self, most: u32) -> Result<Option<u32>, PlanError> {
        if self.admission().0 != Verdict::Yes {
            return Ok(None);
        }
        let works = |bought| -> Result<bool, PlanError> {
            let scenario = self.scenario(bought);
            let confined = together::confine(&scenario, self.assumptions, self.deadline)?;
            let trial = Trial::new(&scenario, &confined.jobs, self.assumptions, self.deadline)?;
            Ok(trial.holds(scenario.snapshot.agents.free())?
                && self.allowing_for_doubt(&scenario, &trial, None)? == Verdict::Yes)
        };
        let (mut too_few, mut enough) = (0, most.min(1));
        while !works(enough)? {
            if enough == most {
                return Ok(None);
            }
            (too_few, enough) = (enough, most.min(2 * enough));
        }
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            if works(middle)? {
                enough = middle
            } else {
                too_few = middle
            }
        }
        Ok(Some(enough))
    }

    /// The search stops at each scenario's first failure, so the largest is replayed in full to see what falls short.
    /// Also says whether it is sure that no more hosts would help either.
    fn why_no_hosts_help(
        &self,
        pool: &Pool,
        most: u32,
        tried_all: bool,
    ) -> Result<(bool, String), PlanError> {
        let scenario = self.scenario(most);
        let (snapshot, still) = (&scenario.snapshot, self.answer(&scenario, false)?);
        let bought = snapshot.agents.len().checked_sub(1).filter(|_| most > 0);
        let useless_to = |(job, PlannedJob { job: name, .. }): (&Job, &PlannedJob)| {
            let (placer, bought) = (
                Placer::new(snapshot, Demand::of(snapshot, job), self.assumptions),
                bought?,
            );
            if !placer.admits(bought) {
                return Some(format!(
                    "Such hosts do not have the attributes that {name} asks for or limits."
                ));
            }
            let (needs, has) = (placer.demand.needs, pool.resources);
            let room = placer.room_on(
                bought,
                snapshot
                    .agents
                    .free()
                    .get(bought)
                    .seen_by(placer.demand.kind()),
            );
            (room == 0).then(|| {
                format!("One instance of {name} needs {needs}, and such a host has {has}.")
            })
        };
        let mut short = self
            .plan
            .jobs
            .iter()
            .zip(&still.jobs)
            .filter(|(_, planned)| planned.shortfall > 0);
        if let Some(reason) = short.find_map(useless_to) {
            return Ok((true, reason));
        }
        let is_capped = !tried_all && !matches!(still.cause, Some(Cause::Quota | Cause::Rejected));
        let cap = if is_capped {
            ", the most that a plan may add"
        } else {
            ""
        };
        let reason = format!(
            "Even with {} more{cap}: {}",
            counted(most.into(), "host"),
            still.summary
        );
        Ok((still.ok == Some(false) && !is_capped, reason))
    }
}
