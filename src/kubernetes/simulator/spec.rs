//! Makes up a cluster from its file: nodes from pools, and pods from workloads.
//!
//! Pods go round the nodes in turn, by resources, `nodeSelector` and taints alone. Those that find no
//! room are Pending.

use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::kind_of;
use super::world::{NAME, NODE, World};
use crate::document::{Field, read_pools};
use crate::kubernetes::objects::{Controller, Node, Quantities, label, taint};
use crate::kubernetes::pod::requests_of;
use crate::kubernetes::store::as_item;
use crate::kubernetes::workload::is_manifest;
use crate::kubernetes::{Kind, node_pool::NodeTemplate};
use crate::model::resource::exact;

const MOST_NODES: u32 = 20_000;
const MOST_PODS: u32 = 1_000_000;
const REVISION: &str = "5d9c7b6f48";

#[derive(Default)]
struct Builder {
    world: World,
    nodes: Vec<Node>,
    taken: Vec<Quantities>,
    /// The node whose turn it is.
    next: usize,
    pods: u32,
}

pub fn build(file: &Field<'_>) -> anyhow::Result<World> {
    let mut builder = Builder::default();
    if is_manifest(file) {
        for object in file.entry("items").context("expected a `List`")?.items() {
            let object = object.to_json();
            if let Ok(kind) = kind_of(&object) {
                builder.world.put(kind, &object);
            }
        }
    } else {
        builder.read(file)?;
    }
    builder.world.compact();
    Ok(builder.world)
}

impl Builder {
    fn read(&mut self, file: &Field<'_>) -> anyhow::Result<()> {
        let mut fields = file.fields()?;
        let scheduler = fields.require("scheduler")?;
        ensure!(
            scheduler.text()?.eq_ignore_ascii_case("kubernetes"),
            "`scheduler`: expected kubernetes; for Aurora, leave it out"
        );
        let pools = read_pools(&fields.require("pools")?.items(), MOST_NODES)?;

        let cordoned = fields.items(&["cordon"])?;
        let objects = fields.items(&["objects"])?;
        let filler = fields.get(&["filler"])?;
        fields.finish_strictly()?;

        for pool in &pools {
            let template = NodeTemplate::new(pool, None)?;
            self.nodes
                .extend((0..pool.count).map(|index| template.node(index)));
        }
        self.taken.resize(self.nodes.len(), Quantities::default());
        for object in objects {
            self.add(object.to_json())
                .with_context(|| format!("`{}`", object.path()))?;
        }
        if let Some(filler) = filler {
            self.fill(&filler)?;
        }
        for name in cordoned {
            let text = name.text()?;
            let node = self
                .nodes
                .iter_mut()
                .find(|node| node.metadata.name == text);
            node.ok_or_else(|| name.invalid("there is no such node"))?
                .spec
                .unschedulable = true;
        }
        for node in &self.nodes {
            self.world.put(Kind::Node, &as_item(Kind::Node, node));
        }
        Ok(())
    }

    /// Deployments of a few usual sizes, in twenty namespaces, each with a budget. Some keep their
    /// pods apart.
    fn fill(&mut self, filler: &Field<'_>) -> anyhow::Result<()> {
        let mut fields = filler.fields()?;
        let pods = fields.require("pods")?.count_within(0..=MOST_PODS)?;
        let each = fields
            .read(&["replicas"], |replicas| {
                replicas.count_within(1..=MOST_PODS)
            })?
            .unwrap_or(30);
        fields.finish_strictly()?;
        for number in 0..pods.div_ceil(each) {
            let (cpu, memory) = [
                ("100m", "256Mi"),
                ("250m", "1Gi"),
                ("500m", "1Gi"),
                ("1", "4Gi"),
            ][number as usize % 4];
            let name = format!("service-{number}");
            let labels = json!({"app": name, "app.kubernetes.io/managed-by": "helm"});
            let container = json!({
                "name": "main",
                "image": format!("example.com/{name}:1.0"),
                "env": [{"name": "SERVICE", "value": name}, {"name": "LOG_LEVEL", "value": "info"}],
                "ports": [{"containerPort": 8080, "protocol": "TCP"}],
                "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10},
                "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
            });
            let own = json!({"topologyKey": label::HOSTNAME, "labelSelector": {"matchLabels": {"app": name}}});
            let mut pod = json!({"containers": [container]});
            if number % 4 == 1 {
                pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                    json!([own]);
            } else if number % 8 == 2 {
                pod["topologySpreadConstraints"] = json!([own]);
                pod["topologySpreadConstraints"][0]["maxSkew"] = 1.into();
                pod["topologySpreadConstraints"][0]["whenUnsatisfiable"] = "DoNotSchedule".into();
            }
            self.add(json!({
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": name, "namespace": format!("team-{}", number % 20)},
                "spec": {
                    "replicas": each.min(pods - number * each),
                    "selector": {"matchLabels": {"app": name}},
                    "template": {"metadata": {"labels": labels}, "spec": pod},
                },
            }))?;
            let metadata = json!({"name": name, "namespace": format!("team-{}", number % 20)});
            let spec = json!({"maxUnavailable": "25%", "selector": {"matchLabels": {"app": name}}});
            self.add(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}))?;
        }
        Ok(())
    }

    fn add(&mut self, mut object: Value) -> anyhow::Result<()> {
        let kind = kind_of(&object)?;
        ensure!(
            object["metadata"]["name"].is_string(),
            "it has no `metadata.name`"
        );
        if kind.is_namespaced() {
            let namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or("default")
                .to_owned();
            self.world.put(
                Kind::Namespace,
                &json!({"metadata": {"name": namespace, "labels": {label::NAMESPACE: namespace}}}),
            );
            object["metadata"]["namespace"] = namespace.into();
        }
        if matches!(kind, Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet) {
            object["status"] = self.add_pods(kind, &object)?;
        }
        self.world.put(kind, &object);
        Ok(())
    }

    /// Returns the controller's status.
    fn add_pods(&mut self, kind: Kind, object: &Value) -> anyhow::Result<Value> {
        let controller: Controller = serde_path_to_error::deserialize(object)?;
        ensure!(
            object["spec"]["template"]["spec"].is_object(),
            "it has no `spec.template.spec`"
        );
        let (namespace, name) = (&controller.metadata.namespace, &controller.metadata.name);
        let mut spec = controller.spec.template.spec.clone();
        spec.all_containers_mut().for_each(|container| {
            container
                .resources
                .requests
                .fill_from(&container.resources.limits)
        });
        let mut request = requests_of(&spec);
        request.add(
            &[(exact::PODS, "1".parse().unwrap_or_default())]
                .into_iter()
                .collect(),
        );
        let allows = |node: &Node| {
            let is_selected = spec
                .node_selector
                .iter()
                .all(|(key, value)| node.metadata.labels.get(key) == Some(value));
            is_selected
                && node
                    .hard_taints()
                    .iter()
                    .all(|taint| taint.is_tolerated(&spec.tolerations))
        };
        let allowed: Vec<_> = self.nodes.iter().map(allows).collect();

        let owner = if kind == Kind::Deployment {
            format!("{name}-{REVISION}")
        } else {
            name.clone()
        };
        let mut pod = pod_of(kind, object, &controller, &owner);
        if kind == Kind::Deployment {
            let metadata = json!({"name": owner, "namespace": namespace});
            self.world.put(
                Kind::ReplicaSet,
                &json!({"metadata": metadata, "spec": object["spec"]}),
            );
        }
        let running: Arc<str> = pod.to_string().into();
        pod["status"] = json!({"phase": "Pending", "conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node has room"},
        ]});
        let pending: Arc<str> = pod.to_string().into();

        let one_each = allowed.iter().filter(|&&is_allowed| is_allowed).count() as u32;
        let replicas = if kind == Kind::DaemonSet {
            one_each
        } else {
            controller.spec.replicas.unwrap_or(1)
        };
        self.pods = self.pods.saturating_add(replicas);
        ensure!(
            self.pods <= MOST_PODS,
            "a simulator has at most {MOST_PODS} pods"
        );
        let mut has_room = true;
        for ordinal in 0..replicas {
            let node = has_room.then(|| self.place(&allowed, &request)).flatten();
            has_room = node.is_some();
            let (json, node) = node.map_or((&pending, ""), |node| {
                (&running, &self.nodes[node].metadata.name)
            });
            self.world
                .add_replica(format!("{namespace}/{owner}-{ordinal}"), json.clone(), node);
        }
        Ok(json!({"observedGeneration": 1, "replicas": replicas, "updatedReplicas": replicas}))
    }

    fn place(&mut self, allowed: &[bool], request: &Quantities) -> Option<usize> {
        let has_room = |&node: &usize| {
            let allocatable = &self.nodes[node].status.allocatable;
            allowed[node]
                && request.amounts().all(|(name, need)| {
                    self.taken[node].amount(name).saturating_add(need) <= allocatable.amount(name)
                })
        };
        let node = (self.next..self.nodes.len())
            .chain(0..self.next)
            .find(has_room)?;
        self.taken[node].add(request);
        self.next = node + 1;
        Some(node)
    }
}

/// With the fields that the API server and a kubelet add, so that it is about as large as a real one
/// that has no `managedFields`.
fn pod_of(kind: Kind, object: &Value, controller: &Controller, owner: &str) -> Value {
    const TIME: &str = "2026-01-01T00:00:00Z";
    let mut labels = controller.spec.template.labels.clone();
    let (owner_kind, revision_label) = match kind {
        Kind::Deployment => (Kind::ReplicaSet, label::TEMPLATE_HASH),
        _ => (kind, label::REVISION_HASH),
    };
    labels.set(revision_label, REVISION.into());
    if kind == Kind::StatefulSet {
        labels.set(label::STATEFUL_POD, NAME.into());
    }

    let mut spec = object["spec"]["template"]["spec"].clone();
    spec["nodeName"] = NODE.into();
    spec["restartPolicy"] = "Always".into();
    spec["serviceAccountName"] = "default".into();
    spec["terminationGracePeriodSeconds"] = 30.into();
    if spec["tolerations"].is_null() {
        let for_a_while = |key| json!({"key": key, "operator": "Exists", "effect": taint::NO_EXECUTE, "tolerationSeconds": 300});
        spec["tolerations"] = json!([taint::NOT_READY, taint::UNREACHABLE].map(for_a_while));
    }
    if spec["volumes"].is_null() {
        spec["volumes"] = json!([{"name": "kube-api-access-abcde", "projected": {"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
        ]}}]);
    }
    spec["dnsPolicy"] = "ClusterFirst".into();
    spec["schedulerName"] = "default-scheduler".into();
    let condition = |name| json!({"type": name, "status": "True", "lastProbeTime": null, "lastTransitionTime": TIME});
    let conditions = [
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    ]
    .map(condition);
    let status_of = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "ready": true, "started": true, "restartCount": 0,
            "imageID": format!("sha256:{:064}", 0), "containerID": format!("containerd://{:064}", 0),
            "volumeMounts": [{"name": "kube-api-access-abcde", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}],
            "state": {"running": {"startedAt": TIME}}, "lastState": {},
            "resources": container["resources"], "allocatedResources": container["resources"]["requests"],
        })
    };
    let statuses: Vec<_> = spec["containers"]
        .as_array()
        .into_iter()
        .flatten()
        .map(status_of)
        .collect();
    json!({
        "metadata": {
            "name": NAME, "namespace": controller.metadata.namespace, "labels": labels, "creationTimestamp": TIME,
            "generateName": format!("{owner}-"), "uid": format!("{:036}", 0), "resourceVersion": "1",
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": owner_kind.name(), "name": owner, "uid": format!("{:036}", 0), "controller": true}],
        },
        "spec": spec,
        "status": {"phase": "Running", "conditions": conditions, "containerStatuses": statuses, "startTime": TIME, "qosClass": "Burstable"},
    })
}
