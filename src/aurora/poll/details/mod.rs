//! Reads the slowly changing sources, each in a loop of its own, so that none holds up the offers
//! or another.

mod early;
mod instances;
mod quotas;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::early::EarlyReads;
use super::client::Endpoint;
use super::{Client, Observer};
use crate::aurora::snapshot::{Details, Reading, Source, Tasks};
use crate::aurora::wire::{self, Body, Decode};
use crate::config::Schedule;
use crate::model::Moment;
use crate::model::storage::EmptyLike;

/// A round of instance ids is followed by so many times its own length without another.
const REST_AFTER_INSTANCES: u32 = 4;
const TASKS_WORTH_WAITING_FOR: usize = 250_000;
const LONGEST_WAIT_FOR_MEMORY: Duration = Duration::from_secs(5);

/// Why a source was not read.
struct Failure {
    message: String,
    /// It is optional, and a proxy keeps it from us.
    is_hidden: bool,
}

pub struct DetailReader<'a> {
    client: &'a Client,
    schedule: &'a Schedule,
    observer: &'a dyn Observer,
    details: watch::Sender<Details>,
    reachable: watch::Sender<bool>,
    /// For each source, the call to read it early.
    calls: BTreeMap<Source, Notify>,
}

impl<'a> DetailReader<'a> {
    pub fn new(client: &'a Client, schedule: &'a Schedule, observer: &'a dyn Observer) -> Self {
        let details = Details {
            stale_after: Some(schedule.detail_max_age),
            ..Details::default()
        };
        Self {
            client,
            schedule,
            observer,
            details: watch::Sender::new(details),
            reachable: watch::Sender::new(false),
            calls: Source::DETAILS
                .iter()
                .map(|&source| (source, Notify::new()))
                .collect(),
        }
    }

    pub fn current(&self) -> Details {
        self.details.borrow().clone()
    }

    /// Details wait while offers fail: there is no leader to ask, or one that needs no more load.
    pub fn set_reachable(&self, reachable: bool) {
        self.reachable.send_replace(reachable);
    }

    /// Has a source read before it is due, as far as the [budget](early) allows.
    pub fn hurry(&self, source: Source) {
        if let Some(call) = self.calls.get(&source) {
            call.notify_one();
        }
    }

    /// Waits until each source has been tried. Quota takes a request for each role, and gets one
    /// `timeout` for all.
    pub async fn first_round(&self) {
        let mut details = self.details.subscribe();
        let has_tried_all = |details: &Details| {
            Source::DETAILS
                .iter()
                .all(|&source| details.has_tried(source))
        };
        let all_tried = timeout(self.client.timeout(), details.wait_for(has_tried_all));
        if all_tried.await.is_ok() {
            return;
        }

        // Stop waiting for quota, and go on waiting for the others.
        self.details.send_modify(|details| {
            let read_at = details.quotas.as_ref().map(|_| Moment::now());
            let error = Some("getQuota has not answered for every role yet".to_owned());
            details
                .readings
                .entry(Source::Quotas)
                .or_insert(Reading { read_at, error });
        });
        let _ = details.wait_for(has_tried_all).await;
    }

    async fn until_reachable(&self) {
        let mut reachable = self.reachable.subscribe();
        let _ = reachable.wait_for(|&reachable| reachable).await;
    }

    /// Waits a little for the snapshots to let go of the reading before the last. The next one then
    /// reuses its memory, and there are never three.
    async fn until_dropped(&self, superseded: &Weak<Tasks>) {
        let is_current = || superseded.as_ptr() == Arc::as_ptr(&self.details.borrow().tasks);
        let is_large = |tasks: Arc<Tasks>| tasks.count() >= TASKS_WORTH_WAITING_FOR;
        let dropped = async {
            while superseded.upgrade().is_some_and(is_large) && !is_current() {
                sleep(LONGEST_WAIT_FOR_MEMORY / 100).await;
            }
        };
        let _ = timeout(LONGEST_WAIT_FOR_MEMORY, dropped).await;
    }

    pub async fn keep_reading(&self) {
        let Some(interval) = self.schedule.detail_interval else {
            return;
        };
        let loops = Source::DETAILS
            .iter()
            .map(|&source| self.keep_reading_source(source, interval));
        join_all(loops).await;
    }

    async fn keep_reading_source(&self, source: Source, interval: Duration) {
        let retry_delay = self.schedule.poll_interval.min(interval);
        // Instance ids are read after each `/state`, and so are hardly ever due by themselves.
        let follows_state = source == Source::Instances;
        let interval = interval * if follows_state { 2 } else { source.intervals() };
        let mut early_reads = EarlyReads::new(interval, Instant::now());
        let mut spread = Duration::ZERO;
        let mut failed_before = false;
        let mut superseded = Weak::new();
        if follows_state {
            self.calls[&source].notified().await;
        }
        loop {
            self.until_reachable().await;
            if source == Source::State {
                self.until_dropped(&superseded).await;
                superseded = Arc::downgrade(&self.details.borrow().tasks);
            }
            let started = Instant::now();
            self.refresh(source, spread).await;

            // One early retry gets over a failover. More would only add to a struggling scheduler's
            // load.
            let failed = self.is_failing(source);
            let retries_early = failed && !failed_before;
            failed_before = failed;
            spread = if retries_early {
                Duration::ZERO
            } else {
                interval
            };

            let now = Instant::now();
            let due = if retries_early {
                now + retry_delay
            } else {
                started + interval
            };
            // However slow a read is, the scheduler gets a rest.
            let rested = now + retry_delay / 4;
            let allowed = match (follows_state, failed) {
                (true, true) => started + interval / 2,
                (true, false) => now + (now - started) * REST_AFTER_INSTANCES,
                (false, _) => early_reads.next_allowed(started, now),
            };
            let is_hidden = self.details.borrow().hidden.contains(&source);
            let called = async {
                sleep_until(allowed.max(rested)).await;
                self.calls[&source].notified().await;
            };
            tokio::select! {
                () = sleep_until(due.max(rested)) => {}
                () = called, if follows_state || !(failed || is_hidden) => early_reads.spend(Instant::now()),
            }
        }
    }

    /// One that has answered before is failing. Otherwise a slip in a proxy would open the gate.
    fn may_be_hidden(&self, source: Source) -> bool {
        source.is_optional() && self.details.borrow().read_at(source).is_none()
    }

    fn is_failing(&self, source: Source) -> bool {
        let details = self.details.borrow();
        let reading = details.readings.get(&source);
        reading.is_some_and(|reading| reading.error.is_some())
    }

    /// A source that takes many requests spreads them over `spread`.
    async fn refresh(&self, source: Source, spread: Duration) {
        let get = Endpoint::get(source);
        match source {
            Source::State => {
                let previous = self.details.borrow().tasks.clone();
                let decode = move |body: Body<'_>| wire::state::read(body, previous.successor());
                self.fetch(get, decode, |details| &mut details.tasks).await;
                self.hurry(Source::Instances);
            }
            Source::Agents => {
                let previous = self.details.borrow().known_hosts.clone();
                let decode = move |body: Body<'_>| wire::agents::read(body, previous.empty_like());
                self.fetch(get, decode, |details| &mut details.known_hosts)
                    .await;
            }
            Source::Tiers => {
                self.fetch(get, wire::tiers::read, |details| &mut details.tiers)
                    .await;
            }
            Source::PendingTasks => {
                self.fetch(get, wire::pending::read, |details| &mut details.pending)
                    .await;
            }
            Source::Quotas => self.refresh_quotas(spread).await,
            Source::Instances => self.refresh_instances().await,
            Source::Updates => {
                let query = wire::updates::query();
                self.fetch(
                    Endpoint::post(source, &query),
                    wire::updates::read,
                    |details| &mut details.updates,
                )
                .await;
            }
            Source::CronJobs => {
                self.fetch(
                    Endpoint::post(source, &json!({})),
                    wire::cron_jobs::read,
                    |details| &mut details.cron_jobs,
                )
                .await;
            }
            Source::Flags => {
                let asked_at = Moment::now();
                let not_shown = Failure {
                    message: "it does not show all of the command line".into(),
                    is_hidden: self.may_be_hidden(source),
                };
                let flags = self
                    .read(get, wire::vars::read)
                    .await
                    .and_then(|flags| flags.ok_or(not_shown));
                self.record(
                    source,
                    asked_at,
                    flags.map(|flags| Some(Arc::new(flags))),
                    |details| &mut details.flags,
                );
            }
            Source::Offers | Source::Maintenance => {}
        }
    }

    /// Reads a source into its `field` of the details.
    async fn fetch<T: Send + Sync + 'static>(
        &self,
        endpoint: Endpoint<'_>,
        decode: impl Decode<T>,
        field: fn(&mut Details) -> &mut Arc<T>,
    ) {
        let asked_at = Moment::now();
        let outcome = self.read(endpoint, decode).await;
        self.record(endpoint.source, asked_at, outcome.map(Arc::new), field);
    }

    /// A failure leaves the old value in its `field`.
    fn record<T>(
        &self,
        source: Source,
        asked_at: Moment,
        outcome: Result<T, Failure>,
        field: fn(&mut Details) -> &mut T,
    ) {
        // A value and its time change together.
        self.details.send_modify(|details| match outcome {
            Ok(value) => {
                *field(details) = value;
                let reading = Reading {
                    read_at: Some(asked_at),
                    error: None,
                };
                details.readings.insert(source, reading);
                details.hidden.remove(&source);
            }
            Err(failure) if failure.is_hidden => {
                details.readings.remove(&source);
                details.hidden.insert(source);
            }
            // A proxy that is restarting does not bring out what it hides.
            Err(_) if details.hidden.contains(&source) => {}
            Err(failure) => {
                details.readings.entry(source).or_default().error = Some(failure.message)
            }
        });
    }

    /// One request, of which the observer is told.
    async fn read<T: Send + 'static>(
        &self,
        endpoint: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        let outcome = self.request(endpoint, decode).await;
        self.report(endpoint.source, started, &outcome);
        outcome
    }

    fn report<T>(&self, source: Source, started: Instant, outcome: &Result<T, Failure>) {
        match outcome {
            Ok(_) => self.observer.attempted(source, started.elapsed(), None),
            Err(failure) if failure.is_hidden => {}
            Err(failure) => {
                self.observer
                    .attempted(source, started.elapsed(), Some(&failure.message))
            }
        }
    }

    async fn request<T: Send + 'static>(
        &self,
        endpoint: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, Failure> {
        let Some(mut base) = self.client.leader.last() else {
            return Err(Failure {
                message: "there is no leader yet".into(),
                is_hidden: false,
            });
        };
        let outcome = self.client.read(&mut base, &[], endpoint, decode).await;
        outcome.map_err(|fault| Failure {
            message: format!("{base}{}: {fault}", endpoint.path),
            is_hidden: fault.is_refusal() && self.may_be_hidden(endpoint.source),
        })
    }
}
