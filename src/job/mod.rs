//! One [`Job`], whichever form its file has. This module knows nothing of clusters.

mod constraint;
mod draft;
mod file;
mod inspect;
mod misplaced;
mod overrides;
mod ports;
mod rejection;
mod short;
mod thrift;
mod unread;
mod update;

use std::fmt;

pub use constraint::{Constraint, DEDICATED, Test};
pub use file::{INSPECT_HINT, parse_document};
pub use overrides::Overrides;
pub use rejection::Rejection;
pub use update::Strategy;

use crate::resources::{Resource, Resources, Thousandths};
use crate::warning::{Code, Warning};

pub const MAX_INSTANCES: u32 = 1_000_000;
pub const MAX_CONSTRAINTS: usize = 64;
pub const DEFAULT_EXECUTOR: &str = "AuroraExecutor";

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

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub key: JobKey,
    /// The cluster that the file says it is for.
    pub cluster: Option<String>,
    /// The size after the deploy.
    pub instances: Option<u32>,
    /// One instance, without its executor.
    pub resources: Resources,
    /// The cpus as written. Aurora compares this double, so it decides an exact fit.
    pub exact_cpus: f64,
    /// `None` is a Docker task that has no executor, and pays for none.
    pub executor: Option<String>,
    /// `None` leaves the choice to Aurora.
    pub tier: Option<String>,
    /// Aurora's own client chooses a missing tier by `production`. The scheduler takes its default.
    pub production_chooses_tier: bool,
    pub priority: i32,
    pub production: bool,
    pub constraints: Vec<Constraint>,
    pub strategy: Strategy,
    /// Why Aurora would refuse the file, on any cluster.
    pub rejections: Vec<Rejection>,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
}

impl Job {
    pub fn set_cpus(&mut self, cpus: f64) {
        self.exact_cpus = cpus;
        self.resources[Resource::Cpus] = Thousandths::nearest(cpus).0.max(u64::from(cpus > 0.0));
    }

    pub fn is_dedicated(&self) -> bool {
        self.constraints
            .iter()
            .any(|constraint| constraint.name == DEDICATED)
    }

    pub fn has_limits(&self) -> bool {
        self.constraints.iter().any(Constraint::is_limit)
    }

    /// Warns if the file names a cluster, and it is asked of `another`.
    pub fn warn_if_asked_of(&mut self, another: impl FnOnce(&str) -> Option<String>) {
        let Some(own) = &self.cluster else { return };
        if let Some(asked) = another(own) {
            let message =
                format!("The file is for the cluster {own}, and this answer is about {asked}.");
            self.warnings
                .push(Warning::new(Code::OtherCluster, message));
        }
    }
}
