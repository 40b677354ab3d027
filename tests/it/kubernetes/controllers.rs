//! What the pods and the objects that a workload has already do to its next deploy.

use super::objects::*;
use crate::support::*;

fn plain(kind: &str, replicas: u64, cpus: u64) -> Value {
    as_kind(kind, deployment("web", replicas, cpus, json!({})))
}

fn ask(others: &[Vec<Value>], manifest: &Value) -> Value {
    gate(
        &cluster_of(&[vec![node("n1", 12, "a")], others.concat()].concat()),
        manifest,
    )
}

/// The last of `objects` gets `more`.
fn with_last(mut objects: Vec<Value>, more: Value) -> Vec<Value> {
    let last = objects.pop().unwrap();
    objects.push(merged(last, more));
    objects
}

#[test]
fn a_scale_up_with_a_new_image_gets_back_the_room_of_the_old_pods_that_it_adds() {
    let before = running(&plain("Deployment", 4, 1), &["n1"; 4]);
    assert_eq!(
        ask(&[before], &changed(plain("Deployment", 10, 1)))["ok"],
        true
    );
}

#[test]
fn a_hold_on_a_scale_up_keeps_room_for_the_old_pods_that_it_adds() {
    let service = saved(
        &[
            vec![node("n1", 17, "a")],
            running(&plain("Deployment", 1, 4), &["n1"]),
        ]
        .concat(),
    );
    let smaller = rolling(changed(plain("Deployment", 3, 1)), 1, 0);
    assert_eq!(
        service.post("/v1/fit-tasks?hold=5m", smaller).json()["ok"],
        true
    );
    assert_eq!(
        service
            .post("/v1/fit-tasks", deployment("rival", 1, 5, json!({})))
            .json()["ok"],
        false
    );
}

#[test]
fn a_pod_that_holds_up_a_controller_is_never_overlooked() {
    let dead = merged(
        node("dead", 4, "a"),
        json!({"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}}),
    );
    let set = plain("StatefulSet", 2, 1);
    let terminating = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let on_delete = merged(
        set.clone(),
        json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
    );
    for (pods, manifest, part) in [
        (
            with_last(running(&set, &["n1", "dead"]), terminating),
            &set,
            "unreachable",
        ),
        (
            with_last(running(&set, &["n1", "n1"]), unready),
            &changed(set.clone()),
            "unready",
        ),
        (
            running(&plain("StatefulSet", 2, 100), &[""]),
            &on_delete,
            "Pending",
        ),
    ] {
        let answer = ask(&[vec![dead.clone()], pods], manifest);
        assert_has(&answer, json!({"ok": null, "cause": "unsupported"}));
        assert_mentions(&answer["summary"].to_string(), &[part]);
    }
}

#[test]
fn a_stateful_set_scales_down_past_its_pending_pod() {
    assert_eq!(
        ask(
            &[running(&plain("StatefulSet", 2, 8), &["n1", ""])],
            &plain("StatefulSet", 1, 8)
        )["ok"],
        true
    );
}

#[test]
fn a_sidecar_that_was_injected_before_is_counted() {
    let sidecar = json!({"name": "proxy", "resources": {"requests": {"cpu": "2"}}});
    let containers = json!({"spec": {"containers": [pod_spec(1)["containers"][0], sidecar]}});
    let before = with_last(running(&plain("Deployment", 1, 1), &["n1"]), containers);
    assert_has(
        &ask(&[before], &plain("Deployment", 5, 1)),
        json!({"ok": false, "fits": 3}),
    );
}

#[test]
fn a_quota_on_objects_counts_each_that_a_deploy_creates() {
    let one_left = |key: &str| {
        merged(
            quota(json!({key: "2"})),
            json!({"status": {"used": {key: "1"}}}),
        )
    };
    let two = json!({"jobs": [plain("Deployment", 0, 1), deployment("api", 1, 1, json!({}))]});
    for key in ["count/deployments.apps", "count/replicasets.apps"] {
        let cluster = cluster_of(&[node("n1", 4, "a"), one_left(key)]);
        assert_eq!(gate(&cluster, &plain("Deployment", 1, 1))["ok"], true);
        assert_eq!(what_if(&cluster, &two)["cause"], "quota");
    }
}

#[test]
fn a_daemon_set_that_surges_needs_quota_for_one_more_pod() {
    let surging = merged(
        plain("DaemonSet", 0, 1),
        json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}}}),
    );
    for (pods, fits) in [("3", true), ("2", false)] {
        let others = [
            vec![node("n2", 4, "b"), quota(json!({"pods": pods}))],
            running(&surging, &["n1", "n2"]),
        ];
        assert_eq!(ask(&others, &changed(surging.clone()))["ok"], fits);
    }
}

#[test]
fn the_empty_string_is_a_value_of_a_label() {
    let labelled = merged(
        node("n2", 4, "a"),
        json!({"metadata": {"labels": {"role": ""}}}),
    );
    for (operator, fits) in [("In", 4), ("NotIn", 12)] {
        let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "role", "operator": operator, "values": [""]}]}]});
        let affinity = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
        assert_eq!(
            ask(
                &[vec![labelled.clone()]],
                &deployment("web", 1, 1, affinity)
            )["fits"],
            fits
        );
    }
}

#[test]
fn only_admission_may_set_a_priority_or_an_overhead() {
    for more in [json!({"priority": 1000}), json!({"overhead": {"cpu": "1"}})] {
        assert_eq!(
            ask(&[], &deployment("web", 1, 1, more))["cause"],
            "rejected"
        );
    }
}
