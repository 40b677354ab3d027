//! A cluster at one moment, as columns.

mod nodes;
mod residents;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use nodes::Nodes;
pub use residents::Residents;

use super::Kind;
use super::pod::Pod;
use super::store::{Objects, Store};
use super::workload::Workload;
use crate::model::{Claim, ClaimId, EvictionBudgets, HostId, IdVec, Moment, PerHost, ResourceId};

pub struct Snapshot {
    /// Nodes and pods were both known to be up to date then.
    pub taken_at: Moment,
    pub is_saved: bool,
    pub readings: BTreeMap<Kind, Reading>,
    pub objects: Objects,
    pub nodes: Arc<Nodes>,
    pub residents: Arc<Residents>,
    /// It is below zero where a node is overcommitted.
    pub free: IdVec<ResourceId, PerHost<i64>>,
    pub(super) claims: Arc<OnceLock<IdVec<ClaimId, Claim<Workload>>>>,
    pub(super) budgets: Arc<OnceLock<EvictionBudgets>>,
    /// The pods that come with the nodes that a plan adds, and those nodes.
    pub(super) newcomers: Vec<(Arc<Pod>, Vec<HostId>)>,
}

/// How the watch on one kind goes.
#[derive(Clone, Default)]
pub struct Reading {
    /// When it was last known to be up to date.
    pub read_at: Option<Moment>,
    pub error: Option<String>,
}

impl Snapshot {
    /// It takes the nodes from the `previous` one, if none has changed.
    pub fn new(store: &Store, readings: BTreeMap<Kind, Reading>, previous: Option<&Self>) -> Self {
        let objects = store.objects.clone();
        let nodes = match previous {
            Some(previous) if previous.objects.nodes.is_copy_of(&objects.nodes) => {
                previous.nodes.clone()
            }
            _ => Arc::new(Nodes::new(objects.nodes.iter().cloned())),
        };
        let residents = Residents::new(&store.pods, &nodes);
        let essential = Kind::ESSENTIAL
            .iter()
            .filter_map(|kind| readings.get(kind)?.read_at);
        Self {
            taken_at: essential
                .min_by_key(|read_at| read_at.monotonic)
                .unwrap_or_else(Moment::now),
            is_saved: false,
            readings,
            objects,
            free: free(&nodes, &residents),
            nodes,
            residents: Arc::new(residents),
            claims: Arc::default(),
            budgets: Arc::default(),
            newcomers: Vec::new(),
        }
    }

    /// With other nodes, which begin with its own. It shares the claims.
    pub fn with_nodes(&self, nodes: Nodes) -> Self {
        Self {
            readings: self.readings.clone(),
            objects: self.objects.clone(),
            free: free(&nodes, &self.residents),
            nodes: Arc::new(nodes),
            residents: self.residents.clone(),
            claims: self.claims.clone(),
            budgets: self.budgets.clone(),
            newcomers: Vec::new(),
            ..*self
        }
    }

    /// Whether what is known of a kind cannot be relied on.
    pub fn is_failing(&self, kind: Kind) -> bool {
        self.readings
            .get(&kind)
            .is_none_or(|reading| reading.error.is_some())
    }

    pub fn read_at(&self, kind: Kind) -> Option<Moment> {
        self.readings.get(&kind)?.read_at
    }

    pub fn free_on(&self, node: HostId, resource: &str) -> u64 {
        let id = self.nodes.resource(resource);
        id.map_or(0, |id| self.free[id][node].max(0) as u64)
    }
}

fn free(nodes: &Nodes, residents: &Residents) -> IdVec<ResourceId, PerHost<i64>> {
    let mut free = nodes.allocatable.clone();
    for (config, workload) in residents.configs.with_ids() {
        let request = workload
            .stored_pod()
            .into_iter()
            .flat_map(|pod| pod.request.amounts());
        for (resource, amount) in
            request.filter_map(|(name, amount)| Some((nodes.resource(name)?, amount)))
        {
            let column = &mut free[resource];
            for &node in residents.nodes_of(config) {
                column[node] = column[node].saturating_sub_unsigned(amount);
            }
        }
    }
    free
}
