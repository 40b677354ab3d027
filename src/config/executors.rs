//! A cluster's `executors`: what each adds to a task.

use std::collections::BTreeMap;

use super::Notes;
use crate::cluster::Policy;
use crate::document::{Field, Fields, Result, same_key};
use crate::job::DEFAULT_EXECUTOR;
use crate::resources::{Resource, Resources};
use crate::words::near_miss;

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
        overheads.insert(DEFAULT_EXECUTOR.to_owned(), read_default(table)?);
    }
    Ok(overheads)
}

/// The default executor keeps the amounts that are not given.
fn read_default(table: &Field<'_>) -> Result<Resources> {
    let mut overhead = table.cpus_ram_and_disk()?;
    for (resource, keys) in [(Resource::Cpus, Fields::CPUS), (Resource::Ram, Fields::RAM)] {
        if !keys.iter().any(|key| table.has(key)) {
            overhead[resource] = Policy::default().executors[DEFAULT_EXECUTOR][resource];
        }
    }
    Ok(overhead)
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
