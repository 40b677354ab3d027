//! A cluster saved in a folder: one file for each endpoint, in Aurora's own format, and a manifest.

mod load;
mod save;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub use load::{load, load_with, taken_at};
pub use save::save;
use serde::{Deserialize, Serialize};

use crate::cluster::Source;
use crate::resources::Amounts;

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
}

pub fn file_name(source: Source) -> String {
    format!(
        "{}.{}",
        source.name(),
        if source == Source::Agents {
            "html"
        } else {
            "json"
        }
    )
}

/// The name of every file that a saved cluster can have.
pub fn file_names() -> impl Iterator<Item = String> {
    Source::ALL
        .into_iter()
        .map(file_name)
        .chain([QUOTA_USE.into(), MANIFEST.into()])
}
