//! Lists and watches, against the simulator and its faults.

use std::net::Ipv4Addr;

use headroom::harness::KubernetesSimulator;

use super::objects::*;
use crate::support::*;

fn watching(objects: &[Value]) -> (KubernetesSimulator, impl Fn() -> Service + use<>) {
    let simulator = KubernetesSimulator::new(list(objects)).unwrap();
    let address = RUNTIME
        .block_on(simulator.listen((Ipv4Addr::LOCALHOST, 0).into()))
        .unwrap();
    let toml = "[clusters.main]\nkubeconfig = \"kubeconfig\"\npoll_interval = \"1s\"\ndetail_interval = \"1s\"\ntimeout = \"3s\"";
    (simulator, move || {
        Service::configured(
            toml,
            &[("kubeconfig", &KubernetesSimulator::kubeconfig(address))],
        )
    })
}

fn await_fits(service: &Service, fits: u64) {
    eventually("the count is right", || {
        service.get("/v1/fit-tasks?cpu=1").json()["fits"] == fits
    });
}

#[test]
fn a_list_of_many_pages_is_read_whole_and_then_kept_up_to_date() {
    let nodes = (0..11).map(|number| node(&format!("n{number}"), 110, "a"));
    let pods =
        (0..1100).map(|number| pod(&format!("p{number}"), "a", 1, &format!("n{}", number % 11)));
    let (simulator, start) = watching(&nodes.chain(pods).collect::<Vec<_>>());
    let service = start().ready();
    assert_has(
        &service.get("/v1/fit-tasks?cpu=1").json(),
        json!({"fits": 110}),
    );

    simulator.delete(&pod("p0", "a", 1, "n0")).unwrap();
    simulator
        .put(&merged(
            pod("p1", "a", 1, "n1"),
            json!({"status": {"phase": "Succeeded"}}),
        ))
        .unwrap();
    await_fits(&service, 112);
    simulator
        .put(&merged(
            node("n2", 110, "a"),
            json!({"spec": {"unschedulable": true}}),
        ))
        .unwrap();
    await_fits(&service, 102);
}

#[test]
fn after_410_gone_and_after_silence_it_lists_again() {
    let (simulator, start) = watching(&[node("n1", 9, "a")]);
    let service = start().ready();
    simulator
        .put_and_compact(&pod("unannounced", "a", 1, "n1"))
        .unwrap();
    await_fits(&service, 8);
    simulator.set_silent(true);
    simulator.put(&pod("unheard", "a", 1, "n1")).unwrap();
    await_fits(&service, 7);
}

#[test]
fn a_forbidden_kind_spoils_only_the_verdicts_that_need_it() {
    let (simulator, start) = watching(&[node("n1", 9, "a")]);
    simulator.forbid(&[
        "persistentvolumeclaims",
        "runtimeclasses",
        "poddisruptionbudgets",
    ]);
    let service = start().ready();
    let ask = |spec| {
        service
            .post("/v1/fit-tasks", deployment("web", 1, 1, spec))
            .json()
    };
    let plain = ask(json!({}));
    assert_has(&plain, json!({"ok": true, "certainty": "proved"}));
    assert_mentions(
        plain["snapshot"]["sources"]["runtimeclasses"]["error"]
            .as_str()
            .unwrap(),
        &["node.k8s.io", "[runtimeclasses]"],
    );
    let volume =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    for spec in [volume, json!({"runtimeClassName": "sandbox"})] {
        assert_has(&ask(spec), json!({"ok": null, "cause": "missing_data"}));
    }
}

#[test]
fn without_pods_there_is_no_snapshot() {
    let (simulator, start) = watching(&[node("n1", 9, "a")]);
    simulator.forbid(&["pods"]);
    let service = start();
    eventually("it has tried", || service.status()["error"].is_string());
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1"),
        503,
        &["resources: [pods]"],
    );
    simulator.forbid(&[]);
    await_fits(&service, 9);
}

#[test]
fn a_hold_on_a_rollout_shrinks_as_its_new_pods_appear() {
    let old = deployment("web", 2, 1, json!({}));
    let (simulator, start) =
        watching(&[vec![node("n1", 9, "a")], running(&old, &["n1"; 2])].concat());
    let service = start().ready();
    let new = changed(old);
    assert_has(
        &service.post("/v1/fit-tasks?hold=10m", &new).json(),
        json!({"ok": true}),
    );
    let remaining = || sum(&service.get("/v1/holds").json()["holds"], "remaining");
    service.await_poll();
    assert_eq!(remaining(), 2);

    for placed in [1, 2] {
        running_as(&new, "def", &["n1"; 2][..placed])
            .iter()
            .for_each(|object| simulator.put(object).unwrap());
        eventually("the hold has shrunk", || remaining() == 2 - placed as u64);
    }
    running(&new, &["n1"; 2])[2..]
        .iter()
        .for_each(|pod| simulator.delete(pod).unwrap());
    eventually("the hold has ended", || {
        service.get("/v1/holds").json()["holds"] == json!([])
    });
}

#[test]
fn a_kubeconfig_that_cannot_be_used_is_named_and_never_quoted() {
    let good = KubernetesSimulator::kubeconfig((Ipv4Addr::LOCALHOST, free_port()).into());
    let folder = folder(&Files::from([
        ("good".into(), good),
        (
            "bad".into(),
            "users:\n  - token: hunter2\n broken: [".into(),
        ),
    ]));
    for (flags, part) in [
        (&["bad"][..], "bad"),
        (&["absent"], "absent"),
        (&["good", "--context", "prod"], "[simulated]"),
        (&["good"], "refused"),
    ] {
        let (code, _, error) = run(
            headroom()
                .current_dir(&folder)
                .args(["report", "--kubeconfig"])
                .args(flags),
            "",
        );
        assert_eq!(code, 2);
        assert!(
            error.contains(part) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn bench_runs_on_a_simulated_kubernetes() {
    let profile = "cluster: kubernetes\nrate: 20\nduration: 300ms\nrequests: [{name: quick, path: \"/v1/fit-tasks?cpu=1\"}]\n";
    let (code, out, error) = run(headroom().args(["bench", "-"]), profile);
    assert_eq!(code, 0, "{error}");
    assert_mentions(&out, &["kubernetes"]);
}

#[test]
fn as_a_plugin_it_goes_by_kubectls_context_and_its_namespace() {
    let in_shop = merged(
        quota(json!({"pods": "1"})),
        json!({"metadata": {"namespace": "shop"}}),
    );
    let simulator = KubernetesSimulator::new(list(&[node("n1", 4, "a"), in_shop])).unwrap();
    let address = RUNTIME
        .block_on(simulator.listen((Ipv4Addr::LOCALHOST, 0).into()))
        .unwrap();
    let mut config: Value =
        serde_json::from_str(&KubernetesSimulator::kubeconfig(address)).unwrap();
    let shop = merged(
        config["contexts"][0].clone(),
        json!({"name": "shop", "context": {"namespace": "shop"}}),
    );
    config["contexts"].as_array_mut().unwrap().push(shop);
    let manifest = merged(
        deployment("web", 2, 1, json!({})),
        json!({"metadata": {"namespace": null}}),
    );
    let folder = folder(&Files::from([
        ("config".into(), config.to_string()),
        ("web.json".into(), manifest.to_string()),
    ]));
    let plugin = folder.path().join("kubectl-headroom");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_headroom"), &plugin).unwrap();

    for (arguments, code) in [
        ("fit -f web.json", 0),
        ("-n shop fit -f web.json", 1),
        ("fit -f web.json -n shop", 1),
        ("fit -f web.json --context shop", 1),
        ("why -f web.json --context shop", 1),
        ("plan -f web.json --context shop -n default", 0),
        ("report", 0),
    ] {
        let mut command = std::process::Command::new(&plugin);
        command
            .env_clear()
            .env("KUBECONFIG", "config")
            .current_dir(folder.path());
        let outcome = run(command.args(arguments.split(' ')), "");
        assert_eq!(outcome.0, code, "{arguments}: {outcome:?}");
    }
}

#[test]
fn a_watch_that_ends_at_once_is_not_taken_for_a_quiet_cluster() {
    let (simulator, start) = watching(&[node("n1", 4, "a")]);
    simulator.cut_watches_short();
    let service = start().ready();
    simulator.put(&pod("late", "a", 1, "n1")).unwrap();
    await_fits(&service, 3);
}
