//! Drains, budgets, lost zones, waves and retirement.

use super::objects::*;
use crate::support::*;

fn nodes(zones: &str) -> Vec<Value> {
    (1..)
        .zip(zones.chars())
        .map(|(number, zone)| node(&format!("n{number}"), 8, &zone.to_string()))
        .collect()
}

fn app(name: &str, more: Value, nodes: &[&str]) -> Vec<Value> {
    running(&deployment(name, nodes.len() as u64, 1, more), nodes)
}

fn drain(objects: &[Vec<Value>], plan: Value) -> Value {
    what_if(&cluster_of(&objects.concat()), &plan)
}

#[test]
fn one_budget_is_shared_by_all_that_it_selects() {
    let all = merged(
        budget("all", json!({"maxUnavailable": 1})),
        json!({"spec": {"selector": null}}),
    );
    let all = merged(all, json!({"spec": {"selector": {}}}));
    let objects = [
        nodes("aaa"),
        app("api", json!({}), &["n1", "n3"]),
        app("web", json!({}), &["n2", "n3"]),
        vec![all],
    ];
    let breach = json!([{"job": "default/Deployment/web", "stops": 1, "may_stop": 0}]);
    assert_has(
        &drain(&objects, json!({"drain": ["n1", "n2"]})),
        json!({"ok": true, "sla": breach}),
    );
    assert_has(
        &drain(&objects, json!({"drain": ["n1", "n2"], "at_once": true})),
        json!({"ok": false, "cause": "sla"}),
    );

    let waves = saved(&objects.concat())
        .post("/v1/drain-waves", json!({"drain": "all"}))
        .json();
    assert_eq!(waves["waves"].as_array().unwrap().len(), 2, "{waves}");
    assert_has(
        &waves["blocked"][0],
        json!({"hostname": "n3", "cause": "sla"}),
    );
    assert_mentions(
        &waves["blocked"][0]["message"].to_string(),
        &["PodDisruptionBudget default/all", "several passes"],
    );
}

#[test]
fn a_budget_that_allows_nothing_stops_a_drain_and_a_retirement_but_not_a_failure() {
    let objects = [
        nodes("abc"),
        app("web", json!({}), &["n1"]),
        vec![budget("web", json!({"minAvailable": 1}))],
    ];
    let answer = drain(&objects, json!({"drain": ["n1"]}));
    assert_has(&answer, json!({"ok": false, "cause": "sla"}));
    assert_mentions(
        &answer["summary"].to_string(),
        &["cannot finish", "PodDisruptionBudget default/web"],
    );
    assert_eq!(
        drain(&objects, json!({"retire": "all"}))["hosts_to_retire"],
        json!(["n2", "n3"])
    );
    assert_eq!(
        saved(&objects.concat()).get("/v1/resilience").json()["ok"],
        true
    );
}

#[test]
fn the_status_of_a_budget_can_only_allow_less() {
    let with_status = |allowed| {
        let status = json!({"status": {"observedGeneration": 1, "disruptionsAllowed": allowed}});
        let objects = [
            nodes("aa"),
            app("web", json!({}), &["n1"; 3]),
            vec![merged(budget("web", json!({"maxUnavailable": 2})), status)],
        ];
        drain(&objects, json!({"drain": ["n1"]}))["sla"][0]["may_stop"].clone()
    };
    assert_eq!([with_status(1), with_status(3)], [1, 2]);
}

#[test]
fn a_plans_own_sla_is_for_workloads_with_no_budget() {
    let objects = [
        nodes("aa"),
        app("web", json!({}), &["n1", "n1", "n1", "n2"]),
    ];
    assert_eq!(
        drain(&objects, json!({"drain": ["n1"], "at_once": true}))["ok"],
        true
    );
    let answer = drain(
        &objects,
        json!({"drain": ["n1"], "at_once": true, "sla": {"count": 2}}),
    );
    assert_has(
        &answer,
        json!({"cause": "sla", "sla": [{"stops": 3, "may_stop": 2}]}),
    );
}

#[test]
fn daemons_and_mirrors_stay_and_a_bare_pod_is_lost_and_named() {
    let daemons = running(
        &as_kind("DaemonSet", deployment("logs", 1, 8, json!({}))),
        &["n1", "n2"],
    );
    let owner = json!({"metadata": {"ownerReferences": [{"kind": "Node", "name": "n1", "controller": true}]}});
    let others = vec![
        merged(pod("proxy", "proxy", 1, "n1"), owner),
        pod("debug", "debug", 1, "n1"),
    ];
    let service = saved(&[nodes("aa"), daemons, others].concat());
    let answer = service.post("/v1/plan", json!({"drain": ["n1"]})).json();
    assert_has(
        &answer,
        json!({"ok": true, "displaced": {"tasks": 0, "lost": ["default/Pod/debug"]}}),
    );
    for answer in [
        answer,
        service
            .post("/v1/drain-waves", json!({"drain": ["n1"]}))
            .json(),
    ] {
        assert_mentions(
            &warning(&answer, "tasks_lost").unwrap(),
            &["default/Pod/debug"],
        );
    }
}

#[test]
fn a_pod_on_a_local_volume_cannot_move() {
    let on_n1 = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}]}});
    let storage = vec![
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"nodeAffinity": on_n1}}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "default"}, "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}}),
    ];
    let db = app(
        "db",
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        &["n1"],
    );
    let answer = drain(&[nodes("aa"), storage, db], json!({"drain": ["n1"]}));
    assert_has(&answer, json!({"ok": false, "displaced": {"stranded": 1}}));
    assert_mentions(&answer["summary"].to_string(), &["data"]);
}

#[test]
fn a_lost_zone_goes_on_counting_in_a_spread_and_a_retired_one_does_not() {
    let cluster = |policy| {
        let constraint = merged(spread("web", ZONE, 1), json!({"nodeTaintsPolicy": policy}));
        [
            nodes("abc"),
            app(
                "web",
                json!({"topologySpreadConstraints": [constraint]}),
                &["n1", "n2", "n3"],
            ),
        ]
    };
    for (policy, survives) in [("Ignore", false), ("Honor", true)] {
        let objects = cluster(policy);
        assert_eq!(drain(&objects, json!({"drain": ["n1"]}))["ok"], survives);
        assert_eq!(
            drain(&objects, json!({"retire": ["n1"]}))["hosts_to_retire"],
            json!(["n1"])
        );
        let service = saved(&objects.concat());
        assert_eq!(service.get("/v1/resilience").json()["ok"], survives);
        assert_eq!(
            service
                .post("/v1/drain-waves", json!({"drain": "all"}))
                .json()["ok"],
            survives
        );
    }
}

#[test]
fn a_pod_of_another_scheduler_cannot_be_told_to_move() {
    let objects = [
        nodes("ab"),
        app("batch", json!({"schedulerName": "other"}), &["n1"]),
    ];
    let unsupported = json!({"ok": null, "cause": "unsupported"});
    assert_has(
        &drain(&objects, json!({"drain": ["n1"]})),
        unsupported.clone(),
    );
    assert_has(
        &saved(&objects.concat()).get("/v1/resilience").json(),
        unsupported,
    );
    assert_eq!(
        drain(&objects, json!({"drain": ["n1"], "ignore": ["*/*/batch"]}))["ok"],
        true
    );
    assert_eq!(drain(&objects, json!({"drain": ["n2"]}))["ok"], true);
}

#[test]
fn a_replacement_that_would_be_larger_than_its_pod_cannot_be_told() {
    for (cpus, ok) in [(1, json!(true)), (6, Value::Null)] {
        let of_size = |cpus| as_kind("StatefulSet", deployment("db", 1, cpus, json!({})));
        let mut objects = running(&of_size(1), &["n1"]);
        objects[0] = merged(
            of_size(cpus),
            json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
        );
        assert_eq!(
            drain(&[nodes("aa"), objects], json!({"drain": ["n1"]}))["ok"],
            ok
        );
    }
}

#[test]
fn what_a_plan_stops_shrinks_or_may_strand_is_missing_from_a_budget() {
    let over_all = |spec| {
        let mut all = budget("all", spec);
        all["spec"]["selector"] = json!({});
        vec![
            nodes("aaa"),
            app("api", json!({}), &["n1", "n2"]),
            app("web", json!({}), &["n3"]),
            vec![all],
        ]
    };
    let stopping = json!({"drain": ["n1"], "stop": ["default/Deployment/web"]});
    let shrinking = json!({"drain": ["n1"], "jobs": [deployment("web", 0, 1, json!({}))]});
    for (spec, ok) in [
        (json!({"minAvailable": 2}), false),
        (json!({"maxUnavailable": 1}), true),
    ] {
        let objects = over_all(spec);
        assert_eq!(drain(&objects, json!({"drain": ["n1"]}))["ok"], true);
        assert_eq!(drain(&objects, stopping.clone())["ok"], ok);
        assert_eq!(drain(&objects, shrinking.clone())["ok"], ok);
        assert_eq!(
            saved(&objects.concat())
                .post("/v1/drain-waves", &stopping)
                .json()["ok"],
            ok
        );
    }
    let ignoring = json!({"drain": "all", "ignore": ["*/*/*"]});
    assert_has(
        &drain(&over_all(json!({"maxUnavailable": 1})), ignoring),
        json!({"ok": false, "cause": "sla"}),
    );
}

#[test]
fn an_unready_pod_goes_for_nothing_only_if_the_budgets_status_is_met() {
    for (desired, ok) in [(1, true), (4, false)] {
        let mut pods = app("web", json!({}), &["n2", "n2", "n1"]);
        let unready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}});
        pods[4] = merged(pods[4].clone(), unready);
        let status = json!({"status": {"observedGeneration": 1, "currentHealthy": 2, "desiredHealthy": desired}});
        let budget = merged(budget("web", json!({"maxUnavailable": 1})), status);
        assert_eq!(
            drain(&[nodes("aa"), pods, vec![budget]], json!({"drain": ["n1"]}))["ok"],
            ok
        );
    }
}

#[test]
fn later_waves_are_not_spared_a_spent_budget_or_a_doubt() {
    let waves = |objects: &[Vec<Value>]| {
        saved(&objects.concat())
            .post("/v1/drain-waves", json!({"drain": "all", "max_hosts": 1}))
            .json()
    };
    let bare = ["n1", "n2", "n3"]
        .map(|node| pod(&format!("on-{node}"), "bare", 1, node))
        .to_vec();
    let answer = waves(&[
        nodes("aaa"),
        bare,
        vec![budget("bare", json!({"minAvailable": 2}))],
    ]);
    assert_has(
        &answer,
        json!({"ok": false, "cause": "sla", "blocked": [{"hostname": "n2"}, {"hostname": "n3"}]}),
    );
    for node in ["n1", "n2"] {
        assert_eq!(
            waves(&[
                nodes("aa"),
                app("batch", json!({"schedulerName": "other"}), &[node])
            ])["cause"],
            "unsupported"
        );
    }
}
