//! Keeps the objects of one kind up to date.
//!
//! Each watch asks the server to end it after a while. One that ends in time shows that nothing was
//! missed, even in a quiet cluster. After one that does not, or after any fault, the kind is listed
//! again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault};
use super::{Cache, Observer};
use crate::config::Schedule;
use crate::kubernetes::Kind;
use crate::kubernetes::store::{Applied, Store};
use crate::model::Moment;

const PAGE_SIZE: &str = "500";
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// For the kinds that are not essential, if `detail_interval` is off.
const USUAL_WATCH: Duration = Duration::from_secs(30);

pub struct Reflector {
    kind: Kind,
    /// How long each watch lasts. The API takes whole seconds.
    span: Duration,
    client: Arc<Client>,
    cache: Arc<Cache>,
    observer: Arc<dyn Observer>,
    version: String,
    /// If so, a list that succeeds is not going to stay up to date.
    is_watch_refused: bool,
}

impl Reflector {
    pub fn new(
        kind: Kind,
        schedule: &Schedule,
        client: Arc<Client>,
        cache: Arc<Cache>,
        observer: Arc<dyn Observer>,
    ) -> Self {
        let span = if Kind::ESSENTIAL.contains(&kind) {
            schedule.poll_interval
        } else {
            schedule.detail_interval.unwrap_or(USUAL_WATCH)
        };
        Self {
            kind,
            span: Duration::from_secs(span.as_secs().max(1)),
            client,
            cache,
            observer,
            version: String::new(),
            is_watch_refused: false,
        }
    }

    pub async fn run(mut self) {
        let longest = LONGEST_PAUSE.min(2 * self.span);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(SHORTEST_PAUSE)
            .with_max_delay(longest)
            .with_jitter()
            .without_max_times();
        let mut pauses = backoff.build();
        loop {
            let started = Instant::now();
            let listed = self.list().await;
            self.record(started, listed.as_ref().err());
            if let Err(fault) = listed {
                self.fail(&fault).await;
            } else {
                loop {
                    let started = Instant::now();
                    let limit = self.span + self.client.timeout();
                    let outcome = timeout(limit, self.watch())
                        .await
                        .unwrap_or(Err(Fault::Silent(limit)));
                    let Err(fault) = outcome else {
                        pauses = backoff.build();

                        continue;
                    };
                    self.record(
                        started,
                        Some(&fault).filter(|fault| !matches!(fault, Fault::Expired)),
                    );
                    // Any other fault is reported only if the next list meets it too.
                    if let Fault::Refused(_) = fault {
                        self.is_watch_refused = true;
                        self.fail(&fault).await;
                    }
                    break;
                }
            }
            sleep(pauses.next().unwrap_or(longest)).await;
        }
    }

    fn record(&self, started: Instant, fault: Option<&Fault>) {
        self.observer.attempted(
            self.kind,
            started.elapsed(),
            fault.map(Fault::to_string).as_deref(),
        );
    }

    async fn fail(&self, fault: &Fault) {
        let mut state = self.cache.state.lock().await;
        let error = if Kind::ESSENTIAL.contains(&self.kind) {
            format!("{}: {fault}", self.kind.resource())
        } else {
            fault.to_string()
        };
        let reading = state.readings.entry(self.kind).or_default();
        if reading.error.replace(error) != reading.error {
            self.cache.changed.notify_one();
        }
    }

    /// All that had happened by `moment` is in the store.
    async fn confirm(&self, moment: Moment, has_changed: bool) {
        let mut state = self.cache.state.lock().await;
        let reading = state.readings.entry(self.kind).or_default();
        reading.read_at = Some(moment);
        let has_recovered = reading.error.take_if(|_| !self.is_watch_refused).is_some();
        // A snapshot's age is that of the essential kinds.
        if has_changed || has_recovered || Kind::ESSENTIAL.contains(&self.kind) {
            self.cache.changed.notify_one();
        }
    }

    /// Two copies of the pods would take twice the memory. So the old one goes now, and nothing is
    /// published until the new one is whole.
    async fn start_list(&self) -> Store {
        let mut state = self.cache.state.lock().await;
        state.lacks_pods |= self.kind == Kind::Pod;
        state.store.start_again(self.kind)
    }

    /// The pages are of one moment, and take the place of what was known only once all are there.
    async fn list(&mut self) -> Result<(), Fault> {
        let kind = self.kind;
        let started = Moment::now();
        let mut listed = self.start_list().await;
        let mut token = String::new();
        let mut page = Vec::new();
        loop {
            let query = [("limit", PAGE_SIZE), ("continue", &token)];
            let query = &query[..if token.is_empty() { 1 } else { 2 }];
            let fetch = async {
                self.client
                    .read_whole(self.client.open(kind, query).await?, &mut page)
                    .await
            };
            self.client.in_time(fetch).await?;

            let decode = move || {
                listed
                    .add_page(kind, &page)
                    .map(|position| (listed, page, position))
            };
            let decoded = tokio::task::spawn_blocking(decode)
                .await
                .map_err(malformed)?;
            let position;
            (listed, page, position) = decoded.map_err(malformed)?;
            if position.r#continue.is_empty() {
                self.version = position.resource_version;
                break;
            }
            if std::mem::replace(&mut token, position.r#continue) == token {
                return Err(malformed("a page leads to itself"));
            }
        }
        let mut state = self.cache.state.lock().await;
        state.store.replace(kind, listed);
        state.lacks_pods &= kind != Kind::Pod;
        drop(state);
        self.confirm(started, true).await;
        Ok(())
    }

    /// Until the server ends it.
    async fn watch(&mut self) -> Result<(), Fault> {
        let seconds = self.span.as_secs().to_string();
        let version = self.version.clone();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version),
            ("timeoutSeconds", &seconds),
        ];
        let started = Instant::now();
        let mut body = self.client.open(self.kind, &query).await?;
        if std::mem::take(&mut self.is_watch_refused) {
            self.confirm(Moment::now(), true).await;
        }

        let mut unread = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(bytes) = frame?.into_data() else {
                continue;
            };
            let whole_lines = bytes
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map(|last| unread.len() + last + 1);
            unread.extend_from_slice(&bytes);
            if let Some(length) = whole_lines {
                self.apply(&unread[..length]).await?;
                unread.drain(..length);
            }
            if unread.len() > self.client.most_bytes() {
                return Err(malformed("an event is larger than `max_response_size`"));
            }
        }
        // A proxy that ends a watch at once has not shown that nothing happened.
        if unread.is_empty() && started.elapsed() < self.span / 2 {
            return Err(Fault::Unreachable("the watch was cut short".into()));
        }
        self.apply(&unread).await
    }

    async fn apply(&mut self, lines: &[u8]) -> Result<(), Fault> {
        let mut has_any_changed = false;
        for line in lines
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.trim_ascii().is_empty())
        {
            let applied = self.cache.state.lock().await.store.apply(self.kind, line);
            // A line that is cut short is that of a connection that broke.
            match applied.map_err(|error| Fault::Unreachable(format!("a bad event: {error}")))? {
                Applied::UpTo {
                    version,
                    has_changed,
                } => {
                    self.version = version;
                    has_any_changed |= has_changed;
                }
                Applied::Failed { status, message } => {
                    return Err(Fault::of_status(self.kind, status, &message));
                }
            }
        }
        self.confirm(Moment::now(), has_any_changed).await;
        Ok(())
    }
}

fn malformed(error: impl ToString) -> Fault {
    Fault::Refused(format!("the reply cannot be read: {}", error.to_string()))
}
