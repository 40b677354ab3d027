//! Sums over a snapshot.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Maintenance, consumption, group_of, maintenance};
use crate::kubernetes::objects::{Quantities, ResourceQuota};
use crate::kubernetes::snapshot::Snapshot;
use crate::kubernetes::{Kind, store::Table};
use crate::model::resource::{self, exact};
use crate::model::{
    GroupTotals, HostId, IdVec, Overview, PerHost, Resources, RoleQuota, Totals, Usage,
};

/// The resources that gauges are kept of, each with how many of its exact units make a usual one.
const GAUGED: [(&str, u64); 4] = [
    (resource::CPUS, 1),
    (resource::MEMORY, exact::MB),
    (resource::DISK, exact::MB),
    (resource::GPUS, 1),
];

/// Of each of [`GAUGED`], in exact units.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Amounts([u64; 4]);

impl Amounts {
    pub fn of(quantities: &Quantities) -> Self {
        let mut amounts = Self::default();
        quantities
            .amounts()
            .for_each(|(name, amount)| amounts.count(name, amount));
        amounts
    }

    fn count(&mut self, name: &str, amount: u64) {
        let position = exact::usual(name)
            .and_then(|(usual, _)| GAUGED.iter().position(|&(own, _)| own == usual));
        if let Some(position) = position {
            self.0[position] = self.0[position].saturating_add(amount);
        }
    }

    pub fn add(&mut self, other: Self, times: u64) {
        for (own, more) in self.0.iter_mut().zip(other.0) {
            *own = own.saturating_add(more.saturating_mul(times));
        }
    }

    pub fn cpus(self) -> u64 {
        self.0[0]
    }

    fn megabytes(self) -> u64 {
        self.0[1] / exact::MB
    }
}

impl From<Amounts> for Resources {
    fn from(amounts: Amounts) -> Self {
        GAUGED
            .into_iter()
            .zip(amounts.0)
            .map(|((name, unit), amount)| (name, amount / unit))
            .collect()
    }
}

/// What each node has free, and what its pods request.
struct Loads {
    free: PerHost<Amounts>,
    allocated: PerHost<Amounts>,
}

impl Loads {
    fn new(snapshot: &Snapshot) -> Self {
        let none: PerHost<_> = vec![Amounts::default(); snapshot.nodes.len()].into();
        let mut loads = Self {
            free: none.clone(),
            allocated: none,
        };
        for (resource, name) in snapshot
            .nodes
            .resources()
            .filter(|(_, name)| exact::usual(name).is_some())
        {
            let mut unit = Amounts::default();
            unit.count(name, 1);
            for (node, &free) in snapshot.free[resource].with_ids() {
                let allocated = snapshot.nodes.allocatable[resource][node].saturating_sub(free);
                loads.free[node].add(unit, free.max(0) as u64);
                loads.allocated[node].add(unit, allocated.max(0) as u64);
            }
        }
        loads
    }
}

/// `labels` are those to break the sums down by, besides taints.
pub fn overview(snapshot: &Snapshot, labels: &[String]) -> Overview {
    let hosts = &snapshot.nodes.hosts;
    let has_few_values = |label: &&String| {
        hosts
            .attribute(label)
            .is_some_and(|own| own.values.len() <= Overview::MOST_VALUES)
    };
    let by_label = labels.iter().filter(has_few_values);
    let states = hosts
        .all()
        .map(|node| Maintenance::name(maintenance(snapshot, node)))
        .counts();
    let in_state = |state| (state, states.get(state).copied().unwrap_or(0) as u64);
    let knows_quotas = !snapshot.is_failing(Kind::ResourceQuota);
    Overview {
        groups: totals(snapshot, None),
        by_attribute: by_label
            .map(|label| (label.clone(), totals(snapshot, Some(label))))
            .collect(),
        knows_tasks: true,
        hosts: ["none", "scheduled", "draining", "drained"]
            .map(in_state)
            .into(),
        carried_offers: 0,
        skipped_offers: 0,
        pending_tasks: Some(snapshot.residents.pending_count()),
        sources: Kind::all()
            .map(|kind| (kind.resource(), !snapshot.is_failing(kind)))
            .collect(),
        quotas: if knows_quotas {
            quotas(&snapshot.objects.quotas)
        } else {
            Vec::new()
        },
        roles: consumption(snapshot, "role"),
        stranded_for_tasks: stranded_for_tasks(snapshot),
    }
}

/// For each namespace, the tightest limit on each resource among the quotas that cover all its pods.
fn quotas(table: &Table<ResourceQuota>) -> Vec<RoleQuota> {
    let mut by_namespace = BTreeMap::<&str, (Resources, Resources)>::new();
    for quota in table.iter().filter(|quota| {
        quota.spec.scopes.is_empty() && quota.spec.scope_selector == Default::default()
    }) {
        for key in quota.spec.hard.names() {
            let Some((name, unit)) = exact::usual(key) else {
                continue;
            };
            let (limit, used) = by_namespace.entry(&quota.metadata.namespace).or_default();
            let hard = quota.spec.hard.amount(key) / unit;
            if limit
                .iter()
                .all(|(known, tightest)| known != name || hard < tightest)
            {
                limit.set(name, hard);
                used.set(name, quota.status.used.amount(key).div_ceil(unit));
            }
        }
    }
    let describe = |(role, (limit, used)): (&str, _)| RoleQuota {
        role: role.into(),
        limit,
        used: Some(used),
        is_partial: true,
    };
    by_namespace.into_iter().map(describe).collect()
}

fn groups(snapshot: &Snapshot, by: Option<&str>) -> impl Iterator<Item = (String, Vec<HostId>)> {
    snapshot
        .nodes
        .hosts
        .all()
        .into_group_map_by(|&node| group_of(snapshot, by, node))
        .into_iter()
}

pub fn totals(snapshot: &Snapshot, by: Option<&str>) -> Totals {
    let loads = Loads::new(snapshot);
    groups(snapshot, by)
        .map(|(group, members)| (group, sum_up(snapshot, &loads, &members)))
        .collect()
}

fn sum_up(snapshot: &Snapshot, loads: &Loads, members: &[HostId]) -> GroupTotals {
    let [
        mut all_free,
        mut allocated,
        mut largest,
        mut in_maintenance,
        mut stranded,
    ] = [Amounts::default(); 5];
    let mut shapes = Vec::new();
    for &node in members {
        let free = loads.free[node];
        allocated.add(loads.allocated[node], 1);
        if snapshot.nodes.is_out_of_service(node) {
            in_maintenance.add(free, 1);
            continue;
        }
        all_free.add(free, 1);
        largest = Amounts(std::array::from_fn(|position| {
            largest.0[position].max(free.0[position])
        }));
        shapes.push((free.cpus() as u32, free.megabytes() as u32));
        stranded.add(
            Amounts([0, free.0[1], 0, 0]),
            (free.cpus() < GroupTotals::LEAST_USEFUL_CPUS).into(),
        );
        stranded.add(
            Amounts([free.cpus(), 0, 0, 0]),
            (free.megabytes() < GroupTotals::LEAST_USEFUL_RAM).into(),
        );
    }
    GroupTotals {
        offers: shapes.len() as u64,
        free: all_free.into(),
        allocated: allocated.into(),
        largest_offer: largest.into(),
        in_maintenance: in_maintenance.into(),
        stranded: stranded.into(),
        shapes,
    }
}

/// On the nodes that count.
pub fn usage(snapshot: &Snapshot, counts: impl Fn(HostId) -> bool) -> Usage {
    let loads = Loads::new(snapshot);
    let [mut allocated, mut free] = [Amounts::default(); 2];
    for node in snapshot.nodes.hosts.all().filter(|&node| counts(node)) {
        allocated.add(loads.allocated[node], 1);
        free.add(loads.free[node], 1);
    }
    Usage {
        allocated: allocated.into(),
        free: free.into(),
    }
}

/// By group, what is free on the nodes that a pod of the group is too large for, averaged over its
/// pods.
fn stranded_for_tasks(snapshot: &Snapshot) -> BTreeMap<String, Resources> {
    let residents = &snapshot.residents;
    let loads = Loads::new(snapshot);
    let mut stranded = BTreeMap::new();
    for (group, members) in groups(snapshot, None) {
        let mut counts: IdVec<_, usize> = vec![0; residents.pods.len()].into();
        members
            .iter()
            .flat_map(|&node| residents.movable_on_node(node))
            .for_each(|&config| counts[config] += 1);
        let present = counts.with_ids().filter(|&(_, &count)| count > 0);
        let sizes = Overview::sample(
            present
                .map(|(config, &count)| (Amounts::of(&residents.pods[config].request), count))
                .collect(),
        );

        let mut sum = Amounts::default();
        for &node in members
            .iter()
            .filter(|&&node| !snapshot.nodes.is_out_of_service(node))
        {
            let free = loads.free[node];
            let too_large = sizes
                .iter()
                .filter(|size| (0..3).any(|position| size.0[position] > free.0[position]));
            sum.add(free, too_large.count() as u64);
        }
        if !sizes.is_empty() {
            stranded.insert(
                group,
                Amounts(sum.0.map(|amount| amount / sizes.len() as u64)).into(),
            );
        }
    }
    stranded
}
