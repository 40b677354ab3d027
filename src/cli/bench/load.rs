//! Sends a profile's requests.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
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
    /// What rates are taken over. At a fixed rate, the last request's share lasts until the next would be due.
    pub covered: Duration,
    /// Requests that were due, and never got a connection.
    pub unsent: u64,
    pub interrupted: bool,
}

/// What the connections share.
struct LoadTest {
    server: Remote,
    calls: Vec<Call>,
    /// For each call, its weight and those before it.
    weights_so_far: Vec<u64>,
    turns: Turns,
    cut_off: Option<Instant>,
    outcomes: Mutex<Vec<Outcomes>>,
    sent: AtomicU64,
}

pub async fn run(profile: &Profile, server: &Remote, stop: impl Future) -> anyhow::Result<Run> {
    let add_weight = |sum: &mut u64, weight: u32| {
        *sum += u64::from(weight);
        Some(*sum)
    };
    let (outcomes, started) = (
        vec![Outcomes::new()?; profile.requests.len()],
        Instant::now(),
    );
    let load = Arc::new(LoadTest {
        server: server.clone(),
        calls: profile
            .requests
            .iter()
            .map(|request| request.call())
            .collect(),
        weights_so_far: profile
            .requests
            .iter()
            .map(|request| request.weight)
            .scan(0, add_weight)
            .collect(),
        turns: Turns::new(profile, started),
        cut_off: profile
            .duration
            .map(|duration| started + duration + duration.max(SHORTEST_GRACE)),
        outcomes: outcomes.into(),
        sent: AtomicU64::new(0),
    });
    let connections: JoinSet<_> = (0..profile.connections)
        .map(|seed| load.clone().keep_sending(seed))
        .collect();
    let interrupted = tokio::select! {
        _ = connections.join_all() => false,
        _ = stop => true,
        failed = show_progress(profile, started, &load.sent) => return failed,
    };

    let (took, sent) = (started.elapsed(), load.sent.load(Ordering::Relaxed));
    let (mut covered, mut unsent) = (took, 0);
    if let Some(rate) = profile.rate {
        covered = took.max(Duration::from_secs_f64(sent as f64 / rate));
        unsent = profile
            .most_requests()
            .min((took.as_secs_f64() * rate) as u64)
            .saturating_sub(sent);
    }
    let outcomes = load
        .outcomes
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    Ok(Run {
        outcomes,
        took,
        covered,
        unsent,
        interrupted,
    })
}

impl LoadTest {
    async fn keep_sending(self: Arc<Self>, seed: u32) {
        let mut random = fastrand::Rng::with_seed(seed.into());
        let time_left = || {
            self.cut_off.map_or(Duration::MAX, |end| {
                end.saturating_duration_since(Instant::now())
            })
        };
        while let Some(due) = self.turns.next().await.filter(|_| !time_left().is_zero()) {
            let drawn = random.u64(..self.weights_so_far.last().copied().unwrap_or(1));
            let chosen = self
                .weights_so_far
                .partition_point(|&weight| weight <= drawn);
            self.sent.fetch_add(1, Ordering::Relaxed);
            let outcome = match tokio::time::timeout(
                time_left(),
                self.server.send(&self.calls[chosen]),
            )
            .await
            {
                Ok(Ok(reply)) if reply.status.is_success() => Ok(due.elapsed()),
                Ok(Ok(reply)) => Err(reply.status.as_str().to_owned()),
                Ok(Err(error)) => Err(error.root_cause().to_string()),
                Err(_) => Err("unanswered at the end".into()),
            };
            self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)[chosen].record(outcome);
        }
    }
}

/// Goes on until it is dropped.
async fn show_progress<T>(
    profile: &Profile,
    started: Instant,
    sent: &AtomicU64,
) -> anyhow::Result<T> {
    let bar = ProgressBar::new(100).with_finish(indicatif::ProgressFinish::AndClear);
    let bar = bar.with_style(ProgressStyle::with_template(
        "{elapsed} {wide_bar} {msg} requests",
    )?);
    let mut tenths_shown = 0;
    loop {
        tokio::time::sleep(if bar.is_hidden() {
            LINE_INTERVAL
        } else {
            LINE_INTERVAL / 5
        })
        .await;
        let sent = sent.load(Ordering::Relaxed);
        let by_count = profile
            .total
            .map_or(0.0, |total| sent as f64 / f64::from(total));
        let by_time = profile
            .duration
            .map_or(0.0, |duration| started.elapsed().div_duration_f64(duration));
        let percent = (by_count.max(by_time).min(1.0) * 100.0) as u64;
        bar.set_position(percent);
        bar.set_message(sent.to_string());
        if bar.is_hidden() && std::mem::replace(&mut tenths_shown, percent / 10) < percent / 10 {
            note(&format!("{percent}%, {sent} requests"));
        }
    }
}

/// Hands out the times from which latencies count.
enum Turns {
    FlatOut {
        left: AtomicU64,
        until: Option<Instant>,
    },
    /// When each request was due, however long it then waits for a connection. So a stall shows in full.
    Paced(tokio::sync::Mutex<mpsc::Receiver<Instant>>),
}

impl Turns {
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
        std::thread::spawn(move || {
            (0..total).try_for_each(|number| {
                let due = started + Duration::from_secs_f64(number as f64 / rate);
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                sender.blocking_send(due)
            })
        });
        Self::Paced(receiver.into())
    }

    async fn next(&self) -> Option<Instant> {
        match self {
            Self::Paced(due) => due.lock().await.recv().await,
            Self::FlatOut { left, until } => {
                left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                    left.checked_sub(1)
                })
                .ok()?;
                Some(Instant::now()).filter(|now| until.is_none_or(|until| *now < until))
            }
        }
    }
}
