//! Sums over a snapshot.

use foldhash::HashMap;

use super::stranded::stranded_for_tasks;
use super::{Grouping, consumption, in_maintenance};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Mode, Snapshot, Source, TaskKind, Trust};
use crate::model::{
    ConfigId, GroupTotals, HostId, IdVec, Moment, Overview, RoleQuota, Totals, Usage,
};

/// `attributes` are those to break the sums down by, besides `dedicated`.
pub fn overview(snapshot: &Snapshot, attributes: &[String], now: Moment) -> Overview {
    let is_fresh = |source| snapshot.trust(source, now) == Trust::Fresh;
    let has_few_values = |name: &&String| {
        let attribute = snapshot.hosts().attribute(name);
        attribute.is_some_and(|attribute| attribute.values.len() <= Overview::MOST_VALUES)
    };
    let by_attribute = attributes.iter().filter(has_few_values);
    let turned_on = Source::DETAILS
        .iter()
        .copied()
        .filter(|&source| snapshot.trust(source, now) != Trust::Off);
    let quotas = snapshot
        .quotas(now)
        .into_iter()
        .flatten()
        .map(|(role, quota)| RoleQuota {
            role: role.clone(),
            limit: quota.limit.into(),
            used: quota.used.map(Into::into),
            is_partial: false,
        });
    Overview {
        groups: totals(snapshot, None),
        by_attribute: by_attribute
            .map(|name| (name.clone(), totals(snapshot, Some(name))))
            .collect(),
        knows_tasks: is_fresh(Source::State),
        hosts: hosts_by_state(snapshot),
        carried_offers: snapshot.carried_offers,
        skipped_offers: snapshot.skipped_offers,
        pending_tasks: is_fresh(Source::PendingTasks).then(|| snapshot.details.pending_tasks()),
        sources: turned_on
            .map(|source| (source.name(), is_fresh(source)))
            .collect(),
        quotas: quotas.collect(),
        roles: consumption(snapshot, "role"),
        stranded_for_tasks: stranded_for_tasks(snapshot),
    }
}

fn hosts_by_state(snapshot: &Snapshot) -> Vec<(&'static str, u64)> {
    let in_maintenance = &snapshot.maintenance.hosts;
    let in_service = snapshot.host_count().saturating_sub(in_maintenance.len());
    let mut counts = vec![("none", in_service as u64)];
    for wanted in Mode::ALL {
        let count = in_maintenance
            .values()
            .filter(|(mode, _)| *mode == wanted)
            .count();
        counts.push((wanted.name(), count as u64));
    }
    counts
}

pub fn totals(snapshot: &Snapshot, by: Option<&str>) -> Totals {
    let grouping = Grouping::new(snapshot, by);
    let in_maintenance = in_maintenance(snapshot);
    let allocated_on = allocation(snapshot);
    let mut groups = HashMap::<&str, Sums>::default();
    for agent in snapshot.hosts().all() {
        let sums = groups.entry(grouping.of(agent)).or_default();
        sums.allocated = sums.allocated + allocated_on(agent);
        if in_maintenance[agent] {
            sums.in_maintenance = sums.in_maintenance + free_on(snapshot, agent);
        } else if snapshot.agents.has_offer(agent) {
            sums.add_offer(free_on(snapshot, agent));
        }
    }
    groups
        .into_iter()
        .map(|(name, sums)| (name.to_owned(), sums.into()))
        .collect()
}

/// On the agents that count.
pub fn usage(snapshot: &Snapshot, counts: impl Fn(HostId) -> bool) -> Usage {
    let agents: Vec<_> = snapshot
        .hosts()
        .all()
        .filter(|&agent| counts(agent))
        .collect();
    let allocated: ResourceBag = agents.iter().copied().map(allocation(snapshot)).sum();
    let free: ResourceBag = agents.iter().map(|&agent| free_on(snapshot, agent)).sum();
    Usage {
        allocated: allocated.into(),
        free: free.into(),
    }
}

pub(super) fn free_on(snapshot: &Snapshot, agent: HostId) -> ResourceBag {
    snapshot
        .agents
        .free()
        .get(agent)
        .seen_by(TaskKind::Ordinary)
}

/// A function from an agent to what its tasks hold. Revocable cpus are left out, as they are of
/// `free`.
fn allocation(snapshot: &Snapshot) -> impl Fn(HostId) -> ResourceBag {
    let held_by = |config| snapshot.held_by(config).seen_by(TaskKind::Ordinary);
    let held: IdVec<ConfigId, _> = snapshot.configs().ids().map(held_by).collect();
    move |agent| {
        snapshot
            .tasks_on(agent)
            .iter()
            .map(|&config| held[config])
            .sum()
    }
}

/// [`GroupTotals`], while they are being added up.
#[derive(Default)]
struct Sums {
    free: ResourceBag,
    allocated: ResourceBag,
    largest_offer: ResourceBag,
    in_maintenance: ResourceBag,
    stranded: ResourceBag,
    shapes: Vec<(u32, u32)>,
}

impl Sums {
    fn add_offer(&mut self, free: ResourceBag) {
        let cpus = free[ResourceType::Cpus];
        let ram = free[ResourceType::Ram];
        self.free = self.free + free;
        self.largest_offer =
            ResourceBag::from_fn(|resource| self.largest_offer[resource].max(free[resource]));
        self.shapes.push((cpus as u32, ram as u32));
        if cpus < GroupTotals::LEAST_USEFUL_CPUS {
            self.stranded[ResourceType::Ram] += ram;
        }
        if ram < GroupTotals::LEAST_USEFUL_RAM {
            self.stranded[ResourceType::Cpus] += cpus;
        }
    }
}

impl From<Sums> for GroupTotals {
    fn from(sums: Sums) -> Self {
        Self {
            offers: sums.shapes.len() as u64,
            free: sums.free.into(),
            allocated: sums.allocated.into(),
            largest_offer: sums.largest_offer.into(),
            in_maintenance: sums.in_maintenance.into(),
            stranded: sums.stranded.into(),
            shapes: sums.shapes,
        }
    }
}
