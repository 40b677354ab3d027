//! The `holds` table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Location, Notes, note_defaults};
use crate::document::{Field, Fields, Result};

/// Beyond this, a date could not be written.
const LONGEST_ALLOWED: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone)]
pub struct HoldSettings {
    pub store: StoreSettings,
    pub max_duration: Duration,
    /// Whether anyone who can reach the service may hold, where there are no tokens.
    pub anonymous: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum StoreSettings {
    Memory,
    File(PathBuf),
    #[cfg(feature = "zookeeper")]
    ZooKeeper {
        servers: String,
        path: String,
    },
    #[cfg(feature = "kubernetes")]
    ConfigMap(ConfigMapSettings),
}

impl StoreSettings {
    pub fn goes_through_a_cluster(&self) -> bool {
        match self {
            #[cfg(feature = "kubernetes")]
            Self::ConfigMap(_) => true,
            _ => false,
        }
    }
}

#[cfg(feature = "kubernetes")]
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigMapSettings {
    pub namespace: String,
    pub name: String,
    /// The one that it is in, where there are several.
    pub cluster: Option<String>,
}

/// An empty store is an error, since replicas would then each grant the same room.
pub(super) fn read(
    fields: &mut Fields<'_>,
    folder: &Path,
    notes: &mut Notes,
) -> Result<HoldSettings> {
    let store = match (
        fields.get(&["file"])?,
        fields.get(&["zookeeper"])?,
        fields.get(&["config_map"])?,
    ) {
        (None, None, None) => StoreSettings::Memory,
        (Some(file), None, None) => StoreSettings::File(folder.join(file.text()?)),
        (None, Some(address), None) => read_zookeeper(&address)?,
        (None, None, Some(name)) => read_config_map(&name, fields.string(&["cluster"])?)?,
        (Some(file), Some(_), _) => return Err(file.invalid("`zookeeper` is set too; keep one")),
        (Some(other), None, Some(_)) | (None, Some(other), Some(_)) => {
            return Err(other.invalid("`config_map` is set too; keep one"));
        }
    };
    if store != StoreSettings::Memory {
        // A template that fills in one of them leaves the others empty.
        fields.accept_blank(&["file", "zookeeper", "config_map"]);
    }
    let max_duration = fields.read(&["max_duration"], |field| {
        let duration =
            Some(field.positive_duration()?).filter(|&duration| duration <= LONGEST_ALLOWED);
        duration.ok_or_else(|| field.invalid("may be at most a year"))
    })?;
    let anonymous = fields.flag(&["anonymous"])?;
    note_defaults(fields, &["max_duration", "anonymous"], notes);
    Ok(HoldSettings {
        store,
        max_duration: max_duration.unwrap_or(Duration::from_secs(2 * 3600)),
        anonymous,
    })
}

#[cfg(feature = "kubernetes")]
fn read_config_map(field: &Field<'_>, cluster: Option<String>) -> Result<StoreSettings> {
    // Both go into a URL.
    let is_a_name = |name: &str| {
        let is_allowed = |letter: char| {
            letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-.".contains(letter)
        };
        name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed)
    };
    match field.text()?.split_once('/') {
        Some((namespace, name)) if is_a_name(namespace) && is_a_name(name) => {
            Ok(StoreSettings::ConfigMap(ConfigMapSettings {
                namespace: namespace.into(),
                name: name.into(),
                cluster,
            }))
        }
        _ => Err(field.invalid("expected NAMESPACE/NAME, as in headroom/holds")),
    }
}

#[cfg(not(feature = "kubernetes"))]
fn read_config_map(field: &Field<'_>, _: Option<String>) -> Result<StoreSettings> {
    Err(field.invalid("this headroom was built without the `kubernetes` feature"))
}

fn read_zookeeper(field: &Field<'_>) -> Result<StoreSettings> {
    let address = field.text()?;
    // The path that is otherwise assumed is Aurora's own.
    let has_path = address
        .replace("zk://", "")
        .trim_end_matches('/')
        .contains('/');
    if !has_path {
        return Err(
            field.invalid("needs the path of a node of its own, as in zk1:2181/headroom/holds")
        );
    }
    match Location::of_zookeeper(address).map_err(|problem| field.invalid(problem))? {
        #[cfg(feature = "zookeeper")]
        Location::ZooKeeper { servers, path } => Ok(StoreSettings::ZooKeeper { servers, path }),
        _ => Err(field.invalid("this headroom was built without the `zookeeper` feature")),
    }
}
