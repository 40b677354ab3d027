//! A job while its file is being read, with what only the readers and their checks need to know.

use super::{DEFAULT_EXECUTOR, Digest, Job, MAX_INSTANCES, SlaPolicy, constraint};
use crate::document::{Field, Fields, Result};
use crate::model::{Code, JobKey, Warning};

/// What `/state` prints in every struct.
pub const HASH_CODE: &str = "cachedHashCode";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    /// Only a question, so it may leave out what Aurora needs. An australis job is one of these.
    #[default]
    Short,
    /// A job as it goes to Aurora.
    Whole,
    /// An update as it goes to Aurora.
    Update,
}

#[derive(Default)]
pub struct Draft<'a> {
    pub job: Job,
    pub form: Form,
    /// Whether the size is the default of the form, and not the file's own.
    pub has_default_size: bool,

    /// Whether the file itself gives an executor or a Docker container.
    pub has_payload: bool,
    /// Whether australis would send the file, with an empty tier if it has none.
    pub is_for_australis: bool,
    pub has_empty_tier: bool,
    pub has_nameless_executor: bool,
    pub has_group_size_zero: bool,
    /// The keys that were written with no value. A flag may yet fill them in.
    pub blanks: Vec<(&'a str, Field<'a>)>,
    /// The blocks that no reader looks into, where a wrong indent can hide a key.
    pub unread: Vec<(&'a str, Field<'a>)>,
}

impl<'a> Draft<'a> {
    /// Reads the keys that all forms spell alike.
    pub fn read_placement(&mut self, fields: &mut Fields<'a>) -> Result<()> {
        self.job.tier = fields.string(&["tier"])?;
        self.job.priority = fields.read(&["priority"], Field::integer)?.unwrap_or(0);
        self.job.production = fields.flag(&["production"])?;
        if let Some(constraints) = fields.get(&["constraints"])? {
            self.job.constraints = constraint::read_all(&constraints)?;
        }
        Ok(())
    }

    /// A job pays for the executor that it names, or else for the default one unless it is a bare
    /// Docker task.
    pub fn set_executor(&mut self, named: Option<String>, is_docker: bool) {
        self.has_payload = named.is_some() || is_docker;
        self.job.executor = match named {
            Some(name) => Some(name),
            None if is_docker => None,
            None => Some(DEFAULT_EXECUTOR.to_owned()),
        };
    }

    /// Whether a `container` is a Docker one.
    pub fn read_container(&mut self, container: &Field<'a>) -> Result<bool> {
        if let Some((choice, _)) = union_in_state(container)? {
            self.job.is_docker = choice.eq_ignore_ascii_case("docker");
            return Ok(self.job.is_docker);
        }
        let mut fields = container.fields()?;
        fields.ignore(&["mesos", "docker"]);
        self.unread.extend(fields.ignored());
        fields.finish_strictly()?;
        self.job.is_docker = container.has("docker");
        Ok(self.job.is_docker)
    }

    pub fn warn(&mut self, code: Code, message: impl Into<String>) {
        self.job.warnings.push(Warning::new(code, message));
    }

    /// A program's `null` leaves a value out. Where that value would matter, it is worth a warning.
    pub fn warn_of_null(&mut self, fields: &Fields<'a>, names: &[&str]) {
        for field in names.iter().filter_map(|name| fields.written(name)) {
            if field.is_empty() && !field.is_blank() {
                self.warn_of_empty(&field);
            }
        }
    }

    pub fn warn_of_empty(&mut self, field: &Field<'_>) {
        let message = format!("`{}` is empty, and was left out.", field.path());
        self.warn(Code::EmptyValue, message);
    }
}

pub fn read_key(fields: &mut Fields<'_>) -> Result<JobKey> {
    Ok(JobKey {
        role: fields.string(&["role"])?.unwrap_or_default(),
        environment: fields.string(&["environment"])?.unwrap_or_default(),
        name: fields.string(&["name"])?.unwrap_or_default(),
    })
}

/// How many of a key's three parts are given.
pub fn count_parts(key: &JobKey) -> usize {
    key.parts().iter().filter(|part| !part.is_empty()).count()
}

/// A size as one of Aurora's own forms gives it. Zero is for Aurora to refuse.
pub fn read_size(size: &Field<'_>) -> Result<u32> {
    size.count_within(0..=MAX_INSTANCES)
}

/// The name in an executor's `{name, data}`.
pub fn executor_name(executor: &Field<'_>) -> Result<Option<String>> {
    if !executor.is_map() {
        return Ok(Some(executor.text()?.to_owned()));
    }
    let mut fields = executor.fields()?;
    fields.ignore(&["data", HASH_CODE]);
    let name = fields.string(&["name"])?;
    // Go prints a name that was never set as "".
    fields.accept_blank(&["name"]);
    fields.finish_strictly()?;
    Ok(name)
}

/// The digest of the `data` in an executor's `{name, data}`.
pub fn executor_data(executor: &Field<'_>) -> Option<Digest> {
    let data = executor.entry("data")?.verbatim().ok()?;
    Some(Digest::of_text(data))
}

pub fn read_sla(policy: &Field<'_>) -> Result<SlaPolicy> {
    Ok(SlaPolicy::read(&policy.to_json()))
}

/// `/state` prints a Thrift union as `{"setField": "NUM_CPUS", "value": 0.75}`. Gives those two, if
/// this is one.
pub fn union_in_state<'a>(union: &Field<'a>) -> Result<Option<(&'a str, Field<'a>)>> {
    if !union.has("setField") {
        return Ok(None);
    }
    let mut fields = union.fields()?;
    fields.ignore(&[HASH_CODE]);
    let choice = fields.require("setField")?.text()?;
    let value = fields.require("value")?;
    fields.finish_strictly()?;
    Ok(Some((choice, value)))
}
