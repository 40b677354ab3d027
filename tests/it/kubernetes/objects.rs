//! Kubernetes objects for tests, and questions about a cluster of them.

use headroom::harness::{KubernetesCluster, KubernetesStore};
use serde_json::{Value, json};

use crate::support::{Files, Service};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// Lays `more` over `base`, map by map.
pub fn merged(mut base: Value, more: Value) -> Value {
    let (Some(entries), Value::Object(more)) = (base.as_object_mut(), &more) else {
        return more;
    };
    for (key, value) in more {
        let own = entries.remove(key).unwrap_or_default();
        entries.insert(key.clone(), merged(own, value.clone()));
    }
    base
}

pub fn node(name: &str, cpus: u64, zone: &str) -> Value {
    let allocatable = json!({"cpu": cpus.to_string(), "memory": "64Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: zone}},
        "status": {"allocatable": allocatable, "capacity": allocatable},
    })
}

pub fn pod_spec(cpus: u64) -> Value {
    json!({"containers": [{"name": "main", "image": "app:1", "resources": {"requests": {"cpu": cpus.to_string()}}}]})
}

/// A bare one with the label `app`. With no node, it is Pending.
pub fn pod(name: &str, app: &str, cpus: u64, node: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": app}},
        "spec": merged(pod_spec(cpus), json!({"nodeName": node})),
    })
}

/// `more` goes into the spec of its pods.
pub fn deployment(name: &str, replicas: u64, cpus: u64, more: Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": merged(pod_spec(cpus), more)},
        },
    })
}

pub fn as_kind(kind: &str, workload: Value) -> Value {
    let mut workload = merged(workload, json!({"kind": kind}));
    if kind == "DaemonSet" {
        workload["spec"].as_object_mut().unwrap().remove("replicas");
    }
    workload
}

pub fn rolling(workload: Value, surge: u64, unavailable: u64) -> Value {
    merged(
        workload,
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}}),
    )
}

/// With another image.
pub fn changed(mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2".into();
    workload
}

/// A controller, and a pod of it on each of these nodes.
pub fn running(workload: &Value, nodes: &[&str]) -> Vec<Value> {
    running_as(workload, "abc", nodes)
}

pub fn running_as(workload: &Value, revision: &str, nodes: &[&str]) -> Vec<Value> {
    let name = workload["metadata"]["name"].as_str().unwrap();
    let mut objects = vec![workload.clone()];
    let mut owner = json!({"kind": workload["kind"], "name": name, "controller": true});
    let mut labels = json!({"controller-revision-hash": revision});
    if workload["kind"] == "Deployment" {
        owner = merged(
            owner,
            json!({"kind": "ReplicaSet", "name": format!("{name}-{revision}")}),
        );
        labels = json!({"pod-template-hash": revision});
        objects.push(merged(
            workload.clone(),
            json!({"kind": "ReplicaSet", "metadata": {"name": owner["name"]}}),
        ));
    }
    for (ordinal, node) in nodes.iter().enumerate() {
        let name = format!("{}-{ordinal}", owner["name"].as_str().unwrap());
        if workload["kind"] == "StatefulSet" {
            labels["statefulset.kubernetes.io/pod-name"] = name.clone().into();
        }
        let metadata = json!({"name": name, "namespace": workload["metadata"]["namespace"], "labels": labels, "ownerReferences": [owner]});
        let own = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}});
        objects.push(merged(workload["spec"]["template"].clone(), own));
    }
    objects
}

pub fn spread(app: &str, key: &str, skew: u64) -> Value {
    json!({"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": app}}})
}

pub fn term(app: &str, key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

/// `kind` is `podAffinity` or `podAntiAffinity`.
pub fn affinity(kind: &str, terms: &[Value]) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
}

pub fn apart(app: &str, key: &str) -> Value {
    affinity("podAntiAffinity", &[term(app, key)])
}

pub fn quota(hard: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "compute", "namespace": "default"}, "spec": {"hard": hard}})
}

/// For the pods with this label `app`.
pub fn budget(app: &str, spec: Value) -> Value {
    let spec = merged(json!({"selector": {"matchLabels": {"app": app}}}), spec);
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "default"}, "spec": spec})
}

pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

pub fn cluster_of(objects: &[Value]) -> KubernetesCluster {
    KubernetesStore::from_list(list(objects).as_bytes())
        .unwrap()
        .publish(None)
}

fn ask(cluster: &KubernetesCluster, manifest: &Value, preemption: bool) -> Value {
    let read = cluster.read(manifest.to_string().as_bytes());
    json!(
        cluster
            .fit(
                &read.unwrap_or_else(|error| panic!("{error}: {manifest}")),
                preemption
            )
            .unwrap()
    )
}

pub fn gate(cluster: &KubernetesCluster, manifest: &Value) -> Value {
    ask(cluster, manifest, false)
}

pub fn gate_with_preemption(cluster: &KubernetesCluster, manifest: &Value) -> Value {
    ask(cluster, manifest, true)
}

pub fn what_if(cluster: &KubernetesCluster, plan: &Value) -> Value {
    json!(cluster.plan(plan.to_string().as_bytes()).unwrap())
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn saved(objects: &[Value]) -> Service {
    Service::start(
        &["--from", "list.json"],
        &Files::from([("list.json".into(), list(objects))]),
    )
}
