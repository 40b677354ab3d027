//! Sends a profile's requests.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::figures::Outcomes;
use super::profile::Profile;
use crate::cli::backend::{Call, Remote};
use crate::cli::note;

/// After a `duration`, late requests get as long again, or this if it is longer.
const SHORTEST_GRACE: Duration = Duration::from_secs(2);
/// Between lines of progress, where there is no terminal for a bar.
const LINE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Run {
    /// For each of the profile's requests.
    pub outcomes: Vec<Outcomes>,
    pub took: Duration,
    /// The time that rates are computed over. At a fixed rate, it lasts at least until the next
    /// request would be due.
    pub covered: Duration,
    /// Requests that were due, and never got a connection.
    pub unsent: u64,
    pub interrupted: bool,
}

/// What the connections share.
struct LoadTest {
    server: Remote,
    started: Instant,
    calls: Vec<Call>,
    /// For each call, the sum of its weight and those before it.
    cumulative_weights: Vec<u64>,
    schedule: Schedule,
    /// When requests that are still unanswered are given up.
    cut_off: Option<Instant>,
    outcomes: Mutex<Vec<Outcomes>>,
    sent: AtomicU64,
}

pub async fn run(profile: &Profile, server: &Remote, stop: impl Future) -> anyhow::Result<Run> {
    let load = Arc::new(LoadTest::start(profile, server)?);
    let mut connections = JoinSet::new();
    for seed in 0..profile.connections {
        connections.spawn(load.clone().keep_sending(seed));
    }
    let interrupted = tokio::select! {
        _ = connections.join_all() => false,
        _ = stop => true,
        failed = show_progress(profile, load.started, &load.sent) => return failed,
    };

    let took = load.started.elapsed();
    let sent = load.sent.load(Ordering::Relaxed);
    let mut covered = took;
    let mut unsent = 0;
    if let Some(rate) = profile.rate {
        covered = took.max(Duration::from_secs_f64(sent as f64 / rate));
        let due_by_now = (took.as_secs_f64() * rate) as u64;
        unsent = due_by_now.min(profile.most_requests()).saturating_sub(sent);
    }
    let outcomes = load.outcomes().clone();
    Ok(Run {
        outcomes,
        took,
        covered,
        unsent,
        interrupted,
    })
}

impl LoadTest {
    /// Starts the clock and the schedule.
    fn start(profile: &Profile, server: &Remote) -> anyhow::Result<Self> {
        let outcomes = vec![Outcomes::new()?; profile.requests.len()];
        let started = Instant::now();
        let mut calls = Vec::new();
        let mut cumulative_weights = Vec::new();
        let mut total_weight = 0;
        for request in &profile.requests {
            calls.push(request.call());
            total_weight += u64::from(request.weight);
            cumulative_weights.push(total_weight);
        }
        let cut_off = profile
            .duration
            .map(|duration| started + duration + duration.max(SHORTEST_GRACE));
        Ok(Self {
            server: server.clone(),
            started,
            calls,
            cumulative_weights,
            schedule: Schedule::new(profile, started),
            cut_off,
            outcomes: Mutex::new(outcomes),
            sent: AtomicU64::new(0),
        })
    }

    async fn keep_sending(self: Arc<Self>, seed: u32) {
        let mut random = fastrand::Rng::with_seed(seed.into());
        while let Some(due) = self.schedule.next().await {
            if self.time_left().is_zero() {
                break;
            }
            let chosen = self.choose_call(&mut random);
            self.sent.fetch_add(1, Ordering::Relaxed);
            let outcome = self.send(&self.calls[chosen], due).await;
            self.outcomes()[chosen].record(outcome);
        }
    }

    /// Draws the index of a call by weight. Weights of 3 and 1 add up to `[3, 4]`, so draws of 0 to
    /// 2 give the first, and 3 the second.
    fn choose_call(&self, random: &mut fastrand::Rng) -> usize {
        let total_weight = self.cumulative_weights.last().copied().unwrap_or(1);
        let drawn = random.u64(..total_weight);
        self.cumulative_weights.partition_point(|&sum| sum <= drawn)
    }

    /// Returns the latency since the call was `due`, or the kind of error.
    async fn send(&self, call: &Call, due: Instant) -> Result<Duration, String> {
        let sending = self.server.send(call);
        let Ok(reply) = tokio::time::timeout(self.time_left(), sending).await else {
            return Err("unanswered at the end".into());
        };
        match reply {
            Ok(reply) if reply.status.is_success() => Ok(due.elapsed()),
            Ok(reply) => Err(reply.status.as_str().to_owned()),
            Err(error) => Err(error.root_cause().to_string()),
        }
    }

    fn time_left(&self) -> Duration {
        match self.cut_off {
            Some(end) => end.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        }
    }

    fn outcomes(&self) -> MutexGuard<'_, Vec<Outcomes>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Goes on until it is dropped.
async fn show_progress<T>(
    profile: &Profile,
    started: Instant,
    sent: &AtomicU64,
) -> anyhow::Result<T> {
    let style = ProgressStyle::with_template("{elapsed} {wide_bar} {msg} requests")?;
    let bar = ProgressBar::new(100)
        .with_finish(indicatif::ProgressFinish::AndClear)
        .with_style(style);
    let interval = if bar.is_hidden() {
        LINE_INTERVAL
    } else {
        LINE_INTERVAL / 5
    };
    let mut tenths_shown = 0;
    loop {
        tokio::time::sleep(interval).await;
        let sent = sent.load(Ordering::Relaxed);
        let percent = percent_done(profile, sent, started.elapsed());
        bar.set_position(percent);
        bar.set_message(sent.to_string());

        let tenths = percent / 10;
        if bar.is_hidden() && tenths > tenths_shown {
            note(&format!("{percent}%, {sent} requests"));
            tenths_shown = tenths;
        }
    }
}

/// A run ends at its `total` or after its `duration`, so the one that is further along counts.
fn percent_done(profile: &Profile, sent: u64, elapsed: Duration) -> u64 {
    let by_count = profile
        .total
        .map_or(0.0, |total| sent as f64 / f64::from(total));
    let by_time = profile
        .duration
        .map_or(0.0, |duration| elapsed.div_duration_f64(duration));
    let fraction = by_count.max(by_time).min(1.0);
    (fraction * 100.0) as u64
}

/// Says when each request is due. Its latency counts from then.
enum Schedule {
    /// A request is due as soon as a connection is free.
    FlatOut {
        left: AtomicU64,
        until: Option<Instant>,
    },
    /// Requests are due at a fixed rate, however long they then wait for a connection. So a stall
    /// of the server shows in full.
    Paced(tokio::sync::Mutex<mpsc::Receiver<Instant>>),
}

impl Schedule {
    fn new(profile: &Profile, started: Instant) -> Self {
        let total = profile.most_requests();
        let Some(rate) = profile.rate else {
            return Self::FlatOut {
                left: total.into(),
                until: profile.duration.map(|duration| started + duration),
            };
        };
        let (sender, receiver) = mpsc::channel(1024);
        // A thread, since the async timer is only good to a millisecond.
        std::thread::spawn(move || send_due_times(&sender, started, rate, total));
        Self::Paced(receiver.into())
    }

    /// Waits until a request is due, and returns when it was. `None` ends the run.
    async fn next(&self) -> Option<Instant> {
        match self {
            Self::Paced(due_times) => due_times.lock().await.recv().await,
            Self::FlatOut { left, until } => {
                let take_one = |left: u64| left.checked_sub(1);
                let taken = left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one);
                let now = Instant::now();
                let is_over = until.is_some_and(|until| now >= until);
                if taken.is_err() || is_over {
                    return None;
                }
                Some(now)
            }
        }
    }
}

/// Sends each of `total` times when it comes, or until nobody is listening.
fn send_due_times(sender: &mpsc::Sender<Instant>, started: Instant, rate: f64, total: u64) {
    for number in 0..total {
        let due = started + Duration::from_secs_f64(number as f64 / rate);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        if sender.blocking_send(due).is_err() {
            return;
        }
    }
}
