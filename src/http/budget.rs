//! A limit on the bytes that many requests hold between them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Budget {
    kilobytes: Arc<Semaphore>,
    largest_share: u32,
}

/// A part of a budget, which goes back when it is dropped.
pub struct Share {
    _kilobytes: OwnedSemaphorePermit,
}

impl Budget {
    pub fn of_megabytes(megabytes: u64) -> Self {
        let kilobytes = megabytes as usize * 1024;
        // One large holder neither waits for ever nor shuts out all others.
        Self {
            kilobytes: Arc::new(Semaphore::new(kilobytes)),
            largest_share: kilobytes as u32 / 2,
        }
    }

    /// `None` if there is no room within `patience`.
    pub async fn reserve(&self, bytes: u64, patience: Duration) -> Option<Share> {
        let wanted = bytes.div_ceil(1024).min(self.largest_share.into()) as u32;
        let granted =
            tokio::time::timeout(patience, self.kilobytes.clone().acquire_many_owned(wanted)).await;
        Some(Share {
            _kilobytes: granted.ok()?.ok()?,
        })
    }
}

impl Share {
    /// The same bytes, which keep this share for as long as any copy of them lives.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Counted {
            bytes,
            _share: self,
        })
    }
}

struct Counted {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
