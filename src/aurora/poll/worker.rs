//! Threads for decoding.
//!
//! Allocators keep freed memory with the thread that asked for it. If each large source is always
//! decoded on the same thread, a new table reuses the memory of the one from two polls ago. On a
//! shared pool, every thread ends up holding that much.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use tokio::sync::oneshot;

use crate::aurora::Fault;
use crate::aurora::snapshot::Source;

const LARGE: [Source; 4] = [
    Source::Offers,
    Source::State,
    Source::Agents,
    Source::Instances,
];

type Work = Box<dyn FnOnce() + Send>;

/// The threads end when this is dropped.
pub struct Workers(BTreeMap<Source, mpsc::Sender<Work>>);

impl Workers {
    pub fn start() -> std::io::Result<Self> {
        let mut workers = BTreeMap::new();
        for source in LARGE {
            let (sender, queue) = mpsc::channel();
            let thread = std::thread::Builder::new().name(source.name().into());
            thread.spawn(move || work_through(queue))?;
            workers.insert(source, sender);
        }
        Ok(Self(workers))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        source: Source,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let (sender, result) = oneshot::channel();
        let work_and_send = move || {
            // The caller may have stopped waiting.
            let _ = sender.send(work());
        };
        if let Some(worker) = self.0.get(&source) {
            // A failure here drops `sender`, and so shows in `result`.
            let _ = worker.send(Box::new(work_and_send));
        } else {
            tokio::task::spawn_blocking(work_and_send);
        }
        result
            .await
            .map_err(|_| Fault::Other("headroom has a bug; its log has the details".into()))
    }
}

fn work_through(queue: mpsc::Receiver<Work>) {
    for work in queue {
        // A panic fails one read, and the thread goes on to the next.
        let _ = catch_unwind(AssertUnwindSafe(work));
    }
}
