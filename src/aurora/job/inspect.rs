//! The JSON of Aurora's own client: what `aurora job inspect --write-json` prints, and
//! `--read-json` takes.

use super::draft::{Draft, Form, executor_name, read_key, read_size, read_sla};
use super::{DEFAULT_EXECUTOR, Job, Strategy, constraint, ports, unread, update};
use crate::aurora::resources::ResourceType;
use crate::document::{Field, Result, Unit};

pub(super) fn read<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let mut fields = file.fields()?;
    let mut draft = Draft {
        form: Form::Whole,
        ..Draft::default()
    };
    draft.job.key = read_key(&mut fields)?;
    draft.job.cluster = fields.string(&["cluster"])?;
    let instances = fields.read(&["instances"], read_size)?;
    draft.job.instances = instances.or(Some(1));
    draft.has_default_size = instances.is_none();
    draft.read_placement(&mut fields)?;
    fields.read(&["constraints"], constraint::refuse_loosely_spelt_limits)?;
    draft.job.production_chooses_tier = true;
    draft.job.is_service = fields.flag(&["service"])?;
    draft.job.is_cron = fields.get(&["cron_schedule"])?.is_some();
    fields.accept_blank(&["cron_schedule"]);
    draft.job.sla = fields.read(&["sla_policy"], read_sla)?;
    // The client takes a Docker container bare, or under `docker`. A Mesos one has a map for its
    // image.
    draft.job.is_docker = file.entry("container").is_some_and(|container| {
        container.has("docker")
            || container
                .entry("image")
                .is_some_and(|image| image.text().is_ok())
    });

    // Aurora's client gives every job an executor, Docker or not.
    let executor = fields.read(&["executor_config"], executor_name)?.flatten();
    draft.set_executor(executor.or(Some(DEFAULT_EXECUTOR.to_owned())), false);
    let announce = fields.get(&["announce"])?;
    read_task(&fields.require("task")?, announce.as_ref(), &mut draft)?;
    if let Some(config) = fields.get(&["update_config"])? {
        read_update_config(&config, &mut draft)?;
    }

    draft.warn_of_null(&fields, &["instances", "constraints"]);
    fields.ignore(&[
        "contact",
        "container",
        "cron_collision_policy",
        "enable_hooks",
        "health_check_config",
    ]);
    fields.ignore(&[
        "lifecycle",
        "max_task_failures",
        "metadata",
        "partition_policy",
        "task_links",
    ]);
    unread::finish(fields, &mut draft)?;
    Ok(draft)
}

fn read_task<'a>(
    task: &Field<'a>,
    announce: Option<&Field<'a>>,
    draft: &mut Draft<'a>,
) -> Result<()> {
    let mut fields = task.fields()?;
    let processes = fields.items(&["processes"])?;
    read_resources(&fields.require("resources")?, &mut draft.job)?;
    draft.job.resources[ResourceType::Ports] = ports::count(&processes, announce)?;

    if matches!(draft.job.key.name.as_str(), "" | "{{task.name}}") {
        draft.job.key.name = inherited_name(task, &processes).to_owned();
    }

    for order in fields.items(&["constraints"])? {
        if !order.has("order") && !order.scalars().is_empty() {
            return Err(order.invalid(
                "a task's `constraints` order its processes; put this one beside `task`",
            ));
        }
    }
    fields.ignore(&[
        "name",
        "processes",
        "max_failures",
        "max_concurrency",
        "finalization_wait",
        "user",
    ]);
    unread::finish(fields, draft)
}

/// A job with no name has its task's, and a task with none has its first process'.
fn inherited_name<'a>(task: &Field<'a>, processes: &[Field<'a>]) -> &'a str {
    let of_task = task.entry("name");
    let of_first_process = processes.first().and_then(|process| process.entry("name"));
    for candidate in [of_task, of_first_process].into_iter().flatten() {
        if let Ok(name) = candidate.text()
            && name != "{{processes[0].name}}"
        {
            return name;
        }
    }
    ""
}

fn read_resources(resources: &Field<'_>, job: &mut Job) -> Result<()> {
    let mut fields = resources.fields()?;
    job.set_cpus(fields.read(&["cpu"], Field::cpus)?.unwrap_or(0.0));
    for (resource, name) in [(ResourceType::Ram, "ram"), (ResourceType::Disk, "disk")] {
        job.resources[resource] = fields.read(&[name], read_bytes_as_megabytes)?.unwrap_or(0);
    }
    job.resources[ResourceType::Gpus] = fields.read(&["gpu"], Field::count)?.unwrap_or(0).into();
    fields.finish_strictly()
}

fn read_bytes_as_megabytes(size: &Field<'_>) -> Result<u64> {
    let megabytes = size.megabytes(Unit::Bytes)?;
    if megabytes == 0 && size.number().is_ok_and(|bytes| bytes > 0.0) {
        return Err(size.invalid("is in bytes here, and this is less than 1 MB"));
    }
    Ok(megabytes)
}

fn read_update_config<'a>(config: &Field<'a>, draft: &mut Draft<'a>) -> Result<()> {
    let mut fields = config.fields()?;
    let mut size = fields.read(&["batch_size"], Field::count)?.unwrap_or(1);
    let mut waits = fields.flag(&["wait_for_batch_completion"])?;
    let mut variable = None;
    if let Some(strategy) = fields.get(&["update_strategy"])? {
        let mut fields = strategy.fields()?;
        size = fields.read(&["batch_size"], Field::count)?.unwrap_or(1);
        variable = fields.read(&["batch_sizes"], update::read_batches)?;
        // The JSON does not name the strategy, but only a batch has this key, and always prints it.
        waits |= fields.get(&["autopause_after_batch"])?.is_some();
        fields.finish_strictly()?;
    }
    let strategy = variable.unwrap_or(Strategy::of_groups(size, waits));
    update::set_strategy(strategy, draft);

    draft.job.is_sla_aware = fields.flag(&["sla_aware"])?;
    // The file does not say how it is to be deployed, but a service is deployed by an update.
    if draft.job.is_service {
        draft.form = Form::Update;
    }
    fields.ignore(&[
        "max_per_shard_failures",
        "max_total_failures",
        "pulse_interval_secs",
        "restart_threshold",
    ]);
    fields.ignore(&["rollback_on_failure", "watch_secs"]);
    unread::finish(fields, draft)
}
