//! A real control plane on loopback: etcd, kube-apiserver, kube-scheduler and the controllers of
//! workloads and quota. There are Node objects and no kubelets, so this plays their part.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use reqwest::Method;
use tempfile::TempDir;

use crate::support::*;

const ADMIN_TOKEN: &str = "admin";

pub struct ControlPlane {
    // In the order in which they are stopped.
    controllers: Vec<Running>,
    api_server: Option<Running>,
    _etcd: Running,
    folder: TempDir,
    etcd_url: String,
    port: u16,
    client: reqwest::Client,
}

fn spawn(folder: &TempDir, program: &str, arguments: &str) -> Running {
    let log = File::create(folder.path().join(format!("{program}.log"))).unwrap();
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(folder.path());
    command
        .args(arguments.split_whitespace())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    Running(
        command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}")),
    )
}

impl ControlPlane {
    pub fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let certificate = identity.cert.pem();
        let scheduler_config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "admin.json", "qps": 500, "burst": 1000},
            "leaderElection": {"leaderElect": false}, "podMaxBackoffSeconds": 1,
        });
        let folder = folder(&Files::from([
            ("cert.pem".into(), certificate.clone()),
            ("key.pem".into(), identity.signing_key.serialize_pem()),
            (
                "tokens.csv".into(),
                format!("{ADMIN_TOKEN},admin,1,system:masters\n"),
            ),
            ("scheduler.json".into(), scheduler_config.to_string()),
        ]));
        let [etcd_url, peer] =
            [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let arguments = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let root = reqwest::Certificate::from_pem(certificate.as_bytes()).unwrap();
        let mut plane = Self {
            controllers: Vec::new(),
            api_server: None,
            _etcd: spawn(&folder, "etcd", &arguments),
            folder,
            etcd_url,
            port: free_port(),
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([root])
                .build()
                .unwrap(),
        };
        plane.start_api_server();
        plane.kubeconfig("admin", json!({"token": ADMIN_TOKEN}));
        plane
    }

    pub fn start_controllers(&mut self) {
        let scheduler =
            "--config scheduler.json --secure-port 0 --pod-max-in-unschedulable-pods-duration 5s";
        let manager = "--kubeconfig admin.json --secure-port 0 --leader-elect=false --kube-api-qps 500 --kube-api-burst 1000
             --controllers deployment,replicaset,statefulset,daemonset,resourcequota,disruption";
        self.controllers = vec![
            spawn(&self.folder, "kube-scheduler", scheduler),
            spawn(&self.folder, "kube-controller-manager", manager),
        ];
    }

    pub fn start_api_server(&mut self) {
        let arguments = format!(
            "--etcd-servers {} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {} --endpoint-reconciler-type none
             --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens.csv --authorization-mode RBAC
             --service-account-issuer test --service-account-key-file cert.pem --service-account-signing-key-file key.pem
             --service-cluster-ip-range 10.0.0.0/24
             --disable-admission-plugins ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            self.etcd_url, self.port
        );
        self.api_server = Some(spawn(&self.folder, "kube-apiserver", &arguments));
        eventually("the API server is ready", || {
            try_send(self.request(Method::GET, "/readyz")).is_ok_and(|reply| reply.status == 200)
        });
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn kubeconfig(&self, name: &str, user: Value) -> PathBuf {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "cert.pem"}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": "test", "user": name}}],
        });
        let path = self.folder.path().join(format!("{name}.json"));
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// A service account with the ClusterRole that we ship, as `edit` leaves it. Returns its token.
    pub fn service_account(&self, edit: impl Fn(String) -> String) -> String {
        self.set_role(edit);
        self.apply("/api/v1/namespaces/default/serviceaccounts", &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "headroom"}}));
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "headroom"},
            "roleRef": {"kind": "ClusterRole", "name": "headroom"},
            "subjects": [{"kind": "ServiceAccount", "name": "headroom", "namespace": "default"}],
        });
        self.apply(
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            &binding,
        );
        let request = self.request(
            Method::POST,
            "/api/v1/namespaces/default/serviceaccounts/headroom/token",
        );
        succeed(request.json(&json!({"spec": {}})))["status"]["token"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn set_role(&self, edit: impl Fn(String) -> String) {
        let role =
            edit(fs::read_to_string(repository().join("config/kubernetes/rbac.yaml")).unwrap());
        self.apply(
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            &serde_saphyr::from_str(&role).unwrap(),
        );
    }

    /// As the administrator. Returns what it prints.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("kubectl");
        command.current_dir(self.folder.path()).args([
            "--kubeconfig",
            "admin.json",
            "--cache-dir",
            "cache",
        ]);
        let output = command.args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client
            .request(method, format!("https://127.0.0.1:{}{path}", self.port))
            .bearer_auth(ADMIN_TOKEN)
    }

    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(succeed(self.request(Method::GET, path))["items"].take()).unwrap()
    }

    /// As `kubectl apply --server-side` does.
    #[track_caller]
    pub fn apply(&self, collection: &str, object: &Value) {
        let path = format!(
            "{collection}/{}?fieldManager=test&force=true",
            object["metadata"]["name"].as_str().unwrap()
        );
        succeed(
            self.request(Method::PATCH, &path)
                .header("content-type", "application/apply-patch+yaml")
                .body(object.to_string()),
        );
    }

    /// Only this way does a Node keep its status.
    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) {
        succeed(self.request(Method::POST, collection).json(object));
    }

    /// At once. What is gone already is no error.
    pub fn delete(&self, path: &str) {
        send(
            self.request(Method::DELETE, path)
                .json(&json!({"gracePeriodSeconds": 0})),
        );
    }

    /// Marks the pods that have a node as Ready, and ends those that are terminating. Returns all
    /// pods as they were before that.
    pub fn play_kubelet(&self) -> Vec<Value> {
        let pods = self.items("/api/v1/pods");
        for pod in pods
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
        {
            let [namespace, name] =
                ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap());
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
            if pod["metadata"]["deletionTimestamp"].is_string() {
                self.delete(&path);
            } else if pod["status"]["phase"] != "Running" {
                let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
                let request = self.request(Method::PATCH, &format!("{path}/status"));
                send(
                    request
                        .header("content-type", "application/merge-patch+json")
                        .body(ready.to_string()),
                );
            }
        }
        pods
    }
}

#[track_caller]
fn succeed(request: reqwest::RequestBuilder) -> Value {
    let reply = send(request);
    assert!(reply.status < 300, "{}", reply.text);
    reply.json()
}

/// A service that watches with this kubeconfig, and notices changes within a second or two.
pub fn watching(kubeconfig: &std::path::Path, settings: &str) -> Service {
    let toml = format!(
        "[clusters.main]\nkubeconfig = {kubeconfig:?}\npoll_interval = \"1s\"\ndetail_interval = \"1s\"\n{settings}"
    );
    Service::configured(&toml, &[])
}
