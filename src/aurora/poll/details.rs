//! Reads the slowly changing sources, each in a loop of its own, so that none holds up the offers
//! or another.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::client::Endpoint;
use super::poller::observed;
use super::{Client, Observer};
use crate::aurora::snapshot::{Details, Quota, Quotas, Reading, Source};
use crate::aurora::wire::quotas::ByRole;
use crate::aurora::wire::{self, Body, Decode};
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

    /// Waits until each source has been tried. Quota takes a request for each role, and gets one
    /// `timeout` for all.
    pub async fn first_round(&self) {
        let mut details = self.details.subscribe();
        let has_tried_all = |details: &Details| details.readings.len() == Source::DETAILS.len();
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

    pub async fn keep_reading(&self) {
        let Some(interval) = self.schedule.detail_interval else {
            return;
        };
        let loops = Source::DETAILS.map(|source| self.keep_reading_source(source, interval));
        join_all(loops).await;
    }

    async fn keep_reading_source(&self, source: Source, interval: Duration) {
        let retry_delay = self.schedule.poll_interval.min(interval);
        let mut spread = Duration::ZERO;
        let mut failed_before = false;
        loop {
            self.until_reachable().await;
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
            sleep_until(due.max(now + retry_delay / 4)).await;
        }
    }

    fn is_failing(&self, source: Source) -> bool {
        let details = self.details.borrow();
        let reading = details.readings.get(&source);
        reading.is_some_and(|reading| reading.error.is_some())
    }

    /// A source that takes many requests spreads them over `spread`.
    async fn refresh(&self, source: Source, spread: Duration) {
        match source {
            Source::State => {
                let previous = self.details.borrow().tasks.clone();
                let decode = move |body: Body<'_>| wire::state::read(body, previous.successor());
                self.fetch(source, decode, |details| &mut details.tasks)
                    .await;
            }
            Source::Agents => {
                let previous = self.details.borrow().known_hosts.clone();
                let decode = move |body: Body<'_>| wire::agents::read(body, previous.empty_like());
                self.fetch(source, decode, |details| &mut details.known_hosts)
                    .await;
            }
            Source::Tiers => {
                self.fetch(source, wire::tiers::read, |details| &mut details.tiers)
                    .await;
            }
            Source::PendingTasks => {
                self.fetch(source, wire::pending::read, |details| &mut details.pending)
                    .await;
            }
            Source::Quotas => self.refresh_quotas(spread).await,
            Source::Offers | Source::Maintenance => {}
        }
    }

    /// Reads a source into its `field` of the details. A failure leaves the old value there.
    async fn fetch<T: Send + Sync + 'static>(
        &self,
        source: Source,
        decode: impl Decode<T>,
        field: fn(&mut Details) -> &mut Arc<T>,
    ) {
        let asked_at = Moment::now();
        let outcome = self.read(Endpoint::Get(source), decode).await;
        // A value and its time change together.
        self.details.send_modify(|details| match outcome {
            Ok(value) => {
                *field(details) = Arc::new(value);
                let reading = Reading {
                    read_at: Some(asked_at),
                    error: None,
                };
                details.readings.insert(source, reading);
            }
            Err(error) => details.readings.entry(source).or_default().error = Some(error),
        });
    }

    /// Lists the roles, and then asks what each uses. One role's failure leaves the others usable.
    async fn refresh_quotas(&self, spread: Duration) {
        let asked_at = Moment::now();
        let limits = self
            .read(Endpoint::Get(Source::Quotas), wire::quotas::read)
            .await;
        let outcome = match limits {
            Ok(limits) => {
                self.details
                    .send_modify(|details| set_limits(details, &limits));
                self.refresh_roles(limits.into_keys().collect(), spread)
                    .await
            }
            Err(error) => {
                self.details.send_modify(|details| details.quotas = None);
                Err(error)
            }
        };

        self.details.send_modify(|details| {
            let reading = details.readings.entry(Source::Quotas).or_default();
            if details.quotas.is_some() {
                reading.read_at = Some(asked_at);
            }
            reading.error = outcome.err();
        });
    }

    /// Asks about every role, evenly over `spread`, and then returns the first error.
    async fn refresh_roles(&self, roles: Vec<String>, spread: Duration) -> Result<(), String> {
        let start = Instant::now();
        let gap = spread / roles.len().max(1) as u32;
        let outcomes: Vec<_> = futures_util::stream::iter(roles)
            .enumerate()
            .map(|(turn, role)| self.refresh_role(role, start + gap * turn as u32))
            .buffered(MOST_QUOTA_REQUESTS_AT_ONCE)
            .collect()
            .await;
        outcomes.into_iter().collect()
    }

    async fn refresh_role(&self, role: String, due: Instant) -> Result<(), String> {
        sleep_until(due).await;
        let endpoint = Endpoint::Quota { role: &role };
        let outcome = self.read(endpoint, wire::quotas::read_role).await;

        self.details.send_modify(|details| {
            if let Some(quotas) = &mut details.quotas
                && let Some(quota) = Arc::make_mut(quotas).get_mut(&role)
            {
                match &outcome {
                    Ok(fresh) => *quota = *fresh,
                    Err(_) => quota.used = None,
                }
            }
        });
        match outcome {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("{error}, for role {role}")),
        }
    }

    async fn read<T: Send + 'static>(
        &self,
        endpoint: Endpoint<'_>,
        decode: impl Decode<T>,
    ) -> Result<T, String> {
        let mut base = self.client.leader.last().ok_or("there is no leader yet")?;
        let read = async {
            let outcome = self.client.read(&mut base, &[], endpoint, decode).await;
            outcome.map_err(|fault| format!("{base}{}: {fault}", endpoint.path()))
        };
        observed(self.observer, endpoint.source(), read).await
    }
}

/// Each role keeps its last known use until it is asked again.
fn set_limits(details: &mut Details, limits: &ByRole) {
    let mut quotas = Quotas::new();
    for (role, &limit) in limits {
        let previous = details.quotas.as_ref().and_then(|quotas| quotas.get(role));
        let used = previous.and_then(|quota| quota.used);
        quotas.insert(role.clone(), Quota { limit, used });
    }
    details.quotas = Some(Arc::new(quotas));
}
