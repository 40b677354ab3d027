//! Points in time.

use std::time::{Duration, Instant, SystemTime};

/// A point in time on both clocks. Dates come from the wall clock, and ages never do: it can be set
/// back.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall: SystemTime,
    pub monotonic: Instant,
}

impl Moment {
    pub fn now() -> Self {
        Self {
            wall: SystemTime::now(),
            monotonic: Instant::now(),
        }
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.monotonic.saturating_duration_since(earlier.monotonic)
    }

    pub fn is_before(self, other: Self) -> bool {
        self.monotonic < other.monotonic
    }
}
