//! What the simulator's leader answers at each endpoint.

use std::time::Instant;

use super::world::World;
use crate::aurora::snapshot::Offer;
use crate::aurora::virtual_hosts::entries;
use crate::aurora::wire;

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
        "pendingtasks" => wire::pending::write(&world.pending),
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
            id: &id,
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
    let length = world.spec.executor_data_bytes;
    let executor_data: String = EXECUTOR_DATA.chars().cycle().take(length).collect();
    wire::state::write(&world.configs, tasks, &executor_data)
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
