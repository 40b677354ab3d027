//! The budget for reading a source before it is due.

use std::time::Duration;

use tokio::time::Instant;

/// In each interval. Those that are not used are saved up, to the same number.
const MOST_EARLY_READS: u32 = 6;
/// A read is followed by so many times its own length without an early one.
const REST: u32 = 50;

pub struct EarlyReads {
    interval: Duration,
    /// When the budget will be whole again.
    whole_at: Instant,
}

impl EarlyReads {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self {
            interval,
            whole_at: now,
        }
    }

    /// When the next early read may start, after a read that lasted from `started` to `ended`.
    pub fn next_allowed(&self, started: Instant, ended: Instant) -> Instant {
        let lacking = self.whole_at.saturating_duration_since(ended);
        let until_one_is_left =
            (lacking + self.interval / MOST_EARLY_READS).saturating_sub(self.interval);
        ended + until_one_is_left.max((ended - started) * REST)
    }

    pub fn spend(&mut self, now: Instant) {
        self.whole_at = self.whole_at.max(now) + self.interval / MOST_EARLY_READS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which a source is read early, if it is always called for.
    fn early_reads(each_takes: Duration) -> Vec<u64> {
        let start = Instant::now();
        let mut budget = EarlyReads::new(Duration::from_secs(30), start);
        let mut now = start;
        let next = || {
            now = budget.next_allowed(now, now + each_takes);
            budget.spend(now);
            (now - start).as_secs()
        };
        std::iter::repeat_with(next).take(9).collect()
    }

    #[test]
    fn six_may_come_at_once_and_then_six_in_each_interval() {
        assert_eq!(early_reads(Duration::ZERO), [0, 0, 0, 0, 0, 0, 5, 10, 15]);
    }

    #[test]
    fn a_slow_source_rests_for_fifty_times_as_long() {
        assert_eq!(early_reads(Duration::from_secs(1))[..3], [51, 102, 153]);
    }
}
