//! The service that is tested when there is no `--server`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::get;
use super::profile::Profile;
use crate::aurora::simulator::Simulator;
use crate::cli::backend::{Access, Remote};
use crate::cli::demo::Demo;
use crate::kubernetes::simulator::KubernetesSimulator;

const LONGEST_START: Duration = Duration::from_secs(120);

/// A process of its own, so that its cpu and memory are not mixed with the load's. Dropping this
/// stops it.
pub struct OwnService {
    pub remote: Remote,
    _process: KillOnDrop,
    _kubeconfig: NamedTempFile,
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

impl OwnService {
    pub async fn start(profile: &Profile, access: &Access) -> anyhow::Result<Self> {
        let cluster = match &profile.cluster {
            Some(cluster) if cluster == "kubernetes" => Demo::Kubernetes.cluster().to_owned(),
            Some(cluster) => cluster.to_string(),
            None => Demo::Aurora.cluster().to_owned(),
        };
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        let kubeconfig = NamedTempFile::new()?;
        let source: [OsString; 2] = if KubernetesSimulator::is_meant_by(cluster.as_bytes()) {
            let address = KubernetesSimulator::new(cluster)
                .context("`cluster`")?
                .listen(any_port)
                .await?;
            std::fs::write(&kubeconfig, KubernetesSimulator::kubeconfig(address))?;
            ["--kubeconfig".into(), kubeconfig.path().into()]
        } else {
            let address = Simulator::new(cluster)
                .context("`cluster`")?
                .listen(any_port)
                .await?;
            ["--aurora".into(), address.to_string().into()]
        };

        let poll_interval = profile.poll_interval.unwrap_or(Duration::from_secs(5));
        let mut process = spawn_service(source, poll_interval)?;
        let url = read_url(&mut process.0).context("the service did not start")?;
        let remote = Remote::new(&url, access)?;

        let ready = tokio::time::timeout(LONGEST_START, wait_until_ready(&remote));
        ready.await.context("the service did not get ready")??;
        Ok(Self {
            remote,
            _process: process,
            _kubeconfig: kubeconfig,
        })
    }
}

fn spawn_service(source: [OsString; 2], poll_interval: Duration) -> std::io::Result<KillOnDrop> {
    let max_age = format!("{}s", 60 + poll_interval.as_secs());
    let poll_interval = humantime::format_duration(poll_interval).to_string();
    let child = Command::new(std::env::current_exe()?)
        .args(["serve", "--listen", "127.0.0.1:0"])
        .args(source)
        .env_clear()
        .env("HEADROOM_CLUSTERS__MAIN__POLL_INTERVAL", poll_interval)
        .env("HEADROOM_CLUSTERS__MAIN__MAX_AGE", max_age)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(KillOnDrop(child))
}

/// The service's first line of output is `Listening on URL`.
fn read_url(service: &mut Child) -> Option<String> {
    let stdout = service.stdout.take()?;
    let banner = BufReader::new(stdout).lines().next()?.ok()?;
    let url = banner.split(' ').next_back()?;
    Some(url.to_owned())
}

async fn wait_until_ready(service: &Remote) -> anyhow::Result<()> {
    loop {
        let reply = service.send(&get("readyz")).await?;
        if reply.status.is_success() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
