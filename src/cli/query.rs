//! The commands that ask a question and print its answer.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::answers::{Conclusion, Envelope};
use super::backend::{Backend, Call, Reply, Target};
use super::{CANNOT_TELL, note, print, read_input, text};
use crate::api::{FitParams, Format, JobParams, PlanParams, ReportParams, ResilienceParams};
use crate::aurora::job::{INSPECT_HINT, parse_document};
use crate::model::text::printable;
use crate::service::{FitRequest, cluster_named_by_plan};

const PAUSE: Duration = Duration::from_secs(1);
/// If polls fail, the grace of carried offers never ends.
const LONGEST_PAST_GRACE: Duration = Duration::from_secs(60);

pub async fn fit(
    file: Option<PathBuf>,
    job: JobParams,
    params: FitParams,
    wait: Option<Duration>,
    target: Target,
) -> anyhow::Result<ExitCode> {
    #[derive(Serialize)]
    struct Params {
        #[serde(flatten)]
        job: JobParams,
        #[serde(flatten)]
        fit: FitParams,
    }
    let body = file.as_deref().map(read_question).transpose()?;
    let json = target.json;
    let own_cluster = FitRequest {
        file: body.as_deref(),
        job: job.clone(),
        params,
    }
    .own_cluster();
    let backend = target.connect(own_cluster.as_deref()).await?;
    let call = backend.call("fit-tasks", Params { job, fit: params }, body)?;
    conclude(
        &ask_until_settled(&backend, &call, wait).await?,
        json,
        text::fit,
    )
}

pub async fn plan(file: &Path, params: PlanParams, target: Target) -> anyhow::Result<ExitCode> {
    let body = read_question(file)?;
    let json = target.json;

    let backend = target
        .connect(cluster_named_by_plan(&body).as_deref())
        .await?;
    let call = backend.call("plan", params, Some(body))?;
    conclude(
        &ask_until_settled(&backend, &call, None).await?,
        json,
        text::plan,
    )
}

pub async fn resilience(params: ResilienceParams, target: Target) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect(None).await?;
    show(
        &backend
            .send(&backend.call("resilience", params, None)?)
            .await?,
        json,
        text::resilience,
    )?;
    Ok(())
}

pub async fn report(mut params: ReportParams, target: Target) -> anyhow::Result<()> {
    let format = *params.format.get_or_insert(if target.json {
        Format::Json
    } else {
        Format::Table
    });
    let backend = target.connect(None).await?;
    let reply = backend
        .send(&backend.call("available-offer-report", &params, None)?)
        .await?;
    if reply.status.is_success() || format == Format::Json {
        print(&reply.body)?;
    }
    reply.succeeded()?;
    if format == Format::Csv {
        // A CSV has no place for warnings.
        let call = backend.call(
            "available-offer-report",
            ReportParams {
                format: None,
                ..params
            },
            None,
        )?;
        let envelope: Envelope = backend.send(&call).await?.parse()?;
        envelope.warning_lines().trim().lines().for_each(note);
    }
    Ok(())
}

fn read_question(file: &Path) -> anyhow::Result<Vec<u8>> {
    let body = read_input(file)?;
    let is_python = file
        .extension()
        .is_some_and(|extension| extension == "aurora")
        && parse_document(&body, |file| file.entries().map(drop)).is_err();
    anyhow::ensure!(!is_python, INSPECT_HINT);
    Ok(body)
}

/// Prints an answer. Details that a later release has changed are left out, and the verdict still stands.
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
        let sections = reply
            .parse()
            .map(|details| render(&details))
            .unwrap_or_default();
        let warnings = reply
            .parse::<Envelope>()
            .unwrap_or_default()
            .warning_lines();
        print(text::answer(&conclusion, sections) + &warnings)?;
    }
    Ok(conclusion)
}

fn conclude<T: DeserializeOwned>(
    reply: &Reply,
    json: bool,
    render: fn(&T) -> Vec<String>,
) -> anyhow::Result<ExitCode> {
    Ok(match show(reply, json, render)?.ok {
        Some(true) => ExitCode::SUCCESS,
        Some(false) => ExitCode::FAILURE,
        None => CANNOT_TELL.into(),
    })
}

/// Asks again while waiting could change the answer: for `wait`, and in any case until carried offers have had their grace.
async fn ask_until_settled(
    backend: &Backend,
    call: &Call,
    wait: Option<Duration>,
) -> anyhow::Result<Reply> {
    let (started, progress) = (Instant::now(), ProgressBar::new_spinner());
    let progress = progress
        .with_style(ProgressStyle::with_template(
            "{spinner} {elapsed} {wide_msg}",
        )?)
        .with_finish(indicatif::ProgressFinish::AndClear);
    loop {
        let left = || wait.unwrap_or_default().saturating_sub(started.elapsed());
        let reply = match tokio::time::timeout(
            wait.map_or(Duration::MAX, |_| left().max(10 * PAUSE)),
            backend.send(call),
        )
        .await
        {
            Ok(reply) => reply,
            Err(_) => Err(anyhow::anyhow!(
                "the server did not answer before the wait was over"
            )),
        };
        let (is_final, in_flux, status) = match reply
            .as_ref()
            .map(|reply| (reply, reply.parse::<Conclusion>()))
        {
            Ok((reply, Ok(Conclusion { summary, ok, cause }))) => {
                let in_flux = cause.as_deref() == Some("offers_in_flux")
                    && within_grace(reply, started.elapsed());
                (
                    ok == Some(true) || cause.as_deref() == Some("rejected"),
                    in_flux,
                    summary,
                )
            }
            Ok((reply, Err(problem))) => {
                (!reply.status.is_server_error(), false, problem.to_string())
            }
            // The service may be restarting.
            Err(error) => (false, false, format!("{error:#}")),
        };
        if is_final || (left().is_zero() && !in_flux) {
            return reply;
        }
        progress.set_message(printable(&status).into_owned());
        progress.enable_steady_tick(PAUSE / 8);
        tokio::time::sleep(if in_flux {
            PAUSE / 2
        } else {
            PAUSE.min(left())
        })
        .await;
    }
}

/// Whether the snapshot was taken within one grace of our first asking.
fn within_grace(reply: &Reply, asking_for: Duration) -> bool {
    reply
        .parse::<Envelope>()
        .ok()
        .and_then(|envelope| envelope.snapshot)
        .is_some_and(|snapshot| {
            let past_grace = asking_for.as_secs_f64() - snapshot.offer_grace_seconds;
            past_grace <= snapshot.age_seconds.min(LONGEST_PAST_GRACE.as_secs_f64())
        })
}
