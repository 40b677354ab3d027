//! How an update paces itself.

use super::{Job, slips};
use crate::document::{Field, Fields, Result};
use crate::warning::Warning;
use crate::words::counted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Starts the next instance as soon as fewer than this many are under way.
    Queue(u32),
    /// Waits for each group to finish. The last size repeats.
    Batches(Vec<u32>),
}

impl Default for Strategy {
    fn default() -> Self {
        Self::Queue(1)
    }
}

impl Strategy {
    pub fn describe(&self) -> String {
        match self {
            Self::Queue(size) => format!("a queue of {size}"),
            Self::Batches(sizes) if sizes.len() > 1 => counted(sizes.len() as u64, "batch size"),
            Self::Batches(sizes) => format!("batches of {}", sizes.first().unwrap_or(&1)),
        }
    }
}

pub(super) fn read_size(size: &Field<'_>) -> Result<u32> {
    size.count_within(1..=i32::MAX as u32)
}

pub(super) fn read_sizes(sizes: &Field<'_>) -> Result<Strategy> {
    let read: Vec<_> = sizes.items().iter().map(read_size).collect::<Result<_>>()?;
    if read.is_empty() { Err(sizes.invalid("needs at least one size")) } else { Ok(Strategy::Batches(read)) }
}

/// Reads australis' `updateSettings`, or Thrift's `JobUpdateSettings`. Returns the `instanceCount`, if there is one.
pub(super) fn read_settings(settings: &Field<'_>, job: &mut Job) -> Result<Option<u32>> {
    let mut fields = settings.fields()?;
    let group_size = fields.read(&["updateGroupSize"], Field::count)?.unwrap_or(1).max(1);
    let waits = fields.flag(&["waitForBatchCompletion"])?;
    job.strategy = match fields.read(&["strategy", "updateStrategy"], read_strategy)?.flatten() {
        Some(strategy) => strategy,
        None if waits => Strategy::Batches(vec![group_size]),
        None => Strategy::Queue(group_size),
    };
    if !fields.items(&["instanceRanges", "updateOnlyTheseInstances"])?.is_empty() {
        let message = "This update covers only some instances. It was checked as a deploy of the whole job.";
        job.warnings.push(Warning::new("canary", message));
    }
    let instances = fields.read(&["instanceCount"], super::read_instances)?;
    fields.ignore(&[
        "maxPerInstanceFailures",
        "maxFailedInstances",
        "minTimeInRunning",
        "minWaitInInstanceRunningMs",
        "rollbackOnFailure",
        "pulseTimeout",
        "blockIfNoPulsesAfterMs",
        "slaAware",
    ]);
    slips::check(fields, job)?;
    Ok(instances)
}

/// [`read_settings`], for a job that may have a size of its own.
pub(super) fn read_beside_size(settings: &Field<'_>, job: &mut Job) -> Result<()> {
    match read_settings(settings, job)? {
        Some(count) if *job.instances.get_or_insert(count) != count => {
            Err(settings.invalid("its `instanceCount` and the job's own size differ; keep one"))
        }
        _ => Ok(()),
    }
}

fn read_strategy(strategy: &Field<'_>) -> Result<Option<Strategy>> {
    let mut choices = strategy.fields()?;
    let mut read = |names: &[&'static str], read: fn(&mut Fields<'_>) -> Result<Strategy>| {
        choices.read(names, |choice| {
            let mut fields = choice.fields()?;
            fields.ignore(&["autoPause", "autopauseAfterBatch"]);
            let strategy = read(&mut fields)?;
            fields.finish_strictly().map(|()| strategy)
        })
    };
    let given = [
        read(&["queue", "queueStrategy"], |queue| read_size(&queue.require("groupSize")?).map(Strategy::Queue))?,
        read(&["batch", "batchStrategy"], |batch| read_sizes(&batch.require("groupSize")?))?,
        read(&["variableBatch", "varBatchStrategy"], |batches| read_sizes(&batches.require("groupSizes")?))?,
    ];
    choices.finish_strictly()?;
    let mut given = given.into_iter().flatten();
    match (given.next(), given.next()) {
        (only, None) => Ok(only),
        (_, Some(_)) => Err(strategy.invalid("give only one of `queue`, `batch` and `variableBatch`")),
    }
}
