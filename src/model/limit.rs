//! A limit on how many instances of one job may share a value of an attribute.

use super::{Column, HostId, PerHost};

/// An instance counts against every value that its host has.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    pub name: &'a str,
    pub column: &'a Column,
    /// Instances for each value.
    pub most: u32,
}

impl Limit<'_> {
    /// For each value, how many more instances it may have beside those on `occupied`.
    pub fn left(&self, occupied: &[HostId]) -> Vec<u32> {
        let mut left = vec![self.most; self.column.class_count()];
        for &value in occupied
            .iter()
            .flat_map(|&agent| self.column.values_of(agent))
        {
            left[value as usize] = left[value as usize].saturating_sub(1);
        }
        left
    }

    /// The same for each agent, where no two share a value.
    pub fn left_by_agent(&self, occupied: &[HostId]) -> PerHost<u32> {
        let mut left: PerHost<_> = vec![self.most; self.column.classes.len()].into();
        for &agent in occupied {
            left[agent] = left[agent].saturating_sub(1);
        }
        left
    }

    /// The most hosts that so many instances can shut their own job out of, wherever they are.
    ///
    /// With a limit of 5 and racks of up to 40, 12 instances fill two racks, or 80 hosts.
    pub fn hosts_shut_by(&self, instances: u64) -> u64 {
        let counted = instances.saturating_mul(self.column.width() as u64);
        let full_values = counted.checked_div(self.most.into()).unwrap_or(u64::MAX);
        let hosts = full_values.saturating_mul(self.column.most_hosts_of_a_value());
        hosts.min(self.column.classes.len() as u64)
    }
}
