//! Holds: granting, listing and ending them.
//!
//! The store has only what was granted. Each replica works out what is left of a hold from its own
//! snapshot, so an instance is always in that snapshot's offers or in the hold.

mod counting;
mod keeper;
mod ledger;
mod store;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use tokio::runtime::Handle;

pub use self::counting::Remainders;
use self::keeper::LedgerCopy;
pub use self::keeper::{Keeper, Reading};
use self::ledger::{Hold, KEPT_AFTER_FULFILMENT, Ledger};
use super::schedulers::AnyHeld;
use super::{Error, Result, ServedCluster, Service, View};
use crate::api::{self, Answer, ClusterChoice, Envelope, GrantedHold, HoldRequest};
use crate::config::{ClusterSettings, StoreSettings};
use crate::model::{Deadline, Rigour, Warning};

/// How often to look for holds that have been fulfilled.
const SETTLING_INTERVAL: Duration = Duration::from_millis(250);
const MOST_TRIES_TO_RELEASE: usize = 100;

/// An answer and, if it is a yes, the jobs to hold for it, each with what its hold leaves out.
pub(super) type Decided<T> = (Answer<T>, Option<Vec<(AnyHeld, Option<Warning>)>>);

pub(super) fn keeper(
    settings: &StoreSettings,
    clusters: &[ClusterSettings],
) -> anyhow::Result<Arc<Keeper>> {
    Ok(Arc::new(Keeper::new(store::open(settings, clusters)?)))
}

impl Service {
    /// Decides and records in one step: if another replica has written meanwhile, it decides again.
    /// It blocks.
    pub(super) fn decide_and_hold<T>(
        &self,
        request: &HoldRequest,
        rigour: Rigour,
        view: impl Fn() -> Result<View>,
        decide: impl Fn(&View) -> Result<Decided<T>>,
        deadline: Deadline<'_>,
    ) -> Result<(Answer<T>, Option<GrantedHold>)> {
        self.check_duration(request.duration)?;
        let runtime = Handle::current();
        loop {
            let base = runtime
                .block_on(self.shared.holds.refresh())
                .map_err(Error::Unavailable)?;
            let view = View {
                holds: Ok(base.clone()),
                ..view()?
            };
            if !view.is_saved() && view.age() >= KEPT_AFTER_FULFILMENT {
                return Err(Error::Unavailable(
                    "the snapshot is too old to hold from, whatever `max_age` allows".into(),
                ));
            }
            let (mut answer, jobs) = decide(&view)?;
            let Some(jobs) = jobs else {
                return Ok((answer, None));
            };

            let (jobs, gaps): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
            answer
                .envelope
                .warnings
                .extend(api::Warning::all(gaps.into_iter().flatten().collect()));
            let hold = view.new_hold(jobs, request, rigour);
            let mut ledger = base.ledger.clone();
            ledger.add(hold.clone());
            ledger.check(SystemTime::now())?;
            // A client that has gone would never learn of its hold.
            deadline.check()?;
            if runtime.block_on(self.shared.holds.replace(&base, ledger))? {
                let is_replaced =
                    |other: &&Hold| other.is_live(view.now.wall) && other.shares_a_job_with(&hold);
                base.ledger
                    .holds
                    .iter()
                    .filter(is_replaced)
                    .for_each(|other| log(other, "hold replaced"));
                log(&hold, "hold granted");
                let granted = GrantedHold {
                    expires_at: hold.label().expires_at.clone(),
                    id: hold.id,
                };
                return Ok((answer, Some(granted)));
            }
        }
    }

    fn check_duration(&self, duration: Duration) -> Result<()> {
        if duration.is_zero() || duration > self.hold_settings.max_duration {
            let most = humantime::format_duration(self.hold_settings.max_duration);
            return Err(Error::Invalid(format!(
                "`hold`: must be above zero, and at most {most} (`holds.max_duration`)"
            )));
        }
        Ok(())
    }

    pub async fn release(&self, id: &str) -> Result<()> {
        for _ in 0..MOST_TRIES_TO_RELEASE {
            let base = self
                .shared
                .holds
                .refresh()
                .await
                .map_err(Error::Unavailable)?;
            // One that is fulfilled must stay, for the replicas that have yet to see its instances.
            let is_it = |hold: &Hold| hold.id == id && self.is_open(hold, &base);
            let Some(position) = base.ledger.holds.iter().position(is_it) else {
                return Err(Error::NotFound(format!(
                    "there is no hold {id}: it may have been fulfilled, replaced or released, or have expired"
                )));
            };
            let mut ledger = base.ledger.clone();
            let hold = ledger.holds.remove(position);
            if self.shared.holds.replace(&base, ledger).await? {
                log(&hold, "hold released");
                return Ok(());
            }
        }
        Err(Error::Unavailable(
            "other replicas keep changing the holds; try again shortly".into(),
        ))
    }

    /// Of every cluster, or of the one that is named.
    pub fn holds(&self, choice: &ClusterChoice) -> Result<Answer<api::Holds>> {
        let chosen = choice
            .name
            .as_deref()
            .map(|name| self.cluster(Some(name)))
            .transpose()?;
        let copy = self.shared.holds.cached().map_err(Error::Unavailable)?;
        let is_listed = |hold: &&Hold| {
            chosen.is_none_or(|cluster| cluster.name() == hold.cluster) && self.is_open(hold, &copy)
        };
        let holds = copy
            .ledger
            .holds
            .iter()
            .filter(is_listed)
            .map(|hold| self.describe(hold))
            .collect();

        let only = chosen.or(self.clusters.iter().exactly_one().ok());
        let snapshot = only
            .and_then(|cluster| cluster.latest())
            .map(|view| view.info());
        Ok(Answer {
            body: api::Holds { holds },
            envelope: Envelope {
                warnings: Vec::new(),
                snapshot,
            },
        })
    }

    fn latest_view_of(&self, hold: &Hold) -> Option<View> {
        self.clusters
            .iter()
            .find(|cluster| cluster.name() == hold.cluster)?
            .latest()
    }

    fn is_open(&self, hold: &Hold, copy: &LedgerCopy) -> bool {
        hold.is_live(SystemTime::now())
            && !self
                .latest_view_of(hold)
                .is_some_and(|view| view.shows_fulfilled(hold, copy))
    }

    fn describe(&self, hold: &Hold) -> api::Hold {
        let remaining = match self.latest_view_of(hold) {
            Some(view) => view.remaining(hold),
            None => hold
                .jobs
                .iter()
                .map(|held| u64::from(held.size().launches()))
                .sum(),
        };
        api::Hold {
            id: hold.id.clone(),
            cluster: hold.cluster.clone(),
            holder: hold.holder.clone(),
            jobs: hold.keys().map(ToString::to_string).collect(),
            remaining,
            expires_at: hold.label().expires_at.clone(),
        }
    }
}

impl View {
    fn new_hold(&self, jobs: Vec<AnyHeld>, request: &HoldRequest, rigour: Rigour) -> Hold {
        Hold {
            id: format!("{:016x}", fastrand::u64(..)),
            cluster: self.cluster.name().into(),
            holder: request.holder.clone(),
            expires_at: SystemTime::now() + request.duration,
            fulfilled_at: None,
            counts_claims: rigour.counts_claims,
            jobs,
        }
    }
}

/// Marks each hold as fulfilled once a snapshot has all its instances.
pub(super) async fn keep_settling(keeper: Arc<Keeper>, clusters: Vec<Arc<ServedCluster>>) {
    loop {
        tokio::time::sleep(SETTLING_INTERVAL).await;
        let Some(base) = keeper
            .cached()
            .ok()
            .filter(|copy| !copy.ledger.holds.is_empty())
        else {
            continue;
        };
        let views = clusters
            .iter()
            .filter_map(|cluster| cluster.latest())
            .collect_vec();
        let copy = base.clone();
        let Ok((ledger, fulfilled)) =
            tokio::task::spawn_blocking(move || settle(&copy, &views)).await
        else {
            continue;
        };
        // What fails now is tried again in a moment.
        if !fulfilled.is_empty()
            && keeper
                .replace(&base, ledger)
                .await
                .is_ok_and(|swapped| swapped)
        {
            fulfilled
                .iter()
                .for_each(|hold| log(hold, "hold fulfilled"));
        }
    }
}

/// Returns the ledger with the marks, and the holds that got one.
fn settle(copy: &LedgerCopy, views: &[View]) -> (Ledger, Vec<Hold>) {
    let mut fulfilled = Vec::new();
    for view in views {
        view.refresh_remainders(copy);
        let is_done =
            |hold: &&Hold| hold.fulfilled_at.is_none() && view.shows_fulfilled(hold, copy);
        fulfilled.extend(view.own_holds(copy).filter(is_done).cloned());
    }
    if fulfilled.is_empty() {
        return Default::default();
    }
    let mut ledger = copy.ledger.clone();
    for hold in ledger
        .holds
        .iter_mut()
        .filter(|hold| fulfilled.iter().any(|done| done.id == hold.id))
    {
        hold.fulfilled_at = Some(SystemTime::now());
    }
    (ledger, fulfilled)
}

fn log(hold: &Hold, event: &str) {
    tracing::info!(
        id = hold.id,
        holder = hold.holder.as_deref().unwrap_or_default(),
        cluster = hold.cluster,
        jobs = hold.keys().join(" "),
        expires_at = hold.label().expires_at,
        "{event}"
    );
}
