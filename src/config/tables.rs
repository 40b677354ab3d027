//! Which `[clusters.NAME]` table goes with which cluster, when a flag says where the clusters are.

use itertools::Itertools;

use super::cluster::LOCATION_KEYS;
use super::{FlaggedCluster, MAIN, Notes};
use crate::document::{Error, Field, Result, same_key};

pub(super) type Table<'a> = (&'a str, Field<'a>);

/// A cluster's name, and its table if it has one.
type Pairing<'a, 'b> = (String, Option<&'b Field<'a>>);

/// Finds the table of each flagged cluster. It is an error to leave a table unused that could have
/// been meant for one.
pub(super) fn pair<'a, 'b>(
    tables: &'b [Table<'a>],
    flagged: &[FlaggedCluster],
    notes: &mut Notes,
) -> Result<Vec<Pairing<'a, 'b>>> {
    // A lone table is meant for a cluster that has no name of its own, whatever the table is
    // called.
    if let [(name, table)] = tables
        && let [only] = flagged
        && only.name == MAIN
    {
        return Ok(vec![((*name).to_owned(), Some(table))]);
    }

    // A lone `main` table is meant for whichever clusters the flag gives.
    if let [(MAIN, table)] = tables
        && flagged.iter().all(|cluster| cluster.name != MAIN)
    {
        check_can_share(table, flagged, notes)?;
        let paired = flagged
            .iter()
            .map(|cluster| (cluster.name.clone(), Some(table)));
        return Ok(paired.collect());
    }

    let paired: Vec<_> = flagged
        .iter()
        .map(|cluster| (cluster.name.clone(), table_of(cluster, tables)))
        .collect();
    check_unused(tables, &paired, notes)?;
    Ok(paired)
}

/// Notes each unused table, or refuses it if it has settings while a cluster has no table.
fn check_unused(tables: &[Table<'_>], paired: &[Pairing<'_, '_>], notes: &mut Notes) -> Result<()> {
    let mut used_paths = Vec::new();
    let mut names_without_table = Vec::new();
    for (name, table) in paired {
        match table {
            Some(table) => used_paths.push(table.path()),
            None => names_without_table.push(name.as_str()),
        }
    }
    let without_table = names_without_table.join(", ");

    for (_, table) in tables {
        if used_paths.contains(&table.path()) {
            continue;
        }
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
    Ok(())
}

/// An environment variable cannot spell capitals or dashes, so a name may match loosely.
fn table_of<'a, 'b>(cluster: &FlaggedCluster, tables: &'b [Table<'a>]) -> Option<&'b Field<'a>> {
    let mut names = vec![cluster.name.as_str()];
    names.extend(cluster.alias.as_deref());
    let exact = tables.iter().find(|(key, _)| names.contains(key));
    let loose = tables
        .iter()
        .find(|(key, _)| names.iter().any(|name| same_key(name, key)));
    let (_, table) = exact.or(loose)?;
    Some(table)
}

/// Several clusters may share a table, unless that would send one cluster's secret to the others.
fn check_can_share(table: &Field<'_>, flagged: &[FlaggedCluster], notes: &mut Notes) -> Result<()> {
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
    let entries = table.entries()?;
    Ok(entries.iter().any(|(key, _)| !is_location_key(key)))
}

fn is_location_key(key: &str) -> bool {
    LOCATION_KEYS.iter().any(|name| same_key(key, name))
}
