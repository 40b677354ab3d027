//! The australis form, and the short form that extends it.

use super::{DEFAULT_EXECUTOR, Job, JobKey, constraint, executor_name, is_docker, read_instances, slips, update};
use crate::document::{Field, Fields, Result};
use crate::resources::Resource;

pub(super) fn read(file: &Field<'_>) -> Result<Job> {
    read_sized_by(file, read_instances)
}

/// An update file: the job under `jobConfig`, and its size in `updateSettings`.
pub(super) fn read_update(file: &Field<'_>) -> Result<Job> {
    let mut fields = file.fields()?;
    let mut job = read_sized_by(&fields.require("jobConfig")?, Field::count)?;
    let settings = fields.require("updateSettings")?;
    job.instances = update::read_settings(&settings, &mut job)?;
    if job.instances.is_none() {
        return Err(settings.invalid("`instanceCount` is missing; an update takes its size from there alone"));
    }
    slips::check(fields, &mut job)?;
    Ok(job)
}

fn read_sized_by<'a>(file: &Field<'a>, read_size: fn(&Field<'a>) -> Result<u32>) -> Result<Job> {
    let mut fields = file.fields()?;
    let mut job = Job {
        key: JobKey::read(&mut fields)?,
        instances: fields.read(&["instances"], read_size)?,
        tier: fields.string(&["tier"])?,
        priority: fields.read(&["priority"], Field::integer)?.unwrap_or(0),
        production: fields.flag(&["production"])?,
        constraints: fields.read(&["constraints"], constraint::read_all)?.unwrap_or_default(),
        resources: fields.cpus_ram_and_disk()?,
        ..Job::default()
    };

    job.set_cpus(fields.read(Fields::CPUS, Field::cpus)?.unwrap_or(0.0));
    for (resource, names) in [(Resource::Gpus, ["gpu", "gpus"]), (Resource::Ips, ["ip", "ips"])] {
        job.resources[resource] = fields.read(&names, Field::count)?.unwrap_or(0).into();
    }
    job.resources[Resource::Ports] = fields.read(&["port", "ports"], count_ports)?.unwrap_or(0);

    for values in fields.items(&["valueConstraints"])? {
        job.constraints.push(constraint::read_named(&values, constraint::read_values)?);
    }
    for limit in fields.items(&["limitConstraints"])? {
        job.constraints.push(constraint::read_named(&limit, constraint::read_limit)?);
    }

    // australis takes the first of thermos, executor and container that is there.
    let thermos = (!fields.items(&["thermos"])?.is_empty()).then(|| DEFAULT_EXECUTOR.to_owned());
    let executor = fields.read(&["executor"], executor_name)?.flatten();
    job.set_executor(thermos.or(executor), fields.read(&["container"], is_docker)?.unwrap_or(false));

    fields.read(&["updateSettings"], |settings| update::read_beside_size(settings, &mut job))?;

    let amounts = [Fields::CPUS, Fields::RAM, &["disk", "port", "ports", "gpu", "gpus"]].concat();
    let others = ["instances", "constraints", "valueConstraints", "limitConstraints"];
    job.warnings.extend(fields.warn_of_empty(&[&amounts[..], &others].concat()));
    fields.ignore(&["uris", "labels", "service", "maxFailures", "cronSchedule", "cronCollisionPolicy"]);
    slips::check(fields, &mut job)?;
    Ok(job)
}

/// A count, or a list of names.
fn count_ports(ports: &Field<'_>) -> Result<u64> {
    if !ports.is_list() {
        return ports.count().map(u64::from);
    }
    let names: foldhash::HashSet<_> = ports.items().iter().map(Field::text).collect::<Result<_>>()?;
    Ok(names.len() as u64)
}
