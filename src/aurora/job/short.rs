//! The australis form, and the short form that extends it.

use super::draft::{Draft, Form, executor_name, read_key, read_size};
use super::{DEFAULT_EXECUTOR, MAX_INSTANCES, constraint, misplaced, unread, update};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::document::{Field, Fields, Result};

const PORTS: &[&str] = &["port", "ports"];
const GPUS: &[&str] = &["gpu", "gpus"];
const IPS: &[&str] = &["ip", "ips"];
const CONSTRAINTS: &[&str] = &["constraints", "valueConstraints", "limitConstraints"];

pub(super) fn read<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = file.fields()?;
    let mut draft = Draft::default();
    draft.job.instances =
        fields.read(&["instances"], |size| size.count_within(1..=MAX_INSTANCES))?;
    read_job(&mut fields, &mut draft)?;
    if let Some(settings) = fields.get(&["updateSettings"])? {
        update::read_beside_size(&settings, &mut draft)?;
    }
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

/// An update file: the job under `jobConfig`, and its size in `updateSettings`.
pub(super) fn read_update<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = file.fields()?;
    let mut draft = Draft {
        form: Form::Update,
        ..Draft::default()
    };
    let mut config = fields.require("jobConfig")?.fields()?;
    read_job(&mut config, &mut draft)?;
    // In an update, australis has no use for the job's own size.
    config.read(&["instances"], read_size)?;
    config.accept_blank(&["instances"]);

    let settings = fields.require("updateSettings")?;
    draft.job.instances = update::read_settings(&settings, &mut draft)?;
    let is_left_blank = draft.blanks.iter().any(|(key, _)| misplaced::is_size(key));
    if draft.job.instances.is_none() && !is_left_blank {
        return Err(settings
            .invalid("`instanceCount` is missing; an update takes its size from there alone"));
    }
    unread::finish(config, &mut draft)?;
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

/// All but the size and the update settings.
fn read_job<'a>(fields: &mut Fields<'a>, draft: &mut Draft<'a>) -> Result<()> {
    draft.job.key = read_key(fields)?;
    draft.job.cluster = fields.string(&["cluster"])?;
    draft.read_placement(fields)?;
    // australis has no such key, so the file is not meant for it.
    draft.is_for_australis = fields.written("constraints").is_none();
    draft.is_service = fields.flag(&["service"])?;
    draft.is_cron = fields.get(&["cronSchedule"])?.is_some();
    fields.accept_blank(&["cronSchedule"]);

    read_resources(fields, draft)?;
    let constraints = &mut draft.job.constraints;
    for values in fields.items(&["valueConstraints"])? {
        constraints.push(constraint::read_named(&values, constraint::read_values)?);
    }
    for limit in fields.items(&["limitConstraints"])? {
        constraints.push(constraint::read_named(&limit, constraint::read_limit)?);
    }
    read_payload(fields, draft)?;

    let worth_a_warning = [
        &["instances"],
        Fields::CPUS,
        Fields::RAM,
        Fields::DISK,
        PORTS,
        GPUS,
        CONSTRAINTS,
    ];
    draft.warn_of_null(fields, &worth_a_warning.concat());
    fields.ignore(&[
        "uris",
        "labels",
        "maxFailures",
        "cronCollisionPolicy",
        "exec_data_file",
    ]);
    Ok(())
}

fn read_resources(fields: &mut Fields<'_>, draft: &mut Draft<'_>) -> Result<()> {
    let job = &mut draft.job;
    job.resources = ResourceBag::from(&fields.cpus_ram_and_disk()?);
    job.set_cpus(fields.read(Fields::CPUS, Field::cpus)?.unwrap_or(0.0));
    job.resources[ResourceType::Gpus] = fields.read(GPUS, Field::count)?.unwrap_or(0).into();
    job.resources[ResourceType::Ips] = fields.read(IPS, Field::count)?.unwrap_or(0).into();
    job.resources[ResourceType::Ports] = fields.read(PORTS, count_ports)?.unwrap_or(0);
    Ok(())
}

/// australis takes the first of thermos, executor and container that is there.
fn read_payload<'a>(fields: &mut Fields<'a>, draft: &mut Draft<'a>) -> Result<()> {
    let has_processes = !fields.items(&["thermos"])?.is_empty();
    fields.ignore(&["thermos"]);
    let named = fields.read(&["executor"], executor_name)?.flatten();
    // In gorealis' JSON jobs, `thermos` with a file of executor data stands for the default
    // executor.
    let names_thermos =
        named.as_deref() == Some("thermos") && fields.written("exec_data_file").is_some();
    let executor = if has_processes || names_thermos {
        Some(DEFAULT_EXECUTOR.to_owned())
    } else {
        named
    };
    let is_docker = fields.read(&["container"], |container| draft.read_container(container))?;
    draft.set_executor(executor, is_docker.unwrap_or(false));
    Ok(())
}

/// A count, or a list of names.
fn count_ports(ports: &Field<'_>) -> Result<u64> {
    if !ports.is_list() {
        return ports.count().map(u64::from);
    }
    let names: foldhash::HashSet<_> = ports
        .items()
        .iter()
        .map(Field::text)
        .collect::<Result<_>>()?;
    Ok(names.len() as u64)
}
