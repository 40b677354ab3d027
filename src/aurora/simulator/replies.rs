//! What the simulator's leader answers at each endpoint.

use std::cell::LazyCell;
use std::time::Instant;

use foldhash::HashSet;
use serde::Deserialize;

use super::world::World;
use crate::aurora::job::Job;
use crate::aurora::snapshot::Offer;
use crate::aurora::virtual_hosts::entries;
use crate::aurora::wire;
use crate::aurora::wire::config::{Key, Style};
use crate::model::JobKey;

/// Looks like a secret, so that tests can check that executor data never leaks.
const EXECUTOR_DATA: &str = "./run --secret hunter2 ";

/// `None` for an unknown path, or a request that makes no sense.
pub fn reply(world: &World, path: &str, request: &[u8]) -> Option<String> {
    let body = match path.strip_prefix('/')? {
        "offers" => offers(world),
        "agents" => agents(world),
        "state" => state(world),
        "maintenance" => wire::maintenance::write(&world.maintenance()),
        "tiers" => wire::tiers::write(&world.tiers),
        "pendingtasks" => wire::pending::write(&world.pending_jobs()),
        "vars.json" => wire::vars::write(&world.spec.command_line()),
        "apibeta/getTasksWithoutConfigs" => tasks(world, request, None)?,
        wire::instances::GET_TASKS_STATUS => tasks(world, request, Some(&executor_data(world)))?,
        "apibeta/getJobUpdateDetails" => {
            wire::updates::write(&world.updates, Some(&executor_data(world)))
        }
        "apibeta/getJobs" => wire::cron_jobs::write(
            world.configs.iter().filter(|job| job.is_cron),
            Some(&executor_data(world)),
        ),
        "quotas" => quotas(world),
        wire::quotas::GET_QUOTA => quota_of_role(world, request)?,
        _ => return None,
    };
    Some(body)
}

fn offers(world: &World) -> String {
    let now = Instant::now();
    let mut offers = wire::offers::Writer::new();
    for host in &world.hosts {
        let Some(id) = host.offer_id(now, world.spec.offer_gap) else {
            continue;
        };
        let offer = Offer {
            id: id.into(),
            entries: entries(host.free, host.revocable_cpus),
            unavailable_from: None,
        };
        offers.push(&host.agent_id, &host.hostname, host.attributes(), offer);
    }
    offers.finish()
}

fn agents(world: &World) -> String {
    let mut page = wire::agents::Writer::new();
    for host in &world.hosts {
        page.push(&host.agent_id, &host.hostname, host.mode, host.attributes());
    }
    page.finish()
}

fn state(world: &World) -> String {
    let tasks = world
        .hosts
        .iter()
        .map(|host| (host.agent_id.as_str(), host.tasks.as_slice()));
    wire::state::write(&world.configs, tasks, &executor_data(world))
}

fn executor_data(world: &World) -> String {
    let length = world.spec.executor_data_bytes;
    EXECUTOR_DATA.chars().cycle().take(length).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskQuery {
    statuses: Option<Vec<String>>,
    job_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct TaskRequest {
    query: TaskQuery,
}

/// Like Aurora's, the call without executor data breaks off if it meets a task that has no
/// executor.
fn tasks(world: &World, request: &[u8], executor_data: Option<&str>) -> Option<String> {
    let query = serde_json::from_slice::<TaskRequest>(request).ok()?.query;
    let keys: Option<HashSet<JobKey>> = query
        .job_keys
        .map(|keys| keys.into_iter().map(JobKey::from).collect());
    let is_asked = |status: &str| {
        query
            .statuses
            .as_ref()
            .is_none_or(|statuses| statuses.iter().any(|asked| asked == status))
    };
    let written = |config: &Job| {
        let is_asked = keys.as_ref().is_none_or(|keys| keys.contains(&config.key));
        is_asked.then(|| wire::config::write(config, executor_data, Style::Api).to_string())
    };
    let configs: Vec<_> = world
        .configs
        .iter()
        .map(|config| (config, LazyCell::new(move || written(config))))
        .collect();

    let hosts = world.hosts.iter().filter(|_| is_asked("RUNNING"));
    let running = hosts.flat_map(|host| {
        let tasks = host.tasks.iter().zip(&host.instance_ids);
        tasks.map(|(&config, &id)| (config, id, Some(host.agent_id.as_str()), "RUNNING"))
    });
    let pending = world.pending.iter().filter(|_| is_asked("PENDING"));
    let pending = pending.flat_map(|tasks| {
        tasks
            .ids
            .clone()
            .map(|id| (tasks.config, id, None, "PENDING"))
    });

    let mut writer = wire::instances::Writer::default();
    for (config, id, agent_id, status) in running.chain(pending) {
        let (config, written) = &configs[config.index()];
        let Some(written) = written.as_ref() else {
            continue;
        };
        if config.executor.is_none() && executor_data.is_none() {
            return Some(String::new());
        }
        writer.push(written, id, agent_id, status);
    }
    Some(writer.finish())
}

fn quotas(world: &World) -> String {
    let limits = world.spec.quotas.iter().map(|(role, &limit)| (role, limit));
    wire::quotas::write(limits)
}

fn quota_of_role(world: &World, request: &[u8]) -> Option<String> {
    let request: serde_json::Value = serde_json::from_slice(request).ok()?;
    let role = request["ownerRole"].as_str()?;
    let limit = world.spec.quotas.get(role).copied().unwrap_or_default();
    Some(wire::quotas::write_role(limit, world.quota_used(role)))
}
