//! Writes a saved cluster from a snapshot rather than from replies, so that executor data cannot get in.

use std::collections::BTreeMap;

use super::{FORMAT_VERSION, MANIFEST, Manifest, QUOTA_USE, file_name};
use crate::aurora::wire;
use crate::clock::Moment;
use crate::cluster::{Marks, Snapshot, Source, Trust};
use crate::job::DEDICATED;

/// Each file's name and content. Carried offers and doubtful sources are left out, since a saved cluster is trusted.
pub fn save(snapshot: &Snapshot, now: Moment) -> BTreeMap<String, String> {
    let (agents, details) = (&snapshot.agents, &snapshot.details);
    let marked = |agent: usize, marks| agents.marks()[agent].intersects(marks);
    // An agent is dedicated even if Aurora drops the attribute's value.
    let attributes = |agent: usize| {
        let is_dropped = marked(agent, Marks::DEDICATED)
            && agents.attributes(agent).all(|(name, _)| name != DEDICATED);
        agents
            .attributes(agent)
            .chain(is_dropped.then_some((DEDICATED, "")))
    };
    let (mut offers, mut roster) = (wire::offers::Writer::new(), wire::agents::Writer::new());
    let (offered, others): (Vec<_>, Vec<_>) =
        (0..agents.len()).partition(|&agent| !marked(agent, Marks::NO_OFFER | Marks::CARRIED));
    for &agent in &offered {
        offers.push(
            agents.id(agent),
            agents.hostname(agent),
            attributes(agent),
            agents.offer(agent),
        );
    }
    // Where two agents share a hostname the first row counts, so those that need theirs come first.
    for &agent in others
        .iter()
        .chain(&offered)
        .filter(|&&agent| !marked(agent, Marks::UNDESCRIBED))
    {
        let mode = snapshot
            .maintenance
            .hosts
            .get(agents.hostname(agent))
            .map(|(mode, _)| *mode);
        roster.push(
            agents.id(agent),
            agents.hostname(agent),
            mode,
            attributes(agent),
        );
    }

    let growth = (0..agents.len())
        .map(|agent| (agent, snapshot.growth(agent)))
        .filter(|(_, grown)| !grown.is_zero());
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
        offer_growth: growth
            .map(|(agent, grown)| (agents.id(agent).to_owned(), grown.into()))
            .collect(),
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
    let running = (0..agents.len()).map(|agent| (agents.id(agent), snapshot.tasks_on(agent)));
    let contents = [
        (
            Source::State,
            wire::state::write(details.tasks.configs(), running, ""),
        ),
        (Source::Agents, roster.finish()),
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
