//! Kubernetes at its own stated limit, and at a tenth of it: `cargo bench --bench kubernetes`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::collections::HashMap;
use std::hint::black_box;
use std::net::Ipv4Addr;
use std::time::Instant;

use common::support::*;
use headroom::harness::{KubernetesCluster, KubernetesSimulator, KubernetesStore};

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const PODS_PER_NODE: usize = 30;
const PAGE: usize = 500;
const CHANGES: usize = 100;
const ROUNDS: usize = 7;

fn simulator(nodes: usize) -> KubernetesSimulator {
    let pool = |(zone, tenths, cpus): (&str, usize, u32)| json!({"name": zone, "count": nodes * tenths / 10, "cpus": cpus, "ram": "128GB", "disk": "1TB", "attributes": {ZONE: zone}});
    let pools = [("a", 4, 32), ("b", 3, 48), ("c", 3, 16)].map(pool);
    KubernetesSimulator::new(json!({"scheduler": "kubernetes", "pools": pools, "filler": {"pods": nodes * PODS_PER_NODE}}).to_string()).unwrap()
}

/// One for each host, spread over the zones. Its label is that of a Deployment that runs.
fn manifest(name: &str, replicas: usize) -> String {
    let selector = json!({"matchLabels": {"app": "service-0"}});
    let spec = json!({
        "containers": [{"name": "main", "resources": {"requests": {"cpu": "2", "memory": "4Gi"}}}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOST, "labelSelector": selector}]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}],
    });
    let template = json!({"metadata": {"labels": {"app": "service-0"}}, "spec": spec});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "team-0"},
        "spec": {"replicas": replicas, "selector": selector, "template": template},
    })
    .to_string()
}

/// A node or a pod, already decoded, with its quantities already numbers.
struct Plain {
    /// For a pod, that of its node.
    name: String,
    namespace: String,
    labels: HashMap<String, String>,
    amounts: HashMap<String, u64>,
}

fn plain(simulator: &KubernetesSimulator, resource: &str, name: &str, amounts: &str) -> Vec<Plain> {
    let amount = |quantity: &Value| {
        let text = quantity.as_str().unwrap();
        let units = [
            ("m", 1),
            ("Mi", 1000 << 20),
            ("Gi", 1000 << 30),
            ("Ti", 1000 << 40),
            ("", 1000),
        ];
        units
            .iter()
            .find_map(|(suffix, unit)| Some(text.strip_suffix(suffix)?.parse::<u64>().ok()? * unit))
            .unwrap()
    };
    let convert = |item: &Value| Plain {
        name: item.pointer(name).unwrap().as_str().unwrap().into(),
        namespace: item["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default()
            .into(),
        labels: serde_json::from_value(item["metadata"]["labels"].clone()).unwrap(),
        amounts: item
            .pointer(amounts)
            .unwrap()
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, quantity)| (name.clone(), amount(quantity)))
            .collect(),
    };
    let pages = simulator
        .pages(resource, PAGE)
        .map(|page| serde_json::from_str::<Value>(&page).unwrap());
    pages
        .flat_map(|page| {
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(convert)
                .collect::<Vec<_>>()
        })
        .collect()
}

/// The count for [`manifest`], from one pass over the pods and one over the nodes.
fn naive_fit(nodes: &[Plain], pods: &[Plain]) -> u64 {
    let mut used = HashMap::<&str, HashMap<&str, u64>>::new();
    let mut matching = HashMap::<&str, u64>::new();
    for pod in pods {
        let on_node = used.entry(&pod.name).or_default();
        *on_node.entry("pods").or_default() += 1000;
        for (resource, amount) in &pod.amounts {
            *on_node.entry(resource).or_default() += amount;
        }
        if pod.namespace == "team-0" && pod.labels.get("app").is_some_and(|app| app == "service-0")
        {
            *matching.entry(&pod.name).or_default() += 1;
        }
    }
    let mut zones = HashMap::<&str, (u64, u64)>::new();
    for node in nodes {
        let has_room = [("cpu", 2000), ("memory", 4000 << 30), ("pods", 1000)]
            .iter()
            .all(|(resource, need)| {
                let used = used
                    .get(node.name.as_str())
                    .and_then(|on_node| on_node.get(resource));
                used.unwrap_or(&0) + need <= node.amounts[*resource]
            });
        let own = matching.get(node.name.as_str()).copied().unwrap_or(0);
        let (count, room) = zones.entry(&node.labels[ZONE]).or_default();
        *count += own;
        *room += u64::from(has_room && own == 0);
    }
    let level = zones
        .values()
        .map(|(count, room)| count + room)
        .min()
        .unwrap();
    zones
        .values()
        .map(|&(count, room)| room.min((level + 1).saturating_sub(count)))
        .sum()
}

/// Seconds for each of so many calls.
fn time<T>(calls: u32, mut work: impl FnMut() -> T) -> f64 {
    let started = Instant::now();
    for _ in 0..calls {
        black_box(work());
    }
    started.elapsed().as_secs_f64() / f64::from(calls)
}

struct Subject {
    nodes: usize,
    simulator: KubernetesSimulator,
    pages: Vec<(&'static str, String)>,
    plain_nodes: Vec<Plain>,
    plain_pods: Vec<Plain>,
}

const STAGES: [&str; 7] = [
    "first load",
    "publish after 100 changes",
    "fit",
    "naive scan",
    "fit of a rollout",
    "resilience by zone",
    "waves for all nodes",
];

impl Subject {
    fn new(nodes: usize) -> Self {
        let simulator = simulator(nodes);
        let pages = KubernetesStore::resources().flat_map(|resource| {
            simulator
                .pages(resource, PAGE)
                .map(move |page| (resource, page))
        });
        Self {
            nodes,
            pages: pages.collect(),
            plain_nodes: plain(&simulator, "nodes", "/metadata/name", "/status/allocatable"),
            plain_pods: plain(
                &simulator,
                "pods",
                "/spec/nodeName",
                "/spec/containers/0/resources/requests",
            ),
            simulator,
        }
    }

    fn load(&self) -> (KubernetesStore, KubernetesCluster) {
        let mut store = KubernetesStore::default();
        for (resource, page) in &self.pages {
            store.add_page(resource, page.as_bytes()).unwrap();
        }
        let cluster = store.publish(None);
        (store, cluster)
    }

    /// Half of them delete a pod, and half add one.
    fn events(&self) -> Vec<String> {
        let (_, page) = self
            .pages
            .iter()
            .find(|(resource, _)| *resource == "pods")
            .unwrap();
        let page: Value = serde_json::from_str(page).unwrap();
        let event = |number: usize| {
            let mut pod = page["items"][number * 4].clone();
            if number.is_multiple_of(2) {
                return json!({"type": "DELETED", "object": pod}).to_string();
            }
            pod["metadata"]["name"] = format!("added-{number}").into();
            json!({"type": "ADDED", "object": pod}).to_string()
        };
        (0..CHANGES).map(event).collect()
    }

    /// Seconds for each of [`STAGES`].
    fn round(&self) -> [f64; 7] {
        let started = Instant::now();
        let (mut store, cluster) = self.load();
        let load = started.elapsed().as_secs_f64();

        let [new, update] =
            ["new", "service-0"].map(|name| cluster.read(manifest(name, 30).as_bytes()).unwrap());
        assert_eq!(
            json!(cluster.fit(&new, false).unwrap())["fits"],
            naive_fit(&self.plain_nodes, &self.plain_pods)
        );
        assert_eq!(json!(cluster.fit(&update, false).unwrap())["ok"], true);
        let fit = time(200, || cluster.fit(&new, false).unwrap());
        let naive = time(5, || naive_fit(&self.plain_nodes, &self.plain_pods));
        let rollout = time(50, || cluster.fit(&update, false).unwrap());

        let resilience = time(1, || {
            assert_eq!(json!(cluster.resilience(ZONE).unwrap())["ok"], true)
        });
        let waves = time(1, || {
            assert_eq!(json!(cluster.waves(b"drain: all").unwrap())["ok"], true)
        });

        let events = self.events();
        let publish = time(1, || {
            events
                .iter()
                .for_each(|event| store.apply("pods", event.as_bytes()).unwrap());
            store.publish(Some(&cluster))
        });
        [load, publish, fit, naive, rollout, resilience, waves]
    }

    fn pod_list_mb(&self) -> f64 {
        let pods = self
            .pages
            .iter()
            .filter(|(resource, _)| *resource == "pods");
        pods.map(|(_, page)| page.len()).sum::<usize>() as f64 / f64::from(1 << 20)
    }

    /// Of the real service, after its first load, a second one after 410 Gone, and a fit.
    fn peak_mb(&self) -> f64 {
        let address = RUNTIME
            .block_on(self.simulator.listen((Ipv4Addr::LOCALHOST, 0).into()))
            .unwrap();
        let files = Files::from([(
            "kubeconfig".into(),
            KubernetesSimulator::kubeconfig(address),
        )]);
        let service = Service::start(&["--kubeconfig", "kubeconfig"], &files).ready();
        self.simulator
            .put_and_compact(
                &json!({"kind": "Pod", "metadata": {"name": "late", "namespace": "team-0"}}),
            )
            .unwrap();
        eventually("it has listed again", || {
            service.get("/v1/pending").json()["tasks"] == 1
        });
        assert_eq!(
            service.post("/v1/fit-tasks", manifest("new", 30)).json()["agents"],
            self.nodes
        );
        service.memory_mb("VmHWM")
    }
}

fn main() {
    let subjects = [500, 5_000].map(Subject::new);
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| subjects.each_ref().map(Subject::round))
        .collect();
    let median = |value: &dyn Fn(&[[f64; 7]; 2]) -> f64| {
        let mut values: Vec<_> = rounds.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    };
    println!("| Stage | 500 nodes | 5,000 nodes | Ratio |\n|---|---|---|---|");
    for (stage, name) in STAGES.iter().enumerate() {
        let [small, large] = [0, 1].map(|size| 1000.0 * median(&|round| round[size][stage]));
        println!(
            "| {name} | {small:.3} ms | {large:.3} ms | {:.1} |",
            median(&|round| round[1][stage] / round[0][stage])
        );
    }
    let [small, large] = subjects.each_ref().map(Subject::peak_mb);
    println!(
        "| peak memory | {small:.0} MB | {large:.0} MB | {:.1} |\n",
        large / small
    );

    let list = subjects[1].pod_list_mb();
    println!(
        "naive scan / fit: {:.0} (at least 30)",
        median(&|round| round[1][3] / round[1][2])
    );
    println!(
        "peak memory / the pod list's {list:.0} MB: {:.3} (under 0.25)",
        large / list
    );
    println!(
        "publish / first load: {:.4} (under 0.05)",
        median(&|round| round[1][1] / round[1][0])
    );
    for (stage, name) in STAGES.iter().enumerate().skip(5) {
        println!(
            "{name} / first load: {:.2} (at most 5)",
            median(&|round| round[1][stage] / round[1][0])
        );
    }
}
