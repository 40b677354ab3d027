//! Threads for decoding.
//!
//! Allocators keep freed memory with the thread that asked for it. If each large source is always decoded on the same
//! thread, a new table takes the room of the last but one. On a shared pool, every thread ends up holding that much.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use tokio::sync::oneshot;

use crate::aurora::Fault;
use crate::aurora::snapshot::Source;

const LARGE: [Source; 3] = [Source::Offers, Source::State, Source::Agents];

/// The threads end when this is dropped.
pub struct Workers(BTreeMap<Source, mpsc::Sender<Box<dyn FnOnce() + Send>>>);

impl Workers {
    pub fn start() -> std::io::Result<Self> {
        let start = |source: Source| {
            let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
            let work = move || {
                jobs.into_iter()
                    .for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))))
            };
            std::thread::Builder::new()
                .name(source.name().into())
                .spawn(work)
                .map(|_| (source, sender))
        };
        LARGE
            .into_iter()
            .map(start)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        source: Source,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let (sender, result) = oneshot::channel();
        let job = move || drop(sender.send(work()));
        match self.0.get(&source) {
            Some(worker) => drop(worker.send(Box::new(job))),
            None => drop(tokio::task::spawn_blocking(job)),
        }
        result
            .await
            .map_err(|_| Fault::Other("headroom has a bug; its log has the details".into()))
    }
}
