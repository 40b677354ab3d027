//! The engine and the simulator without a process around them, for this crate's tests and benchmarks.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::Serialize;

use crate::aurora::{saved, wire};
use crate::capacity::{self, Assumptions, Census, Deadline, Plan, Question, Report, Size};
use crate::clock::Moment;
use crate::cluster::{Poll, Snapshot, Source};
use crate::job::Job;
pub use crate::simulator::{Misbehaviour, Simulator};

/// The files of a saved cluster, by name.
pub type Files = BTreeMap<String, String>;

/// What a simulator's leader serves now.
pub fn files_of(simulator: &Simulator) -> Files {
    let file = |source: Source| {
        Some((
            saved::file_name(source),
            simulator.reply(&format!("/{}", source.name()), &[])?,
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
            let (offers, taken_at) = (
                wire::offers::read(&mut body, Default::default())?,
                Moment::now(),
            );
            let (maintenance, details, growth, policy) = Default::default();
            let (skipped_offers, offers) = (offers.skipped, offers.agents);
            Snapshot::new(Poll {
                taken_at,
                saved: true,
                offers,
                skipped_offers,
                maintenance,
                details,
                growth,
                policy,
            });
        }
        Some(Source::Maintenance) => drop(wire::maintenance::read(&mut body)?),
        Some(Source::State) => drop(wire::state::read(&mut body, Default::default())?),
        Some(Source::Agents) => drop(wire::agents::read(&mut body, Default::default())?),
        Some(Source::Tiers) => drop(wire::tiers::read(&mut body)?),
        Some(Source::PendingTasks) => drop(wire::pending::read(&mut body)?),
        Some(Source::Quotas) => drop(wire::quotas::read(&mut body)?),
        None => drop(wire::quotas::read_role(&mut body)?),
    }
    Ok(())
}

pub struct Cluster(Snapshot);

/// A job that has been read, to be asked about many times.
pub struct Ask(Question);

impl Ask {
    pub fn new(job: &[u8], placement: bool) -> anyhow::Result<Self> {
        let job = Job::parse(job, &Default::default())?;
        Ok(Self(Question {
            size: Size::of(&job),
            job,
            preemption: false,
            placement,
        }))
    }
}

impl Cluster {
    pub fn new(files: &Files) -> anyhow::Result<Self> {
        let open = |name: &str| {
            let file = files.get(name).ok_or(io::ErrorKind::NotFound)?;
            Ok(Box::new(file.as_bytes()) as Box<dyn Read>)
        };
        Ok(Self(saved::load_with(&open, |_| {})?))
    }

    pub fn fit(&self, ask: &Ask) -> anyhow::Result<impl Serialize + use<>> {
        Ok(capacity::fit(&self.0, &ask.0, self.assumptions(), Deadline::NONE)?.0)
    }

    pub fn plan(&self, plan: &[u8], placement: bool) -> anyhow::Result<impl Serialize + use<>> {
        Ok(capacity::plan(
            &self.0,
            &Plan::parse(plan)?,
            placement,
            self.assumptions(),
            Deadline::NONE,
        )?
        .0)
    }

    pub fn resilience(&self, by: &str) -> anyhow::Result<impl Serialize + use<>> {
        Ok(capacity::resilience(&self.0, by, self.assumptions(), Deadline::NONE)?.0)
    }

    pub fn report(&self) -> impl Serialize + use<> {
        let report = Report::new(&self.0, None);
        serde_json::json!({"groups": report.histograms(), "totals": report.totals()})
    }

    /// Sums the snapshot for the gauges, as is done once for each, and returns the number of groups.
    pub fn census(&self) -> usize {
        Census::new(&self.0, None).0.len()
    }

    fn assumptions(&self) -> Assumptions {
        Assumptions {
            now: self.0.taken_at,
            include_scheduled: false,
        }
    }
}
