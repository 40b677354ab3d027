//! The six resources that Aurora schedules, and whole amounts of them.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Index, IndexMut};

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cpus,
    Ram,
    Disk,
    Ports,
    Gpus,
    Ips,
}

impl Resource {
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
            Self::Cpus => "cpus",
            Self::Ram => "mem",
            Self::Disk => "disk",
            Self::Ports => "ports",
            Self::Gpus => "gpus",
            Self::Ips => "ips",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|resource| resource.name() == name)
    }

    /// An amount in the unit that people use: cpus, not thousandths.
    pub fn number(self, amount: u64) -> String {
        if self == Self::Cpus {
            Thousandths(amount).to_string()
        } else {
            amount.to_string()
        }
    }

    /// An amount as people say it: "1.25 cpus", "640 MB of ram".
    pub fn describe(self, amount: u64) -> String {
        match (self, self.number(amount)) {
            (Self::Ram, number) => format!("{number} MB of ram"),
            (Self::Disk, number) => format!("{number} MB of disk"),
            (_, number) if number == "1" => format!("1 {}", self.name().trim_end_matches('s')),
            (_, number) => format!("{number} {}", self.name()),
        }
    }
}

/// A fixed-point number with three decimals, which is how Mesos keeps every scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thousandths(pub u64);

impl Thousandths {
    pub fn nearest(value: f64) -> Self {
        Self((value * 1000.0 + 0.5) as u64)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// The double that Mesos puts in an offer, which is not always the nearest one.
    pub fn as_mesos_prints(self) -> f64 {
        (self.0 / 1000) as f64 + (self.0 % 1000) as f64 / 1000.0
    }
}

impl fmt::Display for Thousandths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / 1000, self.0 % 1000) {
            (whole, 0) => write!(f, "{whole}"),
            (whole, part) => write!(f, "{whole}.{}", format!("{part:03}").trim_end_matches('0')),
        }
    }
}

/// A plain decimal: 4 rather than 4.0, as a number or as a key.
impl Serialize for Thousandths {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        plain_decimal(&self.to_f64(), serializer)
    }
}

/// An amount of each resource: thousandths of a cpu, MB of ram and disk, and counts of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources([u64; 6]);

impl Resources {
    #[inline]
    pub fn from_fn(mut amount: impl FnMut(Resource) -> u64) -> Self {
        let mut amounts = Self::default();
        for resource in Resource::ALL {
            amounts[resource] = amount(resource);
        }
        amounts
    }

    pub fn with(mut self, resource: Resource, amount: u64) -> Self {
        self[resource] = amount;
        self
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// The resources of which there is any, with their amounts.
    pub fn present(self) -> impl Iterator<Item = (Resource, u64)> {
        Resource::ALL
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

impl Index<Resource> for Resources {
    type Output = u64;

    fn index(&self, resource: Resource) -> &u64 {
        &self.0[resource as usize]
    }
}

impl IndexMut<Resource> for Resources {
    fn index_mut(&mut self, resource: Resource) -> &mut u64 {
        &mut self.0[resource as usize]
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|resource| self[resource].saturating_add(other[resource]))
    }
}

impl Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

/// Resources as answers show them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Amounts {
    #[serde(serialize_with = "plain_decimal")]
    pub cpus: f64,
    pub ram_mb: u64,
    pub disk_mb: u64,
    pub ports: u64,
    pub gpus: u64,
    pub ips: u64,
}

fn plain_decimal<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 {
        serializer.serialize_u64(*value as u64)
    } else {
        serializer.serialize_f64(*value)
    }
}

impl From<Resources> for Amounts {
    fn from(Resources([cpus, ram_mb, disk_mb, ports, gpus, ips]): Resources) -> Self {
        Self {
            cpus: Thousandths(cpus).to_f64(),
            ram_mb,
            disk_mb,
            ports,
            gpus,
            ips,
        }
    }
}

impl From<Amounts> for Resources {
    fn from(
        Amounts {
            cpus,
            ram_mb,
            disk_mb,
            ports,
            gpus,
            ips,
        }: Amounts,
    ) -> Self {
        Self([
            Thousandths::nearest(cpus).0,
            ram_mb,
            disk_mb,
            ports,
            gpus,
            ips,
        ])
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self
            .present()
            .map(|(resource, amount)| resource.describe(amount))
            .collect();
        f.write_str(&parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousandths_print_as_plain_decimals() {
        let printed = [4000, 6935, 250, 1, 10_010].map(|amount| Thousandths(amount).to_string());
        assert_eq!(printed, ["4", "6.935", "0.25", "0.001", "10.01"]);
    }

    #[test]
    fn mesos_doubles_round_trip() {
        assert_eq!(Thousandths(6935).as_mesos_prints(), 6.9350000000000005);
        assert_eq!(Thousandths::nearest(6.9350000000000005), Thousandths(6935));
    }
}
