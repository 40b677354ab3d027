//! Writes `/offers`, straight into one string, which cannot fail.

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::aurora::resources::{ResourceType, as_mesos_prints};
use crate::aurora::snapshot::{Entry, Offer};

/// Only the number of ports is known, so they are written as one range from here.
const FIRST_PORT: u64 = 31_000;

/// Builds an `/offers` body. Each item of a list ends in a comma, and closing the list removes the
/// last one.
pub struct Writer(String);

impl Writer {
    pub fn new() -> Self {
        Self("[".into())
    }

    pub fn push<'a, 'b>(
        &mut self,
        agent_id: &str,
        hostname: &str,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
        offer: Offer<'_, impl Iterator<Item = Entry<&'b str>>>,
    ) {
        self.open_offer(&offer.id, agent_id, hostname);

        self.0.push_str(r#","resources":["#);
        for entry in offer.entries {
            self.push_resource(entry);
        }
        self.close_list();

        self.0.push_str(r#","attributes":["#);
        for (name, value) in attributes {
            self.push_attribute(name, value);
        }
        self.close_list();

        if let Some(start) = offer.unavailable_from {
            self.push_unavailability(start);
        }
        self.0.push_str(r#","executor_ids":[]},"#);
    }

    pub fn finish(mut self) -> String {
        self.close_list();
        self.0
    }

    fn open_offer(&mut self, id: &str, agent_id: &str, hostname: &str) {
        let master_id = agent_id.rsplit_once('-').map_or("", |(master, _)| master);
        let _ = write!(
            self.0,
            concat!(
                r#"{{"id":{{"value":{id}}},"framework_id":{{"value":{framework}}},"#,
                r#""agent_id":{{"value":{agent_id}}},"hostname":{hostname},"#,
                r#""url":{{"scheme":"http","address":{{"hostname":{hostname},"ip":"192.0.2.1","#,
                r#""port":5051}},"path":"/slave(1)","query":[]}}"#,
            ),
            id = json!(id),
            framework = json!(format!("{master_id}-0000")),
            agent_id = json!(agent_id),
            hostname = json!(hostname),
        );
    }

    fn push_resource(&mut self, entry: Entry<&str>) {
        let _ = write!(self.0, r#"{{"name":{},"#, json!(entry.name));
        if entry.name == ResourceType::Ports.name() {
            self.push_port_range(entry.amount.0 / 1000);
        } else {
            let value = as_mesos_prints(entry.amount);
            let _ = write!(self.0, r#""type":"SCALAR","scalar":{{"value":{value:?}}}"#);
        }

        let role = if entry.reserved { "aurora" } else { "*" };
        let _ = write!(self.0, r#","role":"{role}","reservations":[]"#);
        if entry.revocable {
            self.0.push_str(r#","revocable":{}"#);
        }
        self.0.push_str("},");
    }

    fn push_port_range(&mut self, ports: u64) {
        self.0.push_str(r#""type":"RANGES","ranges":{"range":["#);
        if ports > 0 {
            let last_port = FIRST_PORT + ports - 1;
            let _ = write!(self.0, r#"{{"begin":{FIRST_PORT},"end":{last_port}}}"#);
        }
        self.0.push_str("]}");
    }

    fn push_attribute(&mut self, name: &str, value: &str) {
        let _ = write!(self.0, r#"{{"name":{},"#, json!(name));
        if value.is_empty() {
            // As in `/agents`, an empty value stands for one that Aurora drops.
            self.0.push_str(r#""type":"SET","set":{"item":[]}"#);
        } else {
            let value = json!(value);
            let _ = write!(self.0, r#""type":"TEXT","text":{{"value":{value}}}"#);
        }
        self.0.push_str("},");
    }

    fn push_unavailability(&mut self, start: SystemTime) {
        let since_epoch = start.duration_since(UNIX_EPOCH).unwrap_or_default();
        let _ = write!(
            self.0,
            r#","unavailability":{{"start":{{"nanoseconds":{}}}}}"#,
            since_epoch.as_nanos()
        );
    }

    fn close_list(&mut self) {
        if self.0.ends_with(',') {
            self.0.pop();
        }
        self.0.push(']');
    }
}
