//! What the pods that have a node request, by whose they are or by where they run.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::overview::Amounts;
use crate::kubernetes::objects::PodSpec;
use crate::kubernetes::snapshot::Snapshot;
use crate::model::{ConfigId, Consumption, GroupTotals, IdVec};

/// A role is a namespace, and a tier a priority class.
pub const OWNERS: [&str; 4] = ["role", "namespace", "job", "tier"];

pub fn tier(spec: &PodSpec) -> &str {
    Some(spec.priority_class_name.as_str())
        .filter(|name| !name.is_empty())
        .unwrap_or(GroupTotals::NO_VALUE)
}

/// `by` is one of [`OWNERS`], or a label of nodes. The most cpus come first.
pub fn consumption(snapshot: &Snapshot, by: &str) -> Vec<Consumption> {
    let residents = &snapshot.residents;
    let each: IdVec<ConfigId, _> = residents
        .pods
        .iter()
        .map(|pod| Amounts::of(&pod.request))
        .collect();
    let mut sums = HashMap::<Cow<'_, str>, (u64, Amounts)>::default();
    let mut add = |key, config: ConfigId, pods: usize| {
        let (count, amounts) = sums.entry(key).or_default();
        *count += pods as u64;
        amounts.add(each[config], pods as u64);
    };
    if OWNERS.contains(&by) {
        for (config, pod) in residents.pods.with_ids() {
            let key = match by {
                "job" => pod.key.to_string().into(),
                "tier" => tier(&pod.spec).into(),
                _ => pod.namespace().into(),
            };
            add(key, config, residents.nodes_of(config).len());
        }
    } else {
        for node in snapshot.nodes.hosts.all() {
            let group = snapshot
                .nodes
                .label(node, by)
                .unwrap_or(GroupTotals::NO_VALUE);
            for &config in residents.on_node(node) {
                add(group.into(), config, 1);
            }
        }
    }

    let running = sums.into_iter().filter(|(_, (pods, _))| *pods > 0);
    let sorted = running.sorted_by(|(a, (_, of_a)), (b, (_, of_b))| {
        (Reverse(of_a.cpus()), a).cmp(&(Reverse(of_b.cpus()), b))
    });
    let describe = |(key, (tasks, amounts)): (Cow<'_, str>, (u64, Amounts))| Consumption {
        key: key.into_owned(),
        tasks,
        held: amounts.into(),
        allocated: amounts.into(),
    };
    sorted.map(describe).collect()
}
