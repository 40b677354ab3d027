//! What stands between a task and its move, besides room: a budget that the scheduler enforces, a
//! task that nothing replaces, and one whose placement is not modelled.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::decide::Decision;
use crate::model::{Change, ConfigId, HostId, JobKey, JobSpec, Scheduler, Verdict};

/// The evictions of one job that budgets refuse.
#[derive(Default)]
pub struct Refused {
    /// Until some of the others have been replaced.
    pub at_first: u32,
    /// The budget that goes on refusing some, if any does.
    pub for_good: Option<String>,
}

/// The configs of the tasks on these hosts that a change does not stop, each with its count.
fn leaving<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    hosts: &[HostId],
) -> Vec<(u32, ConfigId)> {
    let stopped: foldhash::HashSet<_> = change.stops.iter().collect();
    let configs = hosts
        .iter()
        .flat_map(|&host| scheduler.tasks_on(host))
        .copied();
    let counted = configs.sorted_unstable().dedup_with_count();
    counted
        .filter(|&(_, config)| !stopped.contains(scheduler.configs()[config].key()))
        .map(|(tasks, config)| (tasks as u32, config))
        .collect()
}

/// By job. Jobs that share a budget spend it in order of name.
pub fn refused<'a, S: Scheduler>(
    scheduler: &'a S,
    change: &Change<'_, S::Job>,
    drained: &[HostId],
) -> BTreeMap<&'a JobKey, Refused> {
    let mut by_job = BTreeMap::<_, Refused>::new();
    let Some(budgets) = scheduler.eviction_budgets().filter(|_| !drained.is_empty()) else {
        return by_job;
    };
    let key = |config: ConfigId| scheduler.configs()[config].key();
    let covered = leaving(scheduler, change, drained)
        .into_iter()
        .filter_map(|(tasks, config)| Some((*budgets.of_config.get(&config)?, (tasks, config))));
    for (number, mut configs) in covered.into_group_map().into_iter().sorted() {
        let budget = &budgets.each[number];
        // A replacement gives its eviction back. One that has none may come first, and keeps it.
        let for_ever = configs
            .iter()
            .filter(|&&(_, config)| !scheduler.is_replaced(config));
        let is_used_up = for_ever.map(|&(tasks, _)| tasks).sum::<u32>() >= budget.spare;
        let mut spare = budget.spare;
        configs.sort_by_key(|&(_, config)| (&key(config).name, config));
        for (tasks, config) in configs {
            let allowed = tasks.min(spare);
            spare -= allowed;
            if allowed < tasks {
                let refused = by_job.entry(key(config)).or_default();
                refused.at_first += tasks - allowed;
                if is_used_up {
                    refused.for_good = Some(budget.name.clone());
                }
            }
        }
    }
    by_job
}

/// The jobs on these hosts that end with them, in order.
pub fn lost_jobs<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    hosts: &[HostId],
) -> Vec<String> {
    let configs = hosts.iter().flat_map(|&host| scheduler.tasks_on(host));
    let lost = configs.filter(|&&config| !scheduler.is_replaced(config));
    let keys = lost.map(|&config| scheduler.configs()[config].key());
    keys.filter(|key| !change.stops.contains(key))
        .map(JobKey::to_string)
        .sorted()
        .dedup()
        .collect()
}

/// "Can't tell", if it is not known where one of these configs' tasks could go.
pub fn decide_moves<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    configs: impl IntoIterator<Item = ConfigId>,
) -> Decision {
    let doubt = configs.into_iter().find_map(|config| {
        let doubt = scheduler.doubt_about_moving(config)?;
        let key = scheduler.configs()[config].key();
        let is_ignored = change
            .dispensable
            .iter()
            .any(|pattern| pattern.matches(key));
        (!is_ignored && !change.stops.contains(key)).then_some(doubt)
    });
    doubt.map_or(Decision::PROVED, |doubt| {
        Decision::without_proof(Verdict::CannotTell(doubt))
    })
}

/// On a drain of these hosts, by all but room and the budgets' numbers.
pub fn decide_drain<S: Scheduler>(
    scheduler: &S,
    change: &Change<'_, S::Job>,
    hosts: &[HostId],
) -> Decision {
    let configs = hosts
        .iter()
        .flat_map(|&host| scheduler.tasks_on(host))
        .copied();
    let doubt = configs
        .clone()
        .next()
        .and_then(|_| scheduler.eviction_budgets()?.doubt);
    let on_budgets = Decision::without_proof(doubt.map_or(Verdict::Yes, Verdict::CannotTell));
    on_budgets.and(decide_moves(scheduler, change, configs))
}
