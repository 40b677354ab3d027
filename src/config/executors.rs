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
    let default = find_default(&tables);

    let mut overheads = BTreeMap::new();
    for (name, table) in &tables {
        if default.is_none() {
            check_not_meant_as_default(name, table, notes)?;
        }
        if !name.eq_ignore_ascii_case(DEFAULT_EXECUTOR) {
            overheads.insert((*name).to_owned(), table.cpus_ram_and_disk()?);
        }
    }
    if let Some(table) = default {
        overheads.insert(DEFAULT_EXECUTOR.to_owned(), table.cpus_ram_and_disk()?);
    }
    Ok(overheads)
}

/// The default executor's table. Its name comes in lower case from the environment, and people
/// write it as `aurora_executor`.
fn find_default<'a, 'b>(tables: &'b [(&str, Field<'a>)]) -> Option<&'b Field<'a>> {
    let exact = tables
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(DEFAULT_EXECUTOR));
    let loose = tables
        .iter()
        .find(|(name, _)| same_key(name, DEFAULT_EXECUTOR));
    let (_, table) = exact.or(loose)?;
    Some(table)
}

/// An overhead under a misspelt name would apply to no job, and every job would seem smaller than
/// it is.
fn check_not_meant_as_default(name: &str, table: &Field<'_>, notes: &mut Notes) -> Result<()> {
    let is_a_variant = name.starts_with(DEFAULT_EXECUTOR);
    let run_together = name.replace(['_', '-'], "");
    let is_near_miss = near_miss(&run_together, [DEFAULT_EXECUTOR]).is_some();
    if is_near_miss && !is_a_variant {
        return Err(table.invalid(format!(
            "did you mean `{DEFAULT_EXECUTOR}`? If this is an executor of its own, list `{DEFAULT_EXECUTOR}` too"
        )));
    }

    let nicknames = ["thermos", "thermos_executor", "default"];
    let is_nickname = nicknames.iter().any(|nickname| same_key(name, nickname));
    if is_a_variant || is_nickname {
        let path = table.path();
        notes.push(format!(
            "`{path}` applies only to jobs that name it; other jobs use `{DEFAULT_EXECUTOR}`"
        ));
    }
    Ok(())
}
