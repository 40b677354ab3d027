//! `headroom capture`. It never destroys anything but an earlier capture, and that only once the
//! new one is whole.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};

use super::answers::{Capture, Envelope};
use super::backend::Target;
use super::{note, print};
use crate::aurora::saved as aurora_saved;
use crate::kubernetes::saved as kubernetes_saved;

/// Starts the name of the temporary folder in which a capture is put together. One is left behind
/// only if the process is killed.
const STAGING_PREFIX: &str = ".headroom-capture-";

pub async fn run(folder: &Path, target: Target) -> anyhow::Result<()> {
    // The folder is checked before the poll, which can take a while, and again after it.
    earlier_capture(folder)?;
    let json = target.json;
    let backend = target.connect(None).await?;
    let call = backend.call("capture", (), None)?;
    let reply = backend.send(&call).await?;
    let mut capture: Capture = reply.parse()?;
    capture.files.append(&mut capture.optional_files);
    let replaced = earlier_capture(folder)?;
    write(folder, &capture.files)
        .with_context(|| format!("cannot write to {}", folder.display()))?;

    let replaced = replaced.map(replacement_notice);
    if json {
        if let Some(line) = replaced {
            note(&line);
        }
        return print(&reply.body);
    }
    let replaced = replaced.map(|line| line + "\n").unwrap_or_default();
    let warnings = reply.parse::<Envelope>()?.warning_lines();
    print(format!(
        "Saved. Ask it with --from {}\n{replaced}{warnings}",
        folder.display()
    ))
}

/// The name of every file that a capture of either scheduler can have.
fn file_names() -> impl Iterator<Item = String> {
    kubernetes_saved::FILE_NAMES
        .map(String::from)
        .into_iter()
        .chain(aurora_saved::file_names())
}

fn taken_at(folder: &Path) -> anyhow::Result<SystemTime> {
    if kubernetes_saved::is_ours(folder) {
        kubernetes_saved::taken_at(folder)
    } else {
        Ok(aurora_saved::taken_at(folder)?)
    }
}

fn replacement_notice(taken_at: SystemTime) -> String {
    let taken_at = humantime::format_rfc3339_seconds(taken_at);
    format!("This replaced the capture that was taken at {taken_at}.")
}

fn is_staging_folder(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    name.to_string_lossy().starts_with(STAGING_PREFIX)
}

/// When the capture in `folder` was taken, or `None` if the folder is empty or missing. Anything
/// else is an error.
fn earlier_capture(folder: &Path) -> anyhow::Result<Option<SystemTime>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        entries => {
            entries.with_context(|| format!("cannot use {} as a folder", folder.display()))?
        }
    };
    if entries.flatten().all(|entry| is_staging_folder(&entry)) {
        return Ok(None);
    }

    let not_ours = || {
        format!(
            "{} is not empty, and is not an earlier capture",
            folder.display()
        )
    };
    let when = taken_at(folder).with_context(not_ours)?;
    for name in file_names() {
        ensure!(
            !folder.join(&name).is_dir(),
            "{}: {name} is a folder",
            not_ours()
        );
    }
    Ok(Some(when))
}

fn write(folder: &Path, files: &BTreeMap<String, String>) -> anyhow::Result<()> {
    // A rename cannot cross file systems, and an existing folder may be a mount point. So the files
    // are staged inside it.
    let exists = folder.exists();
    let absolute = std::path::absolute(folder)?;
    let staging_parent = if exists {
        folder
    } else {
        absolute.parent().context("it has no parent")?
    };
    fs::create_dir_all(staging_parent)?;
    let mut staging = tempfile::Builder::new()
        .prefix(STAGING_PREFIX)
        .tempdir_in(staging_parent)?;
    let new = staging.path().join("new");
    stage(&new, files)?;
    if !exists {
        return Ok(fs::rename(&new, folder)?);
    }

    let old = staging.path().join("old");
    fs::create_dir(&old)?;
    let moves = moves_to_replace(folder, &old, &new);
    for (done, (from, to)) in moves.iter().enumerate() {
        let Err(error) = fs::rename(from, to) else {
            continue;
        };
        if undo(&moves[..done]).is_err() {
            staging.disable_cleanup(true);
            return Err(error).context(format!(
                "the earlier capture is now partly in {}",
                old.display()
            ));
        }
        return Err(error.into());
    }
    Ok(())
}

/// The renames that move the earlier capture's files from `folder` to `old`, and then those in
/// `new` to `folder`.
fn moves_to_replace(folder: &Path, old: &Path, new: &Path) -> Vec<(PathBuf, PathBuf)> {
    // The objects or the offers go first and come back last, so a folder that is half old and half new does not
    // load.
    let names: Vec<_> = file_names().collect();
    let mut moves = Vec::new();
    for name in &names {
        moves.push((folder.join(name), old.join(name)));
    }
    for name in names.iter().rev() {
        moves.push((new.join(name), folder.join(name)));
    }
    moves.retain(|(from, _)| from.symlink_metadata().is_ok());
    moves
}

/// Writes the files to a new folder, and checks that they load.
fn stage(folder: &Path, files: &BTreeMap<String, String>) -> anyhow::Result<()> {
    const NOT_WHOLE: &str = "the server's capture is not whole";
    fs::create_dir(folder)?;
    for (name, content) in files {
        // A name from the server could point anywhere.
        ensure!(
            file_names().any(|ours| ours == *name),
            "the server sent the unknown file {name}; upgrade headroom"
        );
        let mut file = File::create(folder.join(name))?;
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
    }

    taken_at(folder).context(NOT_WHOLE)?;
    if kubernetes_saved::is_ours(folder) {
        kubernetes_saved::load(folder).context(NOT_WHOLE)?;
    } else {
        aurora_saved::load(folder, &Default::default()).context(NOT_WHOLE)?;
    }
    Ok(())
}

fn undo(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (from, to) in moves.iter().rev() {
        fs::rename(to, from)?;
    }
    Ok(())
}
