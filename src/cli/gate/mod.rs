//! `fit` and `plan`, whose exit code is the verdict.

mod any_cluster;
mod files;
mod markdown;
mod train;
mod verdicts;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

pub(super) use self::files::read_question;
use self::wait::ask_until_settled;
use super::answers::{Conclusion, Remedy};
use super::backend::{Backend, Call, Target};
use super::{CANNOT_TELL, InputFile, print, text};
use crate::api::{FitParams, GateParams, JobParams, PlanParams, RigourParams};
use crate::service::{FitRequest, cluster_named_by_plan};

#[derive(clap::Args)]
pub struct FitArgs {
    /// A job file in any form, or - for standard input. The flags of a short job override it, or
    /// stand in for it. Several files, or a folder, are gated together
    #[arg(value_name = "FILE", required_unless_present_any = ["JobParams", "filename"])]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The files deploy one after another, as listed
    #[arg(long)]
    sequence: bool,
    /// A line for each file: as a table, or as a comment for a pull request
    #[arg(long, conflicts_with = "json")]
    format: Option<verdicts::Format>,
    #[command(flatten)]
    params: FitParams,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    target: Target,
    #[command(flatten, next_help_heading = "A short job")]
    job: JobParams,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    file: InputFile,
    #[command(flatten)]
    params: PlanParams,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    target: Target,
}

/// The flags that both commands have.
#[derive(Clone, clap::Args)]
struct Asking {
    /// Keep asking until it is a yes, for this long, such as 10m. A last request gets 10s to be
    /// answered
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    #[command(flatten)]
    gate: GateParams,
    #[command(flatten)]
    rigour: RigourParams,
}

impl Asking {
    /// A question as it was asked, with its hold.
    fn in_full(&self, question: &Call) -> anyhow::Result<Call> {
        let mut call = question.clone().with(&self.gate)?.with(self.rigour)?;
        if self.gate.hold.is_some() {
            call.method = axum::http::Method::POST;
        }
        Ok(call)
    }

    /// Before a question that needs the names of the clusters: the service may be restarting. It
    /// uses up some of the wait.
    async fn wait_for_service(&mut self, backend: &Backend) -> anyhow::Result<()> {
        let Some(wait) = self.wait else { return Ok(()) };
        let started = Instant::now();
        ask_until_settled(
            backend,
            &backend.on(None).call("clusters", (), None)?,
            Some(wait),
        )
        .await?;
        self.wait = Some(wait.saturating_sub(started.elapsed()));
        Ok(())
    }

    fn without_hold(&self) -> Self {
        let gate = GateParams {
            hold: None,
            holder: None,
            ..self.gate.clone()
        };
        Self {
            gate,
            ..self.clone()
        }
    }

    /// Gives a no its remedies. They take a request of their own, so that `--wait` does not search
    /// for them each time.
    async fn add_remedies(&self, conclusion: &mut Conclusion, backend: &Backend, question: &Call) {
        if conclusion.ok == Some(false) && !self.gate.remedies {
            // The verdict stands without them, as it must with a server that has none.
            conclusion.remedies = self.remedies(backend, question).await.unwrap_or_default();
        }
    }

    async fn remedies(&self, backend: &Backend, question: &Call) -> anyhow::Result<Vec<Remedy>> {
        let mut asking = self.without_hold();
        asking.gate.remedies = true;
        let reply = backend.send(&asking.in_full(question)?).await?;
        Ok(reply.parse::<Conclusion>()?.remedies)
    }
}

pub async fn fit(mut args: FitArgs) -> anyhow::Result<ExitCode> {
    args.files.append(&mut args.filename);
    let is_train = args.files.len() > 1 || args.files.iter().any(|file| file.is_dir());
    if is_train {
        return train::run(args).await;
    }
    let FitArgs {
        files,
        format,
        params,
        mut asking,
        target,
        job,
        ..
    } = args;
    let body = files.first().map(|file| read_question(file)).transpose()?;
    let request = FitRequest {
        file: body.as_deref(),
        job: job.clone(),
        params,
        ..FitRequest::default()
    };
    let (own_cluster, key) = request.own_cluster_and_key().unwrap_or_default();
    let name = files
        .first()
        .map_or("-".into(), |file| file.display().to_string());
    let json = target.json;

    let backend = match target.cluster() {
        Some(any_cluster::ANY) => {
            let backend = target.connect_to_all().await?;
            asking.wait_for_service(&backend).await?;
            backend
        }
        _ => target.connect(own_cluster.as_deref()).await?,
    };
    let question = |backend: &Backend| backend.call("fit-tasks", params, body.clone())?.with(&job);
    let car = verdicts::Car {
        file: name,
        key,
        document: Default::default(),
    };
    if let Some(clusters) = any_cluster::candidates(&backend).await? {
        let questions = clusters
            .into_iter()
            .map(|name| Ok((question(&backend.on(Some(&name)))?, name)));
        let questions = questions.collect::<anyhow::Result<_>>()?;
        return any_cluster::run(&backend, questions, &asking, format, json).await;
    }
    let question = question(&backend)?;
    match format {
        Some(format) => train::run_one(&backend, question, car, &asking, format).await,
        None => ask_and_show(&backend, &question, &asking, json, text::fit).await,
    }
}

pub async fn plan(args: PlanArgs) -> anyhow::Result<ExitCode> {
    let body = read_question(&args.file.path())?;
    let json = args.target.json;
    let backend = args
        .target
        .connect(cluster_named_by_plan(&body).as_deref())
        .await?;
    let question = backend.call("plan", args.params, Some(body))?;
    ask_and_show(&backend, &question, &args.asking, json, text::plan).await
}

async fn ask_and_show<T: DeserializeOwned>(
    backend: &Backend,
    question: &Call,
    asking: &Asking,
    json: bool,
    render: fn(&T) -> Vec<String>,
) -> anyhow::Result<ExitCode> {
    let reply = ask_until_settled(backend, &asking.in_full(question)?, asking.wait).await?;
    if json {
        print(&reply.body)?;
    }
    let mut conclusion: Conclusion = reply.parse()?;
    if !json {
        asking
            .add_remedies(&mut conclusion, backend, question)
            .await;
        print(text::answer(&reply, &conclusion, render))?;
    }
    Ok(exit_code(conclusion.ok))
}

pub(super) fn exit_code(ok: Option<bool>) -> ExitCode {
    match ok {
        Some(true) => ExitCode::SUCCESS,
        Some(false) => ExitCode::FAILURE,
        None => CANNOT_TELL.into(),
    }
}
