//! The hosts of a pool, as agents with an offer of all that they have.

use super::hints;
use super::resources::{ResourceBag, ResourceType};
use super::snapshot::{Agents, Entry, Offer, Snapshot};
use crate::model::{Error, Pool, Result, Thousandths, resource};

/// A rack that is spelt 1 for 1.0 would be a new rack, with a limit of its own.
pub fn check(snapshot: &Snapshot, pool: &Pool) -> Result<()> {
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
            id: &host,
            entries: entries(free, revocable_cpus),
            unavailable_from: None,
        };
        agents.push(&host, &host, attributes, offer);
    }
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
