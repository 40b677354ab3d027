//! The engine's own tests. Each in [`questions`] is run on Aurora, and on a [`toy`] scheduler.

mod affinity;
mod aurora;
mod questions;
mod toy;

use crate::engine::{self, FitOutcome, PlanOutcome};
use crate::model::*;

/// A job's name, its instances, and how much of the scheduler's resource each takes.
type JobLine = (&'static str, u32, u64);

struct HostSpec {
    name: &'static str,
    rack: &'static str,
    free: u64,
    /// One task of each.
    running: Vec<JobLine>,
}

/// A scheduler that can be built from a few numbers.
trait Fixture: Scheduler {
    const RESOURCE: &'static str;

    fn cluster(hosts: &[HostSpec]) -> Self;
    fn job(line: JobLine) -> Self::Job;
}

fn host(name: &'static str, rack: &'static str, free: u64) -> HostSpec {
    HostSpec {
        name,
        rack,
        free,
        running: Vec::new(),
    }
}

impl HostSpec {
    fn running(mut self, job: &'static str, size: u64) -> Self {
        self.running.push((job, 1, size));
        self
    }
}

fn key(name: &str) -> JobKey {
    JobKey {
        role: "www".into(),
        environment: "prod".into(),
        name: name.into(),
    }
}

fn deploying<Job: JobSpec>(jobs: impl IntoIterator<Item = Job>) -> Plan<Job> {
    Plan {
        most_to_buy: 100,
        ..Plan::deploying(jobs.into_iter().collect())
    }
}

fn draining<Job: JobSpec>(rack: &str) -> Plan<Job> {
    let selector = Selector {
        path: "drain[0]".into(),
        terms: vec![("rack".into(), vec![rack.into()])],
    };
    Plan {
        drain: vec![selector],
        ..deploying([])
    }
}

fn pool<S: Fixture>(each: u64) -> Pool {
    let resources = Resources::from_iter([(S::RESOURCE, each)]);
    Pool {
        name: "new".into(),
        count: 1,
        resources,
        attributes: Vec::new(),
        spread: Vec::new(),
        node: Default::default(),
    }
}

fn fit<S: Scheduler>(cluster: &S, job: &S::Job) -> FitOutcome {
    let deploy = Deploy {
        job,
        size: job.size(),
    };
    engine::fit(
        cluster,
        &deploy,
        FitOptions::default(),
        Rigour::default().without_holds(),
        Deadline::NONE,
    )
    .unwrap()
}

fn plan<S: Scheduler>(cluster: &S, plan: &Plan<S::Job>) -> PlanOutcome {
    engine::plan(
        cluster,
        plan,
        Rigour::default().without_holds(),
        Deadline::NONE,
    )
    .unwrap()
}

const NO_ROOM: Verdict = Verdict::No(Cause::Capacity);
