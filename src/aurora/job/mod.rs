//! One [`Job`], whichever form its file has. This module knows nothing of clusters.

mod constraint;
pub mod digest;
mod draft;
mod file;
mod inspect;
mod misplaced;
mod overrides;
mod ports;
mod rejection;
mod short;
mod sla;
mod thrift;
mod unread;
mod update;
mod write;

pub use constraint::{Constraint, DEDICATED, Test};
pub use digest::Digest;
pub use file::{INSPECT_HINT, is_python, parse_document};
pub use overrides::Overrides;
pub use rejection::Rejection;
pub use sla::SlaPolicy;
pub use update::{IdRange, Strategy};

use super::resources::{ResourceBag, ResourceType};
pub use crate::config::DEFAULT_EXECUTOR;
use crate::model::{JobKey, JobSpec, MAX_INSTANCES, Size, Thousandths, Warning};

pub const MAX_CONSTRAINTS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub key: JobKey,
    /// The cluster that the file says it is for.
    pub cluster: Option<String>,
    /// The size after the deploy.
    pub instances: Option<u32>,
    /// With no such size, how many are added to the running ones. One, if it is not said.
    pub added: Option<u32>,
    /// One instance, without its executor.
    pub resources: ResourceBag,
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
    pub is_service: bool,
    pub is_cron: bool,
    pub is_docker: bool,
    pub sla: Option<SlaPolicy>,
    /// Of the rest of its config. `None` if the file does not say enough.
    pub digest: Option<Digest>,
    pub strategy: Strategy,
    /// Whether its update asks the SLA before each stop.
    pub is_sla_aware: bool,
    /// The only instances that its update may touch, if it is a canary.
    pub canary: Vec<IdRange>,
    /// It is the scheduler's own to place, so no question can keep it off SCHEDULED hosts.
    pub is_claim: bool,
    /// Why Aurora would refuse the file, on any cluster.
    pub rejections: Vec<Rejection>,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
}

impl JobSpec for Job {
    fn key(&self) -> &JobKey {
        &self.key
    }

    fn size(&self) -> Size {
        self.instances
            .map_or(Size::Add(self.added.unwrap_or(1)), Size::Total)
    }

    fn adding(&self, instances: u32) -> Self {
        Self {
            instances: None,
            added: Some(instances),
            ..self.clone()
        }
    }
}

impl Job {
    /// Whether a task of the other job needs just the same room, under just the same rules.
    pub fn is_placed_like(&self, other: &Self) -> bool {
        self.resources == other.resources
            && self.exact_cpus == other.exact_cpus
            && self.executor == other.executor
            && self.priority == other.priority
            && self.has_constraints_of(other)
    }

    /// Whether it has just as much of each resource that the other asks for. A short job may leave
    /// some out.
    pub fn has_amounts_of(&self, other: &Self) -> bool {
        other
            .resources
            .present()
            .all(|(resource, amount)| self.resources[resource] == amount)
    }

    /// Aurora holds constraints, and the values of each, in sets.
    pub fn has_constraints_of(&self, other: &Self) -> bool {
        let is_within = |job: &Self, other: &Self| {
            let is_shared =
                |own: &Constraint| other.constraints.iter().any(|other| own.is_same_as(other));
            job.constraints.iter().all(is_shared)
        };
        is_within(self, other) && is_within(other, self)
    }

    pub fn set_size(&mut self, size: Size) {
        (self.instances, self.added) = match size {
            Size::Total(total) => (Some(total), None),
            Size::Add(more) => (None, Some(more)),
        };
    }

    /// Keeps its instances within one value of an attribute.
    pub fn confine(&mut self, attribute: &str, value: &str) {
        let test = Test::Values {
            values: vec![value.into()],
            negated: false,
        };
        self.constraints.push(Constraint {
            name: attribute.into(),
            test,
        });
    }

    pub fn set_cpus(&mut self, cpus: f64) {
        self.exact_cpus = cpus;
        let rounded = Thousandths::nearest(cpus).0;
        // A tiny amount must not round to nothing.
        let least = if cpus > 0.0 { 1 } else { 0 };
        self.resources[ResourceType::Cpus] = rounded.max(least);
    }

    pub fn is_dedicated(&self) -> bool {
        self.constraints
            .iter()
            .any(|constraint| constraint.name == DEDICATED)
    }

    pub fn has_limits(&self) -> bool {
        self.constraints.iter().any(Constraint::is_limit)
    }
}
