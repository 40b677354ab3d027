//! The pods of a snapshot: which are alike, and where each is.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Nodes;
use crate::kubernetes::pod::{Pod, PodIndex, State, Token};
use crate::kubernetes::store::PodTable;
use crate::kubernetes::workload::Workload;
use crate::model::storage::Rows;
use crate::model::{ConfigId, HostId, IdVec, JobKey, Task};

pub struct Residents {
    /// One for each set of alike pods, whether they have a node or not.
    pub configs: IdVec<ConfigId, Workload>,
    pub pods: IdVec<ConfigId, Arc<Pod>>,
    pub index: PodIndex,
    pub pending: BTreeMap<ConfigId, Pending>,
    pub nominated: Vec<ConfigId>,
    nodes_of: Rows<HostId>,
    on_node: Rows<ConfigId>,
    movable_on_node: Rows<ConfigId>,
}

/// The pods of one config that have no node.
pub struct Pending {
    pub count: u32,
    /// In the scheduler's words.
    pub why: Arc<str>,
}

impl Residents {
    pub fn new(table: &PodTable, nodes: &Nodes) -> Self {
        let mut pods = IdVec::<ConfigId, Arc<Pod>>::default();
        let mut pending = BTreeMap::new();
        let mut tasks = Vec::new();
        // The table shares what is alike, so its pointers are compared, and no strings.
        let mut config_at = HashMap::default();
        let mut node_at = HashMap::default();
        for resident in table.iter() {
            let config = config_at.entry(Arc::as_ptr(&resident.pod));
            let config = *config.or_insert_with(|| pods.push(resident.pod.clone()));
            match &resident.place {
                Ok(name) => {
                    // The scheduler ignores a pod whose node has been deleted.
                    let host = node_at
                        .entry(name.as_ptr())
                        .or_insert_with(|| nodes.hosts.find(name));
                    tasks.extend(host.map(|host| Task { host, config }));
                }
                Err(why) => {
                    let none = || Pending {
                        count: 0,
                        why: why.clone(),
                    };
                    pending.entry(config).or_insert_with(none).count += 1;
                }
            }
        }

        let is_movable: IdVec<ConfigId, bool> = pods.iter().map(|pod| pod.is_movable()).collect();
        let by_node = tasks.iter().map(|task| (task.host.index(), task.config));
        let by_config = tasks.iter().map(|task| (task.config.index(), task.host));
        Self {
            configs: pods.iter().cloned().map(Workload::of_pod).collect(),
            index: PodIndex::new(pods.iter().map(Arc::as_ref)),
            nominated: pods
                .ids()
                .filter(|&config| pods[config].state == State::Nominated)
                .collect(),
            nodes_of: Rows::grouped(pods.len(), by_config),
            on_node: Rows::grouped(nodes.len(), by_node.clone()),
            movable_on_node: Rows::grouped(
                nodes.len(),
                by_node.filter(|&(_, config)| is_movable[config]),
            ),
            pending,
            pods,
        }
    }

    /// The node of each of its pods that has one.
    pub fn nodes_of(&self, config: ConfigId) -> &[HostId] {
        self.nodes_of.get(config.index())
    }

    pub fn tasks_of(&self, config: ConfigId) -> impl Iterator<Item = Task> + Clone {
        self.nodes_of(config)
            .iter()
            .map(move |&host| Task { host, config })
    }

    pub fn pending_of(&self, config: ConfigId) -> u32 {
        self.pending.get(&config).map_or(0, |pending| pending.count)
    }

    pub fn on_node(&self, node: HostId) -> &[ConfigId] {
        row(&self.on_node, node)
    }

    pub fn movable_on_node(&self, node: HostId) -> &[ConfigId] {
        row(&self.movable_on_node, node)
    }

    /// A superset, as the index gives.
    pub fn with(&self, token: Token) -> impl Iterator<Item = ConfigId> + Clone {
        self.index.with(token).map(ConfigId::new)
    }

    /// Those of a workload's pods that are not on their way out.
    pub fn configs_of(&self, key: &JobKey) -> impl Iterator<Item = ConfigId> + Clone {
        self.with(Token::workload(key)).filter(move |&config| {
            let pod = &self.pods[config];
            pod.key == *key && pod.state != State::Terminating
        })
    }

    pub fn pending_count(&self) -> u64 {
        self.pending
            .values()
            .map(|pending| u64::from(pending.count))
            .sum()
    }
}

/// A node that a plan adds has no row.
fn row(rows: &Rows<ConfigId>, node: HostId) -> &[ConfigId] {
    if node.index() < rows.len() {
        rows.get(node.index())
    } else {
        &[]
    }
}
