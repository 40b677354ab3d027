//! `headroom capture`.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};

use super::backend::Target;
use super::print;
use crate::aurora::saved;
use crate::http::{Capture, Envelope};
use crate::warning::Warning;

pub async fn run(folder: &Path, target: Target) -> anyhow::Result<()> {
    let is_empty = fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none());
    ensure!(
        is_empty || folder.join(saved::MANIFEST).exists(),
        "{} is not empty, and is not an earlier capture",
        folder.display()
    );
    let json = target.json;
    let backend = target.connect().await?;
    let reply = backend.send(&backend.call("capture", (), None)?).await?;
    let (capture, envelope): (Capture, Envelope) = (reply.parse()?, reply.parse()?);
    write(folder, &capture).with_context(|| format!("cannot write to {}", folder.display()))?;
    if json {
        return print(&reply.body);
    }
    print(format!("Saved. Ask it with --from {}\n{}", folder.display(), Warning::lines(&envelope.warnings)))
}

/// The offers go first and come back last, so a folder that is half old and half new does not load.
fn write(folder: &Path, capture: &Capture) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    // Our own names, never the server's, which could point anywhere.
    let names: Vec<_> = saved::file_names().collect();
    for file in names.iter().map(|name| folder.join(name)).filter(|file| file.exists()) {
        fs::remove_file(file)?;
    }
    for (name, content) in names.iter().rev().filter_map(|name| capture.files.get_key_value(name)) {
        fs::write(folder.join(name), content)?;
    }
    Ok(())
}
