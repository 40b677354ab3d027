//! The engine and the simulator without a process around them, for this crate's tests and
//! benchmarks.

mod kubernetes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Read};

use std::sync::Arc;

use serde::Serialize;

pub use self::kubernetes::{KubernetesCluster, KubernetesStore, Manifest};
use crate::api::{Fit, PlanAnswer, PrintableReport, Resilience, Usage, Waves};
use crate::aurora::job::Job;
pub use crate::aurora::simulator::{Misbehaviour, Simulator};
use crate::aurora::snapshot::{Poll, Snapshot, Source};
use crate::aurora::{Assumptions, Aurora, inventory, saved, wire};
use crate::engine;
pub use crate::kubernetes::simulator::KubernetesSimulator;
use crate::model::{
    Deadline, Deploy, FitOptions, HeldDeploy, HoldLabel, JobSpec, Moment, Rigour, Terms,
};
use crate::service::{Served, parse_waves};

/// The files of a saved cluster, by name.
pub type Files = BTreeMap<String, String>;

/// What a simulator's leader serves now.
pub fn files_of(simulator: &Simulator) -> Files {
    let every_task = br#"{"query": {}}"#;
    let with_bare_docker = || {
        simulator.reply(
            &format!("/{}", wire::instances::GET_TASKS_STATUS),
            every_task,
        )
    };
    let file = |source: Source| {
        let reply = simulator.reply(source.path(), every_task);
        Some((
            saved::file_name(source),
            reply
                .filter(|reply| !reply.is_empty())
                .or_else(with_bare_docker)?,
        ))
    };
    Source::ALL.into_iter().filter_map(file).collect()
}

/// Decodes and indexes one file by itself, as the poller does.
pub fn ingest(name: &str, mut body: &[u8]) -> anyhow::Result<()> {
    match Source::ALL
        .into_iter()
        .find(|&source| saved::file_name(source) == name)
    {
        Some(Source::Offers) => {
            let offers = wire::offers::read(&mut body, Default::default())?;
            Snapshot::new(Poll {
                taken_at: Moment::now(),
                saved: true,
                offers: offers.agents,
                skipped_offers: offers.skipped,
                maintenance: Default::default(),
                details: Default::default(),
                movement: Default::default(),
                policy: Default::default(),
            });
        }
        Some(Source::Maintenance) => drop(wire::maintenance::read(&mut body)?),
        Some(Source::State) => drop(wire::state::read(&mut body, Default::default())?),
        Some(Source::Agents) => drop(wire::agents::read(&mut body, Default::default())?),
        Some(Source::Tiers) => drop(wire::tiers::read(&mut body)?),
        Some(Source::PendingTasks) => drop(wire::pending::read(&mut body)?),
        Some(Source::Quotas) => drop(wire::quotas::read(&mut body)?),
        Some(Source::Instances) => {
            wire::instances::read_unsettled(&mut &*body)?;
            wire::instances::read_placed(&mut body)?;
        }
        Some(Source::Updates) => drop(wire::updates::read(&mut body)?),
        Some(Source::CronJobs) => drop(wire::cron_jobs::read(&mut body)?),
        Some(Source::Flags) => drop(wire::vars::read(&mut body)?),
        None => drop(wire::quotas::read_role(&mut body)?),
    }
    Ok(())
}

/// A saved cluster, to be asked many times.
pub struct Cluster {
    snapshot: Arc<Snapshot>,
    aurora: Aurora,
    holds: Vec<Arc<HeldDeploy<Job>>>,
}

/// A job that has been read, to be asked about many times.
pub struct Ask {
    job: Job,
    options: FitOptions,
}

impl Ask {
    pub fn new(job: &[u8], placement: bool) -> anyhow::Result<Self> {
        let job = Job::parse(job, &Default::default())?;
        Ok(Self {
            job,
            options: FitOptions {
                placement,
                ..FitOptions::default()
            },
        })
    }
}

impl Cluster {
    pub fn new(files: &Files) -> anyhow::Result<Self> {
        let open = |name: &str| {
            let file = files.get(name).ok_or(io::ErrorKind::NotFound)?;
            Ok(Box::new(file.as_bytes()) as Box<dyn Read>)
        };
        let snapshot = Arc::new(saved::load_with(&open, &Default::default())?);
        let assumptions = Assumptions::at(snapshot.taken_at);
        Ok(Self {
            aurora: Aurora::new(snapshot.clone(), assumptions),
            snapshot,
            holds: Vec::new(),
        })
    }

    /// Gives a job a hold, whether or not it fits.
    pub fn hold(&mut self, ask: &Ask) {
        let label = HoldLabel {
            id: self.holds.len().to_string(),
            holder: None,
            expires_at: String::new(),
        };
        let held = self.aurora.hold(&ask.job);
        self.holds
            .push(Arc::new(self.aurora.remainder(&held, label.into(), true)));
    }

    fn terms(&self) -> Terms<'_, Job> {
        Terms {
            rigour: Rigour::default(),
            holds: Some(&self.holds),
        }
    }

    pub fn fit(&self, ask: &Ask) -> anyhow::Result<impl Serialize + use<>> {
        let deploy = Deploy {
            job: &ask.job,
            size: ask.job.size(),
        };
        let outcome = engine::fit(
            &self.aurora,
            &deploy,
            ask.options,
            self.terms(),
            Deadline::NONE,
        )?;
        Ok(Fit::from(&outcome))
    }

    pub fn plan(&self, plan: &[u8], placement: bool) -> anyhow::Result<impl Serialize + use<>> {
        let outcome = engine::plan(
            &self.aurora,
            &Aurora::read_plan(plan, None)?,
            self.terms(),
            Deadline::NONE,
        )?;
        Ok(PlanAnswer::new(&outcome, placement))
    }

    pub fn resilience(&self, by: &str) -> anyhow::Result<impl Serialize + use<>> {
        let outcome = engine::resilience(&self.aurora, by, &[], self.terms(), Deadline::NONE)?;
        Ok(Resilience::new(by, outcome))
    }

    pub fn waves(&self, file: &[u8]) -> anyhow::Result<impl Serialize + use<>> {
        let (plan, rules) = parse_waves(file)?;
        let outcome = engine::waves(&self.aurora, &plan, &rules, self.terms(), Deadline::NONE)?;
        Ok(Waves::new(outcome, &plan, &rules))
    }

    pub fn usage(&self, by: &str) -> impl Serialize + use<> {
        Usage::new(by, inventory::consumption(&self.snapshot, by), &[])
    }

    pub fn report(&self) -> impl Serialize + use<> {
        let report = PrintableReport::new(inventory::report(&self.snapshot, None));
        serde_json::json!(report.json())
    }

    /// Sums the snapshot for the gauges, as is done once for each, and returns the number of
    /// groups.
    pub fn census(&self) -> usize {
        inventory::totals(&self.snapshot, None).len()
    }
}
