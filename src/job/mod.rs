//! One [`Job`], whichever form its file has. This module knows nothing of clusters.

mod constraint;
mod inspect;
mod short;
mod slips;
mod thrift;
mod update;

use std::fmt;

pub use constraint::{Constraint, DEDICATED, Test};
pub use update::Strategy;

use crate::document::{self, Field, Result};
use crate::resources::{Resource, Resources, Thousandths};
use crate::warning::Warning;

pub const MAX_INSTANCES: u32 = 1_000_000;
pub const MAX_CONSTRAINTS: usize = 64;
pub const DEFAULT_EXECUTOR: &str = "AuroraExecutor";
const MAX_KEY_PART: usize = 255;

/// Role, environment and name. A question may leave any of them empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey {
    pub role: String,
    pub environment: String,
    pub name: String,
}

impl JobKey {
    pub fn parts(&self) -> [&str; 3] {
        [&self.role, &self.environment, &self.name]
    }

    pub fn is_complete(&self) -> bool {
        self.parts().iter().all(|part| !part.is_empty())
    }

    /// Reads `role/environment/name`.
    pub fn from_path(path: &str) -> Option<Self> {
        let mut parts = path.split('/').map(str::to_owned);
        let key = Self { role: parts.next()?, environment: parts.next()?, name: parts.next()? };
        (key.is_complete() && parts.next().is_none()).then_some(key)
    }

    fn read(fields: &mut document::Fields<'_>) -> Result<Self> {
        let within_limit = |part: &Field<'_>| match part.text()? {
            text if text.len() > MAX_KEY_PART => Err(part.invalid(format!("Aurora allows {MAX_KEY_PART} characters"))),
            text => Ok(text.to_owned()),
        };
        let mut part = |name| Ok(fields.read(&[name], within_limit)?.unwrap_or_default());
        Ok(Self { role: part("role")?, environment: part("environment")?, name: part("name")? })
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given: Vec<_> = self.parts().into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&given.join("/"))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub key: JobKey,
    /// The size after the deploy.
    pub instances: Option<u32>,
    /// One instance, without its executor.
    pub resources: Resources,
    /// The cpus as written. Aurora compares this double, so it decides an exact fit.
    pub exact_cpus: f64,
    /// `None` is a Docker task that has no executor, and pays for none.
    pub executor: Option<String>,
    /// `None` is the cluster's default tier.
    pub tier: Option<String>,
    pub priority: i32,
    pub production: bool,
    pub constraints: Vec<Constraint>,
    pub strategy: Strategy,
    /// What a file in one of Aurora's own forms lacks for Aurora to accept it.
    pub lacks: Vec<&'static str>,
    /// What the reader had to say about the file.
    pub warnings: Vec<Warning>,
}

impl Job {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::read(&Field::root(&document::parse(bytes)?))
    }

    /// Reads any form, told apart by its shape.
    pub fn read(file: &Field<'_>) -> Result<Self> {
        let has_any = |names: &[&str]| names.iter().any(|name| file.has(name));
        let job = if file.has("jobConfig") {
            short::read_update(file)?
        } else if file.has("taskConfig") {
            thrift::read_job(file)?
        } else if file.has("task") {
            inspect::read(file)?
        } else if has_any(&["resources", "executorConfig", "job"]) {
            thrift::read_task(file)?
        } else if has_any(&["jobs", "drain", "size_with"]) {
            return Err(file.invalid("this is a plan, not a job; send it to `headroom plan` or /v1/plan"));
        } else {
            short::read(file)?
        };
        if job.resources.is_zero() {
            return Err(file.invalid("the job asks for nothing: give it `cpu`, `ram`, `disk` or another resource"));
        }
        if job.constraints.len() > MAX_CONSTRAINTS {
            return Err(file.invalid(format!("a job may have at most {MAX_CONSTRAINTS} `constraints`")));
        }
        constraint::check_dedicated(&job).map_err(|problem| file.invalid(problem))?;
        Ok(job)
    }

    pub fn set_cpus(&mut self, cpus: f64) {
        self.exact_cpus = cpus;
        self.resources[Resource::Cpus] = Thousandths::nearest(cpus).0.max(u64::from(cpus > 0.0));
    }

    pub fn is_dedicated(&self) -> bool {
        self.constraints.iter().any(|constraint| constraint.name == DEDICATED)
    }

    pub fn has_limits(&self) -> bool {
        self.constraints.iter().any(|constraint| matches!(constraint.test, Test::Limit(_)))
    }

    /// A job pays for the executor that it names, or else for the default one unless it is a bare Docker task.
    fn set_executor(&mut self, named: Option<String>, docker: bool) {
        self.executor = named.or_else(|| (!docker).then(|| DEFAULT_EXECUTOR.to_owned()));
    }

    fn note_missing_resources(&mut self) {
        let required = [(Resource::Cpus, "cpu"), (Resource::Ram, "ram"), (Resource::Disk, "disk")];
        let missing = required.into_iter().filter(|&(resource, _)| self.resources[resource] == 0);
        self.lacks.extend(missing.map(|(_, name)| name));
    }
}

fn read_instances(field: &Field<'_>) -> Result<u32> {
    field.count_within(1..=MAX_INSTANCES)
}

/// Whether a `container` is a Docker one.
fn is_docker(container: &Field<'_>) -> Result<bool> {
    let mut fields = container.fields()?;
    fields.ignore(&["mesos"]);
    let docker = fields.get(&["docker"])?.is_some();
    fields.finish_strictly()?;
    Ok(docker)
}

/// The name in an executor's `{name, data}`.
fn executor_name(executor: &Field<'_>) -> Result<Option<String>> {
    if !executor.is_map() {
        return Ok(Some(executor.text()?.to_owned()));
    }
    let mut fields = executor.fields()?;
    fields.ignore(&["data"]);
    let name = fields.string(&["name"])?;
    fields.finish_strictly()?;
    Ok(name)
}
