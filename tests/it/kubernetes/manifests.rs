//! Manifests as people have them.

use super::objects::*;
use crate::support::*;

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
          resources:
            requests:
              cpu: 1
              memory: 1G
";
const SERVICE: &str =
    "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n";

fn service() -> Service {
    saved(&[node("n1", 4, "a"), quota(json!({"pods": "5"}))])
}

#[test]
fn every_way_to_save_a_manifest_gets_the_same_answer() {
    let service = service();
    let object: Value = serde_saphyr::from_str(WEB).unwrap();
    let with_status = merged(
        object.clone(),
        json!({"metadata": {"uid": "1", "creationTimestamp": null}, "status": {"replicas": 9}}),
    );
    for file in [
        WEB.to_owned(),
        format!("\u{feff}{}", WEB.replace('\n', "\r\n")),
        format!("---\n# Source: chart/a.yaml\n---\n{SERVICE}---\n{WEB}---\n"),
        WEB.replace(
            "      containers:",
            "      affinity:\n      nodeSelector: {}\n      containers:",
        ),
        WEB.replace("replicas: 3", "replicas: \"3\"")
            .replace("cpu: 1", "cpu: 1000m"),
        object.to_string(),
        list(&[with_status]),
    ] {
        let answer = service.post("/v1/fit-tasks?strict=true", &file).json();
        assert_has(
            &answer,
            json!({"ok": true, "instances": 3, "fits": 4, "needs": {"resources": {"memory": 1_000_000_000}}, "warnings": []}),
        );
    }
}

#[test]
fn a_slip_that_matters_is_refused_by_name() {
    let service = service();
    for (right, wrong, parts) in [
        ("replicas:", "replica:", &["spec.replica", "`replicas`"][..]),
        ("replicas: 3", "replicas:", &["spec.replicas", "empty"]),
        ("replicas: 3", "replicas: 2000000", &["at most 1000000"]),
        ("resources:", "resource:", &["`resources`"]),
        ("requests:", "request:", &["`requests`"]),
        ("memory:", "memroy:", &["`memory`"]),
        ("1G", "1GB", &["memory", "not a quantity"]),
        ("cpu: 1", "cpu: -1", &["negative"]),
        (
            "          resources:",
            "      resource_limits: {}\n      rsrcs:",
            &["rsrcs", "resources below"],
        ),
        (
            "          image:",
            "          nodeSelector: {a: b}\n          image:",
            &["nodeSelector", "indentation"],
        ),
        (
            "      containers:",
            "      nodeselector: {a: b}\n      containers:",
            &["`nodeSelector`"],
        ),
        (
            "  replicas: 3",
            "  strategy: {type: recreate}",
            &["`Recreate`"],
        ),
        ("kind: Deployment", "kind: Deploymnet", &["`Deployment`"]),
        ("name: web\nspec", "name: ${NAME}\nspec", &["not filled in"]),
    ] {
        assert_problem(
            &service.post("/v1/fit-tasks", WEB.replace(right, wrong)),
            422,
            parts,
        );
    }
    assert_problem(
        &service.post("/v1/fit-tasks", SERVICE),
        422,
        &["no workload", "Service"],
    );
}

#[test]
fn a_doubt_about_a_manifest_is_a_warning_and_with_strict_a_refusal() {
    let service = service();
    for (right, wrong, code) in [
        ("1G", "400m", "looks_like_millibytes"),
        (
            "  replicas: 3",
            "  replicas: 3\n  colour: red",
            "unknown_key",
        ),
        (
            "      containers:",
            "      nodeSelector: {zone: a}\n      containers:",
            "unknown_attribute",
        ),
    ] {
        let file = WEB.replace(right, wrong);
        assert!(
            warning(&service.post("/v1/fit-tasks", &file).json(), code).is_some(),
            "{code}"
        );
        assert_eq!(service.post("/v1/fit-tasks?strict=true", &file).status, 422);
    }
}

#[test]
fn the_workloads_of_one_file_are_gated_together() {
    let service = service();
    let chart = |replicas: &str| {
        format!(
            "{WEB}---\n{SERVICE}---\n{}",
            WEB.replace("web", "api").replace('3', replicas)
        )
    };
    let jobs = json!([{"job": "default/Deployment/web"}, {"job": "default/Deployment/api"}]);
    for route in ["/v1/fit-tasks", "/v1/plan"] {
        assert_has(
            &service.post(route, chart("1")).json(),
            json!({"ok": true, "jobs": jobs}),
        );
        assert_has(
            &service.post(route, chart("2")).json(),
            json!({"ok": false, "cause": "capacity"}),
        );
    }

    let folder = folder(&Files::from([
        ("web.yaml".into(), WEB.into()),
        ("service.yaml".into(), SERVICE.into()),
        ("api.yaml".into(), WEB.replace("web", "api")),
    ]));
    let (code, out, _) = run(
        headroom()
            .arg("fit")
            .arg(folder.path())
            .args(["--server", &service.url]),
        "",
    );
    assert_eq!(code, 1);
    assert_mentions(&out, &["default/Deployment/web", "default/Deployment/api"]);
}

#[test]
fn a_claim_that_comes_with_a_workload_is_not_a_missing_one() {
    let using = WEB.replace("      containers:", "      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]\n      containers:");
    let service = service();
    assert_has(
        &service.post("/v1/fit-tasks", &using).json(),
        json!({"ok": false}),
    );
    let chart = format!(
        "{using}---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data}}\n"
    );
    assert_has(
        &service.post("/v1/fit-tasks", chart).json(),
        json!({"ok": null, "cause": "unsupported"}),
    );
}

#[test]
fn the_namespace_parameter_stands_in_only_for_a_missing_one() {
    let service = service();
    let has_quota = |query: &str, file: &str| {
        service.post(&format!("/v1/fit-tasks{query}"), file).json()["quota"].is_object()
    };
    assert!(has_quota("", WEB));
    assert!(!has_quota("?namespace=shop", WEB));
    assert!(has_quota(
        "?namespace=shop",
        &WEB.replace(
            "  name: web\nspec",
            "  name: web\n  namespace: default\nspec"
        )
    ));
}

#[test]
fn the_short_form_takes_constraints_on_labels() {
    let service = saved(&[node("n1", 4, "a"), node("n2", 4, "a"), node("n3", 4, "b")]);
    for (query, fits) in [
        (String::new(), 12),
        (format!("&constraint={ZONE}:a"), 8),
        (format!("&constraint={ZONE}:!a"), 4),
        (format!("&constraint={ZONE}:limit:3"), 6),
        ("&constraint=host:limit:1".into(), 3),
        ("&ram=32GB".into(), 6),
        ("&ram=21G".into(), 9),
    ] {
        assert_has(
            &service.get(&format!("/v1/fit-tasks?cpu=1{query}")).json(),
            json!({"fits": fits}),
        );
    }
}

#[test]
fn a_file_for_the_other_scheduler_is_told_so() {
    let aurora = Service::saved(&files(&[]));
    for route in ["/v1/fit-tasks", "/v1/plan"] {
        for file in [WEB.to_owned(), format!("{SERVICE}---\n{WEB}")] {
            assert_problem(
                &aurora.post(route, file),
                422,
                &["Kubernetes manifest", "Aurora"],
            );
        }
    }
    let kubernetes = service();
    for name in [
        "australis.yaml",
        "inspect.json",
        "task-config.json",
        "australis-update.yaml",
    ] {
        let file = std::fs::read_to_string(repository().join("examples/jobs").join(name)).unwrap();
        assert_problem(
            &kubernetes.post("/v1/fit-tasks", file),
            422,
            &["Aurora job", "Kubernetes"],
        );
    }
}

#[test]
fn an_autoscaler_in_the_file_raises_a_workload_to_its_minimum() {
    let service = saved(&[node("n", 4, "a")]);
    let mut web = deployment("web", 1, 1, json!({}));
    web["spec"].as_object_mut().unwrap().remove("replicas");
    for (target, instances, code) in [("web", 5, 1), ("other", 1, 0)] {
        let spec =
            json!({"minReplicas": 5, "scaleTargetRef": {"kind": "Deployment", "name": target}});
        let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec});
        let file = list(&[autoscaler, web.clone()]);
        assert_eq!(
            service.post("/v1/fit-tasks", &file).json()["instances"],
            instances
        );

        let other = deployment("tiny", 0, 1, json!({})).to_string();
        let files = folder(&[("web.json".into(), file), ("tiny.json".into(), other)].into());
        let train = ["fit", "web.json", "tiny.json", "--server", &service.url];
        assert_eq!(run(headroom().current_dir(&files).args(train), "").0, code);
    }
}
