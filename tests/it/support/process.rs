//! The real binary, and a blocking client for it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use headroom::harness::{Files, Simulator};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tempfile::TempDir;

/// Runs the simulators and the client.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
pub static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .pool_max_idle_per_host(0);
    builder.timeout(Duration::from_secs(60)).build().unwrap()
});

/// Stops the process when dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }
}

pub fn try_send(request: reqwest::RequestBuilder) -> reqwest::Result<Reply> {
    RUNTIME.block_on(async {
        let response = request.send().await?;
        Ok(Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await?,
        })
    })
}

pub fn send(request: reqwest::RequestBuilder) -> Reply {
    try_send(request).unwrap()
}

/// Waits for a condition. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn free_port() -> u16 {
    // Below the ports that the system hands out, so that no other test's socket takes it meanwhile.
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + (std::process::id() * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut ports = std::iter::repeat_with(|| next() as u16);
    ports
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .unwrap()
}

/// Starts one more scheduler, and returns its URL.
pub fn scheduler(simulator: &Simulator) -> String {
    format!(
        "http://{}",
        RUNTIME
            .block_on(simulator.listen((Ipv4Addr::LOCALHOST, 0).into()))
            .unwrap()
    )
}

pub fn folder(files: &Files) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, content)| std::fs::write(folder.path().join(name), content).unwrap());
    folder
}

pub fn headroom() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_headroom"));
    command.env_clear();
    command
}

/// Runs a command to its end, and returns its exit code, standard output and standard error.
pub fn run(command: &mut Command, input: &str) -> (i32, String, String) {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// A running `headroom serve`.
pub struct Service {
    pub url: String,
    process: Running,
    pub folder: TempDir,
}

impl Service {
    /// Runs `command` in `folder`, and returns once it listens.
    pub fn spawn(command: &mut Command, folder: TempDir) -> Self {
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        let mut process = Running(
            command
                .current_dir(folder.path())
                .stdout(Stdio::piped())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
        let mut banner = String::new();
        BufReader::new(process.0.stdout.take().unwrap())
            .read_line(&mut banner)
            .unwrap();
        let service = Self {
            url: banner.trim().rsplit(' ').next().unwrap().into(),
            process,
            folder,
        };
        assert!(
            service.url.starts_with("http"),
            "it did not start: {}",
            service.log()
        );
        service
    }

    pub fn start(source: &[&str], files: &Files) -> Self {
        Self::spawn(
            headroom()
                .args(["serve", "--listen", "127.0.0.1:0"])
                .args(source),
            folder(files),
        )
    }

    pub fn saved(files: &Files) -> Self {
        Self::start(&["--from", "."], files)
    }

    pub fn from_folder(folder: &Path) -> Self {
        Self::start(&["--from", folder.to_str().unwrap()], &Files::new())
    }

    pub fn demo() -> Self {
        Self::start(&["--demo"], &Files::new()).ready()
    }

    /// `files` lie beside the config.
    pub fn configured(toml: &str, files: &[(&str, &str)]) -> Self {
        let files = files
            .iter()
            .copied()
            .chain([("headroom.toml", toml)])
            .map(|(name, content)| (name.into(), content.into()));
        Self::start(&["--config", "headroom.toml"], &files.collect())
    }

    /// Polls quickly. `settings` continue the cluster's table.
    pub fn polling(schedulers: &[&str], settings: &str) -> Self {
        let defaults = [("poll_interval", "50ms"), ("detail_interval", "100ms")]
            .into_iter()
            .filter(|(key, _)| !settings.contains(key));
        let defaults: String = defaults
            .map(|(key, value)| format!("{key} = \"{value}\"\n"))
            .collect();
        Self::configured(
            &format!("[clusters.main]\nschedulers = {schedulers:?}\n{defaults}{settings}"),
            &[],
        )
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        eventually("it is ready", || self.get("/readyz").status == 200);
        self
    }

    pub fn get(&self, path: &str) -> Reply {
        send(CLIENT.get(format!("{}{path}", self.url)))
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        send(
            CLIENT
                .post(format!("{}{path}", self.url))
                .body(body.to_string()),
        )
    }

    /// The value of the series that is written exactly so.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics")
            .text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// The first cluster's entry in `/v1/clusters`.
    pub fn status(&self) -> Value {
        self.get("/v1/clusters").json()["clusters"][0].clone()
    }

    /// Waits for a snapshot whose poll began after this call.
    pub fn await_poll(&self) {
        let now = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        eventually("the next poll", || {
            self.status()["snapshot"]["taken_at"]
                .as_str()
                .is_some_and(|taken| *taken > *now)
        });
    }

    /// A field of `/proc/PID/status`, such as `VmRSS`, in MB. Only Linux has it.
    pub fn memory_mb(&self, field: &str) -> f64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        kilobytes.unwrap().parse::<f64>().unwrap() / 1024.0
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}
