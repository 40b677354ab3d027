//! `headroom bench`: a load test, for sizing replicas.

mod figures;
mod load;
mod own_service;
mod profile;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use axum::http::Method;
use serde::Serialize;
use serde_json::json;

use self::figures::{Outcomes, summary};
use self::load::Run;
use self::own_service::OwnService;
use self::profile::Profile;
use super::backend::{Access, Call, Remote};
use super::{note, print, read_input, stop_signal};
use crate::document::{self, Field};
use crate::model::text::counted;

const LONGEST_SCRAPE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// A load profile, or - for standard input
    profile: PathBuf,
    /// A running headroom. Without it, one is started on the profile's virtual `cluster`, or on the
    /// demo's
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

/// The server under test.
struct Server {
    remote: Remote,
    /// Set if it was started for this run. Dropping it stops the server.
    own: Option<OwnService>,
    usage_before: Usage,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut profile = read_profile(&args.profile)?;
    if let Some(out) = &args.out {
        // Found out after the run, this would lose the figures.
        check_writable(out)?;
    }
    if args.server.is_some() {
        // The report must not describe a cluster that was not tested.
        profile.cluster = None;
        profile.poll_interval = None;
    }

    let mut stop = std::pin::pin!(stop_signal()?);
    let server = tokio::select! {
        server = prepare_server(&args, &profile) => server?,
        _ = &mut stop => anyhow::bail!("interrupted"),
    };
    let started_at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let run = load::run(&profile, &server.remote, stop).await?;
    let server_report = report_server(&server).await;

    let mut report = report(&profile, &run)?;
    report["started_at"] = json!(started_at);
    report["server"] = server_report;
    let text = format!("{report:#}\n");
    match &args.out {
        Some(out) => std::fs::write(out, text).with_context(|| cannot_write(out))?,
        None => print(text)?,
    }
    anyhow::ensure!(
        !run.interrupted,
        "interrupted; the report covers the run so far"
    );
    Ok(())
}

fn read_profile(file: &Path) -> anyhow::Result<Profile> {
    let bytes = read_input(file)?;
    let folder = file.parent().unwrap_or(Path::new(""));
    let cannot_use = || format!("cannot use {}", file.display());
    let document = document::parse(&bytes).with_context(cannot_use)?;
    Profile::read(&Field::root(&document), folder).with_context(cannot_use)
}

fn check_writable(file: &Path) -> anyhow::Result<()> {
    let opened = std::fs::File::options()
        .append(true)
        .create(true)
        .open(file);
    opened.with_context(|| cannot_write(file))?;
    Ok(())
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write {}", file.display())
}

async fn prepare_server(args: &Args, profile: &Profile) -> anyhow::Result<Server> {
    let (remote, own) = match &args.server {
        Some(url) => (Remote::new(url, &args.access)?, None),
        None => {
            let own = OwnService::start(profile, &args.access).await?;
            (own.remote.clone(), Some(own))
        }
    };
    let usage_before = usage(&remote).await?;
    Ok(Server {
        remote,
        own,
        usage_before,
    })
}

/// The server's address, and its usage before the run and now.
async fn report_server(server: &Server) -> serde_json::Value {
    // A server that fell over is a result, not a reason to lose the figures.
    let usage_after = match usage(&server.remote).await {
        Ok(usage) => Some(usage),
        Err(error) => {
            note(&format!("after the run: {error:#}"));
            None
        }
    };
    let url = server.own.is_none().then(|| server.remote.origin());
    json!({"url": url, "before": server.usage_before, "after": usage_after})
}

/// Also prints the figures for people.
fn report(profile: &Profile, run: &Run) -> anyhow::Result<serde_json::Value> {
    let mut all_outcomes = Outcomes::new()?;
    let mut rows = Vec::new();
    let mut requests = Vec::new();
    for (request, outcomes) in profile.requests.iter().zip(&run.outcomes) {
        all_outcomes.add(outcomes)?;
        let figures = outcomes.figures(run.covered);
        let mut entry = json!(figures);
        entry["name"] = json!(request.name);
        requests.push(entry);
        rows.push((request.name.as_str(), figures));
    }
    let overall = all_outcomes.figures(run.covered);
    let report = json!({
        "profile": profile,
        "seconds": run.took.as_secs_f64(),
        "unsent": run.unsent,
        "overall": overall,
        "requests": requests,
    });

    rows.push(("overall", overall));
    note(summary(rows.iter()).trim_end());
    if run.unsent > 0 {
        let unsent = counted(run.unsent, "request");
        note(&format!("The rate was not reached: {unsent} never sent."));
    }
    Ok(report)
}

fn get(path: &str) -> Call {
    Call {
        method: Method::GET,
        path: path.into(),
        body: Default::default(),
    }
}

async fn usage(server: &Remote) -> anyhow::Result<Usage> {
    let reply = tokio::time::timeout(LONGEST_SCRAPE, server.send(&get("metrics")))
        .await
        .context("the server did not answer /metrics")?;
    let reply = reply?.succeeded()?;
    let text = String::from_utf8_lossy(&reply.body);
    Ok(Usage {
        cores: sample(&text, "process_cpu_cores"),
        cpu_user_seconds: sample(&text, "process_cpu_user_seconds_total"),
        cpu_system_seconds: sample(&text, "process_cpu_system_seconds_total"),
        memory_bytes: sample(&text, "process_resident_memory_bytes"),
    })
}

/// The value of a metric that has no labels.
fn sample(metrics: &str, name: &str) -> Option<f64> {
    let prefix = format!("{name} ");
    let mut values = metrics
        .lines()
        .filter_map(|line| line.strip_prefix(&prefix));
    values.find_map(|value| value.parse().ok())
}
