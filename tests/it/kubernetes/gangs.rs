//! Gangs in each of their formats, and queues of them.

use super::objects::*;
use crate::support::*;

fn template(cpus: u64) -> Value {
    json!({"spec": merged(pod_spec(cpus), json!({"schedulerName": "volcano"}))})
}

fn custom(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn mpi(name: &str, workers: u64) -> Value {
    let roles = json!({"Worker": {"replicas": workers, "template": template(4)}, "Launcher": {"template": template(1)}});
    custom(
        "kubeflow.org/v2beta1",
        "MPIJob",
        name,
        json!({"mpiReplicaSpecs": roles}),
    )
}

fn volcano(workers: u64) -> Value {
    let tasks = json!([{"name": "master", "replicas": 1, "template": template(1)}, {"name": "worker", "replicas": workers, "template": template(4)}]);
    custom(
        "batch.volcano.sh/v1alpha1",
        "Job",
        "run",
        json!({"schedulerName": "volcano", "tasks": tasks}),
    )
}

/// Each is one pod of 1 cpu, and so many of 4.
fn in_every_format(workers: u64) -> Vec<Value> {
    let stated = json!([{"replicas": 1, "requests": {"cpu": 1}}, {"replicas": workers, "limits": {"cpu": 4}}]);
    let ray = custom(
        "ray.io/v1",
        "RayCluster",
        "ray",
        json!({"head": {"template": template(1)}, "groups": [{"template": template(4)}]}),
    );
    let sets = json!([{"path": "template.spec.head.template"}, {"replicas": workers, "path": "template.spec.groups[0].template"}]);
    let service =
        json!({"template": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "ray"}}});
    let understated = custom("batch/v1", "Job", "job", json!({"template": template(1)}));
    let kueue = |components| {
        custom(
            "workload.codeflare.dev/v1beta2",
            "AppWrapper",
            "run",
            json!({"components": components}),
        )
    };
    let mcad = |item| mcad_wrapper(&item);
    vec![
        mpi("run", workers),
        volcano(workers),
        kueue(json!([{"template": ray, "podSets": sets}, service])),
        kueue(json!([{"template": mpi("inner", workers)}])),
        mcad(json!({"custompodresources": stated, "generictemplate": understated})),
        mcad(json!({"custompodresources": stated})),
    ]
}

/// Room for three pods of 4 cpus, wherever one of 1 goes.
fn switch(name: &str) -> Vec<Value> {
    (1..=3)
        .map(|number| {
            merged(
                node(&format!("{name}{number}"), 5, "a"),
                json!({"metadata": {"labels": {"switch": name}}}),
            )
        })
        .collect()
}

#[test]
fn a_gang_in_any_format_is_all_or_nothing_and_says_what_is_not_modelled() {
    let service = saved(&switch("s"));
    for (workers, fits) in [(3, true), (4, false)] {
        for gang in in_every_format(workers) {
            let alone = service.post("/v1/fit-tasks", &gang).json();
            for answer in [
                alone,
                service.post("/v1/plan", json!({"jobs": [gang]})).json(),
            ] {
                assert_eq!(answer["ok"], fits, "{gang}\n{answer}");
                assert_eq!(sum(&answer["jobs"], "instances"), workers + 1);
                assert_mentions(
                    &warning(&answer, "gang_queue").unwrap(),
                    &["/run", "not modelled"],
                );
            }
        }
    }
}

#[test]
fn min_available_is_all_that_has_to_fit() {
    let service = saved(&switch("s"));
    for (least, fits) in [(4, true), (5, false)] {
        let of_mpi = json!({"spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": least}}}});
        for gang in [
            merged(volcano(9), json!({"spec": {"minAvailable": least}})),
            merged(mpi("run", 9), of_mpi),
        ] {
            let answer = service.post("/v1/fit-tasks", &gang).json();
            assert_eq!(answer["ok"], fits, "{answer}");
            assert_mentions(
                &warning(&answer, "gang_queue").unwrap(),
                &[&format!("{least} of its 10 pods")],
            );
        }
    }
}

#[test]
fn an_indexed_job_needs_its_room_though_it_is_suspended() {
    let spec = json!({"completionMode": "Indexed", "suspend": true, "completions": 4, "parallelism": 4, "template": {"spec": pod_spec(4)}});
    let answer = gate(
        &cluster_of(&switch("s")),
        &custom("batch/v1", "Job", "run", spec),
    );
    assert_has(&answer, json!({"ok": false, "shortfall": 1}));
}

#[test]
fn a_slip_in_a_gang_is_refused() {
    let service = saved(&switch("s"));
    for (gang, right, wrong) in [
        (volcano(3), "replicas", "replcas"),
        (mpi("run", 3), "replicas", "replica"),
        (mpi("run", 3), "requests", "reqests"),
    ] {
        assert_problem(
            &service.post("/v1/fit-tasks", gang.to_string().replace(right, wrong)),
            422,
            &[wrong, right],
        );
    }
}

#[test]
fn together_gives_the_node_selector_and_a_hold_keeps_the_switch() {
    let service = saved(&[switch("s"), switch("t")].concat());
    let ask = |name| {
        service
            .post(
                "/v1/plan?hold=5m",
                json!({"jobs": [mpi(name, 3)], "together": "switch"}),
            )
            .json()
    };
    assert_eq!(
        ask("first")["together"]["node_selector"],
        json!({"switch": "s"})
    );
    assert_eq!(
        ask("second")["together"]["node_selector"],
        json!({"switch": "t"})
    );
    assert_eq!(ask("third")["ok"], false);
    assert_eq!(ask("first")["ok"], true);
}

#[test]
fn a_queue_goes_by_priority_and_lets_a_small_gang_past_one_that_waits() {
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 10});
    let urgent = merged(
        mpi("urgent", 3),
        json!({"spec": {"runPolicy": {"schedulingPolicy": {"priorityClass": "high"}}}}),
    );
    let service = saved(&[switch("s"), switch("t"), vec![class]].concat());
    let plan = json!({"admit": true, "together": "switch", "jobs": [mpi("huge", 4), mpi("small", 2), mpi("late", 2), urgent]});
    let answer = service.post("/v1/plan", plan).json();
    let within = |switch| json!({"node_selector": {"switch": switch}});
    let jobs = json!([
        {"job": "default/MPIJob/huge", "admitted": false, "turn": 2, "cause": "capacity"},
        {"job": "default/MPIJob/small", "admitted": true, "turn": 3, "together": within("t")},
        {"job": "default/MPIJob/late", "admitted": false, "turn": 4},
        {"job": "default/MPIJob/urgent", "admitted": true, "turn": 1, "instances": 4, "together": within("s"), "waits_for": null},
    ]);
    assert_has(
        &answer,
        json!({"ok": false, "cause": "capacity", "jobs": jobs}),
    );
    assert_mentions(
        &answer["jobs"][0]["waits_for"].to_string(),
        &["huge-worker", "cpu"],
    );
    assert_mentions(&answer["summary"].to_string(), &["2 of 4 jobs"]);
}

#[test]
fn what_a_gang_asks_of_its_own_scheduler_is_not_passed_over() {
    let service = saved(&switch("s"));
    let topology =
        json!({"metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": "switch"}}});
    let of_mpi = |spec| merged(mpi("run", 1), json!({"spec": spec}));
    let of_volcano = |spec| merged(volcano(1), json!({"spec": spec}));
    for (gang, field) in [
        (
            of_mpi(json!({"mpiReplicaSpecs": {"Worker": {"template": topology}}})),
            "podset-required-topology",
        ),
        (
            of_mpi(json!({"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}})),
            "managedBy",
        ),
        (
            of_mpi(json!({"runPolicy": {"schedulingPolicy": {"minResources": {"cpu": 99}}}})),
            "minResources",
        ),
        (
            of_volcano(json!({"networkTopology": {"highestTierAllowed": 1}})),
            "networkTopology",
        ),
        (
            of_volcano(
                json!({"volumes": [{"mountPath": "/data", "volumeClaim": {"storageClassName": "fast"}}]}),
            ),
            "volumeClaim",
        ),
    ] {
        let answer = service.post("/v1/fit-tasks", &gang).json();
        assert_has(&answer, json!({"ok": null, "cause": "unsupported"}));
        assert_mentions(&answer["summary"].to_string(), &[field]);
        let (code, out, _) = run(
            headroom().args(["fit", "-", "--server", &service.url]),
            &gang.to_string(),
        );
        assert_eq!(code, 2, "{out}");
    }
    let ok = |gang| service.post("/v1/fit-tasks", gang).json()["ok"].clone();
    assert_eq!(
        ok(of_volcano(json!({"networkTopology": {"mode": "soft"}}))),
        true
    );
    assert_eq!(
        ok(of_volcano(
            json!({"volumes": [{"mountPath": "/data", "volumeClaimName": "gone"}]})
        )),
        false
    );
}

#[test]
fn a_wrapped_controller_makes_its_own_number_of_pods() {
    let wrapped = custom(
        "apps/v1",
        "Deployment",
        "app",
        json!({"replicas": 4, "template": template(4)}),
    );
    let item = json!({"custompodresources": [{"replicas": 1, "requests": {"cpu": 4}}], "generictemplate": wrapped});
    let wrapper = mcad_wrapper(&item);
    assert_has(
        &gate(&cluster_of(&switch("s")), &wrapper),
        json!({"ok": false, "shortfall": 1}),
    );
}

#[test]
fn a_gang_is_no_job_to_quota_goes_by_its_generated_name_and_is_not_told_to_shrink() {
    let service = saved(&[switch("s"), vec![quota(json!({"count/jobs.batch": "0"}))]].concat());
    let generated = merged(mpi("", 3), json!({"metadata": {"generateName": "run-"}}));
    let answer = service.post("/v1/fit-tasks", generated).json();
    assert_eq!(answer["ok"], true, "{answer}");
    assert_eq!(answer["jobs"][0]["job"], "default/MPIJob/run-launcher");

    let remedies =
        |file| service.post("/v1/fit-tasks?remedies=true", file).json()["remedies"].to_string();
    let of_gang = remedies(mpi("run", 4));
    assert!(
        of_gang.contains("add_hosts") && !of_gang.contains("fewer_instances"),
        "{of_gang}"
    );
    let job = custom(
        "batch/v1",
        "Job",
        "one",
        json!({"template": {"spec": pod_spec(1)}}),
    );
    assert_mentions(&remedies(job), &["Raise the quota", "1 count/jobs.batch"]);
}

fn mcad_wrapper(item: &Value) -> Value {
    custom(
        "mcad.ibm.com/v1beta1",
        "AppWrapper",
        "run",
        json!({"resources": {"GenericItems": [item]}}),
    )
}

fn wrapping(object: &Value, sets: Value) -> Value {
    custom(
        "workload.codeflare.dev/v1beta2",
        "AppWrapper",
        "run",
        json!({"components": [{"template": object, "podSets": sets}]}),
    )
}

#[test]
fn a_volcano_tasks_own_minimum_is_all_of_it_unless_it_says() {
    let tasks = json!([{"name": "worker", "replicas": 4, "minAvailable": 1, "template": template(1)}, {"name": "server", "replicas": 2, "template": template(100)}]);
    let job = merged(
        volcano(1),
        json!({"spec": {"minAvailable": 3, "tasks": tasks}}),
    );
    assert_has(
        &saved(&switch("s")).post("/v1/fit-tasks", job).json(),
        json!({"ok": false, "shortfall": 2}),
    );
}

#[test]
fn a_wrapper_cannot_understate_a_kind_that_is_known_or_hide_its_labels() {
    let service = saved(&switch("s"));
    let apart_by = |labels| {
        let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": labels}});
        merged(
            template(1),
            json!({"spec": affinity("podAntiAffinity", &[term])}),
        )
    };
    let job = custom(
        "batch/v1",
        "Job",
        "inner",
        json!({"parallelism": 6, "template": apart_by(json!({"job-name": "inner"}))}),
    );
    let workers = json!({"Worker": {"replicas": 6, "template": apart_by(json!({"training.kubeflow.org/replica-type": "worker"}))}});
    let torch = custom(
        "kubeflow.org/v1",
        "PyTorchJob",
        "inner",
        json!({"pytorchReplicaSpecs": workers}),
    );
    for gang in [
        wrapping(&job, json!([])),
        wrapping(&job, json!([{"path": "template.spec.template"}])),
        wrapping(
            &torch,
            json!([{"path": "template.spec.pytorchReplicaSpecs.Worker.template"}]),
        ),
        torch,
    ] {
        assert_has(
            &service.post("/v1/fit-tasks", gang).json(),
            json!({"ok": false, "shortfall": 3}),
        );
    }
    let unknown = custom(
        "trainer.kubeflow.org/v1alpha1",
        "TrainJob",
        "inner",
        json!({"trainer": {"numNodes": 100}}),
    );
    assert_problem(
        &service.post("/v1/fit-tasks", wrapping(&unknown, json!([]))),
        422,
        &["not known", "podSets"],
    );
}

#[test]
fn what_mcad_states_is_not_met_by_an_init_container() {
    let spec = json!({"template": merged(template(1), json!({"spec": {"initContainers": pod_spec(4)["containers"]}}))});
    let item = json!({"custompodresources": [{"replicas": 1, "requests": {"cpu": 6}}], "generictemplate": custom("batch/v1", "Job", "job", spec)});
    let wrapper = mcad_wrapper(&item);
    assert_has(
        &gate(&cluster_of(&switch("s")), &wrapper),
        json!({"ok": false, "needs": {"cpus": 6}}),
    );
}

#[test]
fn together_holds_with_the_selector_that_it_gives() {
    // A pod of the same app in the other zone lets two into this one, until the selector hides that zone.
    let elsewhere = merged(
        node("t1", 1, "b"),
        json!({"metadata": {"labels": {"switch": "t"}}}),
    );
    let cluster = cluster_of(&[switch("s"), vec![elsewhere, pod("old", "run", 1, "t1")]].concat());
    for (least, ok) in [(1, true), (2, false)] {
        let constraint = merged(spread("run", ZONE, 1), json!({"minDomains": least}));
        let job = deployment(
            "run",
            2,
            1,
            json!({"topologySpreadConstraints": [constraint]}),
        );
        assert_eq!(
            what_if(&cluster, &json!({"together": "switch", "jobs": [job]}))["ok"],
            ok
        );
    }
}

#[test]
fn a_queue_does_not_give_away_the_room_of_a_gang_that_may_start() {
    let gated = merged(
        mpi("gated", 3),
        json!({"spec": {"mpiReplicaSpecs": {"Worker": {"template": {"spec": {"schedulingGates": [{"name": "example.com/wait"}]}}}}}}),
    );
    let answer = saved(&switch("s"))
        .post(
            "/v1/plan",
            json!({"admit": true, "jobs": [gated, mpi("next", 3)]}),
        )
        .json();
    assert_has(
        &answer["jobs"][0],
        json!({"admitted": null, "cause": "unsupported"}),
    );
    assert_ne!(answer["jobs"][1]["admitted"], true);
}
