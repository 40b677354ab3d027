//! headroom beside a real control plane.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::control_plane::{ControlPlane, watching};
use super::naive::{Spec, random_nodes, random_spec};
use super::objects::*;
use crate::support::*;

const CLUSTERS: usize = 16;
const ROUNDS: usize = 10;
/// A rollout that has not moved for so long is taken to be stuck. No yes is judged by this.
const QUIET: Duration = Duration::from_secs(3);

/// A cluster within the cluster: nodes of its own, which all of its namespace's pods select.
struct Cell {
    name: String,
    deployed: Vec<(Spec, u64)>,
}

/// One workload, and what headroom said of it.
struct Trial {
    namespace: String,
    spec: Spec,
    replicas: u64,
    is_update: bool,
    manifest: Value,
    answer: Value,
}

impl Cell {
    fn create(plane: &ControlPlane, random: &mut Rng, number: usize) -> Self {
        let name = format!("cell{number}");
        plane.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let size = random.usize(5..=12);
        for node in random_nodes(random, &format!("{name}-"), size) {
            plane.create(
                "/api/v1/nodes",
                &merged(
                    node.to_json(),
                    json!({"metadata": {"labels": {"cell": name}}}),
                ),
            );
        }
        if number.is_multiple_of(4) {
            let quota = merged(
                quota(json!({"requests.cpu": "12"})),
                json!({"metadata": {"namespace": name}}),
            );
            plane.create(&format!("/api/v1/namespaces/{name}/resourcequotas"), &quota);
        }
        Self {
            name,
            deployed: Vec::new(),
        }
    }

    /// A new Deployment, a rollout of one that runs, or that one again with the same template.
    fn next_trial(&mut self, random: &mut Rng, round: usize) -> Trial {
        let apps: Vec<_> = self
            .deployed
            .iter()
            .map(|(spec, _)| spec.app.clone())
            .collect();
        let is_update = !apps.is_empty() && random.bool();
        let (spec, replicas) = if is_update {
            let (spec, replicas) = self.deployed.swap_remove(random.usize(..apps.len()));
            let spec = if random.u8(..6) == 0 {
                spec
            } else {
                spec.revised(random, &apps)
            };
            (
                spec,
                if random.bool() {
                    replicas
                } else {
                    random.u64(1..=5)
                },
            )
        } else {
            (
                random_spec(random, &format!("app{round}"), &apps),
                random.u64(1..=6),
            )
        };
        let surge = random.u64(..=2);
        let manifest = rolling(
            spec.deployment(replicas),
            surge,
            random.u64(u64::from(surge == 0)..=1),
        );
        let own = json!({"metadata": {"namespace": self.name}, "spec": {"template": {"spec": {"nodeSelector": {"cell": self.name}}}}});
        Trial {
            namespace: self.name.clone(),
            spec,
            replicas,
            is_update,
            manifest: merged(manifest, own),
            answer: Value::Null,
        }
    }
}

impl Trial {
    fn pods<'a>(&'a self, all: &'a [Value]) -> impl Iterator<Item = &'a Value> {
        all.iter().filter(|pod| {
            pod["metadata"]["namespace"] == *self.namespace
                && pod["metadata"]["labels"]["app"] == *self.spec.app
        })
    }

    fn running(&self, all: &[Value]) -> u64 {
        let image = format!("app:{}", self.spec.revision);
        self.pods(all)
            .filter(|pod| {
                pod["status"]["phase"] == "Running"
                    && pod["spec"]["containers"][0]["image"] == *image
            })
            .count() as u64
    }

    fn is_complete(&self, all: &[Value]) -> bool {
        self.running(all) == self.replicas && self.pods(all).count() as u64 == self.replicas
    }

    /// For a new Deployment: how many of its pods the answer says will run.
    fn bounds(&self) -> [u64; 2] {
        let most = self.answer["quota"]["allows"]
            .as_u64()
            .unwrap_or(u64::MAX)
            .min(self.replicas);
        ["fits", "fits_at_most"].map(|bound| number(&self.answer[bound]).min(most))
    }

    fn has_what_was_promised(&self, all: &[Value]) -> bool {
        if self.answer["ok"] == true {
            self.is_complete(all)
        } else {
            self.is_update || self.running(all) >= self.bounds()[0]
        }
    }

    fn remove(&self, plane: &ControlPlane) {
        let (namespace, app) = (&self.namespace, &self.spec.app);
        plane.delete(&format!(
            "/apis/apps/v1/namespaces/{namespace}/deployments/{app}"
        ));
        eventually("its pods are gone", || {
            plane.delete(&format!(
                "/apis/apps/v1/namespaces/{namespace}/replicasets?labelSelector=app={app}"
            ));
            plane.delete(&format!(
                "/api/v1/namespaces/{namespace}/pods?labelSelector=app={app}"
            ));
            std::thread::sleep(Duration::from_millis(100));
            self.pods(&plane.items("/api/v1/pods")).next().is_none()
        });
    }
}

/// Returns the pods once every promise has been kept, and nothing has moved for a while.
fn settle(plane: &ControlPlane, trials: &[Trial]) -> Vec<Value> {
    let started = Instant::now();
    let (mut before, mut moved_at) = (Vec::new(), started);
    loop {
        let pods = plane.play_kubelet();
        let broken = trials
            .iter()
            .find(|trial| !trial.has_what_was_promised(&pods));
        if pods != before {
            (before, moved_at) = (pods, Instant::now());
        } else if broken.is_none() && moved_at.elapsed() > QUIET {
            return pods;
        }
        if let Some(Trial {
            manifest, answer, ..
        }) = broken.filter(|_| started.elapsed() > Duration::from_secs(120))
        {
            panic!("the real scheduler did not do what was promised:\n{manifest}\n{answer}");
        }
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn the_real_scheduler_keeps_every_promise_about_random_workloads() {
    let mut plane = ControlPlane::start();
    plane.start_controllers();
    let token = plane.service_account(|role| role);
    let service = watching(&plane.kubeconfig("headroom", json!({"token": token})), "").ready();
    let seed = std::env::var("KUBERNETES_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let mut cells: Vec<_> = (0..CLUSTERS)
        .map(|number| Cell::create(&plane, &mut random, number))
        .collect();

    let (mut yeses, mut rollouts, mut stuck, mut lucky) = (0, 0, 0, 0);
    for round in 0..ROUNDS {
        eventually("each quota has a status", || {
            plane
                .items("/api/v1/resourcequotas")
                .iter()
                .all(|quota| quota["status"]["used"].is_object())
        });
        service.await_poll();
        service.await_poll();
        let mut trials: Vec<_> = cells
            .iter_mut()
            .map(|cell| cell.next_trial(&mut random, round))
            .collect();
        for trial in &mut trials {
            trial.answer = service.post("/v1/fit-tasks", &trial.manifest).json();
            assert!(trial.answer["ok"].is_boolean(), "{}", trial.answer);
        }
        for trial in &trials {
            plane.apply(
                &format!("/apis/apps/v1/namespaces/{}/deployments", trial.namespace),
                &trial.manifest,
            );
        }

        let pods = settle(&plane, &trials);
        for (trial, cell) in trials.iter().zip(&mut cells) {
            assert!(
                trial.is_update || trial.running(&pods) <= trial.bounds()[1],
                "{}\n{}",
                trial.manifest,
                trial.answer
            );
            let is_yes = trial.answer["ok"] == true;
            yeses += u32::from(is_yes);
            rollouts += u32::from(is_yes && trial.is_update);
            if trial.is_complete(&pods) {
                lucky += u32::from(!is_yes);
                cell.deployed.push((trial.spec.clone(), trial.replicas));
            } else {
                stuck += 1;
                trial.remove(&plane);
            }
        }
    }
    println!(
        "{yeses} yeses completed, {rollouts} of them rollouts. Of the noes, {stuck} got stuck and {lucky} completed."
    );
    assert!(yeses >= 40 && rollouts >= 10 && stuck >= 20 && lucky * 4 <= stuck);
}

fn fits(service: &Service) -> Value {
    service.get("/v1/fit-tasks?cpu=1").json()["fits"].clone()
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn it_catches_up_after_the_api_server_restarts() {
    let mut plane = ControlPlane::start();
    let token = plane.service_account(|role| role);
    plane.create("/api/v1/nodes", &node("n1", 4, "a"));
    plane.create(
        "/api/v1/namespaces/default/pods",
        &pod("first", "a", 1, "n1"),
    );
    let service = watching(
        &plane.kubeconfig("headroom", json!({"token": token})),
        "max_age = \"4s\"",
    )
    .ready();
    assert_eq!(fits(&service), 3);

    plane.kill_api_server();
    eventually("it refuses to answer from old data", || {
        service.get("/v1/fit-tasks?cpu=1").status == 503
    });
    assert_has(&service.status(), json!({"up": false, "fresh": false}));

    plane.start_api_server();
    plane.delete("/api/v1/namespaces/default/pods/first");
    plane.create(
        "/api/v1/namespaces/default/pods",
        &pod("second", "a", 3, "n1"),
    );
    eventually("it has both changes", || fits(&service) == 1);
    eventually("it says yes again", || {
        service.get("/v1/fit-tasks?cpu=1").json()["ok"] == true
    });
    plane.create("/api/v1/nodes", &node("n2", 4, "a"));
    eventually("it watches again", || fits(&service) == 5);
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn an_account_that_may_not_list_quotas_gets_no_yes_and_is_told_the_rule() {
    let plane = ControlPlane::start();
    let token = plane.service_account(|role| role.replace("resourcequotas, ", ""));
    plane.create("/api/v1/nodes", &node("n1", 4, "a"));
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let plugin = json!({"apiVersion": credential["apiVersion"], "command": "/bin/echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    let service = watching(&plane.kubeconfig("headroom", json!({"exec": plugin})), "").ready();
    let is_up = |source| {
        service.metric(&format!(
            "headroom_source_up{{cluster=\"main\",source=\"{source}\"}}"
        ))
    };
    eventually("the role is in force", || is_up("limitranges") == Some(1.0));

    let ask = |instances| {
        service
            .get(&format!("/v1/fit-tasks?cpu=1&instances={instances}"))
            .json()
    };
    let answer = ask(4);
    assert_has(
        &answer,
        json!({"ok": null, "cause": "missing_data", "fits": 4}),
    );
    assert_mentions(
        &answer["warnings"].to_string(),
        &["resources: [resourcequotas]", "verbs: [list, watch]"],
    );
    assert_has(&ask(5), json!({"ok": false, "cause": "capacity"}));
    assert_eq!(is_up("resourcequotas"), Some(0.0));

    plane.set_role(|role| role);
    eventually("the rule takes effect", || ask(4)["ok"] == true);
}

#[test]
#[ignore = "needs a Kubernetes control plane"]
fn a_manifest_that_is_applied_again_starts_no_rollout() {
    let mut plane = ControlPlane::start();
    plane.start_controllers();
    let token = plane.service_account(|role| role);
    plane.create("/api/v1/nodes", &node("n1", 8, "a"));
    let container = json!({
        "name": "main", "image": "app", "resources": {"limits": {"cpu": 1, "memory": "1024Mi"}},
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "EMPTY", "value": ""}],
        "ports": [{"containerPort": 80}], "livenessProbe": {"httpGet": {"port": 80}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/app", "readOnly": false}],
    });
    let spec = json!({"containers": [container], "serviceAccountName": "app", "volumes": [{"name": "settings", "configMap": {"name": "app"}}]});
    let manifests = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| {
        let name = kind.to_lowercase();
        let manifest = as_kind(kind, deployment(&name, 2, 1, spec.clone()));
        plane.apply(
            &format!("/apis/apps/v1/namespaces/default/{name}s"),
            &manifest,
        );
        manifest
    });
    eventually("all five pods run", || {
        plane
            .play_kubelet()
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Running")
            .count()
            == 5
    });

    let service = watching(&plane.kubeconfig("headroom", json!({"token": token})), "").ready();
    for manifest in manifests {
        let summary = |manifest: &Value| {
            service.post("/v1/fit-tasks", manifest).json()["summary"].to_string()
        };
        eventually("it is unchanged", || {
            summary(&manifest).contains("Nothing changes")
        });
        assert_mentions(&summary(&changed(manifest)), &["in place of"]);
    }
}
