//! Aurora's `TaskConfig` and `JobConfiguration`, as `/apibeta` and gorealis print them.

use foldhash::HashSet;

use super::{Job, JobKey, MAX_INSTANCES, constraint, executor_name, is_docker, slips, update};
use crate::document::{Field, Result, Unit};
use crate::resources::Resource;

const SIZE: &[&str] = &["instanceCount", "instances"];

/// A `JobConfiguration`, or a `JobUpdateRequest`, which has `settings` in place of a key.
pub(super) fn read_job(file: &Field<'_>) -> Result<Job> {
    let mut fields = file.fields()?;
    let mut job = read_task(&fields.require("taskConfig")?)?;
    if let Some(field) = fields.get(&["key"])? {
        let key = read_key(&field)?;
        if key.is_complete() && job.key.is_complete() && key != job.key {
            return Err(field.invalid(format!("is {key}, but `taskConfig.job` is {}", job.key)));
        }
        if !job.key.is_complete() && key != JobKey::default() {
            job.key = key;
        }
    }
    // gorealis prints a count that was never set as zero.
    let instances = fields.read(SIZE, |count| count.count_within(0..=MAX_INSTANCES))?;
    job.instances = instances.filter(|&count| count > 0).or(job.instances);
    fields.read(&["settings", "updateSettings"], |settings| update::read_beside_size(settings, &mut job))?;
    fields.ignore(&["owner", "cronSchedule", "cronCollisionPolicy", "metadata"]);
    job.warnings.extend(fields.warn_of_empty(SIZE));
    slips::check(fields, &mut job)?;
    Ok(job)
}

pub(super) fn read_task(task: &Field<'_>) -> Result<Job> {
    let mut fields = task.fields()?;
    let mut job = Job {
        key: fields.read(&["job"], read_key)?.unwrap_or_default(),
        // Not part of a TaskConfig, but the obvious way to give one a size.
        instances: fields.read(SIZE, super::read_instances)?,
        tier: fields.string(&["tier"])?,
        priority: fields.read(&["priority"], Field::integer)?.unwrap_or(0),
        production: fields.flag(&["production"])?,
        constraints: fields.read(&["constraints"], constraint::read_all)?.unwrap_or_default(),
        ..Job::default()
    };
    fields.read(&["resources"], |resources| read_resources(resources, &mut job))?;
    job.note_missing_resources();

    let executor = fields.read(&["executorConfig"], executor_name)?;
    let bare_docker = fields.read(&["container"], is_docker)?.unwrap_or(false) && executor.is_none();
    match &executor {
        None if !bare_docker => job.lacks.push("executor or Docker container"),
        Some(None) => job.lacks.push("name in its `executorConfig`"),
        _ => {}
    }
    job.set_executor(executor.flatten(), bare_docker);
    fields.read(&["updateSettings"], |settings| update::read_beside_size(settings, &mut job))?;

    for name in ["cpu", "cpus", "ram", "mem", "memory", "disk", "gpu", "ports", "role", "environment", "name"] {
        if task.has(name) {
            return Err(task.invalid(format!(
                "`{name}` belongs to the short form, while `job`, `resources` and `executorConfig` make a TaskConfig"
            )));
        }
    }
    fields.ignore(&[
        "owner",
        "isService",
        "maxTaskFailures",
        "mesosFetcherUris",
        "taskLinks",
        "contactEmail",
        "metadata",
        "partitionPolicy",
        "slaPolicy",
    ]);
    job.warnings.extend(fields.warn_of_empty(SIZE));
    slips::check(fields, &mut job)?;
    Ok(job)
}

fn read_key(key: &Field<'_>) -> Result<JobKey> {
    let mut fields = key.fields()?;
    let read = JobKey::read(&mut fields)?;
    fields.finish_strictly().map(|()| read)
}

/// A Thrift set: equal entries are one entry, and only ports may have several.
fn read_resources(resources: &Field<'_>, job: &mut Job) -> Result<()> {
    if resources.has("cpu") || resources.has("cpus") {
        return Err(resources.invalid(
            "in the short form `cpu`, `ram` and `disk` are at the top; a TaskConfig lists `numCpus` and so on",
        ));
    }
    let (mut cpus, mut amounts, mut ports) = (None, [None; 4], HashSet::default());
    let names = ["ramMb", "diskMb", "numGpus", "ipAddr"];
    let kinds = [Resource::Ram, Resource::Disk, Resource::Gpus, Resource::Ips];
    for entry in resources.items() {
        let mut fields = entry.fields()?;
        fields.read(&["numCpus"], |field| set_once(&mut cpus, field.cpus()?, field))?;
        for ((name, kind), slot) in names.into_iter().zip(kinds).zip(&mut amounts) {
            fields.read(&[name], |field| {
                let is_size = matches!(kind, Resource::Ram | Resource::Disk);
                set_once(slot, if is_size { field.megabytes(Unit::Megabytes)? } else { field.count()?.into() }, field)
            })?;
        }
        ports.extend(fields.read(&["namedPort"], Field::text)?);
        fields.finish_strictly()?;
    }
    job.set_cpus(cpus.unwrap_or(0.0));
    for (kind, amount) in kinds.into_iter().zip(amounts) {
        job.resources[kind] = amount.unwrap_or(0);
    }
    job.resources[Resource::Ports] = ports.len() as u64;
    Ok(())
}

fn set_once<T: PartialEq + Copy>(slot: &mut Option<T>, amount: T, field: &Field<'_>) -> Result<()> {
    if *slot.get_or_insert(amount) == amount {
        Ok(())
    } else {
        Err(field.invalid("Aurora refuses a task with two different amounts of one resource"))
    }
}
