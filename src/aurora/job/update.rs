//! Update strategies: how many instances an update replaces at a time.

use serde::{Deserialize, Serialize};

use super::draft::{Draft, HASH_CODE, read_size};
use super::unread;
use crate::document::{Field, Fields, Result};
use crate::model::text::counted;
use crate::model::{Code, Progress, Step};

const MOST_RANGES: usize = 1_000;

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
    /// A cron job is never updated in place: its next run launches afresh, once the last one has
    /// gone.
    pub const ALL_AT_ONCE: Self = Self::Queue(u32::MAX);

    pub fn of_groups(size: u32, waits_for_each: bool) -> Self {
        if waits_for_each {
            Self::Batches(vec![size])
        } else {
            Self::Queue(size)
        }
    }

    /// Aurora first creates the new instances, then replaces the existing ones, and last removes
    /// the surplus. Each of those is one move, and the strategy says how many it may make now.
    ///
    /// With 2 to create and 3 to replace, a step of 3 moves stops 1 and starts 3.
    pub fn next_step(&self, progress: Progress, most_moves: u32) -> Option<Step> {
        let allowed = match self {
            Self::Queue(size) => size.saturating_sub(progress.pending),
            Self::Batches(sizes) => left_of_batch(sizes, progress)?,
        };
        let moves = allowed.min(most_moves).min(progress.moves_left());
        let to_create = progress.to_start - progress.to_replace;
        let step = Step {
            stop: moves.saturating_sub(to_create),
            start: moves.min(progress.to_start),
        };
        (moves > 0).then_some(step)
    }

    /// The most moves that are ever under way at once.
    pub fn width(&self) -> u32 {
        match self {
            Self::Queue(size) => *size,
            Self::Batches(sizes) => sizes.iter().copied().max().unwrap_or(1),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Queue(size) => format!("a queue of {size}"),
            Self::Batches(sizes) if sizes.len() > 1 => counted(sizes.len() as u64, "batch size"),
            Self::Batches(sizes) => format!("batches of {}", sizes.first().unwrap_or(&1)),
        }
    }
}

/// The moves of the batch that is under way or, once all its instances have a place, of the next.
fn left_of_batch(sizes: &[u32], progress: Progress) -> Option<u32> {
    let (&repeating, first) = sizes.split_last()?;
    let mut done = progress.moves_done;
    let mut size = repeating;
    for &earlier in first {
        if done < earlier {
            size = earlier;
            break;
        }
        done -= earlier;
    }
    let into_batch = done.checked_rem(size)?;
    (into_batch > 0 || progress.pending == 0).then_some(size - into_batch)
}

/// Instance ids from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IdRange {
    pub first: u32,
    pub last: u32,
}

impl IdRange {
    pub fn any_has(ranges: &[Self], id: u32) -> bool {
        ranges
            .iter()
            .any(|range| (range.first..=range.last).contains(&id))
    }
}

fn read_range(range: &Field<'_>) -> Result<IdRange> {
    let mut fields = range.fields()?;
    // Go takes a number that is left out for zero.
    let first = fields.read(&["first"], Field::count)?.unwrap_or(0);
    let last = fields.read(&["last"], Field::count)?.unwrap_or(0);
    fields.ignore(&[HASH_CODE]);
    fields.finish_strictly()?;
    if first > last {
        return Err(range.invalid("its `first` comes after its `last`"));
    }
    Ok(IdRange { first, last })
}

pub(super) fn set_strategy(strategy: Strategy, draft: &mut Draft<'_>) {
    draft.has_group_size_zero = match &strategy {
        Strategy::Queue(size) => *size == 0,
        Strategy::Batches(sizes) => sizes.is_empty() || sizes.contains(&0),
    };
    draft.job.strategy = if draft.has_group_size_zero {
        Strategy::default()
    } else {
        strategy
    };
}

pub(super) fn read_batches(sizes: &Field<'_>) -> Result<Strategy> {
    let sizes: Result<Vec<u32>> = sizes.items().iter().map(Field::count).collect();
    Ok(Strategy::Batches(sizes?))
}

/// Reads australis' `updateSettings`, or Thrift's `JobUpdateSettings`. Returns the `instanceCount`,
/// if there is one.
pub(super) fn read_settings<'a>(
    settings: &Field<'a>,
    draft: &mut Draft<'a>,
) -> Result<Option<u32>> {
    let mut fields = settings.fields()?;
    let group_size = fields.read(&["updateGroupSize"], Field::count)?;
    let waits = fields.flag(&["waitForBatchCompletion"])?;
    let fallback = Strategy::of_groups(group_size.unwrap_or(1), waits);
    let chosen = match fields.get(&["strategy", "updateStrategy"])? {
        Some(strategy) => read_strategy(&strategy, draft)?,
        None => None,
    };
    set_strategy(chosen.unwrap_or(fallback), draft);

    let only_instances = fields.items(&["instanceRanges", "updateOnlyTheseInstances"])?;
    if only_instances.len() > MOST_RANGES {
        return Err(settings.invalid(format!("a canary may have at most {MOST_RANGES} ranges")));
    }
    draft.job.canary = only_instances
        .iter()
        .map(read_range)
        .collect::<Result<_>>()?;
    draft.job.is_sla_aware = fields.flag(&["slaAware"])?;
    let instances = fields.read(&["instanceCount"], read_size)?;
    fields.ignore(&[
        "maxPerInstanceFailures",
        "maxFailedInstances",
        "minTimeInRunning",
        "minWaitInInstanceRunningMs",
    ]);
    fields.ignore(&[
        "rollbackOnFailure",
        "pulseTimeout",
        "blockIfNoPulsesAfterMs",
        "blockIfNoPulseAfter",
    ]);
    unread::finish(fields, draft)?;
    Ok(instances)
}

/// [`read_settings`], for a job that may have a size of its own.
pub(super) fn read_beside_size<'a>(settings: &Field<'a>, draft: &mut Draft<'a>) -> Result<()> {
    let Some(count) = read_settings(settings, draft)? else {
        return Ok(());
    };
    let own_size = *draft.job.instances.get_or_insert(count);
    if own_size != count {
        return Err(settings.invalid("its `instanceCount` and the job's own size differ; keep one"));
    }
    Ok(())
}

fn read_strategy(strategy: &Field<'_>, draft: &mut Draft<'_>) -> Result<Option<Strategy>> {
    let mut choices = strategy.fields()?;
    let queue = read_choice(
        &mut choices,
        &["queue", "queueStrategy"],
        "groupSize",
        |size| size.count().map(Strategy::Queue),
    )?;
    let batch = read_choice(
        &mut choices,
        &["batch", "batchStrategy"],
        "groupSize",
        read_batches,
    )?;
    let variable = read_choice(
        &mut choices,
        &["variableBatch", "varBatchStrategy"],
        "groupSizes",
        read_batches,
    )?;
    let mut given = [queue, batch, variable].into_iter().flatten();
    let chosen = given.next();
    if given.next().is_some() {
        return Err(strategy.invalid("give only one of `queue`, `batch` and `variableBatch`"));
    }

    // australis' own examples name a strategy in this way, but it does not read the name.
    if strategy.has("name") && chosen.is_none() {
        choices.ignore(&["name", "groupSize", "groupSizes", "autoPause"]);
        let message = format!(
            "australis ignores `name` and `groupSize` under `{}`, so this was checked as a queue of 1. \
             Write, for example, `batch: {{groupSize: 2}}`.",
            strategy.path()
        );
        draft.warn(Code::IgnoredStrategy, message);
    }
    choices.finish_strictly()?;
    Ok(chosen)
}

fn read_choice(
    choices: &mut Fields<'_>,
    names: &[&'static str],
    size_key: &'static str,
    read_size: impl FnOnce(&Field<'_>) -> Result<Strategy>,
) -> Result<Option<Strategy>> {
    let Some(choice) = choices.get(names)? else {
        return Ok(None);
    };
    let mut fields = choice.fields()?;
    fields.ignore(&["autoPause", "autopauseAfterBatch"]);
    let strategy = read_size(&fields.require(size_key)?)?;
    fields.finish_strictly()?;
    Ok(Some(strategy))
}
