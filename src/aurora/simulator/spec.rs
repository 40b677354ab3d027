//! The file that describes a virtual cluster.

use std::time::Duration;

use super::filler::Filler;
use crate::aurora::job::Job;
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::Mode;
use crate::aurora::wire::quotas::ByRole;
use crate::document::{Field, Result, Value, read_pools, read_selector};
use crate::model::{Pool, Selector};

const MAX_HOSTS: u32 = 1_000_000;
const MAX_FILLER_TASKS: u32 = 10_000_000;
const MAX_EXECUTOR_DATA_BYTES: u32 = 1 << 24;
const DEFAULT_TASKS_PER_FILLER_JOB: u32 = 50;

pub struct Spec {
    pub seed: u64,
    pub pools: Vec<Pool>,
    pub jobs: Vec<Job>,
    pub filler: Filler,
    /// Updates that have been started, and never get any further.
    pub updates: Vec<Job>,
    /// Arguments for the scheduler's command line.
    pub flags: Vec<String>,
    pub maintenance: Vec<(Mode, Selector)>,
    pub quotas: ByRole,
    pub offer_hold_time: Duration,
    /// How long Mesos takes to offer resources again.
    pub offer_gap: Duration,
    /// Of each task config.
    pub executor_data_bytes: usize,
}

impl Spec {
    /// Flags that refuse nothing, and then the file's own, which win.
    pub fn command_line(&self) -> Vec<String> {
        let permissive = [
            "-allow_gpu_resource=true",
            "-allowed_container_types=MESOS,DOCKER",
            "-require_docker_use_executor=false",
            "-allowed_job_environments=.*",
            "-max_tasks_per_job=2147483647",
        ];
        let hold_time = format!(
            "-min_offer_hold_time={}ms",
            self.offer_hold_time.as_millis()
        );
        let own = self.flags.iter().cloned();
        permissive
            .map(str::to_owned)
            .into_iter()
            .chain([hold_time])
            .chain(own)
            .collect()
    }

    /// A map, or just the list of pools.
    pub fn read(file: &Field<'_>) -> Result<Self> {
        // A bare list is read as a map with no keys, so that every setting takes its default.
        let empty = Value::map(Vec::new());
        let (mut fields, pools) = if file.is_list() {
            (Field::root(&empty).fields()?, file.items())
        } else {
            let mut fields = file.fields()?;
            let pools = fields.items(&["pools", "add"])?;
            (fields, pools)
        };

        let quotas = fields.read(&["quotas"], Field::entries)?;
        let seed = fields.read(&["seed"], Field::count)?;
        let pools = read_pools(&pools, MAX_HOSTS)?;
        let jobs = fields.items(&["jobs"])?;
        let jobs = jobs.iter().map(read_job).collect::<Result<_>>()?;
        let updates = fields.items(&["updates"])?;
        let updates = updates.iter().map(read_job).collect::<Result<_>>()?;
        let flags = fields.items(&["flags"])?;
        let flags = flags
            .iter()
            .map(|flag| flag.text().map(str::to_owned))
            .collect::<Result<_>>()?;
        let filler = fields.read(&["filler"], read_filler)?;
        let maintenance = fields.read(&["maintenance"], read_maintenance)?;
        let quotas = read_quotas(&quotas.unwrap_or_default())?;
        let offer_hold_time = fields.read(&["offer_hold_time"], Field::positive_duration)?;
        let offer_gap = fields.read(&["offer_gap"], Field::duration)?;
        let executor_data_bytes = fields.read(&["executor_data_bytes"], |size| {
            size.count_within(0..=MAX_EXECUTOR_DATA_BYTES)
        })?;
        fields.finish_strictly()?;
        if pools.is_empty() {
            return Err(file.invalid("`pools` is missing"));
        }

        Ok(Self {
            seed: seed.unwrap_or(0).into(),
            pools,
            jobs,
            updates,
            flags,
            filler: filler.unwrap_or_default(),
            maintenance: maintenance.unwrap_or_default(),
            quotas,
            offer_hold_time: offer_hold_time.unwrap_or(Duration::from_secs(300)),
            offer_gap: offer_gap.unwrap_or(Duration::from_secs(5)),
            executor_data_bytes: executor_data_bytes.unwrap_or(200) as usize,
        })
    }
}

pub fn read_job(field: &Field<'_>) -> Result<Job> {
    let job = Job::read(field)?;
    if !job.key.is_complete() {
        return Err(field.invalid("a running job needs a `role`, an `environment` and a `name`"));
    }
    Ok(job)
}

fn read_quotas(entries: &[(&str, Field<'_>)]) -> Result<ByRole> {
    let mut quotas = ByRole::new();
    for (role, quota) in entries {
        let limit = ResourceBag::from(&quota.cpus_ram_and_disk()?);
        quotas.insert((*role).to_owned(), limit);
    }
    Ok(quotas)
}

fn read_filler(filler: &Field<'_>) -> Result<Filler> {
    let mut fields = filler.fields()?;
    let tasks = fields
        .require("tasks")?
        .count_within(1..=MAX_FILLER_TASKS)?;
    let jobs = fields.read(&["jobs"], |jobs| jobs.count_within(1..=tasks))?;
    fields.finish_strictly()?;
    Ok(Filler {
        jobs: jobs.unwrap_or(tasks.div_ceil(DEFAULT_TASKS_PER_FILLER_JOB)),
        tasks,
    })
}

fn read_maintenance(maintenance: &Field<'_>) -> Result<Vec<(Mode, Selector)>> {
    let mut fields = maintenance.fields()?;
    let mut selectors = Vec::new();
    for mode in Mode::ALL {
        for selector in fields.items(&[mode.name()])? {
            selectors.push((mode, read_selector(&selector)?));
        }
    }
    fields.finish_strictly()?;
    Ok(selectors)
}
