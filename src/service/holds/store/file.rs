//! Holds in a file, which is replaced whole and synced.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::task::spawn_blocking;

use super::{Store, Stored};
use crate::service::holds::ledger::MOST_BYTES;

/// It is read this often, to notice another process's write, or a repair.
const INTERVAL: Duration = Duration::from_millis(500);

const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(3);

pub struct File {
    path: PathBuf,
    /// We never write an empty file, so one that turns empty has been damaged.
    has_had_content: AtomicBool,
}

impl File {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            has_had_content: AtomicBool::new(false),
        }
    }
}

impl Store for File {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn read(&self) -> BoxFuture<'_, anyhow::Result<Stored>> {
        let path = self.path.clone();
        Box::pin(async {
            let (bytes, exists) =
                spawn_blocking(move || io::Result::Ok((read(&path)?, path.exists()))).await??;
            let had_content = self
                .has_had_content
                .fetch_or(!bytes.is_empty(), Ordering::Relaxed);
            anyhow::ensure!(
                !(had_content && exists && bytes.is_empty()),
                "it has been emptied, and is left as it is; restore or remove it"
            );
            Ok(Stored {
                bytes,
                revision: None,
            })
        })
    }

    fn swap<'a>(
        &'a self,
        expected: &'a Stored,
        bytes: Bytes,
    ) -> BoxFuture<'a, anyhow::Result<bool>> {
        let path = self.path.clone();
        let expected = expected.bytes.clone();
        Box::pin(async { Ok(spawn_blocking(move || swap(&path, &expected, &bytes)).await??) })
    }

    fn changed<'a>(&'a self, _: &'a Stored) -> BoxFuture<'a, ()> {
        Box::pin(tokio::time::sleep(INTERVAL))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn read(path: &Path) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    match fs::File::open(path) {
        // Without its folder, the volume that has the holds may not be mounted.
        Err(error) if error.kind() == io::ErrorKind::NotFound && folder_of(path).is_dir() => {}
        file => _ = file?.take(2 * MOST_BYTES as u64).read_to_end(&mut bytes)?,
    }
    Ok(bytes.into())
}

fn swap(path: &Path, expected: &[u8], bytes: &[u8]) -> io::Result<bool> {
    // The lock is on a file of its own, since the other is replaced.
    let lock = fs::File::create(path.with_added_extension("lock"))?;
    let started = Instant::now();
    while let Err(error) = lock.try_lock() {
        if started.elapsed() > LONGEST_WAIT_FOR_LOCK {
            return Err(io::Error::other(format!(
                "another process keeps it locked ({error})"
            )));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    if read(path)? != expected {
        return Ok(false);
    }

    let draft = path.with_added_extension("new");
    let mut file = fs::File::create(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    if cfg!(unix) {
        fs::File::open(folder_of(path))?.sync_all()?;
    }
    Ok(true)
}
