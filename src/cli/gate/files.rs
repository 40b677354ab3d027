//! The job files that a command line names.

use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;
use itertools::Itertools;

use crate::aurora::job::{INSPECT_HINT, Job, parse_document};
use crate::cli::{note, read_input};
use crate::model::text::printable;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub fn read_question(file: &Path) -> anyhow::Result<Vec<u8>> {
    let body = read_input(file)?;
    // A `.aurora` file is usually Python, which only Aurora's client can run.
    if file.extension() == Some("aurora".as_ref()) {
        let parsed = parse_document(&body, |root| Ok(root.entries()?.len()));
        anyhow::ensure!(parsed.is_ok(), INSPECT_HINT);
    }
    Ok(body)
}

/// The job, and the file as one of a plan's `jobs`.
pub fn read_job(file: &Path) -> anyhow::Result<(Job, serde_json::Value)> {
    let body = read_question(file)?;
    Ok(parse_document(&body, |root| {
        Ok((Job::read(root)?, root.to_json()))
    })?)
}

/// In order, each once, with each folder replaced by the job files at any depth below it.
pub fn expand(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let before = files.len();
        if path.is_dir() {
            add_files_below(path, &mut files, &mut HashSet::default())
                .with_context(|| format!("cannot read {}", path.display()))?;
            anyhow::ensure!(
                files.len() > before,
                "{} has no .yaml, .yml or .json file",
                path.display()
            );
        } else {
            files.push(path.clone());
        }
    }
    let identity = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
    Ok(files.into_iter().unique_by(identity).collect())
}

/// By name. What is hidden, such as `.github`, is left out.
fn add_files_below(
    folder: &Path,
    files: &mut Vec<PathBuf>,
    seen: &mut HashSet<PathBuf>,
) -> std::io::Result<()> {
    // Links can form a loop.
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let mut entries: Vec<_> = folder.read_dir()?.try_collect()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let has_extension = |wanted: &str| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(wanted))
        };
        if path.is_dir() {
            add_files_below(&path, files, seen)?;
        } else if EXTENSIONS.into_iter().any(has_extension) {
            files.push(path);
        } else if has_extension("aurora") {
            note(&format!(
                "warning: {} is not gated: {INSPECT_HINT}",
                printable(&path.display().to_string())
            ));
        }
    }
    Ok(())
}
