//! Sends a profile's requests, and keeps their latencies.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::sync::mpsc;

use super::profile::Profile;
use crate::cli::backend::Remote;

#[derive(Clone)]
pub struct Tally {
    micros: Histogram<u64>,
    errors: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct Figures {
    pub requests: u64,
    pub per_second: f64,
    pub errors: u64,
    /// By HTTP status, or by what the connection met.
    errors_by_kind: BTreeMap<String, u64>,
    pub latency_ms: BTreeMap<&'static str, f64>,
}

impl Tally {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { micros: Histogram::new(3)?, errors: BTreeMap::new() })
    }

    pub fn add(&mut self, other: &Self) -> anyhow::Result<()> {
        other.errors.iter().for_each(|(kind, count)| *self.errors.entry(kind.clone()).or_default() += count);
        Ok(self.micros.add(&other.micros)?)
    }

    pub fn figures(&self, took: Duration) -> Figures {
        let quantiles = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];
        Figures {
            requests: self.micros.len(),
            per_second: (self.micros.len() as f64 / took.as_secs_f64() * 10.0).round() / 10.0,
            errors: self.errors.values().sum(),
            errors_by_kind: self.errors.clone(),
            latency_ms: quantiles
                .map(|(name, quantile)| (name, self.micros.value_at_quantile(quantile) as f64 / 1000.0))
                .into(),
        }
    }
}

/// Returns a tally for each of the profile's requests, and how long it all took.
pub async fn run(profile: &Profile, server: &Remote) -> anyhow::Result<(Vec<Tally>, Duration)> {
    let tallies = Arc::new(Mutex::new(vec![Tally::new()?; profile.requests.len()]));
    let calls: Arc<Vec<_>> =
        Arc::new(profile.requests.iter().map(|request| (u64::from(request.weight), request.call())).collect());
    let (started, done) = (Instant::now(), Arc::new(AtomicU64::new(0)));
    let turns = Arc::new(Turns::new(profile, started));

    let mut connections = tokio::task::JoinSet::new();
    for seed in 0..profile.connections {
        let (server, calls, turns, tallies, done) =
            (server.clone(), calls.clone(), turns.clone(), tallies.clone(), done.clone());
        connections.spawn(async move {
            let (mut random, weights) =
                (fastrand::Rng::with_seed(seed.into()), calls.iter().map(|(weight, _)| weight).sum::<u64>());
            while let Some(due) = turns.next().await {
                let mut drawn = random.u64(..weights);
                let chosen = calls
                    .iter()
                    .position(|(weight, _)| drawn.checked_sub(*weight).map(|rest| drawn = rest).is_none())
                    .unwrap_or(0);
                let error = match server.send(&calls[chosen].1).await {
                    Ok(reply) => (!reply.status.is_success()).then(|| reply.status.as_str().to_owned()),
                    Err(error) => Some(error.root_cause().to_string()),
                };
                let micros = due.elapsed().as_micros() as u64;
                let tally = &mut tallies.lock().unwrap_or_else(PoisonError::into_inner)[chosen];
                // It grows as needed, so only a latency of ages could fail.
                let _ = tally.micros.record(micros);
                error.into_iter().for_each(|kind| *tally.errors.entry(kind).or_default() += 1);
                done.fetch_add(1, Ordering::Relaxed);
            }
        });
    }

    let progress =
        ProgressBar::new(1000).with_style(ProgressStyle::with_template("{elapsed} {wide_bar} {msg} requests")?);
    let mut finished = std::pin::pin!(connections.join_all());
    while tokio::time::timeout(Duration::from_millis(200), &mut finished).await.is_err() {
        let done = done.load(Ordering::Relaxed);
        let by_count = profile.total.map_or(0.0, |total| done as f64 / f64::from(total));
        let by_time = profile.duration.map_or(0.0, |duration| started.elapsed().div_duration_f64(duration));
        progress.set_position((by_count.max(by_time) * 1000.0) as u64);
        progress.set_message(done.to_string());
    }
    progress.finish_and_clear();
    let tallies = tallies.lock().unwrap_or_else(PoisonError::into_inner).clone();
    Ok((tallies, started.elapsed()))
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
        let (total, until) =
            (profile.total.map_or(u64::MAX, u64::from), profile.duration.map(|duration| started + duration));
        let Some(rate) = profile.rate else { return Self::FlatOut { left: total.into(), until } };
        let (sender, receiver) = mpsc::channel(1024);
        // A thread, since the async timer is only good to a millisecond.
        std::thread::spawn(move || {
            let times = (0..total).map(|number| started + Duration::from_secs_f64(number as f64 / rate));
            for due in times.take_while(|&due| until.is_none_or(|until| due < until)) {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                // A rate that the server cannot reach would otherwise run on for ever.
                let is_overdue = until.is_some_and(|until| Instant::now() > until + (until - started));
                if is_overdue || sender.blocking_send(due).is_err() {
                    break;
                }
            }
        });
        Self::Paced(receiver.into())
    }

    async fn next(&self) -> Option<Instant> {
        match self {
            Self::Paced(due) => due.lock().await.recv().await,
            Self::FlatOut { left, until } => {
                left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).ok()?;
                Some(Instant::now()).filter(|now| until.is_none_or(|until| *now < until))
            }
        }
    }
}
