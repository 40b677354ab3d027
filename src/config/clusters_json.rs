//! The Aurora client's own `clusters.json`: a list of clusters, or a map of them by name.

use std::path::Path;

use itertools::Itertools;

use super::{Location, parse_url};
use crate::document::{self, Field};

pub(super) fn read(file: &Path) -> anyhow::Result<Vec<(String, Location)>> {
    let document = document::parse(&std::fs::read(file)?)?;
    let root = Field::root(&document);
    let clusters: Vec<_> = if root.is_list() {
        root.items().iter().map(|cluster| read_cluster(cluster, None)).try_collect()?
    } else {
        root.entries()?.iter().map(|(name, cluster)| read_cluster(cluster, Some(name))).try_collect()?
    };
    anyhow::ensure!(!clusters.is_empty(), "it lists no cluster");
    if let Some(name) = clusters.iter().map(|(name, _)| name).duplicates().next() {
        anyhow::bail!("two clusters are called {name}");
    }
    Ok(clusters)
}

/// Like Aurora's client, this prefers `zk` to `scheduler_uri` and ignores the keys that it has no use for.
fn read_cluster(cluster: &Field<'_>, key: Option<&str>) -> document::Result<(String, Location)> {
    let mut fields = cluster.fields()?;
    let name = match key {
        Some(key) => key,
        None => fields.require("name")?.text()?,
    };
    let location = match (fields.string(&["zk"])?, fields.get(&["scheduler_uri"])?) {
        (Some(hosts), _) => {
            let port = fields.read(&["zk_port"], Field::count)?.unwrap_or(2181);
            let with_port = |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:{port}") };
            let path = fields.require("scheduler_zk_path")?.text()?;
            Location::ZooKeeper(format!(
                "{}/{}",
                hosts.split(',').map(str::trim).map(with_port).join(","),
                path.trim_matches('/')
            ))
        }
        (None, Some(uri)) => {
            Location::Schedulers(vec![parse_url(uri.text()?).map_err(|problem| uri.invalid(problem))?])
        }
        (None, None) => return Err(cluster.invalid("has neither `zk` nor `scheduler_uri`")),
    };
    Ok((name.to_owned(), location))
}
