//! `headroom bench`: a load test, for sizing replicas.

mod load;
mod profile;

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use axum::http::Method;
use serde::Serialize;
use serde_json::json;

use self::load::{Figures, Tally};
use self::profile::Profile;
use super::backend::{Access, Call, Remote};
use super::{demo, note, print, read_input, stop_signal};
use crate::document::{self, Field};
use crate::simulator::Simulator;
use crate::words::table;

const LONGEST_START: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// A load profile, or - for standard input
    profile: PathBuf,
    /// A running headroom. Without it, one is started on the profile's virtual `cluster`, or on the demo's
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Write the report here rather than to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

/// From the server's own `/metrics`. All but the cores are known only on Linux.
#[derive(Serialize)]
struct Usage {
    cores: Option<f64>,
    cpu_user_seconds: Option<f64>,
    cpu_system_seconds: Option<f64>,
    memory_bytes: Option<f64>,
}

pub async fn run(Args { profile: file, server, out, access }: Args) -> anyhow::Result<()> {
    let (bytes, folder) = (read_input(&file)?, file.parent().unwrap_or(Path::new("")));
    let profile = document::parse(&bytes).and_then(|document| Profile::read(&Field::root(&document), folder));
    let profile = profile.with_context(|| format!("cannot use {}", file.display()))?;
    let measure = async {
        match server {
            Some(url) => measure(&profile, &Remote::new(&url, &access)?).await,
            None => measure(&profile, &OwnService::start(&profile, &access).await?.remote).await,
        }
    };
    let report = tokio::select! {
        report = measure => format!("{:#}\n", report?),
        _ = stop_signal()? => anyhow::bail!("interrupted"),
    };
    match out {
        Some(out) => std::fs::write(&out, report).with_context(|| format!("cannot write {}", out.display())),
        None => print(report),
    }
}

async fn measure(profile: &Profile, server: &Remote) -> anyhow::Result<serde_json::Value> {
    let before = usage(server).await?;
    let (tallies, took) = load::run(profile, server).await?;
    // A server that fell over is a result, not a reason to lose the figures.
    let after = usage(server).await.ok();

    let mut overall = Tally::new()?;
    tallies.iter().try_for_each(|tally| overall.add(tally))?;
    let names = profile.requests.iter().map(|request| request.name.as_str());
    let each: Vec<_> = names.zip(&tallies).map(|(name, tally)| (name, tally.figures(took))).collect();
    let overall = ("overall", overall.figures(took));
    note(summary(each.iter().chain([&overall])).trim_end());

    let named = |(name, figures): &(&str, Figures)| {
        let mut figures = json!(figures);
        figures["name"] = json!(name);
        figures
    };
    Ok(json!({
        "profile": profile,
        "seconds": took.as_secs_f64(),
        "overall": overall.1,
        "requests": each.iter().map(named).collect::<Vec<_>>(),
        "server": {"before": before, "after": after},
    }))
}

fn summary<'a>(rows: impl Iterator<Item = &'a (&'a str, Figures)>) -> String {
    let row = |(name, figures): &(&str, Figures)| {
        let counts = [
            name.to_string(),
            figures.requests.to_string(),
            figures.errors.to_string(),
            figures.per_second.to_string(),
        ];
        counts
            .into_iter()
            .chain(["p50", "p99", "max"].map(|quantile| figures.latency_ms[quantile].to_string()))
            .collect()
    };
    table(&["REQUEST", "SENT", "ERRORS", "PER SECOND", "P50 MS", "P99 MS", "MAX MS"], rows.map(row))
}

fn get(path: &str) -> Call {
    Call { method: Method::GET, path: path.into(), body: Default::default() }
}

async fn usage(server: &Remote) -> anyhow::Result<Usage> {
    let reply = server.send(&get("metrics")).await?.succeeded()?;
    let text = String::from_utf8_lossy(&reply.body);
    let sample = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
    Ok(Usage {
        cores: sample("process_cpu_cores"),
        cpu_user_seconds: sample("process_cpu_user_seconds_total"),
        cpu_system_seconds: sample("process_cpu_system_seconds_total"),
        memory_bytes: sample("process_resident_memory_bytes"),
    })
}

/// A process of its own, so that its cpu and memory are not mixed with the load's. Dropping this stops it.
struct OwnService {
    remote: Remote,
    _process: Stopper,
}

struct Stopper(Child);

impl Drop for Stopper {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl OwnService {
    async fn start(profile: &Profile, access: &Access) -> anyhow::Result<Self> {
        let cluster = profile.cluster.as_ref().map_or(demo::CLUSTER.into(), ToString::to_string);
        let scheduler = Simulator::new(cluster).context("`cluster`")?.listen((Ipv4Addr::LOCALHOST, 0).into()).await?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["serve", "--listen", "127.0.0.1:0", "--aurora", &scheduler.to_string()]).env_clear();
        command.env(
            "HEADROOM_CLUSTERS__MAIN__POLL_INTERVAL",
            humantime::format_duration(profile.poll_interval).to_string(),
        );
        command.env("HEADROOM_CLUSTERS__MAIN__MAX_AGE", format!("{}s", 60 + profile.poll_interval.as_secs()));
        let mut process = Stopper(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);

        let banner = process.0.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
        let url = banner.as_ref().and_then(|line| line.split(' ').next_back()).context("the service did not start")?;
        let remote = Remote::new(url, access)?;
        let ready = async {
            while !remote.send(&get("readyz")).await?.status.is_success() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(LONGEST_START, ready).await.context("the service did not get ready")??;
        Ok(Self { remote, _process: process })
    }
}
