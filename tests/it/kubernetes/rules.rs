//! The rules that random clusters do not reach: admission, quota, volumes, preemption, and the
//! controllers other than a Deployment's.

use super::objects::*;
use crate::support::*;

fn plain(name: &str, replicas: u64, cpus: u64) -> Value {
    deployment(name, replicas, cpus, json!({}))
}

fn on(nodes: &[u64], others: &[Value]) -> headroom::harness::KubernetesCluster {
    let nodes = nodes
        .iter()
        .zip(1..)
        .map(|(&cpus, number)| node(&format!("n{number}"), cpus, &format!("z{number}")));
    cluster_of(&nodes.chain(others.iter().cloned()).collect::<Vec<_>>())
}

fn object(kind: &str, name: &str, rest: Value) -> Value {
    merged(json!({"kind": kind, "metadata": {"name": name}}), rest)
}

fn container(cpu: &str, more: Value) -> Value {
    merged(
        json!({"name": cpu, "resources": {"requests": {"cpu": cpu}}}),
        more,
    )
}

#[test]
fn a_request_is_the_most_that_a_pod_uses_at_once() {
    let sidecar = container("1", json!({"restartPolicy": "Always"}));
    let sandbox = object(
        "RuntimeClass",
        "sandbox",
        json!({"overhead": {"podFixed": {"cpu": "250m"}}}),
    );
    let limited = json!({"name": "limited", "resources": {"limits": {"cpu": "3"}}});
    for (spec, cpus) in [
        (json!({"initContainers": [container("4", json!({}))]}), 4.0),
        (
            json!({"initContainers": [sidecar, container("4", json!({}))]}),
            5.0,
        ),
        (
            json!({"initContainers": [container("4", json!({})), sidecar]}),
            4.0,
        ),
        (json!({"initContainers": [sidecar]}), 3.0),
        (json!({"containers": [limited]}), 3.0),
        (json!({"resources": {"requests": {"cpu": "6"}}}), 6.0),
        (json!({"runtimeClassName": "sandbox"}), 2.25),
    ] {
        let answer = gate(
            &on(&[8], std::slice::from_ref(&sandbox)),
            &deployment("web", 1, 2, spec),
        );
        assert_has(
            &answer,
            json!({"needs": {"cpus": cpus, "resources": {"cpu": cpus, "pods": 1}}}),
        );
    }
}

#[test]
fn a_limit_range_fills_in_what_is_missing_and_refuses_what_is_too_large() {
    let range = object(
        "LimitRange",
        "sizes",
        json!({"spec": {"limits": [{"type": "Container", "defaultRequest": {"memory": "1G"}, "max": {"cpu": "2"}}]}}),
    );
    let cluster = on(&[8], &[range]);
    assert_has(
        &gate(&cluster, &plain("web", 1, 2)),
        json!({"ok": true, "needs": {"ram_mb": 954, "resources": {"memory": 1_000_000_000}}}),
    );
    assert_has(
        &gate(&cluster, &plain("web", 1, 3)),
        json!({"ok": false, "cause": "rejected", "fits": 0}),
    );
}

#[test]
fn each_node_is_blocked_by_its_first_failure() {
    let with = |name, more| merged(node(name, 1, "a"), more);
    let cluster = cluster_of(&[
        with("cordoned", json!({"spec": {"unschedulable": true}})),
        with(
            "dead",
            json!({"spec": {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}}),
        ),
        with(
            "tainted",
            json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}),
        ),
        with("crowded", json!({"status": {"allocatable": {"pods": "0"}}})),
        node("elsewhere", 9, "b"),
        node("small", 0, "a"),
        node("open", 9, "a"),
    ]);
    let answer = gate(
        &cluster,
        &deployment(
            "web",
            2,
            1,
            merged(apart("web", HOST), json!({"nodeSelector": {ZONE: "a"}})),
        ),
    );
    let blocked = [
        ("dedicated", "gpu"),
        ("maintenance", "node.kubernetes.io/unschedulable"),
        ("maintenance", "node.kubernetes.io/not-ready"),
        ("constraint", ZONE),
        ("limit", HOST),
        ("resource", "pods"),
        ("resource", "cpu"),
    ];
    let blocked =
        blocked.map(|(reason, name)| json!({"reason": reason, "name": name, "agents": 1}));
    assert_has(
        &answer,
        json!({"ok": false, "fits": 1, "agents": 7, "blocked_by": blocked}),
    );
}

#[test]
fn a_zone_spread_over_a_host_spread_is_counted_exactly_in_a_large_cluster() {
    let zones = [("a", 100), ("b", 100), ("c", 60)];
    let nodes: Vec<_> = zones
        .iter()
        .flat_map(|&(zone, count)| {
            (0..count).map(move |number| node(&format!("{zone}{number}"), 8, zone))
        })
        .collect();
    let spreads =
        json!({"topologySpreadConstraints": [spread("web", ZONE, 1), spread("web", HOST, 1)]});
    // Zone c stops at one on each of its 60 hosts, until all hosts of the others have one, which the zones' skew forbids.
    assert_has(
        &gate(&cluster_of(&nodes), &deployment("web", 1, 1, spreads)),
        json!({"fits": 182, "fits_at_most": 182}),
    );
}

#[test]
fn quota_goes_by_scope_and_counts_both_revisions_during_a_surge() {
    let web = plain("web", 4, 1);
    let with_quota = |quota| on(&[16], &[running(&web, &["n1"; 4]), vec![quota]].concat());
    let full = with_quota(quota(json!({"requests.cpu": "4"})));
    let stalled = gate(&full, &rolling(changed(web.clone()), 1, 0));
    assert_has(
        &stalled,
        json!({"ok": false, "cause": "stall", "quota": {"name": "compute", "allows": 4}}),
    );
    assert_mentions(
        stalled["summary"].as_str().unwrap(),
        &["requests.cpu", "`maxUnavailable: 1`"],
    );
    assert_has(
        &gate(&full, &rolling(changed(web.clone()), 1, 1)),
        json!({"ok": true}),
    );
    assert_has(
        &gate(&full, &plain("other", 1, 1)),
        json!({"ok": false, "cause": "quota"}),
    );

    let scoped = merged(
        quota(json!({"pods": "0"})),
        json!({"spec": {"scopes": ["Terminating"]}}),
    );
    assert_has(
        &gate(&with_quota(scoped), &plain("other", 1, 1)),
        json!({"ok": true}),
    );
    let room_for_two = with_quota(quota(json!({"cpu": "6"})));
    assert_has(
        &what_if(
            &room_for_two,
            &json!({"jobs": [plain("a", 1, 1), plain("b", 1, 1)]}),
        ),
        json!({"ok": true}),
    );
    assert_has(
        &what_if(
            &room_for_two,
            &json!({"jobs": [plain("a", 1, 1), plain("b", 2, 1)]}),
        ),
        json!({"cause": "quota"}),
    );
}

#[test]
fn preemption_takes_the_room_of_lower_priorities_only() {
    let class = |name, value, policy| {
        object(
            "PriorityClass",
            name,
            json!({"value": value, "preemptionPolicy": policy}),
        )
    };
    let resident = |name, priority| {
        merged(
            pod(name, name, 2, "n1"),
            json!({"spec": {"priority": priority}}),
        )
    };
    let cluster = on(
        &[4],
        &[
            class("high", 10, "PreemptLowerPriority"),
            class("polite", 10, "Never"),
            resident("low", 9),
            resident("equal", 10),
        ],
    );
    let ask = |class| {
        gate_with_preemption(
            &cluster,
            &deployment("web", 2, 1, json!({"priorityClassName": class})),
        )
    };
    assert_has(
        &ask("high"),
        json!({"ok": true, "fits": 0, "fits_with_preemption": 2, "at_risk": [{"job": "default/Pod/low"}]}),
    );
    assert_has(
        &ask("polite"),
        json!({"ok": false, "fits_with_preemption": 0}),
    );
    assert_has(&ask("unknown"), json!({"cause": "rejected"}));
}

#[test]
fn a_bound_volume_ties_a_pod_to_its_nodes_and_to_their_attachments() {
    let claim = |name: &str| {
        object(
            "PersistentVolumeClaim",
            name,
            json!({"spec": {"volumeName": name}, "status": {"phase": "Bound"}}),
        )
    };
    let volume = |name| {
        object(
            "PersistentVolume",
            name,
            json!({"metadata": {"labels": {ZONE: "z2"}}, "spec": {"csi": {"driver": "disk"}}}),
        )
    };
    let limit = object(
        "CSINode",
        "n2",
        json!({"spec": {"drivers": [{"name": "disk", "allocatable": {"count": 1}}]}}),
    );
    let cluster = on(
        &[4, 3],
        &[claim("a"), volume("a"), claim("b"), volume("b"), limit],
    );
    let using = |name| {
        deployment(
            name,
            1,
            1,
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}),
        )
    };
    assert_has(&gate(&cluster, &using("a")), json!({"ok": true, "fits": 3}));
    assert_has(
        &gate(&cluster, &using("missing")),
        json!({"ok": false, "fits": 0}),
    );
    assert_has(
        &what_if(&cluster, &json!({"jobs": [using("a"), using("b")]})),
        json!({"ok": false}),
    );
}

#[test]
fn what_is_not_modelled_is_named() {
    for (spec, field) in [
        (json!({"schedulerName": "volcano"}), "schedulerName"),
        (json!({"nodeName": "n1"}), "nodeName"),
        (
            json!({"schedulingGates": [{"name": "wait"}]}),
            "schedulingGates",
        ),
        (
            json!({"resourceClaims": [{"name": "gpu"}]}),
            "resourceClaims",
        ),
        (
            json!({"volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}]}),
            "ephemeral",
        ),
    ] {
        for cpus in [1, 99] {
            let answer = gate(&on(&[4], &[]), &deployment("web", 1, cpus, spec.clone()));
            assert_has(&answer, json!({"ok": null, "cause": "unsupported"}));
            assert_mentions(answer["summary"].as_str().unwrap(), &[field]);
        }
    }
}

#[test]
fn a_stateful_set_is_replaced_from_its_highest_ordinal() {
    let set = |cpus| as_kind("StatefulSet", plain("db", 2, cpus));
    let ask = |nodes: &[&str]| gate(&on(&[4, 1], &running(&set(1), nodes)), &set(2));
    assert_has(&ask(&["n1", "n2"]), json!({"ok": true}));
    let full = on(
        &[2, 1],
        &running(&as_kind("StatefulSet", plain("db", 2, 1)), &["n1", "n2"]),
    );
    assert_has(&gate(&full, &changed(set(1))), json!({"ok": true}));

    // db-1 frees too little on the small node, and db-0 has to wait for it.
    let blocked = on(
        &[4, 1],
        &[
            running(&set(3), &["n1"]),
            running(&set(1), &["n1", "n2"])[2..].to_vec(),
        ]
        .concat(),
    );
    assert_has(
        &gate(&blocked, &set(2)),
        json!({"ok": false, "cause": "stall"}),
    );
    let partitioned = merged(
        set(4),
        json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}}),
    );
    assert_has(&gate(&blocked, &partitioned), json!({"ok": true}));
}

#[test]
fn pods_with_volumes_of_their_own_are_replaced_where_they_are() {
    let claims = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}});
    let set = |replicas, cpus| {
        merged(
            as_kind("StatefulSet", plain("db", replicas, cpus)),
            claims.clone(),
        )
    };
    let cluster = on(&[1, 1, 9], &running(&set(2, 1), &["n1", "n2"]));
    assert_has(
        &gate(&cluster, &changed(set(2, 1))),
        json!({"ok": true, "certainty": "proved"}),
    );
    for manifest in [set(2, 2), set(3, 1)] {
        assert_has(
            &gate(&cluster, &manifest),
            json!({"ok": null, "cause": "unsupported"}),
        );
    }
}

#[test]
fn a_daemon_set_needs_room_on_every_node_that_it_selects() {
    let daemons = |cpus| as_kind("DaemonSet", plain("logs", 1, cpus));
    let cordoned = merged(node("n3", 2, "a"), json!({"spec": {"unschedulable": true}}));
    let empty = on(&[9, 1], &[cordoned]);
    assert_has(
        &gate(&empty, &daemons(1)),
        json!({"ok": true, "instances": 3}),
    );
    assert_has(
        &gate(&empty, &daemons(2)),
        json!({"ok": false, "shortfall": 1}),
    );

    let cluster = on(&[9, 1], &running(&daemons(1), &["n1", "n2"]));
    assert_has(&gate(&cluster, &changed(daemons(1))), json!({"ok": true}));
    let surge = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}});
    assert_has(
        &gate(&cluster, &merged(changed(daemons(1)), surge)),
        json!({"ok": false}),
    );

    // An added node pays for its daemon, and so takes 3 and not 4.
    let adding = |instances| {
        what_if(
            &cluster,
            &json!({"add": [{"count": 1, "cpus": 4, "ram": "8GB"}], "jobs": [{"cpu": 1, "instances": instances}]}),
        )
    };
    assert_eq!(
        [11, 12].map(|instances| adding(instances)["ok"].clone()),
        [true, false]
    );
}

#[test]
fn a_job_needs_room_for_the_pods_that_run_at_once() {
    let template = plain("batch", 1, 1)["spec"]["template"].clone();
    for (spec, instances) in [
        (json!({}), 1),
        (json!({"parallelism": 5, "completions": 3}), 3),
        (json!({"parallelism": 5, "suspend": true}), 0),
    ] {
        let spec = merged(spec, json!({"template": template}));
        let job = object(
            "Job",
            "batch",
            json!({"apiVersion": "batch/v1", "spec": spec}),
        );
        let cron = object(
            "CronJob",
            "batch",
            json!({"apiVersion": "batch/v1", "spec": {"jobTemplate": {"spec": spec}}}),
        );
        for manifest in [job, cron] {
            assert_has(
                &gate(&on(&[3], &[]), &manifest),
                json!({"ok": true, "instances": instances}),
            );
        }
    }
}

#[test]
fn a_manifest_with_no_replicas_keeps_those_that_there_are() {
    let mut manifest = changed(plain("web", 1, 1));
    manifest["spec"].as_object_mut().unwrap().remove("replicas");
    assert_has(
        &gate(
            &on(&[4], &running(&plain("web", 3, 1), &["n1"; 3])),
            &manifest,
        ),
        json!({"ok": true, "instances": 3}),
    );
    assert_has(&gate(&on(&[4], &[]), &manifest), json!({"instances": 1}));
}

#[test]
fn what_is_on_its_way_takes_room_first() {
    let ask = |others: &[Value]| gate(&on(&[4], others), &plain("web", 2, 1));
    assert_has(
        &ask(&[pod("waiting", "a", 3, "")]),
        json!({"ok": false, "fits": 4, "claims": {"pending": 1}}),
    );
    assert_has(
        &ask(&[pod("hopeless", "a", 5, "")]),
        json!({"ok": true, "claims": {"pending": 0}}),
    );

    let mut under_way = running(&plain("api", 1, 1), &["n1"]);
    under_way[0] = plain("api", 1, 3);
    assert_has(
        &ask(&under_way),
        json!({"ok": false, "fits": 3, "claims": {"updates": 1}}),
    );

    let taints = ["NoSchedule", "NoExecute"]
        .map(|effect| json!({"key": "node.kubernetes.io/unreachable", "effect": effect}));
    let dead = merged(node("dead", 4, "a"), json!({"spec": {"taints": taints}}));
    let evicted = [vec![dead], running(&plain("api", 1, 3), &["dead"])].concat();
    assert_has(
        &ask(&evicted),
        json!({"ok": false, "fits": 4, "claims": {"draining": 1}}),
    );
}
