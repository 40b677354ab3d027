//! Reads the slowly changing sources, each in a loop of its own, so that none holds up the offers or another.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::client::Endpoint;
use super::{Client, Observer};
use crate::aurora::snapshot::{Details, Quota, Reading, Source};
use crate::aurora::wire::{self, Decode};
use crate::config::Schedule;
use crate::model::Moment;
use crate::model::storage::EmptyLike;

const MOST_QUOTA_REQUESTS_AT_ONCE: usize = 64;

pub struct DetailReader<'a> {
    client: &'a Client,
    schedule: &'a Schedule,
    observer: &'a dyn Observer,
    details: watch::Sender<Details>,
    reachable: watch::Sender<bool>,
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
        }
    }

    pub fn current(&self) -> Details {
        self.details.borrow().clone()
    }

    /// Details wait while offers fail: there is no leader to ask, or one that needs no more load.
    pub fn set_reachable(&self, reachable: bool) {
        self.reachable.send_replace(reachable);
    }

    /// Waits until each source has been tried. Quota takes a request for each role, and gets one `timeout` for all.
    pub async fn first_round(&self) {
        let mut details = self.details.subscribe();
        let has_tried_all = |details: &Details| details.readings.len() == Source::DETAILS.len();
        if timeout(self.client.timeout(), details.wait_for(has_tried_all))
            .await
            .is_ok()
        {
            return;
        }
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
        let _ = self
            .reachable
            .subscribe()
            .wait_for(|&reachable| reachable)
            .await;
    }

    pub async fn keep_reading(&self) {
        let Some(interval) = self.schedule.detail_interval else {
            return;
        };
        let keep_reading = |source| async move {
            self.until_reachable().await;
            let (mut started, mut retried) = (Instant::now(), false);
            self.refresh(source, Duration::ZERO).await;
            loop {
                // One early retry gets over a failover. More would only add to a struggling scheduler's load.
                let failed = self
                    .details
                    .borrow()
                    .readings
                    .get(&source)
                    .is_some_and(|reading| reading.error.is_some());
                let retry = failed && !retried;
                retried = failed;
                let next = if retry {
                    Instant::now() + self.schedule.poll_interval.min(interval)
                } else {
                    started + interval
                };
                sleep_until(
                    next.max(Instant::now() + self.schedule.poll_interval.min(interval) / 4),
                )
                .await;
                self.until_reachable().await;
                started = Instant::now();
                self.refresh(source, if retry { Duration::ZERO } else { interval })
                    .await;
            }
        };
        join_all(Source::DETAILS.map(keep_reading)).await;
    }

    async fn refresh(&self, source: Source, spread: Duration) {
        let asked_at = Moment::now();
        let (outcome, store): (_, Store) = match source {
            Source::State => {
                let previous = self.details.borrow().tasks.clone();
                self.fetch(
                    source,
                    move |body| wire::state::read(body, previous.successor()),
                    |details, tasks| details.tasks = tasks,
                )
                .await
            }
            Source::Agents => {
                let previous = self.details.borrow().known_hosts.clone();
                self.fetch(
                    source,
                    move |body| wire::agents::read(body, previous.empty_like()),
                    |details, known_hosts| details.known_hosts = known_hosts,
                )
                .await
            }
            Source::Tiers => {
                self.fetch(source, wire::tiers::read, |details, tiers| {
                    details.tiers = tiers
                })
                .await
            }
            Source::PendingTasks => {
                self.fetch(source, wire::pending::read, |details, jobs| {
                    details.pending = jobs
                })
                .await
            }
            Source::Quotas => (self.refresh_quotas(spread).await, Box::new(|_| {})),
            Source::Offers | Source::Maintenance => return,
        };
        // A value and its time change together.
        self.details.send_modify(|details| {
            store(details);
            let is_usable =
                outcome.is_ok() || (source == Source::Quotas && details.quotas.is_some());
            let reading = details.readings.entry(source).or_default();
            reading.read_at = if is_usable {
                Some(asked_at)
            } else {
                reading.read_at
            };
            reading.error = outcome.err();
        });
    }

    async fn fetch<T: Send + Sync + 'static>(
        &self,
        source: Source,
        decode: impl Decode<T>,
        store: fn(&mut Details, Arc<T>),
    ) -> (Result<(), String>, Store) {
        match self.read(Endpoint::Get(source), decode).await {
            Ok(value) => (
                Ok(()),
                Box::new(move |details| store(details, Arc::new(value))),
            ),
            Err(error) => (Err(error), Box::new(|_| {})),
        }
    }

    /// Lists the roles, and then asks what each uses, evenly over `spread`. One role's failure leaves the others usable.
    async fn refresh_quotas(&self, spread: Duration) -> Result<(), String> {
        let limits = self
            .read(Endpoint::Get(Source::Quotas), wire::quotas::read)
            .await;
        self.details.send_modify(|details| {
            let used = |role: &String| details.quotas.as_ref()?.get(role)?.used;
            let quota = |(role, &limit): (&String, _)| {
                (
                    role.clone(),
                    Quota {
                        limit,
                        used: used(role),
                    },
                )
            };
            details.quotas = limits
                .as_ref()
                .ok()
                .map(|limits| Arc::new(limits.iter().map(quota).collect()));
        });
        let (roles, start): (Vec<_>, _) = (limits?.into_keys().collect(), Instant::now());
        let gap = spread / roles.len().max(1) as u32;
        let ask = |(role, turn): (String, u32)| async move {
            sleep_until(start + gap * turn).await;
            let read = self
                .read(Endpoint::Quota { role: &role }, wire::quotas::read_role)
                .await;
            self.details.send_modify(|details| {
                if let Some(quota) = details
                    .quotas
                    .as_mut()
                    .and_then(|quotas| Arc::make_mut(quotas).get_mut(&role))
                {
                    *quota = *read.as_ref().unwrap_or(&Quota {
                        used: None,
                        ..*quota
                    });
                }
            });
            read.map(drop)
                .map_err(|error| format!("{error}, for role {role}"))
        };
        let asked = futures_util::stream::iter(roles.into_iter().zip(0..))
            .map(ask)
            .buffered(MOST_QUOTA_REQUESTS_AT_ONCE);
        asked.collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn read<T: Send + 'static>(
        &self,
        request: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, String> {
        let (mut base, started) = (
            self.client.leader.last().ok_or("there is no leader yet")?,
            Instant::now(),
        );
        let read = self
            .client
            .read(&mut base, &[], request, decode)
            .await
            .map_err(|fault| format!("{base}{}: {fault}", request.path()));
        self.observer.attempted(
            request.source(),
            started.elapsed(),
            read.as_ref().err().map(String::as_str),
        );
        read
    }
}

/// Puts a value that was read into the details.
type Store = Box<dyn FnOnce(&mut Details) + Send>;
