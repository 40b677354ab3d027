//! The cluster as a plan changes it: hosts added, hosts drained, jobs stopped.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Deadline, Plan, PlanError};
use crate::capacity::deploy::given_back_by_agent;
use crate::cluster::{Free, Instance, Marks, Offer, Snapshot};
use crate::document::Error;
use crate::job::JobKey;
use crate::pool::{Pool, entries};
use crate::selector::Selector;
use crate::words::did_you_mean;

pub struct Scenario<'a> {
    pub plan: &'a Plan,
    pub snapshot: Cow<'a, Snapshot>,
    /// For each real agent, whether the plan drains it.
    drained: &'a [bool],
    /// The tasks that have to move: an index into the running configs, and how many.
    pub displaced: Vec<(u32, u32)>,
}

impl<'a> Scenario<'a> {
    /// `bought` is so many more hosts of the plan's `size_with`.
    pub fn new(snapshot: &'a Snapshot, plan: &'a Plan, drained: &'a [bool], bought: u32) -> Self {
        let drained_agents = || (0..drained.len()).filter(|&agent| drained[agent]);
        // A job that the plan stops or replaces does not need its old instances placed again.
        let leaving: foldhash::HashSet<_> = plan.leaving().collect();
        let mut displaced = BTreeMap::<u32, u32>::new();
        drained_agents()
            .flat_map(|agent| snapshot.tasks_on(agent))
            .for_each(|&config| *displaced.entry(config).or_default() += 1);
        displaced.retain(|&config, _| {
            !leaving.contains(&snapshot.details.tasks.configs()[config as usize].key)
        });

        let changed = if plan.add.is_empty() && plan.drain.is_empty() && bought == 0 {
            Cow::Borrowed(snapshot)
        } else {
            Cow::Owned(snapshot.changed(|agents| {
                drained_agents().for_each(|agent| agents.mark(agent, Marks::DRAINED));
                let bought = plan.size_with.iter().map(|pool| (pool, bought));
                for (pool, count) in plan.add.iter().map(|pool| (pool, pool.count)).chain(bought) {
                    agents.extend(|agents| add_hosts(agents, pool, count));
                }
            }))
        };
        Self {
            plan,
            snapshot: changed,
            drained,
            displaced: displaced.into_iter().collect(),
        }
    }

    /// A job's running instances, but for those on drained hosts.
    pub fn staying(&self, key: &JobKey) -> Vec<Instance<'_>> {
        let mut instances = self.snapshot.instances_of(key);
        instances.retain(|instance| !self.drained[instance.agent]);
        instances
    }

    /// `free`, once the jobs that the plan stops or replaces have given their room back.
    pub fn vacated(&self, free: &Free) -> Free {
        let mut leaving: Vec<_> = self
            .plan
            .leaving()
            .flat_map(|key| self.staying(key))
            .collect();
        leaving.sort_by_key(|instance| instance.agent);
        let mut free = free.clone();
        for (agent, given) in given_back_by_agent(&self.snapshot, &leaving) {
            free.update(agent, |spare| *spare = spare.plus(given));
        }
        free
    }
}

fn add_hosts(agents: &mut crate::cluster::Agents, pool: &Pool, count: u32) {
    // Mesos allows no colon in a name, so these never meet a real host or rack.
    let mut pool = pool.clone();
    pool.name.insert_str(0, "new:");
    for index in 0..count {
        let (host, attributes) = (pool.host(index), pool.attributes_of(index));
        let offer = Offer {
            id: &host,
            entries: entries(pool.resources, pool.revocable_cpus),
            unavailable_from: None,
        };
        agents.push(
            &host,
            &host,
            attributes
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
            offer,
        );
    }
}

/// For each agent, whether one of `selectors` picks it. A selector, or a value in one, that picks none is an error.
pub fn select(
    snapshot: &Snapshot,
    selectors: &[Selector],
    deadline: Deadline<'_>,
) -> Result<Vec<bool>, PlanError> {
    let agents = &snapshot.agents;
    // Indexed once for each attribute, since a drain can list thousands of hosts.
    let mut members = foldhash::HashMap::<&str, foldhash::HashMap<&str, Vec<usize>>>::default();
    let mut picked = vec![false; agents.len()];
    for selector in selectors {
        let mut matching: Option<Vec<usize>> = None;
        for (name, values) in &selector.terms {
            deadline.check()?;
            let by_value = members.entry(name).or_insert_with(|| {
                let mut by_value = foldhash::HashMap::<_, Vec<_>>::default();
                for agent in 0..agents.len() {
                    let hostname = (Selector::HOSTNAME, agents.hostname(agent));
                    for (_, value) in agents
                        .attributes(agent)
                        .chain([hostname])
                        .filter(|(other, _)| other == name)
                    {
                        by_value.entry(value).or_default().push(agent);
                    }
                }
                by_value
            });
            let mut of_term = Vec::new();
            for value in values.iter().unique() {
                let no_agent = || {
                    let advice =
                        did_you_mean(value, by_value.keys().copied().sorted()).unwrap_or_default();
                    Error::invalid(
                        &selector.path,
                        format!("no agent has `{name}` \"{value}\"{advice}"),
                    )
                };
                of_term.extend(by_value.get(value.as_str()).ok_or_else(no_agent)?);
            }
            of_term.sort_unstable();
            if let Some(earlier) = &matching {
                of_term.retain(|agent| earlier.binary_search(agent).is_ok());
            }
            matching = Some(of_term);
        }
        let matching = matching.filter(|agents| !agents.is_empty());
        let matching = matching
            .ok_or_else(|| Error::invalid(&selector.path, "no agent matches all of this"))?;
        matching.into_iter().for_each(|agent| picked[agent] = true);
    }
    Ok(picked)
}
