//! Drain waves: the fewest that we can find to take some hosts through maintenance.
//!
//! The first wave is evacuated like any drain, so it holds in every order. Where its tasks go is
//! the scheduler's choice, so the later waves rest on a guess, which a [`Mover`] makes.

mod blocked;
mod fleet;
mod schedule;

use std::collections::BTreeMap;

pub use blocked::{BlockedHost, Obstacle};
use itertools::Itertools;

use self::fleet::Fleet;
use self::schedule::{Schedule, Scheduling};
use super::decide::{Decision, Finding, decide};
use super::disruption::{decide_sla, disruptions, with_unlocated};
use super::evacuate::{Detail, evacuate};
use super::eviction::{decide_drain, lost_jobs};
use super::machines::{hosts_of, machines};
#[cfg(doc)]
use super::mover::Mover;
use super::plan::{check_stops_and_pools, select};
use super::scenario::Scenario;
use crate::model::{Change, Deadline, Plan, Result, Scheduler, Terms, Verdict, WaveRules};

/// A small drain is scheduled several times, in other orders, until so many hosts and tasks have
/// been gone through.
const EFFORT: usize = 20_000;
const MOST_ATTEMPTS: usize = 60;

pub struct WavesOutcome {
    /// A yes if no host is blocked, and the first wave holds.
    pub decision: Decision,
    /// On the first wave alone.
    pub first_wave: Decision,
    /// The first is empty if all hosts have to wait for an SLA.
    pub waves: Vec<Wave>,
    pub blocked: Vec<BlockedHost>,
    /// The jobs that end with one of the hosts.
    pub lost: Vec<String>,
}

pub struct Wave {
    pub hostnames: Vec<String>,
    pub tasks: u64,
}

pub fn waves<S: Scheduler>(
    scheduler: &S,
    plan: &Plan<S::Job>,
    rules: &WaveRules,
    terms: Terms<'_, S::Job>,
    deadline: Deadline<'_>,
) -> Result<WavesOutcome> {
    check_stops_and_pools(scheduler, plan, deadline)?;
    let change = Change {
        stops: &plan.stop,
        drains: true,
        ..Change::deploying(&[], terms)
    };
    let picked = select::hosts(scheduler.hosts(), &plan.drain, deadline)?;
    let added = plan.add.iter().map(|pool| (pool, pool.count)).collect_vec();
    let cluster = scheduler.with_hosts(&added);

    let mut scenario = Scenario::new(&cluster, &change, cluster.configs().ids(), deadline)?;
    let machines = machines(scheduler.hosts(), &picked);
    let fleet = Fleet::new(&scenario, &change, machines, plan.sla, rules)?;
    let schedule = best_schedule(&mut scenario, &fleet, &change)?;

    let first = schedule
        .waves
        .first()
        .map_or(&[][..], |wave| &wave.machines);
    let lost = hosts_of(&fleet.machines, first);
    let ask = |cluster: &S| {
        let mut scenario = Scenario::new(cluster, &change, cluster.configs().ids(), deadline)?;
        let finding = evacuate(&mut scenario, &lost, Detail::Verdict)?.finding();
        let disruptions = || disruptions(cluster, &change, &lost, (plan.sla, true), deadline);
        with_unlocated(finding, cluster, disruptions, |_| true)
    };
    let finding = schedule.finding.unwrap_or(Finding::new(None, true));
    let first_wave = fleet
        .doubts_about(first)
        .map(|doubt| decide_sla(false, Some(doubt), &change))
        .fold(decide(&cluster, &change, finding, ask)?, Decision::and)
        .and(decide_drain(scheduler, &change, &lost));

    let blocked = blocked::describe(&scenario, &fleet, schedule.blocked);
    let decision = match (first_wave.verdict, blocked.first()) {
        (Verdict::Yes, Some(host)) => Decision::without_proof(Verdict::No(host.obstacle.cause())),
        (Verdict::Yes, None) => first_wave.and(decide_drain(scheduler, &change, &picked)),
        _ => first_wave,
    };
    let describe = |wave: &schedule::Wave| Wave {
        hostnames: wave
            .machines
            .iter()
            .map(|&machine| fleet.machines[machine].hostname.to_owned())
            .sorted()
            .collect(),
        tasks: wave.tasks,
    };
    Ok(WavesOutcome {
        decision,
        first_wave,
        waves: schedule.waves.iter().map(describe).collect(),
        blocked,
        lost: lost_jobs(scheduler, &change, &picked),
    })
}

fn best_schedule<'a, S: Scheduler>(
    scenario: &mut Scenario<'a, S>,
    fleet: &Fleet<'_>,
    change: &Change<'_, S::Job>,
) -> Result<Schedule> {
    let size = scenario.scheduler.hosts().len() + fleet.tasks();
    let attempts = (EFFORT / size.max(1)).clamp(1, MOST_ATTEMPTS);
    let fewest = fleet.fewest_waves();
    let mut scheduling = Scheduling {
        scenario,
        fleet,
        requires_proof: change.rigour.requires_proof,
        tried: BTreeMap::new(),
    };

    let mut order = fleet.hardest_first();
    let mut best = scheduling.run(&order)?;
    let mut random = fastrand::Rng::with_seed(0);
    let rank = |schedule: &Schedule| (schedule.blocked.len(), schedule.waves.len());
    for _ in 1..attempts {
        if rank(&best) <= (fleet.overloaded.len(), fewest) {
            break;
        }
        random.shuffle(&mut order);
        let schedule = scheduling.run(&order)?;
        if rank(&schedule) < rank(&best) {
            best = schedule;
        }
    }
    Ok(best)
}
