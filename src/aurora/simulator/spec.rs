//! The file that describes a virtual cluster.

use std::time::Duration;

use crate::aurora::job::Job;
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::Mode;
use crate::aurora::wire::quotas::ByRole;
use crate::document::{Field, Result, read_pools, read_selector};
use crate::model::{Pool, Selector};

const MAX_HOSTS: u32 = 1_000_000;
const MAX_FILLER_TASKS: u32 = 10_000_000;

pub struct Spec {
    pub seed: u64,
    pub pools: Vec<Pool>,
    pub jobs: Vec<Job>,
    /// So many made-up jobs, with about so many tasks in all.
    pub filler: (u32, u32),
    pub maintenance: Vec<(Mode, Selector)>,
    pub quotas: ByRole,
    pub offer_hold_time: Duration,
    /// How long Mesos takes to offer resources again.
    pub offer_gap: Duration,
    /// Of each task config.
    pub executor_data_bytes: usize,
}

impl Spec {
    /// A map, or just the list of pools.
    pub fn read(file: &Field<'_>) -> Result<Self> {
        let empty = crate::document::Value::map(Vec::new());
        let mut fields = if file.is_list() {
            Field::root(&empty)
        } else {
            file.clone()
        }
        .fields()?;
        let pools = if file.is_list() {
            file.items()
        } else {
            fields.items(&["pools", "add"])?
        };
        let quotas = fields
            .read(&["quotas"], Field::entries)?
            .unwrap_or_default();
        let spec = Self {
            seed: fields.read(&["seed"], Field::count)?.unwrap_or(0).into(),
            pools: read_pools(&pools, MAX_HOSTS)?,
            jobs: fields
                .items(&["jobs"])?
                .iter()
                .map(read_job)
                .collect::<Result<_>>()?,
            filler: fields.read(&["filler"], read_filler)?.unwrap_or_default(),
            maintenance: fields
                .read(&["maintenance"], read_maintenance)?
                .unwrap_or_default(),
            quotas: quotas
                .iter()
                .map(|(role, quota)| {
                    Ok((
                        (*role).to_owned(),
                        ResourceBag::from(&quota.cpus_ram_and_disk()?),
                    ))
                })
                .collect::<Result<_>>()?,
            offer_hold_time: fields
                .read(&["offer_hold_time"], Field::positive_duration)?
                .unwrap_or(Duration::from_secs(300)),
            offer_gap: fields
                .read(&["offer_gap"], Field::duration)?
                .unwrap_or(Duration::from_secs(5)),
            executor_data_bytes: fields
                .read(&["executor_data_bytes"], |size| {
                    size.count_within(0..=1 << 24)
                })?
                .unwrap_or(200) as usize,
        };
        fields.finish_strictly()?;
        if spec.pools.is_empty() {
            Err(file.invalid("`pools` is missing"))
        } else {
            Ok(spec)
        }
    }
}

pub fn read_job(field: &Field<'_>) -> Result<Job> {
    let job = Job::read(field)?;
    if job.key.is_complete() {
        Ok(job)
    } else {
        Err(field.invalid("a running job needs a `role`, an `environment` and a `name`"))
    }
}

fn read_filler(filler: &Field<'_>) -> Result<(u32, u32)> {
    let mut fields = filler.fields()?;
    let tasks = fields
        .require("tasks")?
        .count_within(1..=MAX_FILLER_TASKS)?;
    let jobs = fields
        .read(&["jobs"], |jobs| jobs.count_within(1..=tasks))?
        .unwrap_or(tasks.div_ceil(50));
    fields.finish_strictly().map(|()| (jobs, tasks))
}

fn read_maintenance(maintenance: &Field<'_>) -> Result<Vec<(Mode, Selector)>> {
    let (mut fields, mut selectors) = (maintenance.fields()?, Vec::new());
    for mode in Mode::ALL {
        for selector in fields.items(&[mode.name()])? {
            selectors.push((mode, read_selector(&selector)?));
        }
    }
    fields.finish_strictly().map(|()| selectors)
}
