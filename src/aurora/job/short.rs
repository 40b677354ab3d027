//! The australis form, and the short form that extends it.

use serde_json::{Value, json};

use super::draft::{Draft, Form, executor_data, executor_name, read_key, read_size};
use super::{
    DEFAULT_EXECUTOR, Digest, Job, MAX_INSTANCES, constraint, digest, misplaced, unread, update,
    write,
};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::document::{Field, Fields, Result};

const MOST_PORTS_NAMED: u64 = 1_000;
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
    fields.read(&[write::AS_ASKED], |block| {
        write::read_as_asked(block, &mut draft.job)
    })?;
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
    draft.job.is_service = fields.flag(&["service"])?;
    draft.job.is_cron = fields.get(&["cronSchedule"])?.is_some();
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
    draft.job.digest = digest_as_australis_sends(fields, &draft.job);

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
    // It sends no container beside an executor.
    draft.job.is_docker &= executor.is_none();
    draft.set_executor(executor, is_docker.unwrap_or(false));
    Ok(())
}

/// Only for an executor with its data. What australis makes of `thermos` is its own affair.
fn digest_as_australis_sends(fields: &Fields<'_>, job: &Job) -> Option<Digest> {
    let executor_data = executor_data(&fields.written("executor")?)?;
    let written = |name| fields.written(name).filter(|field| !field.is_empty());
    let has_named_ports = PORTS
        .iter()
        .filter_map(|name| written(name))
        .any(|ports| ports.is_list());
    let count = job.resources[ResourceType::Ports];
    if written("thermos").is_some() || has_named_ports || count > MOST_PORTS_NAMED {
        return None;
    }

    let json = |name| {
        written(name)
            .map(|field| field.to_json())
            .unwrap_or_default()
    };
    let uri = |uri: &Value| json!({"value": uri["uri"], "extract": uri["extract"], "cache": uri["cache"]});
    let uris: Value = json("uris")
        .as_array()
        .into_iter()
        .flatten()
        .map(uri)
        .collect();
    let mut labels = Vec::new();
    for (key, value) in written("labels")
        .map_or(Ok(Vec::new()), |labels| labels.entries())
        .ok()?
    {
        labels.push(json!({"key": key, "value": value.verbatim().ok()?}));
    }
    let config = json!({"owner": {"user": job.key.role}, "isService": job.is_service, "maxTaskFailures": json("maxFailures"), "mesosFetcherUris": uris, "metadata": labels});

    let ports: Vec<_> = (0..count)
        .map(|port| format!("org.apache.aurora.port.{port}"))
        .collect();
    let ports: Vec<_> = ports.iter().map(String::as_str).collect();
    let fields = digest::FIELDS.map(|name| config[name].clone());
    Some(Digest::of_config(fields, &ports, Some(executor_data)))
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
