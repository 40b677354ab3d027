//! The Aurora client's own `clusters.json`: a list of clusters, or a map of them.

use std::path::Path;

use super::address::{self, Location, ZOOKEEPER_PORT};
use super::{FlaggedCluster, Notes};
use crate::document::{self, Field, Fields};

pub(super) fn read(file: &Path, notes: &mut Notes) -> anyhow::Result<Vec<FlaggedCluster>> {
    let bytes = std::fs::read(file)?;
    let document = document::parse(&bytes)?;
    let root = Field::root(&document);

    let mut clusters: Vec<FlaggedCluster> = Vec::new();
    for (key, entry) in entries(&root)? {
        let mut fields = entry.fields()?;
        let own_name = fields.string(&["name"])?;
        // Aurora's client skips an entry with no name too.
        let Some(name) = key.map(str::to_owned).or(own_name.clone()) else {
            continue;
        };
        let Some(location) = read_location(&mut fields)? else {
            notes.push(format!(
                "{}: {name} has neither `zk` nor `scheduler_uri`, and was left out",
                file.display()
            ));
            continue;
        };
        if let Some(earlier) = clusters.iter().position(|cluster| cluster.name == name) {
            notes.push(format!(
                "{}: {name} is there twice; as in Aurora's client, the last counts",
                file.display()
            ));
            clusters.remove(earlier);
        }
        let alias = own_name.filter(|own_name| *own_name != name);
        clusters.push(FlaggedCluster {
            name,
            alias,
            location,
        });
    }
    anyhow::ensure!(
        !clusters.is_empty(),
        "it lists no cluster with a `name`, and a `zk` or a `scheduler_uri`"
    );
    Ok(clusters)
}

/// Each cluster's entry, with its key if the file is a map.
fn entries<'a>(root: &Field<'a>) -> document::Result<Vec<(Option<&'a str>, Field<'a>)>> {
    if root.is_list() {
        let items = root.items().into_iter();
        return Ok(items.map(|entry| (None, entry)).collect());
    }
    let entries = root.entries()?.into_iter();
    Ok(entries.map(|(key, entry)| (Some(key), entry)).collect())
}

/// Like Aurora's client, this prefers `zk` to `scheduler_uri` and ignores the keys that it has no
/// use for.
fn read_location(fields: &mut Fields<'_>) -> document::Result<Option<Location>> {
    let Some(hosts) = fields.get(&["zk"])? else {
        return fields.read(&["scheduler_uri"], super::cluster::read_addresses);
    };
    let port = fields.read(&["zk_port"], Field::count)?;
    let without_scheme = hosts.text()?.trim_start_matches("zk://");
    let servers = address::with_ports(without_scheme, port.unwrap_or(ZOOKEEPER_PORT));
    let path = fields.require("scheduler_zk_path")?.text()?;
    let location = Location::of_zookeeper(&format!("{servers}/{path}"))
        .map_err(|problem| hosts.invalid(problem))?;
    Ok(Some(location))
}
