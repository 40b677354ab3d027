//! What the engine knows of a job: its key, its size, and how far its rollout has got.

use std::fmt;

use super::{ConfigId, HostId};

/// The largest size of a job that can be asked about.
pub const MAX_INSTANCES: u32 = 1_000_000;

/// A job as one scheduler describes it. All else about it is for that scheduler's rules to read.
pub trait JobSpec {
    fn key(&self) -> &JobKey;

    /// The size that its file asks for.
    fn size(&self) -> Size;

    /// What a rolling update to this job does next, or `None` while it has to wait.
    fn next_step(&self, progress: Progress) -> Option<Step>;
}

/// Role, environment and name. A question may leave any of them empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey {
    pub role: String,
    pub environment: String,
    pub name: String,
}

impl JobKey {
    pub const PART_NAMES: [&str; 3] = ["role", "environment", "name"];

    pub fn parts(&self) -> [&str; 3] {
        [&self.role, &self.environment, &self.name]
    }

    pub fn is_complete(&self) -> bool {
        self.parts().iter().all(|part| !part.is_empty())
    }

    /// Reads `role/environment/name`.
    pub fn from_path(path: &str) -> Option<Self> {
        let mut parts = path.split('/').map(str::to_owned);
        let key = Self {
            role: parts.next()?,
            environment: parts.next()?,
            name: parts.next()?,
        };
        (key.is_complete() && parts.next().is_none()).then_some(key)
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given: Vec<_> = self
            .parts()
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect();
        f.write_str(&given.join("/"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The job's size after the deploy, which replaces its running instances.
    Total(u32),
    /// So many more, beside the running ones.
    Add(u32),
}

impl Size {
    /// How many instances the deploy launches.
    pub fn launches(self) -> u32 {
        match self {
            Self::Total(count) | Self::Add(count) => count,
        }
    }

    pub fn replaces(self) -> bool {
        matches!(self, Self::Total(_))
    }
}

/// A job, at the size that it is to have.
pub struct Deploy<'a, Job> {
    pub job: &'a Job,
    pub size: Size,
}

/// One running instance of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub host: HostId,
    pub config: ConfigId,
}

/// How far a rolling update has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Old instances that have yet to stop.
    pub to_stop: u32,
    /// New instances that have yet to start.
    pub to_start: u32,
    /// New instances that have been started, and have no place yet.
    pub pending: u32,
    pub steps_taken: u32,
}

/// So many old instances stop, and so many new ones become pending.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub stop: u32,
    pub start: u32,
}

impl Progress {
    pub fn new(old: u32, new: u32) -> Self {
        Self {
            to_stop: old,
            to_start: new,
            pending: 0,
            steps_taken: 0,
        }
    }

    pub fn take(&mut self, step: Step) {
        self.to_stop -= step.stop;
        self.to_start -= step.start;
        self.pending += step.start;
        self.steps_taken += 1;
    }

    pub fn has_steps_left(self) -> bool {
        self.to_stop > 0 || self.to_start > 0
    }
}
