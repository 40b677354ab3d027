//! The service's log, on standard error.

use std::io::{self, BufWriter, IsTerminal, Stderr, Write};
use std::time::Duration;

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::config::LogFormat;

const BATCH_INTERVAL: Duration = Duration::from_millis(10);

/// Lines are dropped rather than waited for, so that a stuck log reader cannot stop the answers.
pub fn start(format: LogFormat) -> WorkerGuard {
    let batches = Batches(BufWriter::new(io::stderr()));
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(10_000)
        .finish(batches);
    let level = ["HEADROOM_LOG", "RUST_LOG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|level| !level.is_empty()));
    // Warnings come first, so that a misspelt level does not silence the log.
    let filter = EnvFilter::new(format!(
        "warn,{}",
        level.as_deref().unwrap_or("headroom=info")
    ));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_target(false);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    guard
}

/// The log's thread flushes whenever its queue is empty. Pausing then spares each request the cost of waking it.
struct Batches(BufWriter<Stderr>);

impl Write for Batches {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0
            .flush()
            .inspect(|()| std::thread::sleep(BATCH_INTERVAL))
    }
}
