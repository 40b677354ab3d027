//! A what-if question.

use super::{Deploy, JobKey, JobSpec, Pool, Warning};

pub struct Plan<Job> {
    pub add: Vec<Pool>,
    pub drain: Vec<Selector>,
    pub stop: Vec<JobKey>,
    pub jobs: Vec<Job>,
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

    /// A job's key or, if it has none, its place in the file.
    pub fn job_name(&self, number: usize) -> String {
        let key = self.jobs[number].key().to_string();
        if key.is_empty() {
            format!("jobs[{number}]")
        } else {
            key
        }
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
