//! Heavy requests run off the async workers, a few at a time, so that light ones are answered under
//! any load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Problem;
use super::budget::Budget;
use crate::model::Deadline;

/// A reply up to this size is not worth counting, and is quick to copy.
pub const LARGEST_SMALL_REPLY: usize = 64 * 1024;
/// For the larger replies of one lane that their clients have yet to read.
const UNREAD_REPLIES_MB: u64 = 48;
const MOST_WAITING: usize = 256;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Lane {
    running: Arc<Semaphore>,
    waiting: Semaphore,
    unread_replies: Budget,
    time_allowed: Duration,
    longest_wait: Duration,
}

impl Lane {
    pub fn new(width: usize, time_allowed: Duration) -> Self {
        Self {
            running: Arc::new(Semaphore::new(width)),
            waiting: Semaphore::new(MOST_WAITING),
            unread_replies: Budget::of_megabytes(UNREAD_REPLIES_MB),
            time_allowed,
            longest_wait: LONGEST_WAIT,
        }
    }

    pub fn waiting_up_to(self, longest_wait: Duration) -> Self {
        Self {
            longest_wait,
            ..self
        }
    }

    /// Runs `work` in its turn. Its deadline passes when its time is up, or when the client has
    /// gone.
    pub async fn reply(
        &self,
        work: impl FnOnce(Deadline<'_>) -> Result<Response, Problem> + Send + 'static,
    ) -> Result<Response, Problem> {
        let turn = self.wait_for_turn().await?;
        let request = Arc::new(());
        let client = Arc::downgrade(&request);
        let time_allowed = self.time_allowed;
        // The turn goes with the work and not with the request, which a client can abandon.
        let task = tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let has_passed = || started.elapsed() > time_allowed || client.strong_count() == 0;
            (work(Deadline(&has_passed)), turn)
        });
        let (response, _turn) = task.await.map_err(|_| Problem::bug())?;
        self.count_until_read(response?).await
    }

    async fn wait_for_turn(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let busy = || {
            Problem::unavailable(
                "too many heavy requests at once (`limits.heavy_requests`); try again shortly",
            )
        };
        let _place_in_queue = self.waiting.try_acquire().map_err(|_| busy())?;
        let turn =
            tokio::time::timeout(self.longest_wait, self.running.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(busy)
    }

    async fn count_until_read(&self, response: Response) -> Result<Response, Problem> {
        let size = response.body().size_hint().lower();
        if size <= LARGEST_SMALL_REPLY as u64 {
            return Ok(response);
        }
        let share = self
            .unread_replies
            .reserve(size, LONGEST_WAIT)
            .await
            .ok_or_else(|| {
                Problem::unavailable(format!(
                    "clients have yet to read {UNREAD_REPLIES_MB} MB of replies; try again shortly"
                ))
            })?;
        let (head, body) = response.into_parts();
        let bytes = axum::body::to_bytes(body, usize::MAX)
            .await
            .map_err(|_| Problem::bug())?;
        Ok(Response::from_parts(
            head,
            Body::from(share.attach_to(bytes)),
        ))
    }
}
