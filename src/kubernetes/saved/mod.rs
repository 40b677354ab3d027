//! A cluster that is not live: a `capture` folder, or a `List` as `kubectl get` prints it.

mod list;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, ensure};
pub use list::read_list;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Kind;
use super::snapshot::{Reading, Snapshot};
use super::store::{Store, as_item};
use crate::model::Moment;

const FORMAT_VERSION: u32 = 1;
/// Not the name of the other scheduler's, so that neither is taken for the other.
const MANIFEST: &str = "kubernetes.json";
const OBJECTS: &str = "objects.json";
pub const FILE_NAMES: [&str; 2] = [OBJECTS, MANIFEST];

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u32,
    #[serde(with = "humantime_serde")]
    taken_at: SystemTime,
    /// By resource, why it could not be read.
    failing: BTreeMap<String, String>,
}

/// Whether a path is for this module to load. The other scheduler's are always folders.
pub fn is_ours(path: &Path) -> bool {
    path.exists() && (!path.is_dir() || path.join(MANIFEST).exists())
}

fn read_manifest(folder: &Path) -> anyhow::Result<Manifest> {
    let manifest: Value = serde_json::from_slice(&fs::read(folder.join(MANIFEST))?)?;
    ensure!(
        manifest["format_version"] == FORMAT_VERSION,
        "it has format {}, and this headroom reads format {FORMAT_VERSION}; upgrade headroom",
        manifest["format_version"]
    );
    Ok(serde_json::from_value(manifest)?)
}

pub fn taken_at(folder: &Path) -> anyhow::Result<SystemTime> {
    Ok(read_manifest(folder).context(MANIFEST)?.taken_at)
}

pub fn load(path: &Path) -> anyhow::Result<Snapshot> {
    let load = || {
        let (manifest, objects) = if path.is_dir() {
            (read_manifest(path).context(MANIFEST)?, path.join(OBJECTS))
        } else {
            let taken_at = path.metadata()?.modified()?;
            (
                Manifest {
                    format_version: FORMAT_VERSION,
                    taken_at,
                    failing: BTreeMap::new(),
                },
                path.to_owned(),
            )
        };
        anyhow::Ok(snapshot_of(
            &read_list(File::open(objects)?)?,
            manifest.taken_at,
            &manifest.failing,
        ))
    };
    load().with_context(|| format!("cannot load {}", path.display()))
}

/// `failing` says by resource why it could not be read.
pub fn snapshot_of(
    store: &Store,
    taken_at: SystemTime,
    failing: &BTreeMap<String, String>,
) -> Snapshot {
    let read_at = Some(Moment {
        wall: taken_at,
        ..Moment::now()
    });
    let reading = |kind: Kind| {
        (
            kind,
            Reading {
                read_at,
                error: failing.get(kind.resource()).cloned(),
            },
        )
    };
    Snapshot {
        is_saved: true,
        ..Snapshot::new(store, Kind::all().map(reading).collect(), None)
    }
}

/// Each file's name and content.
pub fn save(snapshot: &Snapshot) -> BTreeMap<String, String> {
    let others = Kind::all().flat_map(|kind| snapshot.objects.to_json(kind));
    let mut list = String::from(r#"{"apiVersion": "v1", "kind": "List", "items": ["#);
    for (number, item) in others.chain(pods(snapshot)).enumerate() {
        list += if number == 0 { "\n" } else { ",\n" };
        list += &item.to_string();
    }
    list += "\n]}\n";

    let failing = snapshot
        .readings
        .iter()
        .filter_map(|(kind, reading)| Some((kind.resource().into(), reading.error.clone()?)));
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        taken_at: snapshot.taken_at.wall,
        failing: failing.collect(),
    };
    BTreeMap::from([
        (OBJECTS.into(), list),
        (MANIFEST.into(), format!("{:#}\n", json!(manifest))),
    ])
}

fn pods(snapshot: &Snapshot) -> impl Iterator<Item = Value> {
    let residents = &snapshot.residents;
    let places = residents.pods.ids().flat_map(|config| {
        let nodes = residents
            .nodes_of(config)
            .iter()
            .map(|&node| Some(snapshot.nodes.hosts.hostname(node)));
        let nowhere = std::iter::repeat_n(None, residents.pending_of(config) as usize);
        nodes.chain(nowhere).map(move |node| (config, node))
    });
    places.enumerate().map(|(number, (config, node))| {
        let mut object = residents.pods[config].to_object(node, number);
        if let (None, Some(pending)) = (node, residents.pending.get(&config)) {
            object.status.set_why_pending(&pending.why);
        }
        as_item(Kind::Pod, &object)
    })
}
