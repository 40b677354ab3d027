//! The commands that ask a question and print its answer.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use serde::de::DeserializeOwned;

use super::answers::{Conclusion, Envelope};
use super::backend::{Backend, Call, Reply, Target};
use super::{CANNOT_TELL, note, print, read_input, text};
use crate::api::{
    FitParams, Format, JobParams, PlanParams, ReportParams, ResilienceParams, RigourParams,
};
use crate::aurora::job::{INSPECT_HINT, parse_document};
use crate::model::text::printable;
use crate::service::{FitRequest, cluster_named_by_plan};

/// Between two tries of a question.
const PAUSE: Duration = Duration::from_secs(1);
/// How long a request gets to be answered, even when `--wait` is over sooner.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait, beyond the grace of carried offers, for a newer snapshot. Without a limit,
/// failing polls would make the wait endless.
const LONGEST_PAST_GRACE: Duration = Duration::from_secs(60);

pub async fn fit(
    file: Option<PathBuf>,
    job: JobParams,
    params: FitParams,
    rigour: RigourParams,
    wait: Option<Duration>,
    target: Target,
) -> anyhow::Result<ExitCode> {
    let body = file.as_deref().map(read_question).transpose()?;
    let json = target.json;
    let request = FitRequest {
        file: body.as_deref(),
        job: job.clone(),
        params,
        rigour: rigour.into(),
    };
    let own_cluster = request.own_cluster();

    let backend = target.connect(own_cluster.as_deref()).await?;
    let call = backend
        .call("fit-tasks", params, body)?
        .with(job)?
        .with(rigour)?;
    let reply = ask_until_settled(&backend, &call, wait).await?;
    let conclusion = show(&reply, json, text::fit)?;
    Ok(exit_code(&conclusion))
}

pub async fn plan(
    file: &Path,
    params: PlanParams,
    rigour: RigourParams,
    wait: Option<Duration>,
    target: Target,
) -> anyhow::Result<ExitCode> {
    let body = read_question(file)?;
    let json = target.json;
    let own_cluster = cluster_named_by_plan(&body);

    let backend = target.connect(own_cluster.as_deref()).await?;
    let call = backend.call("plan", params, Some(body))?.with(rigour)?;
    let reply = ask_until_settled(&backend, &call, wait).await?;
    let conclusion = show(&reply, json, text::plan)?;
    Ok(exit_code(&conclusion))
}

pub async fn resilience(
    params: ResilienceParams,
    rigour: RigourParams,
    target: Target,
) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect(None).await?;
    let call = backend.call("resilience", params, None)?.with(rigour)?;
    let reply = backend.send(&call).await?;
    show(&reply, json, text::resilience)?;
    Ok(())
}

pub async fn report(mut params: ReportParams, target: Target) -> anyhow::Result<()> {
    let default_format = if target.json {
        Format::Json
    } else {
        Format::Table
    };
    let format = params.format.unwrap_or(default_format);
    params.format = Some(format);

    let backend = target.connect(None).await?;
    let reply = ask_for_report(&backend, &params).await?;
    if reply.status.is_success() || format == Format::Json {
        print(&reply.body)?;
    }
    reply.succeeded()?;

    if format == Format::Csv {
        // A CSV has no place for warnings, so they come from a second request, for JSON.
        params.format = None;
        let reply = ask_for_report(&backend, &params).await?;
        let envelope: Envelope = reply.parse()?;
        for line in envelope.warning_lines().trim().lines() {
            note(line);
        }
    }
    Ok(())
}

async fn ask_for_report(backend: &Backend, params: &ReportParams) -> anyhow::Result<Reply> {
    let call = backend.call("available-offer-report", params, None)?;
    backend.send(&call).await
}

fn read_question(file: &Path) -> anyhow::Result<Vec<u8>> {
    let body = read_input(file)?;
    // A `.aurora` file is usually Python, which only Aurora's client can run.
    if file.extension() == Some("aurora".as_ref()) {
        let parsed = parse_document(&body, |root| Ok(root.entries()?.len()));
        anyhow::ensure!(parsed.is_ok(), INSPECT_HINT);
    }
    Ok(body)
}

/// Prints an answer. Details that a later release has changed are left out, and the verdict still
/// stands.
fn show<T: DeserializeOwned>(
    reply: &Reply,
    json: bool,
    render: fn(&T) -> Vec<String>,
) -> anyhow::Result<Conclusion> {
    if json {
        print(&reply.body)?;
    }
    let conclusion: Conclusion = reply.parse()?;
    if !json {
        let sections = match reply.parse() {
            Ok(details) => render(&details),
            Err(_) => Vec::new(),
        };
        let envelope: Envelope = reply.parse().unwrap_or_default();
        print(text::answer(&conclusion, sections) + &envelope.warning_lines())?;
    }
    Ok(conclusion)
}

fn exit_code(conclusion: &Conclusion) -> ExitCode {
    match conclusion.ok {
        Some(true) => ExitCode::SUCCESS,
        Some(false) => ExitCode::FAILURE,
        None => CANNOT_TELL.into(),
    }
}

/// Whether to ask a question again.
enum Retry {
    /// Waiting cannot improve the answer.
    Never,
    /// As long as `--wait` lasts.
    WhileWaiting,
    /// Even without `--wait`: offers are in flux, and will settle within their grace.
    Soon,
}

/// Asks again while waiting could change the answer: for `wait`, and in any case until carried
/// offers have had their grace.
async fn ask_until_settled(
    backend: &Backend,
    call: &Call,
    wait: Option<Duration>,
) -> anyhow::Result<Reply> {
    let started = Instant::now();
    let time_left = || wait.unwrap_or_default().saturating_sub(started.elapsed());
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    loop {
        let timeout = match wait {
            Some(_) => time_left().max(SHORTEST_TIMEOUT),
            None => Duration::MAX,
        };
        let reply = send_within(timeout, backend, call).await;
        let (retry, status) = match &reply {
            Ok(reply) => assess(reply, started.elapsed()),
            // The service may be restarting.
            Err(error) => (Retry::WhileWaiting, format!("{error:#}")),
        };
        let pause = match retry {
            Retry::Never => return reply,
            Retry::WhileWaiting if time_left().is_zero() => return reply,
            Retry::WhileWaiting => PAUSE.min(time_left()),
            Retry::Soon => PAUSE / 2,
        };

        spinner.set_message(printable(&status).into_owned());
        spinner.enable_steady_tick(PAUSE / 8);
        tokio::time::sleep(pause).await;
    }
}

async fn send_within(timeout: Duration, backend: &Backend, call: &Call) -> anyhow::Result<Reply> {
    match tokio::time::timeout(timeout, backend.send(call)).await {
        Ok(reply) => reply,
        Err(_) => anyhow::bail!("the server did not answer before the wait was over"),
    }
}

/// Whether to ask again after `reply`, and the status to show meanwhile.
fn assess(reply: &Reply, asking_for: Duration) -> (Retry, String) {
    let conclusion: Conclusion = match reply.parse() {
        Ok(conclusion) => conclusion,
        Err(problem) if reply.status.is_server_error() => {
            return (Retry::WhileWaiting, problem.to_string());
        }
        Err(problem) => return (Retry::Never, problem.to_string()),
    };
    let cause = conclusion.cause.as_deref();
    let retry = if conclusion.ok == Some(true) || conclusion.is_rejected_for_good() {
        Retry::Never
    } else if cause == Some("offers_in_flux") && within_grace(reply, asking_for) {
        Retry::Soon
    } else {
        Retry::WhileWaiting
    };
    (retry, conclusion.summary)
}

/// Whether the snapshot was taken within one grace of our first asking.
fn within_grace(reply: &Reply, asking_for: Duration) -> bool {
    let envelope: Envelope = reply.parse().unwrap_or_default();
    let Some(snapshot) = envelope.snapshot else {
        return false;
    };
    let past_grace = asking_for.as_secs_f64() - snapshot.offer_grace_seconds;
    past_grace <= snapshot.age_seconds.min(LONGEST_PAST_GRACE.as_secs_f64())
}
