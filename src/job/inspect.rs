//! What `aurora job inspect --write-json` prints.

use foldhash::{HashMap, HashSet};

use super::{Job, JobKey, Strategy, constraint, executor_name, read_instances, slips, update};
use crate::document::{Field, Result, Unit};
use crate::resources::Resource;

pub(super) fn read(file: &Field<'_>) -> Result<Job> {
    let mut fields = file.fields()?;
    let mut job = Job {
        key: JobKey::read(&mut fields)?,
        instances: Some(fields.read(&["instances"], read_instances)?.unwrap_or(1)),
        tier: fields.string(&["tier"])?,
        priority: fields.read(&["priority"], Field::integer)?.unwrap_or(0),
        production: fields.flag(&["production"])?,
        constraints: fields.read(&["constraints"], constraint::read_all)?.unwrap_or_default(),
        ..Job::default()
    };
    // Aurora's client gives every job an executor, Docker or not.
    job.set_executor(fields.read(&["executor_config"], executor_name)?.flatten(), false);
    fields.read(&["update_config"], |config| read_update_config(config, &mut job))?;

    let task = fields.require("task")?;
    read_resources(&task.fields()?.require("resources")?, &mut job)?;
    job.resources[Resource::Ports] = count_ports(&task, fields.get(&["announce"])?)?;
    job.note_missing_resources();

    job.warnings.extend(fields.warn_of_empty(&["instances", "constraints"]));
    fields.ignore(&[
        "cluster",
        "contact",
        "container",
        "cron_collision_policy",
        "cron_schedule",
        "enable_hooks",
        "health_check_config",
        "lifecycle",
        "max_task_failures",
        "metadata",
        "partition_policy",
        "service",
        "sla_policy",
        "task_links",
    ]);
    slips::check(fields, &mut job)?;
    Ok(job)
}

fn read_resources(resources: &Field<'_>, job: &mut Job) -> Result<()> {
    let mut fields = resources.fields()?;
    job.set_cpus(fields.read(&["cpu"], Field::cpus)?.unwrap_or(0.0));
    for (resource, name) in [(Resource::Ram, "ram"), (Resource::Disk, "disk")] {
        let read = |size: &Field<'_>| match size.megabytes(Unit::Bytes)? {
            0 if size.number().is_ok_and(|bytes| bytes > 0.0) => {
                Err(size.invalid("is in bytes here, and this is less than 1 MB"))
            }
            megabytes => Ok(megabytes),
        };
        job.resources[resource] = fields.read(&[name], read)?.unwrap_or(0);
    }
    job.resources[Resource::Gpus] = fields.read(&["gpu"], Field::count)?.unwrap_or(0).into();
    fields.finish_strictly()
}

fn read_update_config(config: &Field<'_>, job: &mut Job) -> Result<()> {
    let mut fields = config.fields()?;
    let mut size = fields.read(&["batch_size"], update::read_size)?.unwrap_or(1);
    let mut waits = fields.flag(&["wait_for_batch_completion"])?;
    let mut sizes = None;
    if let Some(strategy) = fields.get(&["update_strategy"])? {
        let mut fields = strategy.fields()?;
        size = fields.read(&["batch_size"], update::read_size)?.unwrap_or(1);
        sizes = fields.read(&["batch_sizes"], update::read_sizes)?;
        // The JSON does not name the strategy, but only a batch has this key, and always prints it.
        waits |= fields.get(&["autopause_after_batch"])?.is_some();
        fields.finish_strictly()?;
    }
    job.strategy = sizes.unwrap_or(if waits { Strategy::Batches(vec![size]) } else { Strategy::Queue(size) });
    fields.ignore(&[
        "max_per_shard_failures",
        "max_total_failures",
        "pulse_interval_secs",
        "restart_threshold",
        "rollback_on_failure",
        "sla_aware",
        "watch_secs",
    ]);
    slips::check(fields, job)
}

/// One port for each distinct name that the task's references and the portmap's values resolve to.
fn count_ports(task: &Field<'_>, announce: Option<Field<'_>>) -> Result<u64> {
    let mut portmap = match &announce {
        Some(announce) => read_portmap(announce)?,
        None => HashMap::default(),
    };
    let references = task.scalars().into_iter().flat_map(|text| text.split("thermos.ports[").skip(1));
    let mut names: Vec<_> = references.filter_map(|rest| Some(rest.split_once(']')?.0)).collect();
    names.extend(portmap.values());

    let mut ports = HashSet::default();
    for mut name in names {
        let mut aliases = Vec::new();
        while let Some(&target) = portmap.get(name) {
            if aliases.len() > portmap.len() {
                return Err(crate::document::Error::invalid("announce.portmap", format!("`{name}` is its own alias")));
            }
            aliases.push(name);
            name = target;
        }
        // Point every alias at its end, so that a long chain is walked once.
        portmap.extend(aliases.into_iter().map(|alias| (alias, name)));
        if name.parse::<u32>().is_err() {
            ports.insert(name);
        }
    }
    Ok(ports.len() as u64)
}

fn read_portmap<'a>(announce: &Field<'a>) -> Result<HashMap<&'a str, &'a str>> {
    let mut fields = announce.fields()?;
    let primary = fields.read(&["primary_port"], Field::text)?.unwrap_or("http");
    let entries = fields.read(&["portmap"], Field::entries)?;
    fields.ignore(&["zk_path"]);
    fields.finish_strictly()?;
    let Some(entries) = entries else { return Ok(HashMap::from_iter([("aurora", primary)])) };
    let resolve = |target| if target == "{{primary_port}}" { primary } else { target };
    entries.into_iter().map(|(name, target)| Ok((name, resolve(target.text()?)))).collect()
}
