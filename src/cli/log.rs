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
    // `warn` is the base, so that a misspelt level does not silence the log.
    // The Kubernetes client's errors name no cluster, and we log each ourselves.
    let filter = EnvFilter::new(format!("warn,kube_client=off,{}", level()));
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

fn level() -> String {
    for name in ["HEADROOM_LOG", "RUST_LOG"] {
        if let Ok(level) = std::env::var(name)
            && !level.is_empty()
        {
            return level;
        }
    }
    "headroom=info".to_owned()
}

/// Writes lines in batches. The log's thread flushes whenever its queue is empty, and a pause after
/// each flush spares requests the cost of waking the thread for every line.
struct Batches(BufWriter<Stderr>);

impl Write for Batches {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()?;
        std::thread::sleep(BATCH_INTERVAL);
        Ok(())
    }
}
