//! Lets decoding give way to requests.
//!
//! A thread that decodes without a break keeps a core to itself, and requests queue on the others.
//! Yielding does not help, since none of them waits on that core; sleeping does, since the kernel
//! then moves them to it. A lower priority would too, but under full load it would starve polling,
//! and a thread may not raise its own again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Decoding goes on for at least this long between two pauses.
const SHORTEST_WORK: Duration = Duration::from_micros(150);
const PAUSE: Duration = Duration::from_millis(2);
/// After this a download no longer pauses, so that load cannot make a snapshot much older.
const LONGEST_THROTTLING: Duration = Duration::from_millis(500);

/// Counts the requests that the service gets. Clones share the count.
#[derive(Clone, Default)]
pub struct Traffic(Arc<AtomicU64>);

impl Traffic {
    pub fn count_request(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn requests(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Pauses one download, or the indexing after it, at most once for each request. So an idle service
/// decodes at full speed.
pub(super) struct Throttle {
    traffic: Traffic,
    requests_seen: u64,
    no_pause_before: Instant,
    no_pause_after: Instant,
}

impl Throttle {
    pub fn new(traffic: Traffic, timeout: Duration, now: Instant) -> Self {
        Self {
            requests_seen: traffic.requests(),
            traffic,
            no_pause_before: now,
            no_pause_after: now + LONGEST_THROTTLING.min(timeout / 4),
        }
    }

    pub fn give_way(&mut self) {
        if self.should_pause(Instant::now()) {
            std::thread::sleep(PAUSE);
            self.no_pause_before = Instant::now() + SHORTEST_WORK;
        }
    }

    fn should_pause(&mut self, now: Instant) -> bool {
        if now < self.no_pause_before || now >= self.no_pause_after {
            return false;
        }
        let requests = self.traffic.requests();
        let has_new_requests = requests != self.requests_seen;
        self.requests_seen = requests;
        has_new_requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_pauses_only_for_new_requests() {
        let traffic = Traffic::default();
        let now = Instant::now();
        traffic.count_request();
        let mut throttle = Throttle::new(traffic.clone(), Duration::from_secs(10), now);
        assert!(!throttle.should_pause(now));
        traffic.count_request();
        traffic.count_request();
        assert_eq!(
            [throttle.should_pause(now), throttle.should_pause(now)],
            [true, false]
        );
    }

    #[test]
    fn pauses_end_after_half_a_second_or_a_quarter_of_the_timeout() {
        for (timeout, after, pauses) in [
            (10_000, 499, true),
            (10_000, 500, false),
            (200, 49, true),
            (200, 50, false),
        ] {
            let traffic = Traffic::default();
            let now = Instant::now();
            let mut throttle = Throttle::new(traffic.clone(), Duration::from_millis(timeout), now);
            traffic.count_request();
            assert_eq!(
                throttle.should_pause(now + Duration::from_millis(after)),
                pauses,
                "{after} of {timeout} ms"
            );
        }
    }
}
