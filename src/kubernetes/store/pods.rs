//! The pods that are not finished. Each costs the end of its name, and three pointers.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::value::RawValue;

use super::{Identity, Shelf};
use crate::kubernetes::objects::PodObject;
use crate::kubernetes::pod::Pod;

/// As long as what a controller makes up for each of its pods.
type Suffix = [u8; 5];

#[derive(Default)]
pub struct PodTable {
    /// By the start of `namespace/name`, which replicas share, and then in order of its end.
    residents: BTreeMap<Box<[u8]>, Vec<(Suffix, Resident)>>,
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
        self.residents
            .values()
            .flatten()
            .map(|(_, resident)| resident)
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

    /// Returns whether there was such a pod.
    fn forget(&mut self, start: &[u8], end: Suffix) -> bool {
        let Some(replicas) = self.residents.get_mut(start) else {
            return false;
        };
        let Ok(position) = replicas.binary_search_by_key(&end, |&(own, _)| own) else {
            return false;
        };
        replicas.remove(position);
        if replicas.is_empty() {
            self.residents.remove(start);
        }
        true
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

fn key(namespace: &str, name: &str) -> (Box<[u8]>, Suffix) {
    let whole = format!("{namespace}/{name}").into_bytes();
    match whole.split_last_chunk() {
        Some((start, &end)) => (start.into(), end),
        None => (whole.into(), Suffix::default()),
    }
}

impl Shelf for PodTable {
    fn put(&mut self, json: &RawValue) -> serde_json::Result<bool> {
        let object: PodObject = serde_json::from_str(json.get())?;
        let (start, end) = key(&object.metadata.namespace, &object.metadata.name);
        let will_never_run = object.metadata.is_terminating() && object.spec.node_name.is_empty();
        if object.status.is_terminal() || will_never_run {
            return Ok(self.forget(&start, end));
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
        let replicas = self
            .residents
            .entry(start)
            .or_insert_with(|| Vec::with_capacity(1));
        match replicas.binary_search_by_key(&end, |&(own, _)| own) {
            Ok(position) if replicas[position].1 == resident => return Ok(false),
            Ok(position) => replicas[position].1 = resident,
            Err(position) => replicas.insert(position, (end, resident)),
        }
        Ok(true)
    }

    fn remove(&mut self, id: &Identity) -> bool {
        let (start, end) = key(&id.namespace, &id.name);
        self.forget(&start, end)
    }
}
