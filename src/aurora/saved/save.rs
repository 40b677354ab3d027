//! Writes a saved cluster from a snapshot rather than from replies, so that executor data cannot get in.

use std::collections::BTreeMap;

use super::{FORMAT_VERSION, MANIFEST, Manifest, QUOTA_USE, file_name};
use crate::aurora::job::DEDICATED;
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::Growth;
use crate::aurora::snapshot::{AgentFlags, Snapshot, Source, Trust};
use crate::aurora::wire;
use crate::model::{HostId, Moment};

/// Each file's name and content. Carried offers and doubtful sources are left out, since a saved cluster is trusted.
pub fn save(snapshot: &Snapshot, now: Moment) -> BTreeMap<String, String> {
    let (agents, details) = (&snapshot.agents, &snapshot.details);
    let marked = |agent: HostId, flags| agents.flags()[agent].intersects(flags);
    // An agent is dedicated even if Aurora drops the attribute's value.
    let attributes = |agent: HostId| {
        let is_dropped = marked(agent, AgentFlags::DEDICATED)
            && agents
                .hosts
                .attributes(agent)
                .all(|(name, _)| name != DEDICATED);
        agents
            .hosts
            .attributes(agent)
            .chain(is_dropped.then_some((DEDICATED, "")))
    };
    let (mut offers, mut known_hosts) = (wire::offers::Writer::new(), wire::agents::Writer::new());
    let (offered, others): (Vec<_>, Vec<_>) = agents
        .hosts
        .all()
        .partition(|&agent| !marked(agent, AgentFlags::NO_OFFER | AgentFlags::CARRIED));
    for &agent in &offered {
        offers.push(
            agents.hosts.id(agent),
            agents.hosts.hostname(agent),
            attributes(agent),
            agents.offer(agent),
        );
    }
    // Older releases read only the first row of a hostname, so the agents that need theirs come first.
    for &agent in others
        .iter()
        .chain(&offered)
        .filter(|&&agent| !marked(agent, AgentFlags::UNDESCRIBED))
    {
        let mode = snapshot
            .maintenance
            .hosts
            .get(agents.hosts.hostname(agent))
            .map(|(mode, _)| *mode);
        known_hosts.push(
            agents.hosts.id(agent),
            agents.hosts.hostname(agent),
            mode,
            attributes(agent),
        );
    }

    let growth = |part: fn(&Growth) -> ResourceBag| {
        let grown = snapshot
            .growth
            .iter()
            .filter(|(_, growth)| !part(growth).is_zero());
        grown
            .map(|(&agent, growth)| (agents.hosts.id(agent).to_owned(), part(growth).into()))
            .collect()
    };
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        taken_at: snapshot.taken_at.wall,
        details: !details.readings.is_empty(),
        skipped_offers: snapshot.skipped_offers,
        executors: snapshot
            .policy
            .executors
            .iter()
            .map(|(name, &overhead)| (name.clone(), overhead.into()))
            .collect(),
        unavailability_threshold: snapshot.policy.unavailability_threshold,
        offer_growth: growth(|growth| growth.at_most),
        certain_offer_growth: growth(|growth| growth.for_certain),
    };
    let mut files = BTreeMap::from([
        (
            MANIFEST.into(),
            format!("{:#}\n", serde_json::json!(manifest)),
        ),
        (file_name(Source::Offers), offers.finish()),
        (
            file_name(Source::Maintenance),
            wire::maintenance::write(&snapshot.maintenance),
        ),
    ]);
    let running = agents
        .hosts
        .all()
        .map(|agent| (agents.hosts.id(agent), snapshot.tasks_on(agent)));
    let contents = [
        (
            Source::State,
            wire::state::write(details.tasks.configs(), running, ""),
        ),
        (Source::Agents, known_hosts.finish()),
        (Source::Tiers, wire::tiers::write(&details.tiers)),
        (Source::PendingTasks, wire::pending::write(&details.pending)),
    ];
    let fresh = contents
        .into_iter()
        .filter(|&(source, _)| snapshot.trust(source, now) == Trust::Fresh);
    files.extend(fresh.map(|(source, content)| (file_name(source), content)));
    if let Some(quotas) = snapshot.quotas(now) {
        files.insert(
            file_name(Source::Quotas),
            wire::quotas::write(quotas.iter().map(|(role, quota)| (role, quota.limit))),
        );
        files.insert(
            QUOTA_USE.into(),
            wire::quotas::write(
                quotas
                    .iter()
                    .filter_map(|(role, quota)| Some((role, quota.used?))),
            ),
        );
    }
    files
}
