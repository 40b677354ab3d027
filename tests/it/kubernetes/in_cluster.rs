//! headroom as it is deployed, on a real control plane, and its plans carried out there.

use super::control_plane::{ControlPlane, watching};
use super::objects::*;
use crate::support::*;

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

/// Applies the base, and returns the kubeconfig of its service account.
fn deploy(plane: &ControlPlane) -> std::path::PathBuf {
    plane.kubectl(&[
        "apply",
        "--warnings-as-errors",
        "-k",
        repository().join("config/kubernetes").to_str().unwrap(),
    ]);
    let token = plane.kubectl(&["create", "token", "headroom", "-n", "headroom"]);
    plane.kubeconfig("headroom", json!({"token": token.trim()}))
}

fn await_running(plane: &ControlPlane, pods: usize) {
    eventually("all pods run", || {
        let all = plane.play_kubelet();
        let own = all
            .iter()
            .filter(|pod| pod["metadata"]["namespace"] == "default");
        own.map(|pod| pod["status"]["phase"] == "Running")
            .collect::<Vec<_>>()
            == vec![true; pods]
    });
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn two_replicas_with_the_shipped_rights_never_grant_the_same_room() {
    let mut plane = ControlPlane::start();
    let kubeconfig = deploy(&plane);
    plane.create("/api/v1/nodes", &node("n1", 10, "a"));
    let settings = repository().join("config/kubernetes/headroom.toml");
    let arguments = [
        "--log-format",
        "text",
        "--config",
        settings.to_str().unwrap(),
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ];
    let replicas = [(); 2].map(|()| Service::start(&arguments, &Files::new()).ready());
    for replica in &replicas {
        eventually("every source can be read", || {
            replica.get("/v1/fit-tasks?cpu=1").json()["warnings"] == json!([])
        });
    }

    // The Deployment of headroom itself is a claim on half a cpu.
    let granted: Vec<Value> = std::thread::scope(|scope| {
        let ask = |number: usize| {
            let replica = &replicas[number % 2];
            scope.spawn(move || {
                replica
                    .post(
                        "/v1/fit-tasks?hold=5m",
                        deployment(&format!("app{number}"), 1, 1, json!({})),
                    )
                    .json()
            })
        };
        let answers = (0..30)
            .map(ask)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|asking| asking.join().unwrap());
        answers
            .inspect(|answer| assert!(answer["ok"].is_boolean(), "{answer}"))
            .filter(|answer| answer["ok"] == true)
            .collect()
    });
    assert_eq!(granted.len(), 9);

    let open = |replica: &Service| {
        replica.get("/v1/holds").json()["holds"]
            .as_array()
            .map(Vec::len)
    };
    deploy(&plane);
    let id = granted[0]["hold"]["id"].as_str().unwrap();
    assert_eq!(
        send(CLIENT.delete(format!("{}/v1/holds/{id}", replicas[0].url))).status,
        204
    );
    eventually("the other sees the release", || {
        open(&replicas[1]) == Some(8)
    });

    plane.kill_api_server();
    eventually("no hold can be read", || {
        replicas[1].get("/v1/holds").status == 503
    });
    plane.start_api_server();
    eventually("they are back", || open(&replicas[1]) == Some(8));

    // Its pods pass the restricted Pod Security Standard of their namespace.
    plane.start_controllers();
    eventually("both have a node", || {
        let pods = plane.items("/api/v1/namespaces/headroom/pods");
        pods.iter()
            .filter(|pod| pod["spec"]["nodeName"] == "n1")
            .count()
            == 2
    });
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn a_purchase_places_every_pod_and_a_first_wave_has_no_eviction_refused() {
    let mut plane = ControlPlane::start();
    plane.start_controllers();
    let token = plane.service_account(|role| role);
    let service = watching(&plane.kubeconfig("headroom", json!({"token": token})), "").ready();
    let in_pool = |name: &str| {
        merged(
            node(name, 8, "a"),
            json!({"status": {"allocatable": {"rdma/hca": "2"}}}),
        )
    };
    plane.create("/api/v1/nodes", &in_pool("n0"));
    plane.apply(
        "/apis/apps/v1/namespaces/default/daemonsets",
        &as_kind("DaemonSet", deployment("logs", 1, 1, json!({}))),
    );
    await_running(&plane, 1);
    eventually("it has the daemon", || {
        service.get("/v1/fit-tasks?cpu=1").json()["fits"] == 7
    });
    service.await_poll();

    let mut solver = deployment("solver", 9, 1, json!({}));
    solver["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] =
        json!({"rdma/hca": "1"});
    let jobs = [
        solver,
        deployment("web", 6, 4, json!({})),
        deployment("api", 4, 1, apart("api", HOST)),
    ];
    let answer = service
        .post(
            "/v1/plan",
            json!({"jobs": jobs, "size_with": {"like": "n0"}}),
        )
        .json();
    let bought = number(&answer["hosts_to_add"]) as usize;
    assert!((5..10).contains(&bought), "{answer}");
    for number in 1..=bought {
        plane.create("/api/v1/nodes", &in_pool(&format!("n{number}")));
    }
    await_running(&plane, 1 + bought);
    jobs.iter().for_each(|job| plane.apply(DEPLOYMENTS, job));
    await_running(&plane, 20 + bought);

    for number in 0..4 {
        plane.create("/api/v1/nodes", &in_pool(&format!("spare{number}")));
    }
    let budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    for (app, spec) in [
        ("solver", json!({"maxUnavailable": 4})),
        ("web", json!({"minAvailable": "50%"})),
        ("api", json!({"minAvailable": 2})),
    ] {
        plane.apply(budgets, &budget(app, spec));
    }
    await_running(&plane, 24 + bought);
    eventually("each budget has a status", || {
        plane
            .items(budgets)
            .iter()
            .all(|budget| number(&budget["status"]["disruptionsAllowed"]) >= 2)
    });
    service.await_poll();
    service.await_poll();
    let old: Vec<_> = (0..=bought).map(|number| format!("n{number}")).collect();
    let waves = service
        .post("/v1/drain-waves", json!({"drain": old}))
        .json();
    let wave = waves["next"].as_array().unwrap();
    assert!(
        waves["ok"] == true && wave.len() >= 2 && wave.len() < old.len(),
        "{waves}"
    );

    // No replacement is marked Ready meanwhile, so that nothing gives a budget back.
    for node in wave {
        plane.kubectl(&["cordon", node.as_str().unwrap()]);
    }
    let pods = plane.items("/api/v1/pods");
    let leaving = pods.iter().filter(|pod| {
        wave.contains(&pod["spec"]["nodeName"]) && pod["metadata"]["labels"]["app"] != "logs"
    });
    assert_eq!(leaving.clone().count(), waves["waves"][0]["tasks"]);
    for name in leaving.map(|pod| pod["metadata"]["name"].as_str().unwrap()) {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        plane.create(
            &format!("/api/v1/namespaces/default/pods/{name}/eviction"),
            &eviction,
        );
    }
    await_running(&plane, 24 + bought);
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn the_config_map_is_reached_with_the_kubeconfig_of_the_last_reload() {
    let plane = ControlPlane::start();
    let right = deploy(&plane);
    let nowhere = (std::net::Ipv4Addr::LOCALHOST, free_port()).into();
    let wrong = headroom::harness::KubernetesSimulator::kubeconfig(nowhere);
    let settings = |kubeconfig| {
        format!("holds.config_map = 'headroom/holds'\n[clusters.main]\nkubeconfig = '{kubeconfig}'")
    };
    let service = Service::configured(&settings("wrong"), &[("wrong", &wrong)]);
    assert_eq!(service.get("/v1/holds").status, 503);

    service.rewrite("headroom.toml", &settings(right.to_str().unwrap()));
    assert_mentions(&service.reload(), &["reloaded"]);
    eventually("the holds can be read", || {
        service.get("/v1/holds").status == 200
    });
}
