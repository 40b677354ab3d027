//! The loop that turns a scheduler into a series of snapshots.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::Url;
use tokio::time::{Instant, sleep, sleep_until};

use super::Client;
use super::client::Endpoint;
use super::details::DetailReader;
use super::recycling::{OfferTracker, Timing};
use crate::aurora::Fault;
use crate::aurora::snapshot::{Maintenance, Policy, Poll, Snapshot, Source};
use crate::aurora::wire::offers::Offers;
use crate::aurora::wire::{self, Body};
use crate::config::{FlagSettings, Schedule};
use crate::model::Moment;
use crate::model::storage::EmptyLike;

/// `/agents` vouches for an idle host for two polls, or for this long if that is longer.
const SHORTEST_FRESHNESS: Duration = Duration::from_secs(1);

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
    settings: FlagSettings,
    observer: Arc<dyn Observer>,
) {
    let details = DetailReader::new(&client, &schedule, &*observer);
    let mut poller = Poller {
        client: &client,
        details: &details,
        schedule,
        settings,
        observer: &observer,
        tracker: OfferTracker::default(),
    };
    tokio::join!(poller.keep_polling(), details.keep_reading());
}

/// Whether the observer gets a poll's snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Publish {
    Yes,
    No,
}

struct Poller<'a> {
    client: &'a Client,
    details: &'a DetailReader<'a>,
    schedule: Schedule,
    settings: FlagSettings,
    observer: &'a Arc<dyn Observer>,
    tracker: OfferTracker,
}

impl Poller<'_> {
    async fn keep_polling(&mut self) {
        if self.schedule.detail_interval.is_some() {
            // Offers are read on both sides of the first `/state`, so that room freed in between is
            // not counted twice.
            self.poll_until_success(Publish::No).await;
            self.details.first_round().await;
        }
        let interval = self.schedule.poll_interval;
        loop {
            let started = self.poll_until_success(Publish::Yes).await;
            // However slow a poll is, the scheduler gets a rest.
            let earliest = Instant::now() + interval / 4;
            sleep_until(earliest.max(started + interval)).await;
        }
    }

    /// Returns the time at which the poll that succeeded began.
    async fn poll_until_success(&mut self, publish: Publish) -> Instant {
        // Jitter adds up to as much again, so the longest wait is three intervals.
        let interval = self.schedule.poll_interval;
        let mut delays = ExponentialBuilder::new()
            .with_min_delay(interval / 2)
            .with_max_delay(interval.mul_f32(1.5))
            .with_jitter()
            .without_max_times()
            .build();
        let mut has_failed = false;
        loop {
            let started = Instant::now();
            let outcome = self.poll_once(publish, has_failed).await;
            self.details.set_reachable(outcome.is_ok());
            if publish == Publish::Yes || outcome.is_err() {
                self.observer
                    .polled(outcome.as_ref().map_err(String::as_str));
            }
            if outcome.is_ok() {
                return started;
            }
            has_failed = true;
            sleep(delays.next().unwrap_or(interval)).await;
        }
    }

    /// Returns the leader.
    async fn poll_once(&mut self, publish: Publish, after_failure: bool) -> Result<Url, String> {
        // Taken first, so that a snapshot's tasks are never newer than its offers.
        let details = self.details.current();
        let started = Instant::now();
        let taken_at = Moment::now();
        let (leader, offers, maintenance) = self.read_leader().await?;
        // Behind a proxy, a failed poll is all that shows of a failover.
        let leader_changed = self.client.leader.set(&leader) || after_failure;

        // The worker thread takes the tracker, and hands it back.
        let mut tracker = std::mem::take(&mut self.tracker);
        let schedule = self.schedule;
        let policy = Arc::new(Policy::new(details.flags.clone()).overridden_by(&self.settings));
        let agents_age = details
            .read_at(Source::Agents)
            .map(|read_at| taken_at.since(read_at));
        let freshness = (2 * schedule.poll_interval).max(SHORTEST_FRESHNESS);
        let observer = self.observer.clone();
        let mut throttle = self.client.throttle();
        let build_snapshot = move || {
            let mut agents = offers.agents;
            agents.set_revocable(policy.revocable());
            let timing = Timing {
                hold_time: policy.offer_hold_time,
                grace: schedule.offer_grace,
                leader_changed,
            };
            let has_launches = tracker.follow(&mut agents, timing, &mut throttle);
            throttle.give_way();

            let mut movement =
                tracker.movement_since(&details, schedule.detail_max_age, Moment::now());
            movement.idle_hosts_may_drain = agents_age.is_some_and(|age| age > freshness);
            let snapshot = Arc::new(Snapshot::new(Poll {
                taken_at,
                saved: false,
                offers: agents,
                skipped_offers: offers.skipped,
                maintenance,
                details,
                movement,
                policy,
            }));
            if publish == Publish::Yes {
                throttle.give_way();
                observer.publish(snapshot.clone());
            }

            throttle.give_way();
            // This frees the last snapshot, which takes a while too.
            let has_idle_agents = snapshot.idle_agents > 0;
            tracker.remember(snapshot, started);
            (tracker, has_launches, has_idle_agents)
        };
        let built = self
            .client
            .workers
            .run(Source::Offers, build_snapshot)
            .await;
        let (tracker, has_launches, has_idle_agents) = built.map_err(|fault| fault.to_string())?;
        self.tracker = tracker;

        if has_launches {
            for source in [
                Source::State,
                Source::Updates,
                Source::PendingTasks,
                Source::Quotas,
            ] {
                self.details.hurry(source);
            }
        }
        let age_by_next_poll = agents_age.map(|age| age + schedule.poll_interval.mul_f32(1.5));
        if has_idle_agents && age_by_next_poll.is_some_and(|age| age > freshness) {
            self.details.hurry(Source::Agents);
        }
        if leader_changed && publish == Publish::Yes {
            self.details.hurry(Source::Flags);
        }
        Ok(leader)
    }

    /// Offers and maintenance from one scheduler, both or neither. Maintenance comes second, so it
    /// is never the older.
    async fn read_leader(&self) -> Result<(Url, Offers, Maintenance), String> {
        let observer = self.observer.as_ref();
        let (leader, offers) = observed(observer, Source::Offers, self.find_offers()).await?;
        let maintenance = observed(
            observer,
            Source::Maintenance,
            self.read_maintenance(&leader),
        )
        .await?;
        Ok((leader, offers, maintenance))
    }

    async fn read_maintenance(&self, leader: &Url) -> Result<Maintenance, String> {
        let mut base = leader.clone();
        let endpoint = Endpoint::get(Source::Maintenance);
        let outcome = self
            .client
            .read(&mut base, &[], endpoint, wire::maintenance::read)
            .await;
        match outcome {
            Ok(maintenance) if base == *leader => Ok(maintenance),
            Ok(_) => Err(format!("{base}maintenance: the leader changed")),
            Err(fault) => Err(format!("{base}maintenance: {fault}")),
        }
    }

    /// Tries each scheduler in turn. Returns the one that served offers, and those.
    async fn find_offers(&self) -> Result<(Url, Offers), String> {
        let candidates = self.client.leader.candidates().await;
        let candidates = candidates.map_err(|fault| fault.to_string())?;

        let mut failed = Vec::new();
        let mut faults = Vec::new();
        for mut base in candidates {
            if failed.contains(&base) {
                continue;
            }
            match self.read_offers(&mut base, &failed).await {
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

    async fn read_offers(&self, base: &mut Url, avoid: &[Url]) -> Result<Offers, Fault> {
        let previous = self.tracker.previous();
        let decode = move |body: Body<'_>| {
            let agents = previous.map(|snapshot| snapshot.agents.empty_like());
            wire::offers::read(body, agents.unwrap_or_default())
        };
        let endpoint = Endpoint::get(Source::Offers);
        self.client.read(base, avoid, endpoint, decode).await
    }
}

/// Runs `read`, and tells the observer how long it took and how it went.
async fn observed<T>(
    observer: &dyn Observer,
    source: Source,
    read: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let started = Instant::now();
    let outcome = read.await;
    let error = outcome.as_ref().err().map(String::as_str);
    observer.attempted(source, started.elapsed(), error);
    outcome
}
