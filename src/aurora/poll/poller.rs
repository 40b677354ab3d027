//! The loop that turns a scheduler into a series of snapshots.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::Url;
use tokio::time::{Instant, sleep, sleep_until};

use super::Client;
use super::client::Endpoint;
use super::details::DetailReader;
use super::recycling::OfferTracker;
use crate::aurora::Fault;
use crate::aurora::snapshot::{Maintenance, Policy, Poll, Snapshot, Source};
use crate::aurora::wire::offers::Offers;
use crate::aurora::wire::{self, Body};
use crate::config::Schedule;
use crate::model::Moment;
use crate::model::storage::EmptyLike;

/// Hears how polling goes.
pub trait Observer: Send + Sync + 'static {
    /// Called on a blocking thread, so it may compute.
    fn publish(&self, snapshot: Arc<Snapshot>);
    fn attempted(&self, source: Source, took: Duration, error: Option<&str>);
    /// Called after each poll of offers and maintenance, with the leader or with what went wrong.
    fn polled(&self, outcome: Result<&Url, &str>);
}

/// Polls until it is dropped.
pub async fn poll(
    client: Client,
    schedule: Schedule,
    policy: Arc<Policy>,
    observer: Arc<dyn Observer>,
) {
    let details = DetailReader::new(&client, &schedule, &*observer);
    let mut poller = Poller {
        client: &client,
        details: &details,
        schedule,
        policy,
        observer: &observer,
        tracker: OfferTracker::default(),
    };
    let offers = async {
        if schedule.detail_interval.is_some() {
            // Offers are read on both sides of the first `/state`, so that room freed in between is not counted twice.
            poller.until_success(false).await;
            details.first_round().await;
        }
        loop {
            let started = poller.until_success(true).await;
            // However slow a poll is, the scheduler gets a rest.
            sleep_until(
                (started + schedule.poll_interval).max(Instant::now() + schedule.poll_interval / 4),
            )
            .await;
        }
    };
    tokio::join!(offers, details.keep_reading());
}

struct Poller<'a> {
    client: &'a Client,
    details: &'a DetailReader<'a>,
    schedule: Schedule,
    policy: Arc<Policy>,
    observer: &'a Arc<dyn Observer>,
    tracker: OfferTracker,
}

impl Poller<'_> {
    /// Returns when the poll that succeeded began.
    async fn until_success(&mut self, publish: bool) -> Instant {
        // Jitter adds up to as much again, so the longest wait is three intervals.
        let interval = self.schedule.poll_interval;
        let delays = ExponentialBuilder::new()
            .with_min_delay(interval / 2)
            .with_max_delay(interval.mul_f32(1.5));
        let mut delays = delays.with_jitter().without_max_times().build();
        let mut failed = false;
        loop {
            let started = Instant::now();
            let outcome = self.once(publish, failed).await;
            self.details.set_reachable(outcome.is_ok());
            if publish || outcome.is_err() {
                self.observer
                    .polled(outcome.as_ref().map_err(String::as_str));
            }
            if outcome.is_ok() {
                return started;
            }
            failed = true;
            sleep(delays.next().unwrap_or(interval)).await;
        }
    }

    async fn once(&mut self, publish: bool, after_failure: bool) -> Result<Url, String> {
        // Taken first, so that a snapshot's tasks are never newer than its offers.
        let details = self.details.current();
        let (started, taken_at) = (Instant::now(), Moment::now());
        let (leader, offers, maintenance) = self.read_leader().await?;
        // Behind a proxy, a failed poll is all that shows of a failover.
        let leader_changed = self.client.leader.set(&leader) || after_failure;

        let (mut tracker, schedule) = (std::mem::take(&mut self.tracker), self.schedule);
        let (policy, observer, mut throttle) = (
            self.policy.clone(),
            self.observer.clone(),
            self.client.throttle(),
        );
        let index = move || {
            let Offers {
                agents: mut offers,
                skipped: skipped_offers,
            } = offers;
            tracker.follow(&mut offers, &schedule, leader_changed, &mut throttle);
            throttle.give_way();
            let growth =
                tracker.growth_since_listing(&details, schedule.detail_max_age, Moment::now());
            let poll = Poll {
                taken_at,
                saved: false,
                offers,
                skipped_offers,
                maintenance,
                details,
                growth,
                policy,
            };
            let snapshot = Arc::new(Snapshot::new(poll));
            if publish {
                throttle.give_way();
                observer.publish(snapshot.clone());
            }
            throttle.give_way();
            // This frees the last snapshot, which takes a while too.
            tracker.remember(snapshot, started);
            tracker
        };
        self.tracker = self
            .client
            .workers
            .run(Source::Offers, index)
            .await
            .map_err(|fault| fault.to_string())?;
        Ok(leader)
    }

    /// Offers and maintenance from one scheduler, both or neither. Maintenance comes second, so it is never the older.
    async fn read_leader(&self) -> Result<(Url, Offers, Maintenance), String> {
        let started = Instant::now();
        let found = self.find_offers().await;
        self.observer.attempted(
            Source::Offers,
            started.elapsed(),
            found.as_ref().err().map(String::as_str),
        );
        let (leader, offers) = found?;

        let (started, mut base) = (Instant::now(), leader.clone());
        let read = self
            .client
            .read(
                &mut base,
                &[],
                Endpoint::Get(Source::Maintenance),
                wire::maintenance::read,
            )
            .await;
        let read = read.and_then(|read| {
            if base == leader {
                Ok(read)
            } else {
                Err(Fault::Other("the leader changed".into()))
            }
        });
        let read = read.map_err(|fault| format!("{base}maintenance: {fault}"));
        self.observer.attempted(
            Source::Maintenance,
            started.elapsed(),
            read.as_ref().err().map(String::as_str),
        );
        Ok((leader, offers, read?))
    }

    async fn find_offers(&self) -> Result<(Url, Offers), String> {
        let (mut failed, mut faults) = (Vec::new(), Vec::new());
        for mut base in self
            .client
            .leader
            .candidates()
            .await
            .map_err(|fault| fault.to_string())?
        {
            if failed.contains(&base) {
                continue;
            }
            let previous = self.tracker.previous();
            let decode = move |body: Body<'_>| {
                wire::offers::read(
                    body,
                    previous
                        .map(|last| last.agents.empty_like())
                        .unwrap_or_default(),
                )
            };
            match self
                .client
                .read(&mut base, &failed, Endpoint::Get(Source::Offers), decode)
                .await
            {
                Ok(offers) => return Ok((base, offers)),
                // A standby that points at a leader which has just failed adds nothing.
                Err(_) if failed.contains(&base) => {}
                Err(fault) => {
                    faults.push(format!("{base}offers: {fault}"));
                    failed.push(base);
                }
            }
        }
        Err(faults.join("; "))
    }
}
