//! The `[watches.NAME]` tables.

use std::path::Path;

use super::{ClusterSettings, Feed};
use crate::capacity::{Indicator, Watch};
use crate::document::{Field, Result};
use crate::job::Job;
use crate::warning::Code;

/// Gives each watch to its `cluster`, or to all of them.
pub(super) fn attach(
    tables: &[(&str, Field<'_>)],
    clusters: &mut [ClusterSettings],
    folder: &Path,
) -> Result<()> {
    for (name, table) in itertools::Itertools::sorted_by_key(tables.iter(), |(name, _)| *name) {
        let mut fields = table.fields()?;
        let (job, only) = (fields.get(&["job", "job_file"])?, fields.get(&["cluster"])?);
        let mut bounds = Vec::new();
        for indicator in Indicator::ALL {
            bounds.extend(
                fields
                    .read(&[indicator.name()], read_bounds)?
                    .map(|(poor, perfect)| (indicator, poor, perfect)),
            );
        }
        fields.finish_strictly()?;

        let field = job.ok_or_else(|| table.invalid("`job` is missing"))?;
        let job = read_job(&field, folder)?;
        let cluster_count = clusters.len();
        let only_name = only.as_ref().map(Field::text).transpose()?;
        let mut chosen = clusters
            .iter_mut()
            .filter(|cluster| only_name.is_none_or(|name| cluster.is_called(name)))
            .peekable();
        if let (None, Some(only)) = (chosen.peek(), &only) {
            return Err(only.invalid("there is no cluster of that name"));
        }
        for cluster in chosen {
            // A saved cluster may bring executors of its own.
            if let (Some(executor), Feed::Live(_)) = (&job.executor, &cluster.feed)
                && !cluster.policy().executors.contains_key(executor)
            {
                return Err(field.invalid(format!(
                    "the executor `{executor}` is not under `clusters.{}.executors`",
                    cluster.name
                )));
            }
            let mut job = job.clone();
            job.warn_if_asked_of(|own| cluster.name_if_other_than(own, cluster_count));
            cluster.watches.push(Watch::new(name, job, bounds.clone())?);
        }
    }
    Ok(())
}

/// A job in any form, or the path of a file with one. As in the rest of the settings, an unknown key is an error.
fn read_job(field: &Field<'_>, folder: &Path) -> Result<Job> {
    let job = if field.is_map() {
        Job::read(field)?
    } else {
        let file = folder.join(field.text()?);
        let bytes = std::fs::read(&file)
            .map_err(|error| field.invalid(format!("cannot read {}: {error}", file.display())))?;
        Job::parse(&bytes, &Default::default())
            .map_err(|error| field.invalid(format!("{}: {error}", file.display())))?
    };
    match job
        .warnings
        .iter()
        .find(|warning| warning.code == Code::UnknownKey)
    {
        Some(warning) => Err(field.invalid(warning.message.replace(", and was ignored.", ""))),
        None => Ok(job),
    }
}

fn read_bounds(bounds: &Field<'_>) -> Result<(f64, f64)> {
    let mut fields = bounds.fields()?;
    let (poor, perfect) = (
        fields.read(&["poor"], Field::number)?,
        fields.read(&["perfect"], Field::number)?,
    );
    fields.finish_strictly()?;
    poor.zip(perfect)
        .ok_or_else(|| bounds.invalid("needs both `poor` and `perfect`"))
}
