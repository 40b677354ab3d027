//! The hosts of a pool, as agents with an offer of all that they have.

use itertools::Itertools;

use super::job::{Job, Test};
use super::resources::{ResourceBag, ResourceType};
use super::snapshot::{Agents, Entry, Offer, Snapshot, TaskKind};
use super::{Aurora, hints};
use crate::model::{Deadline, Error, Pool, Resources, Result, Thousandths, resource};

/// A rack that is spelt 1 for 1.0 would be a new rack, with a limit of its own.
pub fn check(snapshot: &Snapshot, pool: &Pool) -> Result<()> {
    if let Some(key) = pool.node.first_key() {
        return Err(Error::invalid(
            key,
            "is for the nodes of Kubernetes, and this cluster is Aurora",
        ));
    }
    for (name, value) in pool.attributes_of(0) {
        let Some(attribute) = snapshot.hosts().attribute(&name) else {
            continue;
        };
        if let Some(hint) = hints::scalar_spelling(&name, &value, &attribute.values) {
            return Err(Error::invalid("attributes", hint.message));
        }
    }
    Ok(())
}

pub fn add(agents: &mut Agents, pool: &Pool, count: u32) {
    // Mesos allows no colon in a name, so these never meet a real host or rack.
    let pool = Pool {
        name: format!("new:{}", pool.name),
        ..pool.clone()
    };
    let free = ResourceBag::from(&pool.resources);
    let revocable_cpus = pool.resources.get(resource::REVOCABLE_CPUS);
    for index in 0..count {
        let host = pool.host(index);
        let attributes = pool.attributes_of(index);
        let attributes = attributes
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let offer = Offer {
            id: host.as_str().into(),
            entries: entries(free, revocable_cpus),
            unavailable_from: None,
        };
        agents.push(&host, &host, attributes, offer);
    }
}

/// As large as the largest agent that the first job may use, or else as the largest of all. Each
/// has a value of its own for what they limit.
pub(super) fn host_for(aurora: &Aurora, jobs: &[&Job]) -> Option<Pool> {
    const MOST_PORTS: u64 = 65_535;
    let snapshot = &aurora.snapshot;
    let filters: Vec<_> = jobs
        .iter()
        .map(|job| aurora.filter(job, Deadline::NONE))
        .collect();
    let first = filters.first()?;
    let rate = |agent| {
        let whole = snapshot
            .agents
            .free()
            .get(agent)
            .plus(snapshot.held_on(agent));
        let size = whole.seen_by(TaskKind::Ordinary);
        let wastes_no_gpus =
            size[ResourceType::Gpus] == 0 || first.job.resources[ResourceType::Gpus] > 0;
        (first.vetoes.allow(agent), wastes_no_gpus, size)
    };
    let (.., mut size) = snapshot.hosts().all().map(rate).max().unwrap_or_default();
    for filter in &filters {
        // A host that one instance fills would be spoilt by any other task.
        let needs = filter.request.needs;
        size = ResourceBag::from_fn(|resource| {
            if needs[resource] > size[resource] {
                needs[resource].saturating_mul(2)
            } else {
                size[resource]
            }
        });
    }
    size[ResourceType::Ports] = size[ResourceType::Ports].min(MOST_PORTS);
    let mut resources = Resources::from(size);
    if filters
        .iter()
        .any(|filter| filter.request.kind == TaskKind::Revocable)
    {
        resources.set(resource::REVOCABLE_CPUS, size[ResourceType::Cpus]);
    }

    let mut pool = Pool {
        name: "extra".into(),
        count: 0,
        resources,
        attributes: Vec::new(),
        spread: Vec::new(),
        node: Default::default(),
    };
    let constraints = jobs.iter().flat_map(|job| &job.constraints);
    for constraint in constraints.sorted_by_key(|constraint| constraint.is_limit()) {
        let name = &constraint.name;
        match &constraint.test {
            // No new host is that one.
            Test::Values { negated: false, .. } if name == "host" => return None,
            _ if name == "host" || pool.attribute_names().contains(name) => {}
            Test::Values {
                values,
                negated: false,
            } => pool
                .attributes
                .push((name.clone(), values.first()?.clone())),
            Test::Values { negated: true, .. } => {}
            Test::Limit(_) => pool.spread.push((name.clone(), 1)),
        }
    }
    pool.is_within_limits().then_some(pool)
}

/// Free resources, as the entries of an offer.
pub fn entries(
    free: ResourceBag,
    revocable_cpus: u64,
) -> impl Iterator<Item = Entry<&'static str>> {
    let entry = |resource: ResourceType, amount: u64, revocable| {
        // An offer has thousandths of everything, and a bag only of cpus.
        let scale = if resource == ResourceType::Cpus {
            1
        } else {
            1000
        };
        Entry {
            name: resource.name(),
            amount: Thousandths(amount.saturating_mul(scale)),
            revocable,
            reserved: false,
        }
    };
    let ordinary = free
        .present()
        .map(move |(resource, amount)| entry(resource, amount, false));
    let revocable = (revocable_cpus > 0).then(|| entry(ResourceType::Cpus, revocable_cpus, true));
    ordinary.chain(revocable)
}
