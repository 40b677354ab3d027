//! Writes a saved cluster from a snapshot rather than from replies, so that executor data cannot
//! get in.

use std::collections::BTreeMap;

use super::{Amounts, FORMAT_VERSION, MANIFEST, Manifest, QUOTA_USE, file_name};
use crate::aurora::job::{DEDICATED, Job};
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::{AgentFlags, Agents, Growth, Snapshot, Source, Trust};
use crate::aurora::wire;
use crate::aurora::wire::config::Style;
use crate::model::{HostId, Moment};

/// Each file's name and content. Carried offers and doubtful sources are left out, since a saved
/// cluster is trusted.
pub fn save(snapshot: &Snapshot, now: Moment) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    let manifest = serde_json::json!(manifest(snapshot));
    files.insert(MANIFEST.into(), format!("{manifest:#}\n"));
    files.insert(file_name(Source::Offers), write_offers(&snapshot.agents));
    let maintenance = wire::maintenance::write(&snapshot.maintenance);
    files.insert(file_name(Source::Maintenance), maintenance);

    let details = &snapshot.details;
    for (source, content) in [
        (Source::State, write_state(snapshot)),
        (Source::Agents, write_known_hosts(snapshot)),
        (Source::Tiers, wire::tiers::write(&details.tiers)),
        (Source::PendingTasks, wire::pending::write(&details.pending)),
        (Source::Instances, write_instances(snapshot)),
        (
            Source::Updates,
            wire::updates::write(&details.updates, None),
        ),
        (
            Source::CronJobs,
            wire::cron_jobs::write(details.cron_jobs.values(), None),
        ),
    ] {
        if snapshot.trust(source, now) == Trust::Fresh {
            files.insert(file_name(source), content);
        }
    }

    if let Some(flags) = &details.flags {
        files.insert(
            file_name(Source::Flags),
            wire::vars::write(&flags.arguments),
        );
    }
    if let Some(quotas) = snapshot.quotas(now) {
        let limits = quotas.iter().map(|(role, quota)| (role, quota.limit));
        files.insert(file_name(Source::Quotas), wire::quotas::write(limits));
        files.insert(QUOTA_USE.into(), wire::quotas::write_use(quotas));
    }
    files
}

fn manifest(snapshot: &Snapshot) -> Manifest {
    let policy = &snapshot.policy;
    let executors = policy
        .executors
        .iter()
        .map(|(name, &overhead)| (name.clone(), overhead.into()));
    let shown = snapshot
        .details
        .readings
        .keys()
        .filter(|source| source.is_optional());
    Manifest {
        format_version: FORMAT_VERSION,
        taken_at: snapshot.taken_at.wall,
        details: !snapshot.details.readings.is_empty(),
        skipped_offers: snapshot.skipped_offers,
        executors: executors.collect(),
        unavailability_threshold: policy.unavailability_threshold,
        offer_growth: growth_by_agent_id(snapshot, |growth| growth.at_most),
        certain_offer_growth: growth_by_agent_id(snapshot, |growth| growth.for_certain),
        offer_shrinkage: snapshot
            .movement
            .launched
            .iter()
            .map(|(&agent, &amounts)| (snapshot.hosts().id(agent).to_owned(), amounts.into()))
            .collect(),
        optional_sources: shown.map(|source| source.name().to_owned()).collect(),
    }
}

fn growth_by_agent_id(
    snapshot: &Snapshot,
    part: fn(&Growth) -> ResourceBag,
) -> BTreeMap<String, Amounts> {
    let mut by_id = BTreeMap::new();
    for (&agent, growth) in &snapshot.movement.growth {
        let grown = part(growth);
        if !grown.is_zero() {
            by_id.insert(snapshot.agents.hosts.id(agent).to_owned(), grown.into());
        }
    }
    by_id
}

fn write_offers(agents: &Agents) -> String {
    let hosts = &agents.hosts;
    let mut offers = wire::offers::Writer::new();
    for agent in hosts
        .all()
        .filter(|&agent| has_current_offer(agents, agent))
    {
        let attributes = attributes(agents, agent);
        offers.push(
            hosts.id(agent),
            hosts.hostname(agent),
            attributes,
            agents.offer(agent),
        );
    }
    offers.finish()
}

fn write_known_hosts(snapshot: &Snapshot) -> String {
    let agents = &snapshot.agents;
    // Older releases read only the first row of a hostname, so the agents that no offer describes
    // come first.
    let (with_offer, without_offer): (Vec<_>, Vec<_>) = agents
        .hosts
        .all()
        .partition(|&agent| has_current_offer(agents, agent));

    let mut page = wire::agents::Writer::new();
    for agent in without_offer.into_iter().chain(with_offer) {
        if agents.flags()[agent].intersects(AgentFlags::UNDESCRIBED) {
            continue;
        }
        let id = agents.hosts.id(agent);
        let hostname = agents.hosts.hostname(agent);
        let mode = snapshot
            .maintenance
            .hosts
            .get(hostname)
            .map(|(mode, _)| *mode);
        page.push(id, hostname, mode, attributes(agents, agent));
    }
    page.finish()
}

fn write_state(snapshot: &Snapshot) -> String {
    let hosts = &snapshot.agents.hosts;
    let running = hosts
        .all()
        .map(|agent| (hosts.id(agent), snapshot.tasks_on(agent)));
    wire::state::write(snapshot.details.tasks.configs(), running, "")
}

fn write_instances(snapshot: &Snapshot) -> String {
    let mut writer = wire::instances::Writer::default();
    let unsettled = &snapshot.details.instances.unsettled;
    for job in snapshot.details.tasks.jobs() {
        let keyed = Job {
            key: job.key.clone(),
            ..Job::default()
        };
        let instances = snapshot
            .instances_of(&keyed)
            .into_iter()
            .flat_map(|known| known.instances);
        let mut configs = BTreeMap::new();
        for (instance, task) in instances.filter_map(|instance| Some((instance, instance.task?))) {
            let config = &snapshot.configs()[task.config];
            let config = configs
                .entry(task.config)
                .or_insert_with(|| wire::config::write_sized(config).to_string());
            let agent_id = snapshot.hosts().id(task.host);
            if snapshot.partitioned.contains(&task.host) {
                writer.push(config, instance.id, Some(agent_id), "PARTITIONED");
            } else {
                writer.push_placed(config, instance.id, agent_id, instance.running_since);
            }
        }
    }
    for waiting in &unsettled.waiting {
        let config = wire::config::write(&waiting.config, None, Style::Api).to_string();
        for &id in &waiting.pending {
            writer.push(&config, id, None, "PENDING");
        }
        // Each is listed above too, with its id and its agent.
        for _ in 0..waiting.restarting {
            writer.push(&config, 0, None, "RESTARTING");
        }
    }
    writer.finish()
}

fn has_current_offer(agents: &Agents, agent: HostId) -> bool {
    !agents.flags()[agent].intersects(AgentFlags::NO_OFFER | AgentFlags::CARRIED)
}

/// An agent is dedicated even if Aurora drops the attribute's value. It is then saved with an empty
/// one.
fn attributes(agents: &Agents, agent: HostId) -> impl Iterator<Item = (&str, &str)> {
    let hosts = &agents.hosts;
    let is_dedicated = agents.flags()[agent].intersects(AgentFlags::DEDICATED);
    let is_dropped = is_dedicated && hosts.attributes(agent).all(|(name, _)| name != DEDICATED);
    let placeholder = is_dropped.then_some((DEDICATED, ""));
    hosts.attributes(agent).chain(placeholder)
}
