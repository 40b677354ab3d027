//! What stands between a task and its move, besides room: a budget that the scheduler enforces, a
//! task that nothing replaces, and one whose placement is not modelled.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::decide::Decision;
use crate::model::{
    Change, ConfigId, EvictionBudget, EvictionBudgets, HostId, JobKey, JobSpec, Scheduler, Verdict,
};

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

/// The scheduler's budgets, once a change has stopped its jobs and made others smaller.
pub struct BudgetsAfter<'a> {
    all: &'a EvictionBudgets,
    /// By budget: how many of its tasks are gone for good.
    gone: HashMap<usize, u32>,
}

impl<'a> BudgetsAfter<'a> {
    pub fn new<S: Scheduler>(scheduler: &'a S, change: &Change<'_, S::Job>) -> Option<Self> {
        let all = scheduler.eviction_budgets()?;
        let stopped = change.stops.iter().map(|job| (job, usize::MAX));
        let shrunk = change.deploys.iter().map(|deploy| {
            let diff = scheduler.diff(deploy);
            (
                deploy.job.key(),
                diff.old.len().saturating_sub(diff.starts() as usize),
            )
        });
        let mut gone = HashMap::default();
        for (job, most) in stopped.chain(shrunk).filter(|&(_, most)| most > 0) {
            let tasks = scheduler.tasks_of(job).into_iter();
            for (&number, covered) in tasks
                .filter_map(|task| all.of_config.get(&task.config))
                .counts()
            {
                *gone.entry(number).or_default() += covered.min(most) as u32;
            }
        }
        Some(Self { all, gone })
    }

    pub fn number_of(&self, config: ConfigId) -> Option<usize> {
        self.all.of_config.get(&config).copied()
    }

    pub fn get(&self, number: usize) -> EvictionBudget {
        let mut budget = self.all.each[number].clone();
        let gone = self
            .gone
            .get(&number)
            .filter(|_| !budget.is_relative)
            .copied()
            .unwrap_or(0);
        budget.spare = budget.spare.saturating_sub(gone);
        budget.spare_once_up = budget.spare_once_up.saturating_sub(gone);
        budget
    }
}

/// By job. Jobs that share a budget spend it in order of name.
pub fn refused<'a, S: Scheduler>(
    scheduler: &'a S,
    change: &Change<'_, S::Job>,
    drained: &[HostId],
) -> BTreeMap<&'a JobKey, Refused> {
    let mut by_job = BTreeMap::<_, Refused>::new();
    if drained.is_empty() {
        return by_job;
    }
    let Some(budgets) = BudgetsAfter::new(scheduler, change) else {
        return by_job;
    };
    let key = |config: ConfigId| scheduler.configs()[config].key();
    let covered = leaving(scheduler, change, drained)
        .into_iter()
        .filter_map(|(tasks, config)| Some((budgets.number_of(config)?, (tasks, config))));
    for (number, mut configs) in covered.into_group_map().into_iter().sorted() {
        let budget = budgets.get(number);
        // A replacement gives its eviction back. One that has none may come first, and keeps it.
        let for_ever = configs.iter().filter(|&&(_, config)| {
            !scheduler.is_replaced(config) || may_be_stranded(change, key(config))
        });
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

fn may_be_stranded<Job>(change: &Change<'_, Job>, job: &JobKey) -> bool {
    change
        .dispensable
        .iter()
        .any(|pattern| pattern.matches(job))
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
        (!may_be_stranded(change, key) && !change.stops.contains(key)).then_some(doubt)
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
    on_budgets.and(decide_moves(scheduler, change, configs.unique()))
}
