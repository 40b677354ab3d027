//! The job files that a command line names.

use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashSet;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::aurora::job::{INSPECT_HINT, Job, parse_document};
use crate::cli::{note, read_input};
use crate::document::{self, Field};
use crate::kubernetes::workload::{Reader, is_manifest};
use crate::model::text::printable;
use crate::model::{JobKey, JobSpec};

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

/// One of a file's jobs.
pub struct JobInFile {
    /// The cluster that it says it is for.
    pub cluster: Option<String>,
    pub key: JobKey,
    /// As one of a plan's `jobs`.
    pub document: Value,
}

/// Reads the files of a train, of either scheduler.
#[derive(Default)]
pub struct Reading<'a> {
    pub namespace: Option<&'a str>,
    /// The objects of all the manifests that a workload may refer to, by kind and name alone.
    companions: Vec<Value>,
}

impl Reading<'_> {
    /// A manifest may have any number of workloads, even none.
    pub fn jobs_of(&mut self, file: &Path) -> anyhow::Result<Vec<JobInFile>> {
        let body = read_question(file)?;
        let documents = document::parse_all(&body).unwrap_or_default();
        if !documents.iter().any(|one| is_manifest(&Field::root(one))) {
            return Ok(vec![parse_document(&body, |root| self.read_job(root))?]);
        }
        let parts = Reader {
            namespace: self.namespace,
            ..Reader::default()
        }
        .split(&documents)?;
        self.companions.extend(parts.companions);
        let in_file = |(key, document)| JobInFile {
            cluster: None,
            key,
            document,
        };
        Ok(parts.workloads.into_iter().map(in_file).collect())
    }

    /// A short job may have keys that only Kubernetes knows.
    fn read_job(&self, root: &Field<'_>) -> document::Result<JobInFile> {
        let (cluster, key) = match Reader::default().read_one(root) {
            Ok(workload) if root.has("namespace") => {
                (workload.to_manifest().cluster, workload.key().clone())
            }
            _ => Job::read(root).map(|job| (job.cluster, job.key))?,
        };
        Ok(JobInFile {
            cluster,
            key,
            document: root.to_json(),
        })
    }

    /// A workload is sent with what the other files create for it, such as its claims.
    pub fn with_companions(&self, document: Value) -> Value {
        if self.companions.is_empty() || document.get("metadata").is_none() {
            return document;
        }
        let items = self.companions.iter().chain([&document]).collect_vec();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }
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
