//! As `kubectl headroom`, a command goes by the current context unless it is told otherwise.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};

use super::Cli;

const NAME: &str = "kubectl-headroom";

/// The process's arguments, with what kubectl would take for granted.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments
        .first()
        .and_then(|program| Path::new(program).file_stem())
        == Some(NAME.as_ref())
    {
        put_subcommand_first(&mut arguments);
        // Right after the subcommand, since a `--` may follow.
        let position = arguments.len().min(2);
        let implied = implied(&arguments).unwrap_or_default();
        arguments.splice(position..position, implied.into_iter().map(OsString::from));
    }
    arguments
}

/// kubectl's own flags may come before its verb.
fn put_subcommand_first(arguments: &mut [OsString]) {
    const FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
    let mut position = 1;
    while let Some(word) = arguments.get(position).and_then(|word| word.to_str()) {
        match word.split_once('=') {
            Some((flag, _)) if FLAGS.contains(&flag) => position += 1,
            None if FLAGS.contains(&word) => position += 2,
            _ => return arguments[1..=position].rotate_right(1),
        }
    }
}

fn implied(arguments: &[OsString]) -> Option<Vec<String>> {
    let cli = Cli::command().ignore_errors(true);
    let matches = cli.clone().try_get_matches_from(arguments).ok()?;
    let (name, given) = matches.subcommand()?;
    let command = cli
        .find_subcommand(name)
        .filter(|command| takes(command, "kubernetes"))?;
    let has = |id| {
        takes(command, id) && given.value_source(id) == Some(clap::parser::ValueSource::CommandLine)
    };
    if ["aurora", "clusters", "from", "demo", "config", "server"]
        .into_iter()
        .any(has)
    {
        return None;
    }
    let mut implied = Vec::new();
    if !has("kubeconfig") && !has("kubernetes") {
        implied.push("--kubernetes".into());
    }
    if takes(command, "namespace") && !has("namespace") {
        let namespace = namespace_of(given.get_one("kubeconfig"), given.get_one("context"));
        implied.extend(namespace.map(|namespace| format!("--namespace={namespace}")));
    }
    Some(implied)
}

fn takes(command: &Command, id: &str) -> bool {
    command
        .get_arguments()
        .any(|argument| argument.get_id() == id)
}

#[cfg(feature = "kubernetes")]
fn namespace_of(kubeconfig: Option<&PathBuf>, context: Option<&String>) -> Option<String> {
    crate::kubernetes::watch::namespace_of(kubeconfig.map(PathBuf::as_path), context)
}

#[cfg(not(feature = "kubernetes"))]
fn namespace_of(_: Option<&PathBuf>, _: Option<&String>) -> Option<String> {
    None
}
