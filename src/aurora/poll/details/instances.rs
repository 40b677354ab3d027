//! Reads instance ids and states, at a cost that does not grow with a cluster that stands still.
//!
//! Listing a task takes the scheduler about 900 bytes. So each round lists only the tasks that are
//! not simply running, the jobs that `/state` shows to have changed, a page of those that had a
//! task which was not yet RUNNING, and a page of those that were listed longest ago.

use std::sync::Arc;

use itertools::Itertools;
use tokio::time::Instant;

use super::{DetailReader, Failure};
use crate::aurora::poll::client::Endpoint;
use crate::aurora::snapshot::{Details, Footprint, Instances, PlacedIds, Source, Unsettled};
use crate::aurora::wire::Decode;
use crate::aurora::wire::instances::{self, GET_TASKS_STATUS, PLACED, UNSETTLED};
use crate::model::{JobKey, Moment};

const TASKS_IN_A_PAGE: usize = 5_000;
/// The changed jobs beyond this wait for the next round.
const MOST_TASKS_IN_A_ROUND: usize = 200_000;

/// A job whose ids are to be read.
struct Wanted {
    key: JobKey,
    tasks: usize,
    footprint: Footprint,
    lacks_executor: bool,
}

/// What a round starts from.
struct Round {
    /// With the ids that are still good, or as good as any.
    instances: Instances,
    wanted: Vec<Wanted>,
    has_bare_docker: bool,
}

impl Failure {
    /// For a later request of a source that has just answered.
    fn in_plain_sight(self) -> Self {
        Self {
            is_hidden: false,
            ..self
        }
    }
}

impl DetailReader<'_> {
    pub(super) async fn refresh_instances(&self) {
        let mut details = self.details.subscribe();
        let _ = details
            .wait_for(|details| details.has_tried(Source::PendingTasks))
            .await;

        let (asked_at, started) = (Moment::now(), Instant::now());
        let outcome = self.read_instances().await;
        self.report(Source::Instances, started, &outcome);
        self.record(
            Source::Instances,
            asked_at,
            outcome.map(Arc::new),
            |details| &mut details.instances,
        );
    }

    async fn read_instances(&self) -> Result<Instances, Failure> {
        let details = self.current();
        let planned = self
            .client
            .workers
            .run(Source::State, move || plan_round(&details))
            .await;
        let Round {
            mut instances,
            wanted,
            has_bare_docker,
        } = planned.map_err(|fault| Failure {
            message: fault.to_string(),
            is_hidden: false,
        })?;
        instances.unsettled = self.read_unsettled(has_bare_docker).await?;

        for page in pages(&wanted) {
            let keys = page.iter().map(|job| job.key.clone()).collect_vec();
            let mut placed = self
                .list(
                    &PLACED,
                    Some(&keys),
                    page[0].lacks_executor,
                    instances::read_placed,
                )
                .await
                .map_err(Failure::in_plain_sight)?;
            for job in page {
                let ids =
                    PlacedIds::new(placed.remove(&job.key).unwrap_or_default(), instances.round);
                if ids.footprint != job.footprint {
                    self.hurry(Source::State);
                }
                instances
                    .placed
                    .insert(Arc::new(job.key.clone()), Arc::new(ids));
            }
        }
        Ok(instances)
    }

    /// One task without an executor makes the cheap call throw. The jobs that could have one are
    /// then asked about apart.
    async fn read_unsettled(&self, has_bare_docker: bool) -> Result<Unsettled, Failure> {
        let failure = match self
            .list(&UNSETTLED, None, false, instances::read_unsettled)
            .await
        {
            Err(failure) if !failure.is_hidden => failure,
            outcome => return outcome,
        };
        let details = self.current();
        if details.pending.is_empty() && !has_bare_docker {
            return Err(failure);
        }

        let waited_before = details.instances.unsettled.waiting.iter();
        let mut suspects = details
            .pending
            .iter()
            .filter_map(|job| JobKey::from_path(&job.name))
            .chain(waited_before.map(|waiting| waiting.config.key.clone()))
            .sorted()
            .dedup()
            .collect_vec();
        let (bare, mut others): (Vec<_>, Vec<_>) =
            details.tasks.jobs().partition(|job| job.lacks_executor);
        others.retain(|job| suspects.binary_search(job.key).is_err());
        suspects.extend(bare.iter().map(|job| job.key.clone()));
        let others = others.iter().map(|job| job.key.clone()).collect_vec();

        let mut unsettled = Unsettled::default();
        for (keys, may_be_bare) in [(suspects, true), (others, false)] {
            // With no key, the query would be about every job.
            if !keys.is_empty() {
                let part = self
                    .list(
                        &UNSETTLED,
                        Some(&keys),
                        may_be_bare,
                        instances::read_unsettled,
                    )
                    .await;
                let part = part.map_err(Failure::in_plain_sight)?;
                unsettled.waiting.extend(part.waiting);
                unsettled.partitioned_agents.extend(part.partitioned_agents);
            }
        }
        unsettled.sort();
        Ok(unsettled)
    }

    async fn list<T: Send + 'static>(
        &self,
        statuses: &[&str],
        jobs: Option<&[JobKey]>,
        may_be_bare: bool,
        decode: impl Decode<T>,
    ) -> Result<T, Failure> {
        let query = instances::query(statuses, jobs);
        let mut endpoint = Endpoint::post(Source::Instances, &query);
        if may_be_bare {
            endpoint.path = GET_TASKS_STATUS;
        }
        self.request(endpoint, decode).await
    }
}

fn plan_round(details: &Details) -> Round {
    let previous = &details.instances;
    let mut instances = Instances {
        round: previous.round + 1,
        ..Instances::default()
    };
    let mut changed = Vec::new();
    let mut starting = Vec::new();
    let mut unchanged = Vec::new();
    let mut has_bare_docker = false;
    for job in details.tasks.jobs() {
        has_bare_docker |= job.lacks_executor;
        let known = previous.placed.get_key_value(job.key);
        instances
            .placed
            .extend(known.map(|(key, ids)| (key.clone(), ids.clone())));
        match known {
            Some((_, ids)) if ids.footprint == job.footprint && ids.are_all_running() => {
                unchanged.push((ids.round, job))
            }
            Some((_, ids)) if ids.footprint == job.footprint => starting.push((ids.round, job)),
            _ => changed.push((known.map_or(0, |(_, ids)| ids.round), job)),
        }
    }

    let mut wanted = Vec::new();
    for (mut jobs, most_tasks) in [
        (changed, MOST_TASKS_IN_A_ROUND),
        (starting, TASKS_IN_A_PAGE),
        (unchanged, TASKS_IN_A_PAGE),
    ] {
        jobs.sort_by_key(|&(round, _)| round);
        let mut tasks = 0;
        for (_, job) in jobs {
            if tasks >= most_tasks {
                break;
            }
            tasks += job.tasks;
            wanted.push(Wanted {
                key: job.key.clone(),
                tasks: job.tasks,
                footprint: job.footprint,
                lacks_executor: job.lacks_executor,
            });
        }
    }
    wanted.sort_by_key(|job| job.lacks_executor);
    Round {
        instances,
        wanted,
        has_bare_docker,
    }
}

/// Each is one request.
fn pages(wanted: &[Wanted]) -> Vec<&[Wanted]> {
    let mut pages = Vec::new();
    for mut rest in wanted.chunk_by(|a, b| a.lacks_executor == b.lacks_executor) {
        while !rest.is_empty() {
            let mut tasks = 0;
            let fills_page = |job: &Wanted| {
                tasks += job.tasks;
                tasks >= TASKS_IN_A_PAGE
            };
            let last = rest.iter().position(fills_page).unwrap_or(rest.len() - 1);
            let (page, later) = rest.split_at(last + 1);
            pages.push(page);
            rest = later;
        }
    }
    pages
}
