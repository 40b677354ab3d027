//! A what-if question.

use super::{Deploy, JobKey, JobPattern, JobSpec, Pool, Sla, Thousandths, Warning};

#[derive(Clone)]
pub struct Plan<Job> {
    pub add: Vec<Pool>,
    pub drain: Vec<Selector>,
    pub stop: Vec<JobKey>,
    pub jobs: Vec<Job>,
    /// Whether the jobs deploy one after another, and not side by side.
    pub sequence: bool,
    /// Whether the jobs are a queue, of which those that fit start, and not all or nothing.
    pub admit: bool,
    /// An attribute, within one value of which all the jobs must stay.
    pub together: Option<String>,
    /// Running jobs that get more instances.
    pub grow: Vec<Growth>,
    /// An attribute, any one value of which may be lost too.
    pub survive: Option<String>,
    /// Jobs whose displaced tasks may be stranded, though they still take room.
    pub ignore: Vec<JobPattern>,
    pub sla: Option<Sla>,
    /// Whether the drained hosts go together, and not as fast as the SLAs allow.
    pub at_once: bool,
    /// Hosts of which to find the most that can go.
    pub retire: Vec<Selector>,
    /// Hosts to find the cheapest order of.
    pub size_with: Vec<HostType>,
    /// The most hosts of `size_with` that may be tried.
    pub most_to_buy: u32,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
}

impl<Job: JobSpec> Plan<Job> {
    pub const MOST_INSTANCES: u64 = 100_000;

    /// A plan that does nothing else.
    pub fn deploying(jobs: Vec<Job>) -> Self {
        Self {
            add: Vec::new(),
            drain: Vec::new(),
            stop: Vec::new(),
            jobs,
            sequence: false,
            admit: false,
            together: None,
            grow: Vec::new(),
            survive: None,
            ignore: Vec::new(),
            sla: None,
            at_once: false,
            retire: Vec::new(),
            size_with: Vec::new(),
            most_to_buy: Pool::MOST_HOSTS,
            warnings: Vec::new(),
        }
    }

    /// Whether it supposes a cluster other than the one that there is.
    pub fn changes_the_cluster(&self) -> bool {
        self.survive.is_some()
            || !(self.add.is_empty() && self.drain.is_empty() && self.stop.is_empty())
    }

    pub fn deploys(&self) -> Vec<Deploy<'_, Job>> {
        self.jobs
            .iter()
            .map(|job| Deploy {
                job,
                size: job.size(),
            })
            .collect()
    }

    pub fn launches(&self) -> u64 {
        self.jobs
            .iter()
            .map(|job| u64::from(job.size().launches()))
            .sum()
    }

    pub fn job_name(&self, number: usize) -> String {
        self.jobs[number].key().name_in_plan(number)
    }
}

/// A kind of host that can be bought.
#[derive(Clone)]
pub struct HostType {
    pub pool: Pool,
    pub price: Option<Thousandths>,
}

#[derive(Clone)]
pub struct Growth {
    /// Where in its file it is written.
    pub path: String,
    pub jobs: JobPattern,
    pub tier: Option<String>,
    pub by: Increase,
}

#[derive(Clone, Copy)]
pub enum Increase {
    Instances(u32),
    /// Of the instances that run or are pending, rounded up.
    Percent(Thousandths),
}

/// What a drain in waves has to keep to, besides room and SLAs.
#[derive(Clone)]
pub struct WaveRules {
    pub max_hosts: Option<u32>,
    /// An attribute, within one value of which each wave stays.
    pub within: Option<String>,
    /// Whether a drained host is back, empty, for the next wave.
    pub hosts_return: bool,
}

/// Picks the hosts that have, for each attribute, one of its values. With no terms, that is all.
#[derive(Clone)]
pub struct Selector {
    /// Where in its file it is written.
    pub path: String,
    pub terms: Vec<(String, Vec<String>)>,
}

impl Selector {
    /// As an attribute, this stands for the host's name.
    pub const HOSTNAME: &str = "hostname";
    /// How a file writes one with no terms.
    pub const ALL: &str = "all";
}
