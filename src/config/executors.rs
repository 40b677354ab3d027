//! A cluster's `executors`: what each adds to a task.

use std::collections::BTreeMap;

use super::Notes;
use crate::document::{Field, Result, same_key};
use crate::model::Resources;
use crate::model::text::near_miss;

/// The executor of a job that names none.
pub const DEFAULT_EXECUTOR: &str = "AuroraExecutor";

pub(super) fn read(
    executors: &Field<'_>,
    notes: &mut Notes,
) -> Result<BTreeMap<String, Resources>> {
    let tables = executors.entries()?;
    // The name comes in lower case from the environment, and people write it as `aurora_executor`.
    let exact = tables
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(DEFAULT_EXECUTOR));
    let default = exact.or_else(|| {
        tables
            .iter()
            .find(|(name, _)| same_key(name, DEFAULT_EXECUTOR))
    });

    let mut overheads = BTreeMap::new();
    for (name, table) in &tables {
        if default.is_none() {
            check_not_meant_as_default(name, table, notes)?;
        }
        if !name.eq_ignore_ascii_case(DEFAULT_EXECUTOR) {
            overheads.insert((*name).to_owned(), table.cpus_ram_and_disk()?);
        }
    }
    if let Some((_, table)) = default {
        overheads.insert(DEFAULT_EXECUTOR.to_owned(), table.cpus_ram_and_disk()?);
    }
    Ok(overheads)
}

/// An overhead under a misspelt name would apply to no job, and every job would seem smaller than it is.
fn check_not_meant_as_default(name: &str, table: &Field<'_>, notes: &mut Notes) -> Result<()> {
    let is_a_variant = name.starts_with(DEFAULT_EXECUTOR);
    if !is_a_variant && near_miss(&name.replace(['_', '-'], ""), [DEFAULT_EXECUTOR]).is_some() {
        return Err(table.invalid(format!(
            "did you mean `{DEFAULT_EXECUTOR}`? If this is an executor of its own, list `{DEFAULT_EXECUTOR}` too"
        )));
    }
    if is_a_variant
        || ["thermos", "thermos_executor", "default"]
            .iter()
            .any(|usual| same_key(name, usual))
    {
        let path = table.path();
        notes.push(format!(
            "`{path}` applies only to jobs that name it; other jobs use `{DEFAULT_EXECUTOR}`"
        ));
    }
    Ok(())
}
