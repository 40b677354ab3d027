//! Aurora's `TaskConfig` and the structs around it, as `/apibeta`, `/state` and gorealis print
//! them.

use foldhash::HashSet;

use super::draft::{self, Draft, Form, HASH_CODE, executor_name, read_size, union_in_state};
use super::{Digest, digest, unread, update};
use crate::aurora::resources::ResourceType;
use crate::document::{Field, Fields, Result, Unit, same_key};
use crate::model::JobKey;

const SIZE: &[&str] = &["instanceCount", "instances"];
/// The choices of the `Resource` union.
const RESOURCES: [(&str, ResourceType); 6] = [
    ("numCpus", ResourceType::Cpus),
    ("ramMb", ResourceType::Ram),
    ("diskMb", ResourceType::Disk),
    ("namedPort", ResourceType::Ports),
    ("numGpus", ResourceType::Gpus),
    ("ipAddr", ResourceType::Ips),
];

/// Keys of the short form, which would be lost in a `TaskConfig`.
const SHORT_FORM_KEYS: [&str; 11] = [
    "cpu",
    "cpus",
    "ram",
    "mem",
    "memory",
    "disk",
    "gpu",
    "ports",
    "role",
    "environment",
    "name",
];

/// A `JobConfiguration`, or a `JobUpdateRequest`, which has `settings` in place of a key.
pub(super) fn read_job<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = file.fields()?;
    let mut draft = read_task(&fields.require("taskConfig")?)?;
    if let Some(outer_key) = fields.get(&["key"])? {
        merge_key(&outer_key, &mut draft.job.key)?;
    }
    draft.job.instances = fields.read(SIZE, read_size)?.or(draft.job.instances);
    if let Some(settings) = fields.get(&["settings", "updateSettings"])? {
        update::read_beside_size(&settings, &mut draft)?;
    }
    if file.has("settings") {
        draft.form = Form::Update;
    }
    draft.job.is_cron = fields.get(&["cronSchedule"])?.is_some();
    fields.accept_blank(&["cronSchedule"]);
    fields.ignore(&["owner", "cronCollisionPolicy", "metadata", HASH_CODE]);
    draft.warn_of_null(&fields, SIZE);
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

/// A `JobConfiguration` has the key twice. Two complete ones must agree, and the outer one replaces
/// a partial one.
fn merge_key(outer: &Field<'_>, task_key: &mut JobKey) -> Result<()> {
    let key = read_key(outer)?;
    if key.is_complete() && task_key.is_complete() && key != *task_key {
        return Err(outer.invalid(format!("is {key}, but `taskConfig.job` is {task_key}")));
    }
    if !task_key.is_complete() && key != JobKey::default() {
        *task_key = key;
    }
    Ok(())
}

/// A `ScheduledTask`, or the `AssignedTask` in one. Only its config matters.
pub(super) fn read_scheduled_task<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = file.fields()?;
    let mut draft = match fields.get(&["assignedTask"])? {
        Some(assigned) => read_scheduled_task(&assigned)?,
        None => read_task(&fields.require("task")?)?,
    };
    draft.job.instances = fields.read(SIZE, read_size)?.or(draft.job.instances);
    fields.ignore(&[
        "status",
        "failureCount",
        "timesPartitioned",
        "taskEvents",
        "ancestorId",
        HASH_CODE,
    ]);
    fields.ignore(&[
        "taskId",
        "slaveId",
        "slaveHost",
        "assignedPorts",
        "instanceId",
    ]);
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

pub(super) fn read_task<'a>(task: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = task.fields()?;
    let mut draft = Draft {
        form: Form::Whole,
        ..Draft::default()
    };
    draft.job.key = fields.read(&["job"], read_key)?.unwrap_or_default();
    // Not part of a TaskConfig, but the obvious way to give one a size.
    draft.job.instances = fields.read(SIZE, read_size)?;
    draft.read_placement(&mut fields)?;
    draft.has_empty_tier = !fields.accept_blank(&["tier"]).is_empty();
    draft.job.is_service = fields.flag(&["isService"])?;
    draft.job.sla = fields.read(&["slaPolicy"], draft::read_sla)?;
    let ports = read_resources(&mut fields, &mut draft)?;
    read_payload(&mut fields, &mut draft)?;
    draft.job.digest = digest_of(task, &ports);
    if let Some(settings) = fields.get(&["updateSettings"])? {
        update::read_beside_size(&settings, &mut draft)?;
    }

    if let Some(name) = SHORT_FORM_KEYS.iter().find(|name| task.has(name)) {
        return Err(task.invalid(format!(
            "`{name}` belongs to the short form, while `job`, `resources` and `executorConfig` make a TaskConfig"
        )));
    }
    fields.ignore(&[
        "owner",
        "maxTaskFailures",
        "mesosFetcherUris",
        "taskLinks",
        "contactEmail",
        "metadata",
    ]);
    fields.ignore(&["partitionPolicy", HASH_CODE]);
    draft.warn_of_null(&fields, SIZE);
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

/// `None` if it has an executor, and not that executor's data.
fn digest_of(task: &Field<'_>, ports: &[&str]) -> Option<Digest> {
    let executor_data = match task
        .entry("executorConfig")
        .filter(|executor| !executor.is_empty())
    {
        Some(executor) => Some(draft::executor_data(&executor)?),
        None => None,
    };
    let fields = digest::FIELDS.map(|name| {
        task.entry(name)
            .map(|field| field.to_json())
            .unwrap_or_default()
    });
    Some(Digest::of_config(fields, ports, executor_data))
}

/// What the task runs: an executor, a Docker container, or both.
fn read_payload<'a>(task: &mut Fields<'a>, draft: &mut Draft<'a>) -> Result<()> {
    // `None` without an `executorConfig`, and `Some(None)` for one that has no name.
    let executor = task.read(&["executorConfig"], executor_name)?;
    let is_docker = task.read(&["container"], |container| draft.read_container(container))?;
    let is_bare_docker = is_docker == Some(true) && executor.is_none();
    draft.has_nameless_executor = executor == Some(None);
    draft.set_executor(executor.flatten(), is_bare_docker);
    Ok(())
}

fn read_key(key: &Field<'_>) -> Result<JobKey> {
    let mut fields = key.fields()?;
    let read = draft::read_key(&mut fields)?;
    // gorealis prints a key that was never set as three empty parts.
    if draft::count_parts(&read) < 2 {
        fields.accept_blank(&JobKey::PART_NAMES);
    }
    fields.ignore(&[HASH_CODE]);
    fields.finish_strictly()?;
    Ok(read)
}

/// A Thrift set: equal entries are one entry, and only ports may have several. Returns their names.
fn read_resources<'a>(task: &mut Fields<'a>, draft: &mut Draft<'a>) -> Result<Vec<&'a str>> {
    let mut ports = HashSet::default();
    let mut amounts = [None; ResourceType::ALL.len()];
    for (resource, field) in read_resource_entries(task)? {
        let amount = match resource {
            ResourceType::Ports => {
                ports.insert(field.text()?);
                continue;
            }
            ResourceType::Cpus => field.cpus()?,
            ResourceType::Ram | ResourceType::Disk => field.megabytes(Unit::Megabytes)? as f64,
            ResourceType::Gpus | ResourceType::Ips => field.count()?.into(),
        };
        let first_amount = *amounts[resource as usize].get_or_insert(amount);
        if amount != first_amount {
            return Err(
                field.invalid("Aurora refuses a task with two different amounts of one resource")
            );
        }
        match resource {
            ResourceType::Cpus => draft.job.set_cpus(amount),
            _ => draft.job.resources[resource] = amount as u64,
        }
    }
    draft.job.resources[ResourceType::Ports] = ports.len() as u64;
    Ok(ports.into_iter().collect())
}

fn read_resource_entries<'a>(task: &mut Fields<'a>) -> Result<Vec<(ResourceType, Field<'a>)>> {
    let mut entries = Vec::new();
    if let Some(resources) = task.get(&["resources"])? {
        if resources.has("cpu") || resources.has("cpus") {
            return Err(resources.invalid(
                "in the short form `cpu`, `ram` and `disk` are at the top; a TaskConfig lists `numCpus` and so on",
            ));
        }
        for union in resources.items() {
            entries.extend(read_resource_union(&union)?);
        }
    }
    // Older releases have fields of their own for these, which count only if there is no such set.
    let older_fields = read_older_fields(task)?;
    if entries.is_empty() {
        return Ok(older_fields);
    }
    Ok(entries)
}

fn read_resource_union<'a>(union: &Field<'a>) -> Result<Vec<(ResourceType, Field<'a>)>> {
    if let Some((choice, value)) = union_in_state(union)? {
        let known = RESOURCES.iter().find(|(name, _)| same_key(choice, name));
        let Some((_, resource)) = known else {
            return Err(union.invalid(format!("`{choice}` is not one of Aurora's resources")));
        };
        return Ok(vec![(*resource, value)]);
    }
    let mut fields = union.fields()?;
    let mut entries = Vec::new();
    for (name, resource) in RESOURCES {
        if let Some(value) = fields.get(&[name])? {
            entries.push((resource, value));
        }
    }
    fields.finish_strictly()?;
    Ok(entries)
}

fn read_older_fields<'a>(task: &mut Fields<'a>) -> Result<Vec<(ResourceType, Field<'a>)>> {
    let mut entries = Vec::new();
    for &(name, resource) in &RESOURCES[..3] {
        if let Some(value) = task.get(&[name])? {
            entries.push((resource, value));
        }
    }
    for port in task.items(&["requestedPorts"])? {
        entries.push((ResourceType::Ports, port));
    }
    Ok(entries)
}
