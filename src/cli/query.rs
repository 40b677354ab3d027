//! The commands that ask a question and print its answer.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Call, Reply, Target};
use super::{CANNOT_TELL, note, print, read_input, text};
use crate::capacity::Cause;
use crate::http::{Envelope, FitParams, Format, JobParams, PlanParams, ReportParams, ResilienceParams};
use crate::warning::Warning;
use crate::words::printable;

const PAUSE: Duration = Duration::from_secs(1);
/// If polls fail, the grace of carried offers never ends.
const LONGEST_PAST_GRACE: Duration = Duration::from_secs(60);

/// What fits and plans have in common.
#[derive(Deserialize)]
struct Conclusion {
    summary: String,
    ok: Option<bool>,
    cause: Option<Cause>,
}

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
    let (body, json) = (file.as_deref().map(read_input).transpose()?, target.json);
    let backend = target.connect().await?;
    let call = backend.call("fit-tasks", Params { job, fit: params }, body)?;
    conclude(&ask_until_settled(&backend, &call, wait).await?, json, text::fit)
}

pub async fn plan(file: &Path, params: PlanParams, target: Target) -> anyhow::Result<ExitCode> {
    let (body, json) = (read_input(file)?, target.json);
    let backend = target.connect().await?;
    let call = backend.call("plan", params, Some(body))?;
    conclude(&ask_until_settled(&backend, &call, None).await?, json, text::plan)
}

pub async fn resilience(params: ResilienceParams, target: Target) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect().await?;
    show(&backend.send(&backend.call("resilience", params, None)?).await?, json, text::resilience)
}

pub async fn report(mut params: ReportParams, target: Target) -> anyhow::Result<()> {
    let format = *params.format.get_or_insert(if target.json { Format::Json } else { Format::Table });
    let backend = target.connect().await?;
    let reply = backend.send(&backend.call("available-offer-report", &params, None)?).await?;
    if reply.status.is_success() || format == Format::Json {
        print(&reply.body)?;
    }
    reply.succeeded()?;
    if format == Format::Csv {
        // A CSV has no place for warnings.
        let call = backend.call("available-offer-report", ReportParams { format: None, ..params }, None)?;
        Warning::lines(&backend.send(&call).await?.parse::<Envelope>()?.warnings).trim().lines().for_each(note);
    }
    Ok(())
}

fn show<T: DeserializeOwned>(reply: &Reply, json: bool, render: fn(&T) -> String) -> anyhow::Result<()> {
    if json {
        print(&reply.body)?;
    }
    let (answer, envelope) = (reply.parse()?, reply.parse::<Envelope>()?);
    if json { Ok(()) } else { print(render(&answer) + &Warning::lines(&envelope.warnings)) }
}

fn conclude<T: DeserializeOwned>(reply: &Reply, json: bool, render: fn(&T) -> String) -> anyhow::Result<ExitCode> {
    show(reply, json, render)?;
    Ok(reply.parse::<Conclusion>()?.ok.map_or(CANNOT_TELL, |ok| u8::from(!ok)).into())
}

/// Asks again while waiting could change the answer: for `wait`, and in any case until carried offers have had their grace.
async fn ask_until_settled(backend: &Backend, call: &Call, wait: Option<Duration>) -> anyhow::Result<Reply> {
    let (started, progress) = (Instant::now(), ProgressBar::new_spinner());
    let progress = progress
        .with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?)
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
            Err(_) => Err(anyhow::anyhow!("the server did not answer before the wait was over")),
        };
        let (is_final, in_flux, status) = match reply.as_ref().map(|reply| (reply, reply.parse::<Conclusion>())) {
            Ok((reply, Ok(Conclusion { summary, ok, cause }))) => {
                let in_flux = cause == Some(Cause::OffersInFlux) && within_grace(reply, started.elapsed());
                (ok == Some(true) || cause == Some(Cause::Rejected), in_flux, summary)
            }
            Ok((reply, Err(problem))) => (!reply.status.is_server_error(), false, problem.to_string()),
            // The service may be restarting.
            Err(error) => (false, false, format!("{error:#}")),
        };
        if is_final || (left().is_zero() && !in_flux) {
            return reply;
        }
        progress.set_message(printable(&status).into_owned());
        progress.enable_steady_tick(PAUSE / 8);
        tokio::time::sleep(if in_flux { PAUSE / 2 } else { PAUSE.min(left()) }).await;
    }
}

/// Whether the snapshot was taken within one grace of our first asking.
fn within_grace(reply: &Reply, asking_for: Duration) -> bool {
    reply.parse::<Envelope>().ok().and_then(|envelope| envelope.snapshot).is_some_and(|snapshot| {
        let past_grace = asking_for.as_secs_f64() - snapshot.offer_grace_seconds;
        past_grace <= snapshot.age_seconds.min(LONGEST_PAST_GRACE.as_secs_f64())
    })
}
