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

use self::figures::{Figures, Outcomes, summary};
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

pub async fn run(
    Args {
        profile: file,
        server,
        out,
        access,
    }: Args,
) -> anyhow::Result<()> {
    let (bytes, folder) = (read_input(&file)?, file.parent().unwrap_or(Path::new("")));
    let profile =
        document::parse(&bytes).and_then(|document| Profile::read(&Field::root(&document), folder));
    let mut profile = profile.with_context(|| format!("cannot use {}", file.display()))?;
    let cannot_write = |out: &Path| format!("cannot write {}", out.display());
    if let Some(out) = &out {
        // Before the run, whose figures would be lost.
        std::fs::File::options()
            .append(true)
            .create(true)
            .open(out)
            .with_context(|| cannot_write(out))?;
    }
    if server.is_some() {
        // The report must not describe a cluster that was not tested.
        (profile.cluster, profile.poll_interval) = (None, None);
    }

    let mut stop = std::pin::pin!(stop_signal()?);
    let prepare = async {
        let (remote, own) = match &server {
            Some(url) => (Remote::new(url, &access)?, None),
            None => OwnService::start(&profile, &access)
                .await
                .map(|own| (own.remote.clone(), Some(own)))?,
        };
        anyhow::Ok((usage(&remote).await?, remote, own))
    };
    let (before, remote, own) = tokio::select! {
        prepared = prepare => prepared?,
        _ = &mut stop => anyhow::bail!("interrupted"),
    };
    let started_at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let run = load::run(&profile, &remote, stop).await?;
    // A server that fell over is a result, not a reason to lose the figures.
    let after = usage(&remote)
        .await
        .inspect_err(|error| note(&format!("after the run: {error:#}")))
        .ok();

    let mut report = report(&profile, &run)?;
    report["started_at"] = json!(started_at);
    report["server"] =
        json!({"url": own.is_none().then(|| remote.origin()), "before": before, "after": after});
    match out {
        Some(out) => {
            std::fs::write(&out, format!("{report:#}\n")).with_context(|| cannot_write(&out))?
        }
        None => print(format!("{report:#}\n"))?,
    }
    anyhow::ensure!(
        !run.interrupted,
        "interrupted; the report covers the run so far"
    );
    Ok(())
}

/// Also prints the figures for people.
fn report(profile: &Profile, run: &Run) -> anyhow::Result<serde_json::Value> {
    let mut overall = Outcomes::new()?;
    run.outcomes
        .iter()
        .try_for_each(|outcomes| overall.add(outcomes))?;
    let names = profile.requests.iter().map(|request| request.name.as_str());
    let each: Vec<_> = names
        .zip(&run.outcomes)
        .map(|(name, outcomes)| (name, outcomes.figures(run.covered)))
        .collect();
    let overall = ("overall", overall.figures(run.covered));
    note(summary(each.iter().chain([&overall])).trim_end());
    if run.unsent > 0 {
        note(&format!(
            "The rate was not reached: {} never sent.",
            counted(run.unsent, "request")
        ));
    }

    let named = |(name, figures): &(&str, Figures)| {
        let mut figures = json!(figures);
        figures["name"] = json!(name);
        figures
    };
    Ok(json!({
        "profile": profile,
        "seconds": run.took.as_secs_f64(),
        "unsent": run.unsent,
        "overall": overall.1,
        "requests": each.iter().map(named).collect::<Vec<_>>(),
    }))
}

fn get(path: &str) -> Call {
    Call {
        method: Method::GET,
        path: path.into(),
        body: Default::default(),
    }
}

async fn usage(server: &Remote) -> anyhow::Result<Usage> {
    let reply = tokio::time::timeout(LONGEST_SCRAPE, server.send(&get("metrics"))).await;
    let reply = reply
        .context("the server did not answer /metrics")??
        .succeeded()?;
    let text = String::from_utf8_lossy(&reply.body);
    let sample = |name: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    Ok(Usage {
        cores: sample("process_cpu_cores"),
        cpu_user_seconds: sample("process_cpu_user_seconds_total"),
        cpu_system_seconds: sample("process_cpu_system_seconds_total"),
        memory_bytes: sample("process_resident_memory_bytes"),
    })
}
