//! `resilience`, `waves` and `why`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use serde::de::DeserializeOwned;

use super::answers::{Conclusion, Envelope, Waves};
use super::backend::{Reply, Target};
use super::gate::{exit_code, read_question};
use super::{InputFile, note, print, read_input, text};
use crate::api::{FitParams, GateParams, ResilienceParams, RigourParams, WavesParams, WhyParams};
use crate::model::JobKey;
use crate::model::text::printable;
use crate::service::FitRequest;

#[derive(clap::Args)]
pub struct ResilienceArgs {
    #[command(flatten)]
    params: ResilienceParams,
    #[command(flatten)]
    rigour: RigourParams,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct WavesArgs {
    #[command(flatten)]
    file: InputFile,
    /// `hosts` prints only the next wave, a hostname to a line, for aurora_admin or australis
    #[arg(long, conflicts_with = "json")]
    format: Option<WavesFormat>,
    /// Save the same question about the hosts that are left after the next wave. With none left, the file is removed
    #[arg(long, value_name = "FILE")]
    rest: Option<PathBuf>,
    #[command(flatten)]
    params: WavesParams,
    #[command(flatten)]
    rigour: RigourParams,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum WavesFormat {
    Table,
    Hosts,
}

#[derive(clap::Args)]
pub struct WhyArgs {
    /// A job file, - for standard input, or the ROLE/ENV/NAME of a job that runs or is pending
    #[arg(required_unless_present = "filename")]
    job: Option<String>,
    /// A file, as kubectl takes it
    #[arg(short, long, value_name = "FILE", conflicts_with = "job")]
    filename: Option<String>,
    /// On Kubernetes: the namespace of a manifest that names none
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Show every check on this host
    #[arg(long, value_name = "HOSTNAME")]
    host: Option<String>,
    #[command(flatten)]
    params: FitParams,
    #[command(flatten)]
    rigour: RigourParams,
    #[command(flatten)]
    target: Target,
}

pub async fn resilience(args: ResilienceArgs) -> anyhow::Result<ExitCode> {
    let json = args.target.json;
    let backend = args.target.connect(None).await?;
    let call = backend
        .call("resilience", &args.params, None)?
        .with(args.rigour)?;
    let reply = backend
        .send_patiently(&call, "Losing each domain in turn")
        .await?;
    let verdict = show(&reply, json, text::resilience)?;
    Ok(if args.params.require {
        verdict
    } else {
        ExitCode::SUCCESS
    })
}

pub async fn waves(args: WavesArgs) -> anyhow::Result<ExitCode> {
    let body = read_input(&args.file.path())?;
    let json = args.target.json;
    let backend = args.target.connect(None).await?;
    let call = backend
        .call("drain-waves", args.params, Some(body))?
        .with(args.rigour)?;
    let reply = backend.send_patiently(&call, "Planning the waves").await?;
    let verdict = match args.format {
        Some(WavesFormat::Hosts) => show_next_wave(&reply)?,
        Some(WavesFormat::Table) | None => show(&reply, json, text::waves)?,
    };
    if let Some(path) = &args.rest {
        let saved = match reply.parse::<Waves>()?.rest {
            Some(rest) => std::fs::write(path, format!("{rest:#}\n")),
            None if path.is_file() => std::fs::remove_file(path),
            None => Ok(()),
        };
        saved.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(verdict)
}

/// All but the hostnames goes to standard error.
fn show_next_wave(reply: &Reply) -> anyhow::Result<ExitCode> {
    let conclusion: Conclusion = reply.parse()?;
    let Waves { next, .. } = reply.parse()?;
    print(
        next.iter()
            .map(|host| format!("{}\n", printable(host)))
            .collect::<String>(),
    )?;
    note(&printable(&conclusion.summary));
    for line in reply.parse::<Envelope>()?.warning_lines().trim().lines() {
        note(line);
    }
    Ok(exit_code(conclusion.ok))
}

pub async fn why(args: WhyArgs) -> anyhow::Result<ExitCode> {
    let job = args.job.or(args.filename).unwrap_or_default();
    let path = Path::new(&job);
    let has_extension = [".yaml", ".yml", ".json", ".aurora"]
        .iter()
        .any(|end| job.ends_with(end));
    let is_key = JobKey::from_path(&job).is_some() && !path.is_file() && !has_extension;
    let body = (!is_key).then(|| read_question(path)).transpose()?;
    let request = FitRequest {
        file: body.as_deref(),
        params: args.params,
        ..FitRequest::default()
    };
    let (own_cluster, _) = request.own_cluster_and_key().unwrap_or_default();
    let why = WhyParams {
        job: is_key.then_some(job),
        misses: args.host.is_none(),
        explain: args.host,
    };

    let json = args.target.json;
    let backend = args.target.connect(own_cluster.as_deref()).await?;
    let call = backend
        .call("fit-tasks", args.params, body)?
        .with(why)?
        .with(GateParams {
            namespace: args.namespace,
            ..GateParams::default()
        })?
        .with(args.rigour)?;
    show(&backend.send(&call).await?, json, text::fit)
}

/// Returns the verdict as an exit code.
fn show<T: DeserializeOwned>(
    reply: &Reply,
    json: bool,
    render: fn(&T) -> Vec<String>,
) -> anyhow::Result<ExitCode> {
    if json {
        print(&reply.body)?;
    }
    let conclusion: Conclusion = reply.parse()?;
    if !json {
        print(text::answer(reply, &conclusion, render))?;
    }
    Ok(exit_code(conclusion.ok))
}
