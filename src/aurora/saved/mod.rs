//! A cluster saved in a folder: one file for each endpoint, in Aurora's own format, and a manifest.

mod load;
mod save;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub use load::{load, load_with, taken_at};
pub use save::save;
use serde::{Deserialize, Serialize};

use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::Source;
use crate::model::Thousandths;

const FORMAT_VERSION: u32 = 1;
pub const MANIFEST: &str = "manifest.json";
/// What each role uses, in the format of `quotas.json`.
const QUOTA_USE: &str = "quota-use.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u32,
    #[serde(with = "humantime_serde")]
    taken_at: SystemTime,
    /// False if detail sources were off.
    details: bool,
    skipped_offers: u64,
    executors: BTreeMap<String, Amounts>,
    #[serde(with = "humantime_serde")]
    unavailability_threshold: Duration,
    /// By agent id, how much its offer grew after `state.json` was read.
    offer_growth: BTreeMap<String, Amounts>,
    /// The part of that which is known to be the room of the tasks that `state.json` lists there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    certain_offer_growth: BTreeMap<String, Amounts>,
    /// By agent id, how much may have launched after `state.json` was read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    offer_shrinkage: BTreeMap<String, Amounts>,
    /// The names of the optional sources that the scheduler showed. One whose file is missing was
    /// failing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    optional_sources: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Amounts {
    cpus: f64,
    ram_mb: u64,
    disk_mb: u64,
    ports: u64,
    gpus: u64,
    ips: u64,
}

impl From<ResourceBag> for Amounts {
    fn from(bag: ResourceBag) -> Self {
        Self {
            cpus: Thousandths(bag[ResourceType::Cpus]).to_f64(),
            ram_mb: bag[ResourceType::Ram],
            disk_mb: bag[ResourceType::Disk],
            ports: bag[ResourceType::Ports],
            gpus: bag[ResourceType::Gpus],
            ips: bag[ResourceType::Ips],
        }
    }
}

impl From<Amounts> for ResourceBag {
    fn from(amounts: Amounts) -> Self {
        Self::from_fn(|resource| match resource {
            ResourceType::Cpus => Thousandths::nearest(amounts.cpus).0,
            ResourceType::Ram => amounts.ram_mb,
            ResourceType::Disk => amounts.disk_mb,
            ResourceType::Ports => amounts.ports,
            ResourceType::Gpus => amounts.gpus,
            ResourceType::Ips => amounts.ips,
        })
    }
}

pub fn file_name(source: Source) -> String {
    let extension = match source {
        Source::Agents => "html",
        _ => "json",
    };
    format!("{}.{extension}", source.name())
}

/// Whether the first release of the format knows a file. Its `capture` refuses any other.
pub fn is_basic(name: &str) -> bool {
    let mut optional = Source::ALL
        .into_iter()
        .filter(|source| source.is_optional());
    optional.all(|source| file_name(source) != name)
}

/// The name of every file that a saved cluster can have.
pub fn file_names() -> impl Iterator<Item = String> {
    Source::ALL
        .into_iter()
        .map(file_name)
        .chain([QUOTA_USE.into(), MANIFEST.into()])
}
