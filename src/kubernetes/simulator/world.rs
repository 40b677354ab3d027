//! The objects that a simulator serves, and the changes to them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::kubernetes::Kind;

const MOST_EVENTS_KEPT: usize = 10_000;
/// What stands for a pod's own name and node in the text that it shares with its replicas.
pub const NAME: &str = "<name>";
pub const NODE: &str = "<node>";

#[derive(Default)]
pub struct World {
    /// By `namespace/name`.
    objects: BTreeMap<Kind, BTreeMap<String, Item>>,
    /// Those of the latest versions, one for each.
    events: VecDeque<(Kind, String)>,
    pub version: u64,
    pub forbidden: Vec<Kind>,
    pub is_silent: bool,
    pub cuts_watches_short: bool,
}

struct Item {
    json: Arc<str>,
    /// For a pod that shares its text.
    node: Option<String>,
}

fn key_of(object: &Value) -> String {
    let part = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
    format!("{}/{}", part("namespace"), part("name"))
}

impl World {
    pub fn put(&mut self, kind: Kind, object: &Value) {
        let item = Item {
            json: object.to_string().into(),
            node: None,
        };
        let was_there = self
            .objects
            .entry(kind)
            .or_default()
            .insert(key_of(object), item)
            .is_some();
        self.announce(kind, if was_there { "MODIFIED" } else { "ADDED" }, object);
    }

    pub fn delete(&mut self, kind: Kind, object: &Value) {
        self.objects
            .entry(kind)
            .or_default()
            .remove(&key_of(object));
        self.announce(kind, "DELETED", object);
    }

    /// With no event. `json` has [`NAME`] and [`NODE`] in it.
    pub fn add_replica(&mut self, key: String, json: Arc<str>, node: &str) {
        self.objects.entry(Kind::Pod).or_default().insert(
            key,
            Item {
                json,
                node: Some(node.into()),
            },
        );
    }

    fn announce(&mut self, kind: Kind, change: &str, object: &Value) {
        self.version += 1;
        let mut object = object.clone();
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.insert("resourceVersion".into(), self.version.to_string().into());
        }
        self.events.push_back((
            kind,
            format!("{}\n", json!({"type": change, "object": object})),
        ));
        if self.events.len() > MOST_EVENTS_KEPT {
            self.events.pop_front();
        }
    }

    pub fn compact(&mut self) {
        self.events.clear();
    }

    /// The lines of a watch. `None` if they are no longer all there.
    pub fn events_since(&self, kind: Kind, version: u64) -> Option<String> {
        let unseen = usize::try_from(self.version.checked_sub(version)?).ok()?;
        let events = self
            .events
            .iter()
            .skip(self.events.len().checked_sub(unseen)?);
        Some(
            events
                .filter(|(own, _)| *own == kind)
                .map(|(_, line)| line.as_str())
                .collect(),
        )
    }

    /// The objects after a key, in a list that began at `version`. Also gives the key to go on from.
    pub fn page(
        &self,
        kind: Kind,
        after: &str,
        limit: usize,
        version: u64,
    ) -> (String, Option<String>) {
        let rest =
            self.objects.get(&kind).into_iter().flat_map(|items| {
                items.range::<str, _>((Bound::Excluded(after), Bound::Unbounded))
            });
        let mut rest = rest.peekable();
        let page = rest.by_ref().take(limit).collect_vec();
        let last = page
            .last()
            .filter(|_| rest.peek().is_some())
            .map(|&(key, _)| key.clone());

        let token = last
            .as_ref()
            .map(|last| format!("{version}:{last}"))
            .unwrap_or_default();
        let metadata = json!({"resourceVersion": version.to_string(), "continue": token});
        let render = |(key, item): (&String, &Item)| match (&item.node, key.split_once('/')) {
            (Some(node), Some((_, name))) => item.json.replace(NAME, name).replace(NODE, node),
            _ => item.json.to_string(),
        };
        let items = page.into_iter().map(render).join(",");
        let (name, api_version) = (kind.name(), kind.api_version());
        (
            format!(
                r#"{{"kind":"{name}List","apiVersion":"{api_version}","metadata":{metadata},"items":[{items}]}}"#
            ),
            last,
        )
    }
}
