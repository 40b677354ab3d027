//! The six resources that Aurora schedules, and whole amounts of them.

use std::iter::Sum;
use std::ops::{Add, Index, IndexMut};

use crate::model::{Resources, Thousandths, resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceType {
    Cpus,
    Ram,
    Disk,
    Ports,
    Gpus,
    Ips,
}

impl ResourceType {
    pub const ALL: [Self; 6] = [
        Self::Cpus,
        Self::Ram,
        Self::Disk,
        Self::Ports,
        Self::Gpus,
        Self::Ips,
    ];

    /// The name that Mesos gives it in an offer.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpus => resource::CPUS,
            Self::Ram => resource::MEMORY,
            Self::Disk => resource::DISK,
            Self::Ports => resource::PORTS,
            Self::Gpus => resource::GPUS,
            Self::Ips => resource::IPS,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|resource| resource.name() == name)
    }
}

/// The double that Mesos puts in an offer, which is not always the nearest one.
pub fn as_mesos_prints(Thousandths(amount): Thousandths) -> f64 {
    (amount / 1000) as f64 + (amount % 1000) as f64 / 1000.0
}

/// An amount of each resource: thousandths of a cpu, MB of ram and disk, and counts of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceBag([u64; 6]);

impl ResourceBag {
    #[inline]
    pub fn from_fn(mut amount: impl FnMut(ResourceType) -> u64) -> Self {
        let mut amounts = Self::default();
        for resource in ResourceType::ALL {
            amounts[resource] = amount(resource);
        }
        amounts
    }

    pub fn with(mut self, resource: ResourceType, amount: u64) -> Self {
        self[resource] = amount;
        self
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// The resources of which there is any, with their amounts.
    pub fn present(self) -> impl Iterator<Item = (ResourceType, u64)> {
        ResourceType::ALL
            .into_iter()
            .zip(self.0)
            .filter(|&(_, amount)| amount > 0)
    }

    /// Subtraction that stops at zero.
    pub fn less(self, other: Self) -> Self {
        Self::from_fn(|resource| self[resource].saturating_sub(other[resource]))
    }

    pub fn times(self, count: u64) -> Self {
        Self::from_fn(|resource| self[resource].saturating_mul(count))
    }
}

impl Index<ResourceType> for ResourceBag {
    type Output = u64;

    fn index(&self, resource: ResourceType) -> &u64 {
        &self.0[resource as usize]
    }
}

impl IndexMut<ResourceType> for ResourceBag {
    fn index_mut(&mut self, resource: ResourceType) -> &mut u64 {
        &mut self.0[resource as usize]
    }
}

impl Add for ResourceBag {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|resource| self[resource].saturating_add(other[resource]))
    }
}

impl Sum for ResourceBag {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl From<ResourceBag> for Resources {
    fn from(bag: ResourceBag) -> Self {
        bag.present()
            .map(|(resource, amount)| (resource.name(), amount))
            .collect()
    }
}

/// Aurora has no use for any other resource.
impl From<&Resources> for ResourceBag {
    fn from(resources: &Resources) -> Self {
        Self::from_fn(|resource| resources.get(resource.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mesos_doubles_round_trip() {
        assert_eq!(as_mesos_prints(Thousandths(6935)), 6.9350000000000005);
        assert_eq!(Thousandths::nearest(6.9350000000000005), Thousandths(6935));
    }
}
