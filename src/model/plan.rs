//! A what-if question.

use super::{Deploy, JobKey, JobSpec, Pool, Warning};

#[derive(Clone)]
pub struct Plan<Job> {
    pub add: Vec<Pool>,
    pub drain: Vec<Selector>,
    pub stop: Vec<JobKey>,
    pub jobs: Vec<Job>,
    /// Whether the jobs deploy one after another, and not side by side.
    pub sequence: bool,
    /// An attribute, within one value of which all the jobs must stay.
    pub together: Option<String>,
    /// Hosts to find the number of.
    pub size_with: Option<Pool>,
    /// The most hosts of `size_with` that may be tried.
    pub most_to_buy: u32,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
}

impl<Job: JobSpec> Plan<Job> {
    /// A plan that does nothing else.
    pub fn deploying(jobs: Vec<Job>) -> Self {
        Self {
            add: Vec::new(),
            drain: Vec::new(),
            stop: Vec::new(),
            jobs,
            sequence: false,
            together: None,
            size_with: None,
            most_to_buy: Pool::MOST_HOSTS,
            warnings: Vec::new(),
        }
    }

    /// Whether it supposes a cluster other than the one that there is.
    pub fn changes_the_cluster(&self) -> bool {
        !(self.add.is_empty() && self.drain.is_empty() && self.stop.is_empty())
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

/// Picks the hosts that have, for each attribute, one of its values.
#[derive(Clone)]
pub struct Selector {
    /// Where in its file it is written.
    pub path: String,
    pub terms: Vec<(String, Vec<String>)>,
}

impl Selector {
    /// As an attribute, this stands for the host's name.
    pub const HOSTNAME: &str = "hostname";
}
