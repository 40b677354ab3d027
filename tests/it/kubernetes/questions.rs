//! The questions other than a fit, on a saved cluster.

use super::objects::*;
use crate::support::*;

fn web() -> Value {
    deployment("web", 2, 2, apart("web", HOST))
}

/// `web` is on both general nodes, of which one is then full.
fn objects() -> Vec<Value> {
    let secret = json!({"metadata": {"annotations": {"note": "hunter2"}}, "spec": {"containers": [
        {"name": "main", "command": ["hunter2"], "env": [{"name": "PASSWORD", "value": "hunter2"}], "resources": {"requests": {"cpu": "2", "memory": "1Gi"}}},
    ]}});
    let why = json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/4 nodes are available"}]}});
    let others = vec![
        node("n1", 4, "a"),
        node("n2", 4, "b"),
        merged(
            node("gpu", 8, "a"),
            json!({"spec": {"taints": [{"key": "gpu", "value": "a100", "effect": "NoSchedule"}]}}),
        ),
        merged(
            node("old", 4, "b"),
            json!({"spec": {"unschedulable": true}}),
        ),
        merged(pod("db", "db", 0, "n1"), secret),
        merged(pod("huge", "huge", 9, ""), why),
        merged(
            quota(json!({"requests.cpu": "40"})),
            json!({"status": {"used": {"requests.cpu": "15"}}}),
        ),
    ];
    [others, running(&web(), &["n1", "n2"])].concat()
}

#[test]
fn the_listings_show_nodes_as_hosts_and_namespaces_as_roles() {
    let service = saved(&objects());
    let get = |path: &str| service.get(&format!("/v1/{path}")).json();
    assert_has(
        &get("available-offer-report"),
        json!({"totals": {"non-dedicated": {"offers": 2, "cpus": 2, "pods": 217}, "gpu=a100": {"cpus": 8}}}),
    );
    assert_has(
        &get(&format!("available-offer-report?group_by={ZONE}")),
        json!({"totals": {"a": {"cpus": 8}, "b": {"cpus": 2}}}),
    );
    assert_has(
        &get("offers?hostname=n1"),
        json!({"offers": [{"resources": {"mem": 64_512}, "attributes": {ZONE: ["a"]}}]}),
    );
    assert_has(
        &get("maintenance"),
        json!({"draining": [], "drained": ["old"]}),
    );
    assert_has(
        &get("pending"),
        json!({"tasks": 1, "jobs": [{"job": "default/Pod/huge", "reason": "0/4 nodes are available"}]}),
    );
    assert_has(
        &get("usage"),
        json!({"usage": [{"key": "default", "tasks": 3, "cpus": 6, "ram_mb": 1024, "quota": {"cpus": 40}}]}),
    );
    assert_has(
        &get("usage?by=job"),
        json!({"usage": [{"key": "default/Deployment/web", "cpus": 4}, {"key": "default/Pod/db"}]}),
    );

    assert_eq!(
        service.metric(r#"headroom_allocatable_cpu_cores{cluster="main",group="non-dedicated"}"#),
        Some(2.0)
    );
    assert_eq!(
        service.metric(r#"headroom_source_up{cluster="main",source="nodes"}"#),
        Some(1.0)
    );
    let metrics = service.get("/metrics").text;
    assert!(
        metrics.contains("headroom_quota_cpu_cores{") && !metrics.contains("headroom_quota_memory")
    );
    assert_mentions(&service.get("/").text, &["gpu=a100"]);
}

#[test]
fn why_shows_every_check_of_a_node_for_a_workload_that_runs() {
    let answer = saved(&objects())
        .get("/v1/fit-tasks?job=default/Deployment/web&explain=n1&misses=true")
        .json();
    let checks = answer["host"]["checks"].as_array().unwrap().iter();
    let failing: Vec<_> = checks
        .filter(|check| check["ok"] == false)
        .map(|check| check["check"].clone())
        .collect();
    assert_eq!(
        failing,
        ["resource: cpu".to_owned(), format!("limit: {HOST}")]
    );
    assert_has(&answer["nearest_misses"][0], json!({"hostname": "n2"}));
}

#[test]
fn each_remedy_for_a_stall_gets_a_yes() {
    let service = saved(&objects());
    let answer = service
        .post("/v1/fit-tasks?remedies=true", changed(web()))
        .json();
    assert_has(&answer, json!({"ok": false, "cause": "stall"}));
    assert_has(
        &answer["remedies"][0],
        json!({"kind": "update_strategy", "message": "Update with `maxUnavailable: 1`."}),
    );
    let remedies = answer["remedies"].as_array().unwrap();
    for kind in ["fewer_instances", "wait_for_drain", "add_hosts"] {
        assert!(
            remedies.iter().any(|remedy| remedy["kind"] == kind),
            "{kind}: {answer}"
        );
    }
    for remedy in remedies.iter().filter(|remedy| remedy["retry"].is_object()) {
        assert_has(
            &service.post("/v1/plan", &remedy["retry"]).json(),
            json!({"ok": true}),
        );
    }
}

#[test]
fn a_hold_keeps_its_room_and_its_quota_across_a_restart() {
    let objects = list(&[node("n1", 10, "a"), quota(json!({"pods": "8"}))]);
    let store = tempfile::tempdir().unwrap();
    let file = store.path().join("holds.json");
    let start = || {
        Service::configured(
            &format!("[clusters.main]\nfrom = \"list.json\"\n[holds]\nfile = {file:?}"),
            &[("list.json", &objects)],
        )
    };
    let with_secret = json!({"containers": [{"name": "main", "env": [{"name": "KEY", "value": "hunter2"}], "resources": {"limits": {"cpu": 1}}}]});
    let granted = start()
        .post(
            "/v1/fit-tasks?hold=10m",
            deployment("web", 6, 1, with_secret),
        )
        .json();
    assert!(granted["hold"]["id"].is_string(), "{granted}");
    assert!(!std::fs::read_to_string(&file).unwrap().contains("hunter2"));

    let service = start();
    assert_has(
        &service.get("/v1/holds").json(),
        json!({"holds": [{"jobs": ["default/Deployment/web"], "remaining": 6}]}),
    );
    let ask = |replicas, cpus| {
        service
            .post(
                "/v1/fit-tasks",
                deployment("api", replicas, cpus, json!({})),
            )
            .json()
    };
    assert_has(&ask(2, 2), json!({"ok": true, "claims": {"held": 6}}));
    assert_has(&ask(1, 5), json!({"ok": false, "cause": "capacity"}));
    assert_has(&ask(3, 1), json!({"ok": false, "cause": "quota"}));
}

#[test]
fn a_capture_answers_as_its_cluster_did_and_has_no_secret() {
    let service = saved(&objects());
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("saved");
    for _ in 0..2 {
        assert_eq!(
            run(
                headroom()
                    .arg("capture")
                    .arg(&folder)
                    .args(["--server", &service.url]),
                ""
            )
            .0,
            0
        );
    }
    assert!(
        !std::fs::read_to_string(folder.join("objects.json"))
            .unwrap()
            .contains("hunter2")
    );

    for saved in [
        Service::from_folder(&folder),
        Service::from_folder(&repository().join("tests/captures/kubernetes-v1")),
    ] {
        let without_age = |reply: Reply| merged(reply.json(), json!({"snapshot": null}));
        for path in ["/v1/offers", "/v1/pending", "/v1/usage?by=job"] {
            assert_eq!(without_age(saved.get(path)), without_age(service.get(path)));
        }
        for manifest in [web(), changed(web())] {
            assert_eq!(
                without_age(saved.post("/v1/fit-tasks", &manifest)),
                without_age(service.post("/v1/fit-tasks", &manifest))
            );
        }
    }
}

#[test]
fn a_list_is_read_as_kubectl_prints_it() {
    let yaml =
        serde_saphyr::to_string(&json!({"apiVersion": "v1", "items": objects(), "kind": "List"}))
            .unwrap();
    let one_after_another = list(&objects()[..2]) + "\n" + &list(&objects()[2..]);
    for content in [
        yaml,
        one_after_another,
        format!("\u{feff}{}", list(&objects())),
    ] {
        let folder = folder(&Files::from([("list".into(), content)]));
        let (code, out, error) = run(
            headroom()
                .current_dir(&folder)
                .args(["fit", "--cpu", "1", "--from", "list", "--json"]),
            "",
        );
        assert_eq!(code, 0, "{error}");
        assert_has(
            &serde_json::from_str(&out).unwrap(),
            json!({"fits": 2, "agents": 4}),
        );
    }
    let folder = folder(&Files::from([("offers.json".into(), "[]".into())]));
    let (code, _, error) = run(
        headroom()
            .current_dir(&folder)
            .args(["report", "--from", "offers.json"]),
        "",
    );
    assert_eq!(code, 2);
    assert_mentions(&error, &["offers.json", "kubectl get"]);
}

#[test]
fn one_service_answers_for_both_schedulers() {
    let aurora = repository().join("tests/captures/v1");
    let toml = format!(
        "[clusters.old]\nfrom = {aurora:?}\n[clusters.new]\nfrom = \"list.json\"\n\
         [watches.small]\njob = {{ cpu = 1 }}\nfits = {{ poor = 1, perfect = 5 }}"
    );
    let service = Service::configured(&toml, &[("list.json", &list(&objects()))]);
    assert_has(
        &service.post("/v1/fit-tasks?cluster=new", web()).json(),
        json!({"ok": true}),
    );
    assert_problem(
        &service.post("/v1/fit-tasks?cluster=old", web()),
        422,
        &["Kubernetes manifest"],
    );
    assert_problem(
        &service.post("/v1/fit-tasks", web()),
        400,
        &["which `cluster`"],
    );
    assert_has(
        &service
            .post("/v1/fit-tasks", "{cluster: new, cpu: 1}")
            .json(),
        json!({"fits": 2}),
    );
    assert_has(
        &service.get("/v1/watches?cluster=new").json(),
        json!({"watches": [{"fits": 2, "level": "good"}]}),
    );
}
