//! A client's stream, with two rules that hyper does not have.
//!
//! A client that does not read its reply is cut off.
//!
//! A client that has stopped sending, as `nc` does, still gets its reply, while one that has gone
//! has its work cancelled. To a reader the two look alike: only a write tells them apart. So while
//! such a client waits, the first bytes of its reply, which are always the same, go out early, one
//! at a time.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

/// A client must read this much within each write timeout, so that a trickle cannot keep a reply
/// alive.
const LEAST_PROGRESS: usize = 256 * 1024;
const START_OF_EVERY_REPLY: &[u8] = b"HTTP/1.";
/// It doubles from each early byte to the next.
const FIRST_PROBE_DELAY: Duration = Duration::from_millis(20);

/// How far the connection's current request has got.
#[derive(Clone, Default)]
pub struct Progress(Arc<AtomicU8>);

impl Progress {
    const IDLE: u8 = 0;
    const WORKING: u8 = 1;
    const REPLYING: u8 = 2;

    /// Marks the time that `work` takes to make a reply.
    pub fn track<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        self.set(Self::WORKING);
        async move {
            let reply = work.await;
            self.set(Self::REPLYING);
            reply
        }
    }

    fn get(&self) -> u8 {
        self.0.load(Ordering::Relaxed)
    }

    fn set(&self, stage: u8) {
        self.0.store(stage, Ordering::Relaxed);
    }
}

pub struct Connection<S> {
    stream: S,
    progress: Progress,
    write_timeout: Duration,
    /// Runs from the first write that had to wait.
    write_timer: Option<Pin<Box<Sleep>>>,
    written_since_timer: usize,
    has_stopped_sending: bool,
    probe_timer: Option<Pin<Box<Sleep>>>,
    /// How many bytes of the next reply have been sent already.
    sent_early: usize,
}

impl<S: AsyncWrite + Unpin> Connection<S> {
    pub fn new(stream: S, write_timeout: Duration) -> Self {
        Self {
            stream,
            progress: Progress::default(),
            write_timeout,
            write_timer: None,
            written_since_timer: 0,
            has_stopped_sending: false,
            probe_timer: None,
            sent_early: 0,
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Pending for as long as the client may still be there.
    fn poll_client_gone(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(&byte) = START_OF_EVERY_REPLY.get(self.sent_early) {
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            let delay = FIRST_PROBE_DELAY * (1 << self.sent_early);
            ready!(
                self.probe_timer
                    .get_or_insert_with(|| Box::pin(sleep(delay)))
                    .as_mut()
                    .poll(context)
            );
            self.sent_early += ready!(Pin::new(&mut self.stream).poll_write(context, &[byte]))?;
            self.probe_timer = None;
        }
        Poll::Pending
    }

    fn within_timeout<T>(
        &mut self,
        context: &mut Context<'_>,
        write: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if write.is_ready() {
            return write;
        }
        if self.write_timer.is_none() || self.written_since_timer >= LEAST_PROGRESS {
            self.write_timer = Some(Box::pin(sleep(self.write_timeout)));
            self.written_since_timer = 0;
        }
        if let Some(timer) = &mut self.write_timer {
            ready!(timer.as_mut().poll(context));
        }
        Poll::Ready(Err(io::Error::new(
            ErrorKind::TimedOut,
            "the client does not read its reply",
        )))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Connection<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.has_stopped_sending {
            let before = buffer.filled().len();
            match ready!(Pin::new(&mut self.stream).poll_read(context, buffer)) {
                Ok(()) if buffer.filled().len() > before => return Poll::Ready(Ok(())),
                // TLS reports an end without its closing message as an error.
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    return Poll::Ready(Err(error));
                }
                _ => self.has_stopped_sending = true,
            }
        }
        // hyper drops a request when it sees the end, so that is kept from it until the reply is
        // out.
        match self.progress.get() {
            Progress::WORKING => self.poll_client_gone(context),
            Progress::REPLYING => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Connection<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.sent_early > 0 {
            return Poll::Ready(Ok(std::mem::take(&mut self.sent_early)));
        }
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        let written = ready!(self.within_timeout(context, write))?;
        self.written_since_timer = self.written_since_timer.saturating_add(written);
        Poll::Ready(Ok(written))
    }

    /// Otherwise hyper would copy each reply into a buffer that no budget counts.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = Pin::new(&mut self.stream).poll_flush(context);
        ready!(self.within_timeout(context, flush))?;
        self.write_timer = None;
        if self.progress.get() == Progress::REPLYING {
            self.progress.set(Progress::IDLE);
            if self.has_stopped_sending {
                context.waker().wake_by_ref();
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shutdown = Pin::new(&mut self.stream).poll_shutdown(context);
        self.within_timeout(context, shutdown)
    }
}
