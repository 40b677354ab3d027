//! The nodes that a plan adds.

use super::objects::*;
use crate::support::*;

fn asking(amounts: Value, replicas: u64, more: Value) -> Value {
    let mut workload = deployment("job", replicas, 0, more);
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": amounts});
    workload
}

fn placed(objects: &[Value], pool: &Value, workload: Value) -> u64 {
    number(
        &what_if(
            &cluster_of(objects),
            &json!({"add": [pool], "jobs": [workload]}),
        )["jobs"][0]["placed"],
    )
}

#[test]
fn a_pool_has_labels_taints_a_pod_limit_and_extended_resources() {
    let full = [node("n1", 0, "a")];
    let tolerant =
        json!({"tolerations": [{"key": "hpc", "value": "yes"}], "nodeSelector": {"pool": "hpc"}});
    for taint in [
        json!("hpc=yes:NoSchedule"),
        json!({"key": "hpc", "value": "yes", "effect": "NoExecute"}),
    ] {
        let pool = json!({"count": 2, "cpu": 16, "memory": "64G", "labels": {"pool": "hpc"}, "taints": [taint], "pods": 5, "resources": {"rdma/hca": 2}});
        assert_eq!(
            placed(&full, &pool, asking(json!({"cpu": 1}), 99, json!({}))),
            0
        );
        assert_eq!(
            placed(
                &full,
                &pool,
                asking(json!({"cpu": 1}), 99, tolerant.clone())
            ),
            10
        );
        assert_eq!(
            placed(
                &full,
                &pool,
                asking(json!({"rdma/hca": 1}), 99, tolerant.clone())
            ),
            4
        );
        assert_eq!(
            placed(
                &full,
                &pool,
                asking(json!({"memory": "30Gi"}), 99, tolerant.clone())
            ),
            2
        );
    }
}

#[test]
fn a_copy_of_a_node_pays_for_daemons_and_mirrors_and_is_not_cordoned() {
    let model = merged(node("n1", 8, "a"), json!({"spec": {"unschedulable": true}}));
    let on_port = json!({"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}], "resources": {"requests": {"cpu": "1"}}}]});
    let logs = as_kind("DaemonSet", deployment("logs", 1, 1, on_port.clone()));
    let elsewhere = as_kind(
        "DaemonSet",
        deployment("gpu", 1, 4, json!({"nodeSelector": {ZONE: "b"}})),
    );
    let owner = json!({"metadata": {"ownerReferences": [{"kind": "Node", "name": "n1", "controller": true}]}});
    let objects = [
        running(&logs, &["n1"]),
        vec![
            model,
            elsewhere,
            merged(pod("proxy", "proxy", 2, "n1"), owner),
        ],
    ]
    .concat();
    let in_a = || deployment("job", 99, 1, json!({"nodeSelector": {ZONE: "a"}}));
    assert_eq!(
        placed(&objects, &json!({"count": 2, "like": "n1"}), in_a()),
        10
    );
    assert_eq!(
        placed(
            &objects,
            &json!({"count": 1, "like": "n1", "cpus": 4}),
            in_a()
        ),
        1
    );
    assert_eq!(
        placed(
            &objects,
            &json!({"count": 1, "like": "n1"}),
            deployment("job", 1, 1, on_port)
        ),
        0
    );
    let plan = json!({"jobs": [deployment("job", 11, 1, json!({}))], "size_with": {"like": "n1"}});
    assert_eq!(what_if(&cluster_of(&objects), &plan)["hosts_to_add"], 3);
}

#[test]
fn a_remedy_adds_nodes_with_the_extended_resource_that_is_short() {
    let service = saved(&[merged(
        node("n1", 8, "a"),
        json!({"status": {"allocatable": {"rdma/hca": "1"}}}),
    )]);
    let answer = service
        .post(
            "/v1/fit-tasks?remedies=true",
            asking(json!({"rdma/hca": 1}), 3, json!({})),
        )
        .json();
    let remedies = answer["remedies"].as_array().unwrap();
    let retry = remedies
        .iter()
        .map(|remedy| &remedy["retry"])
        .find(|retry| retry["add"].is_array())
        .unwrap();
    assert_eq!(retry["add"][0]["count"], 2);
    assert_eq!(service.post("/v1/plan", retry).json()["ok"], true);
}

#[test]
fn a_pool_that_makes_no_sense_is_refused() {
    let service = saved(&[node("worker-1", 8, "a")]);
    for (pool, parts) in [
        (json!({"like": "worker1"}), ["`like`", "worker-1"]),
        (
            json!({"cpus": 1, "taints": ["a=b:Never"]}),
            ["`taints`", "NoSchedule"],
        ),
        (
            json!({"cpus": 1, "resources": {"gpu": 1}}),
            ["resources.gpu", "nvidia.com/gpu"],
        ),
        (
            json!({"cpus": 1, "resources": {"rdma/hca": "some"}}),
            ["resources.rdma/hca", "some"],
        ),
    ] {
        assert_problem(
            &service.post("/v1/plan", json!({"size_with": pool})),
            422,
            &parts,
        );
    }
    let on_aurora = try_plan(
        &[],
        json!({"add": [{"count": 1, "cpus": 1, "taints": ["gpu"]}]}),
    );
    assert_mentions(&on_aurora.unwrap_err(), &["`taints`", "Aurora"]);
}

#[test]
fn a_copy_keeps_an_operators_taint_and_not_its_models_name() {
    let model = merged(
        node("n1", 4, "a"),
        json!({"metadata": {"labels": {"topology.topolvm.io/node": "n1"}}, "spec": {"unschedulable": true}}),
    );
    let copy = json!({"count": 1, "like": "n1"});
    let asking_for = |more| asking(json!({"cpu": 1}), 9, more);
    let cluster = [model.clone()];
    assert_eq!(placed(&cluster, &copy, asking_for(json!({}))), 4);
    assert_eq!(
        placed(
            &cluster,
            &copy,
            asking_for(json!({"nodeSelector": {"topology.topolvm.io/node": "n1"}}))
        ),
        0
    );
    let tainted = merged(
        model,
        json!({"spec": {"taints": [{"key": "node.kubernetes.io/dedicated", "effect": "NoSchedule"}]}}),
    );
    assert_eq!(placed(&[tainted], &copy, asking_for(json!({}))), 0);
}

#[test]
fn in_a_mixed_cluster_a_pool_has_the_commonest_system_and_pays_for_its_daemons() {
    let with_system = |(name, os)| {
        merged(
            node(name, 0, "a"),
            json!({"metadata": {"labels": {"kubernetes.io/os": os}}}),
        )
    };
    let mut objects = [("n1", "windows"), ("n2", "linux"), ("n3", "linux")]
        .map(with_system)
        .to_vec();
    objects.push(as_kind(
        "DaemonSet",
        deployment(
            "logs",
            1,
            1,
            json!({"nodeSelector": {"kubernetes.io/os": "linux"}}),
        ),
    ));
    assert_eq!(
        placed(
            &objects,
            &json!({"count": 1, "cpu": 4, "memory": "8Gi"}),
            asking(json!({"cpu": 1}), 9, json!({}))
        ),
        3
    );
}
