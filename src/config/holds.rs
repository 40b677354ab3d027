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
}

/// An empty store is an error, since replicas would then each grant the same room.
pub(super) fn read(
    fields: &mut Fields<'_>,
    folder: &Path,
    notes: &mut Notes,
) -> Result<HoldSettings> {
    let store = match (fields.get(&["file"])?, fields.get(&["zookeeper"])?) {
        (None, None) => StoreSettings::Memory,
        (Some(file), None) => StoreSettings::File(folder.join(file.text()?)),
        (None, Some(address)) => read_zookeeper(&address)?,
        (Some(file), Some(_)) => return Err(file.invalid("`zookeeper` is set too; keep one")),
    };
    if store != StoreSettings::Memory {
        // A template that fills in one of the two leaves the other empty.
        fields.accept_blank(&["file", "zookeeper"]);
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
