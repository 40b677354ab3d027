//! Which `[clusters.NAME]` table goes with which cluster, when a flag says where the clusters are.

use itertools::Itertools;

use super::{FlaggedCluster, MAIN, Notes};
use crate::document::{Error, Field, Result, same_key};

pub(super) type Table<'a> = (&'a str, Field<'a>);

/// For each flagged cluster, its name and its table. No table that could have been meant for one is left unused.
pub(super) fn pair<'a, 'b>(
    tables: &'b [Table<'a>],
    flagged: &[FlaggedCluster],
    notes: &mut Notes,
) -> Result<Vec<(String, Option<&'b Field<'a>>)>> {
    match (tables, flagged) {
        // A lone table is meant for a cluster that has no name of its own, whatever the table is called.
        ([(name, table)], [only]) if only.name == MAIN => {
            return Ok(vec![((*name).to_owned(), Some(table))]);
        }
        ([(MAIN, table)], _) if flagged.iter().all(|cluster| cluster.name != MAIN) => {
            share(table, flagged, notes)?;
            return Ok(flagged
                .iter()
                .map(|cluster| (cluster.name.clone(), Some(table)))
                .collect());
        }
        _ => {}
    }

    let paired: Vec<_> = flagged
        .iter()
        .map(|cluster| (cluster.name.clone(), table_of(cluster, tables)))
        .collect();
    let without_table = paired
        .iter()
        .filter(|(_, table)| table.is_none())
        .map(|(name, _)| name)
        .join(", ");
    let is_used = |table: &Field<'_>| {
        paired
            .iter()
            .filter_map(|(_, used)| *used)
            .any(|used| used.path() == table.path())
    };
    for (_, table) in tables.iter().filter(|(_, table)| !is_used(table)) {
        if !without_table.is_empty() && has_more_than_an_address(table)? {
            return Err(table.invalid(format!(
                "these settings would not be used, while the cluster {without_table} would have none; \
                 rename the table if it is meant for that, or else add an empty table for it"
            )));
        }
        notes.push(format!(
            "`{}` is not used, since a flag says which clusters there are",
            table.path()
        ));
    }
    Ok(paired)
}

/// A variable cannot spell capitals or dashes, so a name may match loosely.
fn table_of<'a, 'b>(cluster: &FlaggedCluster, tables: &'b [Table<'a>]) -> Option<&'b Field<'a>> {
    let names = || std::iter::once(&cluster.name).chain(&cluster.alias);
    let exact = tables
        .iter()
        .find(|(table, _)| names().any(|name| name == table));
    let found = exact.or_else(|| {
        tables
            .iter()
            .find(|(table, _)| names().any(|name| same_key(name, table)))
    });
    found.map(|(_, table)| table)
}

/// `main` stands for whatever cluster a flag gives. But a secret for one cluster must not go to the others.
fn share(table: &Field<'_>, flagged: &[FlaggedCluster], notes: &mut Notes) -> Result<()> {
    if flagged.len() == 1 {
        return Ok(());
    }
    let names = flagged.iter().map(|cluster| &cluster.name).join(", ");
    if table.has("auth") || table.has("tls") {
        let problem = format!(
            "has `auth` or `tls`, and could be meant for any of {names}; name the table after one"
        );
        return Err(Error::invalid(table.path(), problem));
    }
    notes.push(format!("`{}` applies to each of {names}", table.path()));
    Ok(())
}

fn has_more_than_an_address(table: &Field<'_>) -> Result<bool> {
    let is_address = |key: &str| {
        super::cluster::LOCATION_KEYS
            .iter()
            .any(|name| same_key(key, name))
    };
    Ok(!table.entries()?.iter().all(|(key, _)| is_address(key)))
}
