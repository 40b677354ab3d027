//! Small random clusters, and a second scheduler for them that tries every order. It shares no code
//! with the first.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::objects::*;

const KEYS: [&str; 3] = [HOST, ZONE, "rack"];

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    cpus: u64,
    /// By key.
    labels: [Option<String>; 3],
    is_tainted: bool,
}

/// Keys are positions in `KEYS`.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub app: String,
    pub revision: u32,
    cpus: u64,
    tolerates: bool,
    avoided_zone: Option<String>,
    port: Option<u16>,
    apart: Vec<(String, usize)>,
    near: Option<(String, usize)>,
    /// Each with its skew.
    spreads: Vec<(usize, u64)>,
    spreads_by_revision: bool,
}

pub fn random_nodes(random: &mut Rng, prefix: &str, most: usize) -> Vec<Node> {
    let racks_nest = random.bool();
    let node = |number| {
        let name = format!("{prefix}{number}");
        let zone = format!("z{}", random.u8(..3));
        let rack = format!("{}r{}", if racks_nest { &zone } else { "" }, random.u8(..2));
        let labels = [
            Some(name.clone()),
            (random.u8(..12) > 0).then_some(zone),
            (random.u8(..12) > 0).then_some(rack),
        ];
        Node {
            name,
            cpus: random.u64(1..=6),
            labels,
            is_tainted: random.u8(..10) == 0,
        }
    };
    (0..most).map(node).collect()
}

/// Its rules are mostly about its own pods, and sometimes about one of `others`.
pub fn random_spec(random: &mut Rng, app: &str, others: &[String]) -> Spec {
    let target = |random: &mut Rng| {
        let other = random.choice(others).filter(|_| random.u8(..3) == 0);
        (
            other.map_or(app, String::as_str).to_owned(),
            random.usize(..KEYS.len()),
        )
    };
    let mut keys = [0, 1, 2];
    random.shuffle(&mut keys);
    let spreads = [0, 0, 0, 1, 1, 2][random.usize(..6)];
    Spec {
        app: app.into(),
        revision: 0,
        cpus: random.u64(1..=2),
        tolerates: random.u8(..4) == 0,
        avoided_zone: (random.u8(..6) == 0).then(|| format!("z{}", random.u8(..3))),
        port: (random.u8(..8) == 0).then(|| random.u16(80..82)),
        apart: (0..[0, 0, 0, 0, 1, 1, 2][random.usize(..7)])
            .map(|_| target(random))
            .collect(),
        near: (random.u8(..8) == 0).then(|| target(random)),
        spreads: keys
            .into_iter()
            .take(spreads)
            .map(|key| (key, random.u64(1..=2)))
            .collect(),
        spreads_by_revision: random.u8(..3) == 0,
    }
}

impl Node {
    pub fn to_json(&self) -> Value {
        let mut object = node(&self.name, self.cpus, "");
        let labels = KEYS
            .iter()
            .zip(&self.labels)
            .filter_map(|(key, value)| Some((*key, value.clone()?)));
        object["metadata"]["labels"] = labels.collect();
        if self.is_tainted {
            object["spec"] = json!({"taints": [{"key": "special", "effect": "NoSchedule"}]});
        }
        object
    }
}

impl Spec {
    /// Its next revision: often just another image, and else another size or other rules.
    pub fn revised(&self, random: &mut Rng, others: &[String]) -> Self {
        let other = random_spec(random, &self.app, others);
        let revised = match random.u8(..4) {
            0 => other,
            1 => Self {
                cpus: other.cpus,
                ..self.clone()
            },
            _ => self.clone(),
        };
        Self {
            revision: self.revision + 1,
            ..revised
        }
    }

    pub fn deployment(&self, replicas: u64) -> Value {
        let terms = |rules: &[(String, usize)]| {
            rules
                .iter()
                .map(|(app, key)| term(app, KEYS[*key]))
                .collect::<Vec<_>>()
        };
        let mut spec = merged(
            affinity("podAntiAffinity", &terms(&self.apart)),
            affinity("podAffinity", &terms(self.near.as_slice())),
        );
        let by_revision =
            json!({"matchLabelKeys": self.spreads_by_revision.then_some(["pod-template-hash"])});
        let spreads = self
            .spreads
            .iter()
            .map(|&(key, skew)| merged(spread(&self.app, KEYS[key], skew), by_revision.clone()));
        spec["topologySpreadConstraints"] = spreads.collect();
        if self.tolerates {
            spec["tolerations"] = json!([{"key": "special", "operator": "Exists"}]);
        }
        if let Some(zone) = &self.avoided_zone {
            let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": [zone]}]}]});
            spec["affinity"]["nodeAffinity"] =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
        }
        let mut manifest = deployment(&self.app, replicas, self.cpus, spec);
        let container = &mut manifest["spec"]["template"]["spec"]["containers"][0];
        container["image"] = format!("app:{}", self.revision).into();
        container["ports"] = self
            .port
            .iter()
            .map(|port| json!({"containerPort": port, "hostPort": port}))
            .collect();
        manifest
    }

    fn selects(&self, node: &Node) -> bool {
        self.avoided_zone.is_none() || node.labels[1] != self.avoided_zone
    }
}

/// A Deployment that is on its way from one spec to another. Specs are known by their numbers.
#[derive(Clone, Copy, Debug)]
pub struct Rollout {
    pub old: usize,
    pub new: usize,
    pub replicas: usize,
    pub surge: usize,
    pub unavailable: usize,
}

/// Each pod's spec, and its node unless it is Pending.
pub type Pods = Vec<(usize, Option<usize>)>;

#[derive(Debug)]
pub struct World {
    pub nodes: Vec<Node>,
    pub specs: Vec<Spec>,
}

impl World {
    pub fn takes(&self, pods: &Pods, spec: usize, node: usize) -> bool {
        let (spec, node) = (&self.specs[spec], &self.nodes[node]);
        let bound: Vec<_> = pods
            .iter()
            .filter_map(|&(spec, node)| Some((&self.specs[spec], &self.nodes[node?])))
            .collect();
        let sharing = |key: usize| {
            bound
                .iter()
                .filter(move |(_, at)| {
                    at.labels[key].is_some() && at.labels[key] == node.labels[key]
                })
                .map(|(other, _)| *other)
        };
        let repels = |pod: &Spec, other: &Spec, key| pod.apart.contains(&(other.app.clone(), key));
        let is_near = |(app, key): &(String, usize)| {
            let is_first = *app == spec.app
                && !bound
                    .iter()
                    .any(|(other, at)| other.app == *app && at.labels[*key].is_some());
            node.labels[*key].is_some()
                && (is_first || sharing(*key).any(|other| other.app == *app))
        };
        let is_eligible = |at: &Node| {
            spec.selects(at)
                && spec
                    .spreads
                    .iter()
                    .all(|(key, _)| at.labels[*key].is_some())
        };
        let is_within_skew = |&(key, skew): &(usize, u64)| {
            let counts = |other: &Spec| {
                other.app == spec.app
                    && (!spec.spreads_by_revision || other.revision == spec.revision)
            };
            let count = |domain: &Node| {
                bound
                    .iter()
                    .filter(|(other, at)| {
                        counts(other) && is_eligible(at) && at.labels[key] == domain.labels[key]
                    })
                    .count() as u64
            };
            is_eligible(node)
                && self
                    .nodes
                    .iter()
                    .filter(|at| is_eligible(at))
                    .all(|at| count(node) < count(at) + skew)
        };
        (spec.tolerates || !node.is_tainted)
            && spec.selects(node)
            && sharing(0).map(|other| other.cpus).sum::<u64>() + spec.cpus <= node.cpus
            && (spec.port.is_none() || sharing(0).all(|other| other.port != spec.port))
            && (0..KEYS.len()).all(|key| {
                sharing(key).all(|other| !repels(spec, other, key) && !repels(other, spec, key))
            })
            && spec.near.iter().all(is_near)
            && spec.spreads.iter().all(is_within_skew)
    }

    /// Each state in which nothing can move.
    fn ends(&self, start: Pods, moves: impl Fn(&Pods) -> Vec<Pods>) -> Vec<Pods> {
        let mut seen = HashSet::new();
        let mut unvisited = vec![start];
        let mut ends = Vec::new();
        while let Some(mut pods) = unvisited.pop() {
            pods.sort_unstable();
            if seen.insert(pods.clone()) {
                let next = moves(&pods);
                ends.extend(next.is_empty().then_some(pods));
                unvisited.extend(next);
            }
        }
        ends
    }

    /// The fewest and the most pods of a spec that any order adds.
    pub fn extremes(&self, pods: &Pods, spec: usize) -> (u64, u64) {
        let one_more = |pods: &Pods| {
            let open = (0..self.nodes.len()).filter(|&node| self.takes(pods, spec, node));
            open.map(|node| [&pods[..], &[(spec, Some(node))]].concat())
                .collect()
        };
        let counts: Vec<_> = self
            .ends(pods.clone(), one_more)
            .iter()
            .map(|end| (end.len() - pods.len()) as u64)
            .collect();
        (*counts.iter().min().unwrap(), *counts.iter().max().unwrap())
    }

    pub fn always_completes(&self, pods: &Pods, rollouts: &[Rollout]) -> bool {
        // A change of `replicas` comes first, and is made with the old template.
        let mut start = pods.clone();
        for rollout in rollouts {
            let old = pods.iter().filter(|pod| pod.0 == rollout.old).count();
            start.extend(
                (old..rollout.replicas)
                    .filter(|_| old > 0)
                    .map(|_| (rollout.old, None)),
            );
        }
        let moves = |pods: &Pods| {
            let mut next: Vec<_> = rollouts
                .iter()
                .flat_map(|rollout| rollout.moves(pods))
                .collect();
            for (position, &(spec, _)) in pods.iter().enumerate().filter(|(_, pod)| pod.1.is_none())
            {
                for node in (0..self.nodes.len()).filter(|&node| self.takes(pods, spec, node)) {
                    let mut bound = pods.clone();
                    bound[position].1 = Some(node);
                    next.push(bound);
                }
            }
            next
        };
        let is_done = |pods: &Pods, rollout: &Rollout| {
            pods.iter()
                .filter(|pod| pod.0 == rollout.new && pod.1.is_some())
                .count()
                == rollout.replicas
        };
        self.ends(start, moves)
            .iter()
            .all(|end| rollouts.iter().all(|rollout| is_done(end, rollout)))
    }
}

impl Rollout {
    fn moves(&self, pods: &Pods) -> Vec<Pods> {
        let count = |spec, is_bound: bool| {
            pods.iter()
                .filter(|pod| pod.0 == spec && pod.1.is_some() == is_bound)
                .count()
        };
        let old = count(self.old, true) + count(self.old, false);
        let new = count(self.new, true) + count(self.new, false);
        let mut next = Vec::new();
        if new < self.replicas && old + new < self.replicas + self.surge {
            next.push([&pods[..], &[(self.new, None)]].concat());
        }
        if old + count(self.new, true) + self.unavailable > self.replicas {
            let may_go = |pod: &(usize, Option<usize>)| {
                pod.0 == self.old && (pod.1.is_none() || count(self.old, false) == 0)
            };
            for position in (0..pods.len()).filter(|&position| may_go(&pods[position])) {
                next.push([&pods[..position], &pods[position + 1..]].concat());
            }
        }
        next
    }
}
