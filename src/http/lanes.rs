//! Heavy requests run off the async workers, a few at a time, so that light ones are answered under any load.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Problem;

const MOST_WAITING: usize = 256;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Lane {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl Lane {
    pub fn new(width: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(width)), waiting: Semaphore::new(MOST_WAITING) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let busy =
            || Problem::unavailable("too many heavy requests at once (`limits.heavy_requests`); try again shortly");
        let queued = self.waiting.try_acquire().map_err(|_| busy())?;
        let turn = tokio::time::timeout(LONGEST_WAIT, self.running.clone().acquire_owned()).await;
        let turn = turn.ok().and_then(Result::ok).ok_or_else(busy)?;
        drop(queued);
        // The turn ends with the work, not with the request, which a client can abandon.
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
        done.unwrap_or_else(|_| Err(Problem::bug()))
    }
}
