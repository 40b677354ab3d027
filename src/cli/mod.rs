//! The command line.

mod answers;
mod backend;
mod bench;
mod capture;
mod demo;
mod gate;
mod holds;
mod log;
mod planning;
mod plugin;
mod query;
mod serve;
mod simulate;
mod source;
mod text;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::backend::Target;
use crate::api::{ReportParams, UsageParams, schema};
use crate::model::text::printable;

/// Also the exit code of every error, since an error is never a yes or a no.
const CANNOT_TELL: u8 = 2;

/// How often a spinner moves.
const TICK: Duration = Duration::from_millis(125);

/// Idle threads take turns at heavy work, and each keeps the memory that it has freed. One that
/// ends hands that on.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

/// Capacity planning beside a cluster scheduler: Kubernetes or Apache Aurora.
#[derive(Parser)]
#[command(
    name = "headroom",
    version,
    after_help = "With no cluster at hand, try: headroom serve --demo=kubernetes, or --demo for Aurora"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service. SIGHUP reloads its settings, tokens and certificates
    Serve(serve::Args),
    /// Ask whether one job's deploy, or several together, will complete. Exit 0: yes. 1: no. 2:
    /// could not tell
    Fit(Box<gate::FitArgs>),
    /// Ask what if: several jobs, a drain, a purchase. Exit 0: it succeeds. 1: it doesn't. 2: could
    /// not tell
    Plan(gate::PlanArgs),
    /// List the holds that are open
    Holds {
        #[command(flatten)]
        target: Target,
    },
    /// End a hold whose deploy is not going to happen
    Release {
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Print the free resources, by group
    Report {
        #[command(flatten)]
        params: ReportParams,
        #[command(flatten)]
        target: Target,
    },
    /// Print, for each rack or other failure domain, whether it could be lost
    Resilience(planning::ResilienceArgs),
    /// Plan a drain in waves that keep every SLA. Exit 0: all hosts can go. 1: some cannot. 2: could not tell
    Waves(planning::WavesArgs),
    /// Show what blocks a job, and the hosts that come nearest. The exit code is that of fit
    Why(planning::WhyArgs),
    /// Print what the running tasks hold, by role, job, tier or attribute
    Usage {
        #[command(flatten)]
        params: UsageParams,
        #[command(flatten)]
        target: Target,
    },
    /// Print what has changed between two saved clusters
    Diff(query::DiffArgs),
    /// Save a cluster in a folder, for --from. Executor data and environments are left out
    Capture {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        target: Target,
    },
    /// Serve a virtual cluster, as an Aurora scheduler or a Kubernetes API server would
    Simulate(simulate::Args),
    /// Load-test a headroom, and print a JSON report
    Bench(bench::Args),
    /// Print the JSON Schema of a kind of file, for editors
    Schema { file: schema::File },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

/// The binary's `main`.
pub fn run() -> ExitCode {
    let command = Cli::parse_from(plugin::arguments()).command;
    match run_to_completion(command) {
        Ok(code) => code,
        Err(error) => {
            let message = format!("{error:#}");
            note(&format!("error: {}", printable(&message)));
            ExitCode::from(CANNOT_TELL)
        }
    }
}

fn run_to_completion(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .build()?;
    // It is never dropped: that would wait for a download from a scheduler that hangs.
    let runtime = std::mem::ManuallyDrop::new(runtime);
    runtime.block_on(command.run())
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Fit(args) => return gate::fit(*args).await,
            Self::Plan(args) => return gate::plan(args).await,
            Self::Holds { target } => holds::list(target).await?,
            Self::Release { ids, target } => holds::release(&ids, target).await?,
            Self::Report { params, target } => query::report(params, target).await?,
            Self::Resilience(args) => return planning::resilience(args).await,
            Self::Waves(args) => return planning::waves(args).await,
            Self::Why(args) => return planning::why(args).await,
            Self::Usage { params, target } => query::usage(params, target).await?,
            Self::Diff(args) => query::diff(&args)?,
            Self::Capture { folder, target } => capture::run(&folder, target).await?,
            Self::Serve(args) => return serve::run(args).await,
            Self::Schema { file } => print(format!("{:#}\n", schema::for_editors(file)))?,
            Self::Simulate(args) => simulate::run(args).await?,
            Self::Bench(args) => bench::run(args).await?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "headroom", &mut script);
                print(script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A command's one file, by itself or as kubectl takes it.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct InputFile {
    /// A file, or - for standard input
    file: Option<PathBuf>,
    /// The same
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
}

impl InputFile {
    fn path(self) -> PathBuf {
        self.file.or(self.filename).unwrap_or_default()
    }
}

fn read_input(file: &Path) -> anyhow::Result<Vec<u8>> {
    if file == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin()
            .read_to_end(&mut bytes)
            .context("cannot read standard input")?;
        return Ok(bytes);
    }
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout();
    let written = stdout
        .write_all(output.as_ref())
        .and_then(|()| stdout.flush());
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error.
fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// On standard error, if that is a terminal. It shows once it ticks, and is cleared when dropped.
fn spinner() -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
    Ok(ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear))
}

/// Listens for SIGTERM and Ctrl-C from now on, and resolves on the first.
fn stop_signal() -> std::io::Result<impl Future> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        Ok(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        })
    }
    #[cfg(not(unix))]
    Ok(tokio::signal::ctrl_c())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_do_not_clash() {
        Cli::command().debug_assert();
    }
}
