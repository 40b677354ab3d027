//! Holds that end with the process.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use super::{Store, Stored};

#[derive(Default)]
pub struct Memory(Mutex<Stored>);

impl Store for Memory {
    fn name(&self) -> String {
        "memory".into()
    }

    fn read(&self) -> BoxFuture<'_, anyhow::Result<Stored>> {
        Box::pin(async { Ok(self.0.lock().await.clone()) })
    }

    fn swap<'a>(
        &'a self,
        expected: &'a Stored,
        bytes: Bytes,
    ) -> BoxFuture<'a, anyhow::Result<bool>> {
        Box::pin(async move {
            let mut stored = self.0.lock().await;
            let is_unchanged = *stored == *expected;
            if is_unchanged {
                stored.bytes = bytes;
            }
            Ok(is_unchanged)
        })
    }

    /// Nobody else can write it.
    fn changed<'a>(&'a self, _: &'a Stored) -> BoxFuture<'a, ()> {
        Box::pin(std::future::pending())
    }
}
