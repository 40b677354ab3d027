//! The `[watches.NAME]` tables.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::ClusterSettings;
use super::tables::Table;
use crate::document::{Field, Result, Value};
use crate::model::{Bounds, Indicator};

#[derive(Clone, PartialEq)]
pub struct WatchSettings {
    pub name: String,
    /// It is for the cluster's scheduler to read.
    pub job: WatchedJob,
    /// The key that gave the job, to name in an error.
    pub job_key: String,
    pub bounds: Vec<Bounds>,
}

#[derive(Clone, PartialEq)]
pub enum WatchedJob {
    Inline(Value),
    File(PathBuf),
}

/// Gives each watch to its `cluster`, or to all of them.
pub(super) fn attach(
    tables: &[Table<'_>],
    clusters: &mut [ClusterSettings],
    folder: &Path,
) -> Result<()> {
    for (name, table) in tables.iter().sorted_by_key(|(name, _)| *name) {
        let (watch, only) = read(name, table, folder)?;
        let only_name = only.as_ref().map(Field::text).transpose()?;
        let is_chosen =
            |cluster: &ClusterSettings| only_name.is_none_or(|name| cluster.is_called(name));
        if let Some(only) = only.filter(|_| !clusters.iter().any(is_chosen)) {
            return Err(only.invalid("there is no cluster of that name"));
        }
        for cluster in clusters.iter_mut().filter(|cluster| is_chosen(cluster)) {
            cluster.watches.push(watch.clone());
        }
    }
    Ok(())
}

/// A watch, and its `cluster`.
fn read<'a>(
    name: &str,
    table: &Field<'a>,
    folder: &Path,
) -> Result<(WatchSettings, Option<Field<'a>>)> {
    let mut fields = table.fields()?;
    let job_field = fields.get(&["job", "job_file"])?;
    let cluster = fields.get(&["cluster"])?;
    let mut bounds = Vec::new();
    for indicator in Indicator::ALL {
        bounds.extend(fields.read(&[indicator.name()], |field| read_bounds(indicator, field))?);
    }
    fields.finish_strictly()?;

    let job_field = job_field.ok_or_else(|| table.invalid("`job` is missing"))?;
    if bounds.is_empty() {
        return Err(table.invalid(
            "give bounds on `fits`, `pending_tasks`, `cpu_utilization` or `memory_utilization`",
        ));
    }
    let job = if job_field.is_map() {
        WatchedJob::Inline(job_field.to_value())
    } else {
        WatchedJob::File(folder.join(job_field.text()?))
    };
    let job_key = job_field.path().to_owned();
    Ok((
        WatchSettings {
            name: name.to_owned(),
            job,
            job_key,
            bounds,
        },
        cluster,
    ))
}

fn read_bounds(indicator: Indicator, field: &Field<'_>) -> Result<Bounds> {
    let mut fields = field.fields()?;
    let poor = fields.read(&["poor"], Field::number)?;
    let perfect = fields.read(&["perfect"], Field::number)?;
    fields.finish_strictly()?;
    let (Some(poor), Some(perfect)) = (poor, perfect) else {
        return Err(field.invalid("needs both `poor` and `perfect`"));
    };
    let more_is_better = indicator == Indicator::Fits;
    if poor.min(perfect) < 0.0 {
        Err(field.invalid("bounds must be zero or more"))
    } else if indicator.is_utilization() && poor.max(perfect) > 1.0 {
        Err(field.invalid("bounds are shares from 0 to 1, so 85% is 0.85"))
    } else if more_is_better && poor >= perfect {
        Err(field.invalid("`poor` must be below `perfect`"))
    } else if !more_is_better && poor <= perfect {
        Err(field.invalid("`poor` must be above `perfect`"))
    } else {
        Ok(Bounds {
            indicator,
            poor,
            perfect,
        })
    }
}
