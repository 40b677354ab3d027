//! The pods that are not finished. Each costs its name and three pointers.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::value::RawValue;

use super::{Identity, Shelf};
use crate::kubernetes::objects::PodObject;
use crate::kubernetes::pod::Pod;

#[derive(Default)]
pub struct PodTable {
    /// By `namespace/name`.
    residents: BTreeMap<Box<str>, Resident>,
    shared_pods: HashSet<Arc<Pod>>,
    shared_texts: HashSet<Arc<str>>,
}

#[derive(PartialEq)]
pub struct Resident {
    pub pod: Arc<Pod>,
    pub place: Result<Arc<str>, WhyPending>,
}

/// In the scheduler's words.
pub type WhyPending = Arc<str>;

impl PodTable {
    /// A workload's pods mostly come in a run. Those that are alike share their pointers.
    pub fn iter(&self) -> impl Iterator<Item = &Resident> {
        self.residents.values()
    }

    /// Drops what only pods that have gone were sharing.
    pub fn sweep(&mut self) {
        self.shared_pods.retain(|pod| Arc::strong_count(pod) > 1);
        self.shared_texts.retain(|text| Arc::strong_count(text) > 1);
    }

    /// Empties it. What is returned has no pod either, but shares with the snapshots what they have.
    pub fn take_shared(&mut self) -> Self {
        Self {
            residents: BTreeMap::new(),
            ..std::mem::take(self)
        }
    }

    fn share_pod(&mut self, pod: Pod) -> Arc<Pod> {
        if let Some(shared) = self.shared_pods.get(&pod) {
            return shared.clone();
        }
        let shared = Arc::new(pod);
        self.shared_pods.insert(shared.clone());
        shared
    }

    fn share_text(&mut self, text: &str) -> Arc<str> {
        if let Some(shared) = self.shared_texts.get(text) {
            return shared.clone();
        }
        let shared = Arc::from(text);
        self.shared_texts.insert(Arc::clone(&shared));
        shared
    }
}

fn key(namespace: &str, name: &str) -> Box<str> {
    format!("{namespace}/{name}").into()
}

impl Shelf for PodTable {
    fn put(&mut self, json: &RawValue) -> serde_json::Result<bool> {
        let object: PodObject = serde_json::from_str(json.get())?;
        let key = key(&object.metadata.namespace, &object.metadata.name);
        let will_never_run = object.metadata.is_terminating() && object.spec.node_name.is_empty();
        if object.status.is_terminal() || will_never_run {
            return Ok(self.residents.remove(&key).is_some());
        }

        let why_pending = object.status.why_pending().to_owned();
        let (pod, node) = Pod::from_object(object);
        let resident = Resident {
            pod: self.share_pod(pod),
            place: match node {
                Some(node) => Ok(self.share_text(&node)),
                None => Err(self.share_text(&why_pending)),
            },
        };
        let has_changed = self.residents.get(&key) != Some(&resident);
        self.residents.insert(key, resident);
        Ok(has_changed)
    }

    fn remove(&mut self, id: &Identity) -> bool {
        self.residents
            .remove(&key(&id.namespace, &id.name))
            .is_some()
    }
}
