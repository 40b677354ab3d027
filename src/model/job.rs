//! What the engine knows of a job: its key and its size.

use std::fmt;

use super::{ConfigId, HostId};

/// The largest size of a job that can be asked about.
pub const MAX_INSTANCES: u32 = 1_000_000;

/// A job as one scheduler describes it. All else about it is for that scheduler's rules to read.
pub trait JobSpec {
    fn key(&self) -> &JobKey;

    /// The size that its file asks for.
    fn size(&self) -> Size;

    /// The same job, asking for so many more instances beside those that run.
    fn adding(&self, instances: u32) -> Self;

    /// The gang that it is a part of, whose parts start together or not at all.
    fn gang(&self) -> Option<&JobKey> {
        None
    }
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

    /// The key or, if it is empty, its job's place in a plan.
    pub fn name_in_plan(&self, number: usize) -> String {
        let key = self.to_string();
        if key.is_empty() {
            format!("jobs[{number}]")
        } else {
            key
        }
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

/// Picks jobs by role, environment and name. A part that is `None` matches any.
#[derive(Clone, Default)]
pub struct JobPattern(pub [Option<String>; 3]);

impl JobPattern {
    pub const EXPECTED: &str = "expected ROLE/ENV/NAME, in which any part may be `*`";
    /// In one question.
    pub const MOST: usize = 200;

    /// Reads `role/environment/name`, in which any part may be `*`.
    pub fn from_path(path: &str) -> Option<Self> {
        let key = JobKey::from_path(path)?;
        Some(Self(
            key.parts()
                .map(|part| (part != "*").then(|| part.to_owned())),
        ))
    }

    pub fn matches(&self, key: &JobKey) -> bool {
        let mut parts = self.0.iter().zip(key.parts());
        parts.all(|(wanted, part)| wanted.as_ref().is_none_or(|wanted| wanted == part))
    }
}

impl fmt::Display for JobPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.each_ref().map(|part| part.as_deref().unwrap_or("*"));
        f.write_str(&parts.join("/"))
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

impl Task {
    /// `tasks` in their order, less one for each of `gone`. Alike tasks on one host are equal.
    pub fn all_but(tasks: &[Self], gone: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut unmatched = foldhash::HashMap::<Self, u32>::default();
        for task in gone {
            *unmatched.entry(task).or_default() += 1;
        }
        let stays = |task: &&Self| match unmatched.get_mut(task) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        };
        tasks.iter().filter(stays).copied().collect()
    }
}
