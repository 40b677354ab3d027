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
    let in_mode = |hosts: Vec<String>, mode| {
        hosts
            .into_iter()
            .map(move |host| (host, (mode, Vec::new())))
    };
    let draining = wire
        .draining
        .into_iter()
        .map(|(host, tasks)| (host, (Mode::Draining, tasks)));
    let hosts = in_mode(wire.scheduled, Mode::Scheduled)
        .chain(draining)
        .chain(in_mode(wire.drained, Mode::Drained));
    Ok(Maintenance {
        hosts: hosts.collect(),
    })
}

pub fn write(maintenance: &Maintenance) -> String {
    let mut wire = Wire::default();
    for (host, (mode, tasks)) in maintenance.hosts.clone() {
        match mode {
            Mode::Scheduled => wire.scheduled.push(host),
            Mode::Drained => wire.drained.push(host),
            Mode::Draining => wire.draining.extend([(host, tasks)]),
        }
    }
    serde_json::json!(wire).to_string()
}
