//! `/maintenance`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Body, Fault, json};
use crate::aurora::snapshot::{Maintenance, Mode};

/// All three are required, so that an error in JSON is not read as "nothing is in maintenance".
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Wire {
    drained: Vec<String>,
    scheduled: Vec<String>,
    draining: BTreeMap<String, Vec<String>>,
}

pub fn read(body: Body<'_>) -> Result<Maintenance, Fault> {
    let wire: Wire = json(body)?;
    // A host that is listed twice gets the later mode.
    let mut hosts = BTreeMap::new();
    for host in wire.scheduled {
        hosts.insert(host, (Mode::Scheduled, Vec::new()));
    }
    for (host, tasks) in wire.draining {
        hosts.insert(host, (Mode::Draining, tasks));
    }
    for host in wire.drained {
        hosts.insert(host, (Mode::Drained, Vec::new()));
    }
    Ok(Maintenance { hosts })
}

pub fn write(maintenance: &Maintenance) -> String {
    let mut wire = Wire::default();
    for (host, (mode, tasks)) in maintenance.hosts.clone() {
        match mode {
            Mode::Scheduled => wire.scheduled.push(host),
            Mode::Drained => wire.drained.push(host),
            Mode::Draining => {
                wire.draining.insert(host, tasks);
            }
        }
    }
    serde_json::json!(wire).to_string()
}
