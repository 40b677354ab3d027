//! Aurora's rules in the plainest way, to check the engine against: strings, maps, and one instance
//! at a time.

use std::collections::HashMap;

use super::model::{Agent, Amounts, Job, as_mesos_prints};

/// A job's instances for each attribute and value.
type Counts = HashMap<(String, String), i64>;

pub fn needs(job: &Job) -> Amounts {
    let overhead = if job.executor {
        [250, 128, 0, 0, 0]
    } else {
        [0; 5]
    };
    std::array::from_fn(|resource| job.wants[resource] + overhead[resource])
}

fn count(counts: &mut Counts, agent: &Agent) {
    agent
        .attributes
        .iter()
        .for_each(|pair| *counts.entry(pair.clone()).or_default() += 1);
}

fn counts(agents: &[Agent], job: &Job) -> Counts {
    let mut counts = Counts::new();
    for agent in agents {
        agent
            .tasks
            .iter()
            .filter(|task| task.key == job.key)
            .for_each(|_| count(&mut counts, agent));
    }
    counts
}

fn takes(agent: &Agent, free: Amounts, job: &Job, counts: &Counts) -> bool {
    let satisfies = |(name, text): &(String, String)| {
        let values = agent.values(name);
        match text
            .strip_prefix("limit:")
            .map(|limit| limit.parse::<i64>().unwrap())
        {
            Some(limit) => {
                let below = |value: &&str| {
                    counts
                        .get(&(name.clone(), value.to_string()))
                        .copied()
                        .unwrap_or(0)
                        < limit
                };
                !values.is_empty() && values.iter().all(below)
            }
            None => {
                text.trim_start_matches('!')
                    .split(',')
                    .any(|value| values.contains(&value))
                    != text.starts_with('!')
            }
        }
    };
    let cpus = job.wants[0] as f64 / 1000.0 + if job.executor { 0.25 } else { 0.0 };
    (agent.values("dedicated").is_empty()
        || job.constraints.iter().any(|(name, _)| name == "dedicated"))
        && agent.mode.is_empty()
        && job.constraints.iter().all(satisfies)
        && cpus <= as_mesos_prints(free[0])
        && needs(job)
            .iter()
            .zip(free)
            .all(|(need, free)| *need <= free)
}

fn less(free: Amounts, job: &Job) -> Amounts {
    std::array::from_fn(|resource| free[resource] - needs(job)[resource])
}

/// Launches one instance on an agent, if the rules allow it.
pub fn launch_on(agents: &mut [Agent], index: usize, job: &Job) -> bool {
    let allowed = takes(
        &agents[index],
        agents[index].free,
        job,
        &counts(agents, job),
    );
    if allowed {
        agents[index].free = less(agents[index].free, job);
        agents[index].tasks.push(job.clone());
    }
    allowed
}

/// Launches one instance on any agent that takes it.
pub fn launch(agents: &mut [Agent], job: &Job, random: &mut fastrand::Rng) -> bool {
    let counts = counts(agents, job);
    let willing: Vec<_> = (0..agents.len())
        .filter(|&index| takes(&agents[index], agents[index].free, job, &counts))
        .collect();
    random
        .choice(willing)
        .is_some_and(|index| launch_on(agents, index, job))
}

/// Stops one instance of a job on an agent.
pub fn stop_on(agent: &mut Agent, key: &str) {
    let task = agent
        .tasks
        .remove(agent.tasks.iter().position(|task| task.key == key).unwrap());
    agent.free = std::array::from_fn(|resource| agent.free[resource] + needs(&task)[resource]);
}

pub fn stop_all(agents: &mut [Agent], key: &str) {
    for agent in agents {
        while agent.tasks.iter().any(|task| task.key == key) {
            stop_on(agent, key);
        }
    }
}

/// How many instances fit if each offer is filled in turn.
pub fn scan(agents: &[Agent], job: &Job) -> u64 {
    let (mut counts, mut placed) = (counts(agents, job), 0);
    for agent in agents {
        let mut free = agent.free;
        while takes(agent, free, job, &counts) {
            free = less(free, job);
            count(&mut counts, agent);
            placed += 1;
        }
    }
    placed
}
