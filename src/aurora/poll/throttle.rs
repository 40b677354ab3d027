//! Lets decoding give way to requests.
//!
//! A thread that decodes without a break keeps a core to itself, and requests queue on the others. Yielding does not
//! help, since none of them waits on that core; sleeping does, since the kernel then moves them to it. A lower priority
//! would too, but under full load it would starve polling, and a thread may not raise its own again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const SHORTEST_WORK: Duration = Duration::from_micros(150);
const REST: Duration = Duration::from_millis(2);
/// After this a download no longer rests, so that load cannot make a snapshot much older.
const LONGEST_PATIENCE: Duration = Duration::from_millis(500);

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

/// The rests of one download, or of the indexing after it: at most one for each request, so an idle service decodes at
/// full speed.
pub(super) struct Throttle {
    traffic: Traffic,
    requests_seen: u64,
    works_until: Instant,
    patient_until: Instant,
}

impl Throttle {
    pub fn new(traffic: Traffic, timeout: Duration, now: Instant) -> Self {
        let patient_until = now + LONGEST_PATIENCE.min(timeout / 4);
        Self {
            requests_seen: traffic.requests(),
            traffic,
            works_until: now,
            patient_until,
        }
    }

    pub fn give_way(&mut self) {
        if self.owes_rest(Instant::now()) {
            std::thread::sleep(REST);
            self.works_until = Instant::now() + SHORTEST_WORK;
        }
    }

    fn owes_rest(&mut self, now: Instant) -> bool {
        let requests = self.traffic.requests();
        (self.works_until..self.patient_until).contains(&now)
            && std::mem::replace(&mut self.requests_seen, requests) != requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_rests_only_for_new_requests() {
        let (traffic, now) = (Traffic::default(), Instant::now());
        traffic.count_request();
        let mut throttle = Throttle::new(traffic.clone(), Duration::from_secs(10), now);
        assert!(!throttle.owes_rest(now));
        traffic.count_request();
        traffic.count_request();
        assert_eq!(
            [throttle.owes_rest(now), throttle.owes_rest(now)],
            [true, false]
        );
    }

    #[test]
    fn rests_end_after_half_a_second_or_a_quarter_of_the_timeout() {
        for (timeout, after, rests) in [
            (10_000, 499, true),
            (10_000, 500, false),
            (200, 49, true),
            (200, 50, false),
        ] {
            let (traffic, now) = (Traffic::default(), Instant::now());
            let mut throttle = Throttle::new(traffic.clone(), Duration::from_millis(timeout), now);
            traffic.count_request();
            assert_eq!(
                throttle.owes_rest(now + Duration::from_millis(after)),
                rests,
                "{after} of {timeout} ms"
            );
        }
    }
}
