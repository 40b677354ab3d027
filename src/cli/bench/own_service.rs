//! The service that is tested when there is no `--server`.

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;

use super::get;
use super::profile::Profile;
use crate::aurora::simulator::Simulator;
use crate::cli::backend::{Access, Remote};
use crate::cli::demo;

const LONGEST_START: Duration = Duration::from_secs(120);

/// A process of its own, so that its cpu and memory are not mixed with the load's. Dropping this stops it.
pub struct OwnService {
    pub remote: Remote,
    _process: Stopper,
}

struct Stopper(Child);

impl Drop for Stopper {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl OwnService {
    pub async fn start(profile: &Profile, access: &Access) -> anyhow::Result<Self> {
        let cluster = profile
            .cluster
            .as_ref()
            .map_or(demo::CLUSTER.into(), ToString::to_string);
        let scheduler = Simulator::new(cluster)
            .context("`cluster`")?
            .listen((Ipv4Addr::LOCALHOST, 0).into())
            .await?;
        let poll_interval = profile.poll_interval.unwrap_or(Duration::from_secs(5));
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--aurora",
                &scheduler.to_string(),
            ])
            .env_clear();
        command.env(
            "HEADROOM_CLUSTERS__MAIN__POLL_INTERVAL",
            humantime::format_duration(poll_interval).to_string(),
        );
        command.env(
            "HEADROOM_CLUSTERS__MAIN__MAX_AGE",
            format!("{}s", 60 + poll_interval.as_secs()),
        );
        let mut process = Stopper(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?,
        );

        let banner = process
            .0
            .stdout
            .take()
            .and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
        let url = banner
            .as_ref()
            .and_then(|line| line.split(' ').next_back())
            .context("the service did not start")?;
        let remote = Remote::new(url, access)?;
        let ready = async {
            while !remote.send(&get("readyz")).await?.status.is_success() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(LONGEST_START, ready)
            .await
            .context("the service did not get ready")??;
        Ok(Self {
            remote,
            _process: process,
        })
    }
}
