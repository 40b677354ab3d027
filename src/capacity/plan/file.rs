//! A plan, as its file gives it.

use itertools::Itertools;

use crate::capacity::Size;
use crate::document::{Error, Field, Result};
use crate::job::{self, DEDICATED, Job, JobKey};
use crate::pool::Pool;
use crate::selector::Selector;
use crate::warning::{Code, Warning};

const KEYS: [&str; 6] = ["add", "drain", "stop", "jobs", "together", "size_with"];
const MAX_JOBS: usize = 200;
const MAX_INSTANCES: u64 = 100_000;
const MAX_CHANGES: usize = 10_000;
const MAX_VIRTUAL_HOSTS: u32 = 50_000;
/// Each attribute that a job asks about costs a column as long as the cluster.
const MAX_VIRTUAL_ATTRIBUTES: usize = 128;
const MAX_VIRTUAL_HOSTS_MB: usize = 32;

pub struct Plan {
    pub(super) add: Vec<Pool>,
    pub(super) drain: Vec<Selector>,
    pub(super) stop: Vec<JobKey>,
    pub jobs: Vec<Job>,
    pub(super) together: Option<String>,
    pub(super) size_with: Option<Pool>,
    pub(super) warnings: Vec<Warning>,
}

impl Plan {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        job::parse_document(bytes, Self::read)
    }

    fn read(file: &Field<'_>) -> Result<Self> {
        let mut fields = file.fields()?;
        let mut list = |name: &'static str, most: usize| {
            let items = fields.items(&[name])?;
            if items.len() > most {
                Err(Error::invalid(
                    name,
                    format!("a plan may list at most {most}"),
                ))
            } else {
                Ok(items)
            }
        };
        let add = Pool::read_all(&list("add", MAX_CHANGES)?, MAX_VIRTUAL_HOSTS)?;
        let drain: Vec<_> = list("drain", MAX_CHANGES)?
            .iter()
            .map(Selector::read)
            .collect::<Result<_>>()?;
        let stop: Vec<_> = list("stop", MAX_CHANGES)?
            .iter()
            .map(read_key)
            .collect::<Result<_>>()?;
        let jobs: Vec<_> = list("jobs", MAX_JOBS)?
            .iter()
            .map(Job::read)
            .collect::<Result<_>>()?;
        let together = fields.string(&["together"])?;
        let size_with = fields.read(&["size_with"], |pool| {
            Pool::read(pool, format!("pool{}", add.len() + 1))
        })?;
        // A template's loop may have nothing to list. But with nothing to place, a plan could only say yes.
        if !(jobs.is_empty() && drain.is_empty()) {
            fields.accept_blank(&["drain", "jobs"]);
        }
        fields.accept_blank(&["add", "stop", "size_with"]);
        let written = KEYS.iter().filter_map(|key| fields.written(key));
        let left_out = |field: Field<'_>| {
            Warning::new(
                Code::EmptyValue,
                format!("`{}` is empty, and was left out.", field.path()),
            )
        };
        let warnings = written.filter(Field::is_empty).map(left_out).collect();
        // Every key of a plan changes the answer, and a job file sent here by mistake must not be an empty plan.
        fields.finish_strictly()?;

        let stop = stop.into_iter().sorted().dedup().collect();
        let mut plan = Self {
            add,
            drain,
            stop,
            jobs,
            together,
            size_with,
            warnings,
        };
        plan.check()?;
        Ok(plan)
    }

    fn check(&mut self) -> Result<()> {
        if self.launches() > MAX_INSTANCES {
            return Err(Error::invalid(
                "jobs",
                format!("a plan may have at most {MAX_INSTANCES} `instances` in all"),
            ));
        }
        let named = self
            .jobs
            .iter()
            .map(|job| &job.key)
            .filter(|key| key.is_complete());
        if let Some(key) = named.chain(&self.stop).duplicates().next() {
            return Err(Error::invalid(
                "jobs",
                format!("{key} is there twice, or under `stop` too; keep one"),
            ));
        }
        let pools = || self.add.iter().chain(&self.size_with);
        if pools().flat_map(Pool::attribute_names).unique().count() > MAX_VIRTUAL_ATTRIBUTES {
            return Err(Error::invalid(
                "add",
                format!(
                    "a plan's hosts may have {MAX_VIRTUAL_ATTRIBUTES} different `attributes` in all"
                ),
            ));
        }
        if self.most_virtual_hosts() < self.virtual_hosts() {
            return Err(Error::invalid(
                "add",
                format!(
                    "the names and attributes of a plan's hosts may take {MAX_VIRTUAL_HOSTS_MB} MB in all"
                ),
            ));
        }
        if self.together.is_some() && self.jobs.is_empty() {
            return Err(Error::invalid(
                "together",
                "there are no `jobs` to keep together",
            ));
        }
        if self.together.as_deref() == Some(DEDICATED) {
            return Err(Error::invalid(
                "together",
                "give each job a `dedicated` constraint instead, which is checked against its role",
            ));
        }
        if let Some(pool) = &self.size_with {
            if self.add.iter().any(|added| added.name == pool.name) {
                return Err(Error::invalid(
                    "size_with.name",
                    "a pool under `add` has the same name",
                ));
            }
            if pool.count > 0 {
                self.warnings.push(Warning::new(
                    Code::CountIgnored,
                    "`size_with.count` was ignored: it is what is asked for.",
                ));
            }
        }
        Ok(())
    }

    /// The cluster that the jobs say they are for, if they agree.
    pub fn cluster(&self) -> Option<&str> {
        self.jobs
            .iter()
            .filter_map(|job| job.cluster.as_deref())
            .all_equal_value()
            .ok()
    }

    pub(super) fn virtual_hosts(&self) -> u32 {
        self.add.iter().map(|pool| pool.count).sum()
    }

    /// Fewer than the usual limit, if their names or attributes are unusually long.
    pub(super) fn most_virtual_hosts(&self) -> u32 {
        let pools = self.add.iter().chain(&self.size_with);
        let largest = pools.map(Pool::bytes_per_host).max().unwrap_or(1);
        MAX_VIRTUAL_HOSTS.min(((MAX_VIRTUAL_HOSTS_MB << 20) / largest) as u32)
    }

    pub(super) fn launches(&self) -> u64 {
        self.jobs.iter().map(|job| Size::of(job).launches()).sum()
    }

    /// The jobs that the plan stops or replaces.
    pub(super) fn leaving(&self) -> impl Iterator<Item = &JobKey> {
        self.jobs
            .iter()
            .filter(|job| Size::of(job).replaces())
            .map(|job| &job.key)
            .chain(&self.stop)
    }

    /// A job's key or, if it has none, its place in the file.
    pub(super) fn job_name(&self, number: usize) -> String {
        Some(self.jobs[number].key.to_string())
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| format!("jobs[{number}]"))
    }
}

fn read_key(key: &Field<'_>) -> Result<JobKey> {
    JobKey::from_path(key.text()?).ok_or_else(|| key.invalid("expected role/environment/name"))
}
