//! The Aurora client's own `clusters.json`: a list of clusters, or a map of them.

use std::path::Path;

use super::address::{self, Location, ZOOKEEPER_PORT};
use super::{FlaggedCluster, Notes};
use crate::document::{self, Field, Fields};

pub(super) fn read(file: &Path, notes: &mut Notes) -> anyhow::Result<Vec<FlaggedCluster>> {
    let document = document::parse(&std::fs::read(file)?)?;
    let root = Field::root(&document);
    let entries: Vec<_> = if root.is_list() {
        root.items()
            .into_iter()
            .map(|entry| (None, entry))
            .collect()
    } else {
        root.entries()?
            .into_iter()
            .map(|(key, entry)| (Some(key), entry))
            .collect()
    };

    let mut clusters: Vec<FlaggedCluster> = Vec::new();
    for (key, entry) in entries {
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

/// Like Aurora's client, this prefers `zk` to `scheduler_uri` and ignores the keys that it has no use for.
fn read_location(fields: &mut Fields<'_>) -> document::Result<Option<Location>> {
    if let Some(hosts) = fields.get(&["zk"])? {
        let port = fields
            .read(&["zk_port"], Field::count)?
            .unwrap_or(ZOOKEEPER_PORT);
        let servers = address::with_ports(hosts.text()?.trim_start_matches("zk://"), port);
        let path = fields.require("scheduler_zk_path")?.text()?;
        let location = Location::of_zookeeper(&format!("{servers}/{path}"));
        return location.map(Some).map_err(|problem| hosts.invalid(problem));
    }
    fields.read(&["scheduler_uri"], super::cluster::read_addresses)
}
