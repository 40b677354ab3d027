//! Amounts of resources, by name. The set is open: a scheduler may have any resource.

use std::borrow::Cow;
use std::fmt;

/// The names of the resources that answers have fields for.
///
/// Every amount is a whole number: thousandths of a cpu, MB of memory and disk, and a count of
/// anything else. A scheduler that counts in bytes uses the [`exact`] names.
pub mod resource {
    use super::Thousandths;

    pub const CPUS: &str = "cpus";
    pub const MEMORY: &str = "mem";
    pub const DISK: &str = "disk";
    pub const PORTS: &str = "ports";
    pub const GPUS: &str = "gpus";
    pub const IPS: &str = "ips";
    /// In thousandths, like [`CPUS`].
    pub const REVOCABLE_CPUS: &str = "cpus_revocable";

    /// In the order in which answers list them.
    pub const USUAL: [&str; 6] = [CPUS, MEMORY, DISK, PORTS, GPUS, IPS];

    /// Resources under the names that manifests have.
    pub mod exact {
        /// In thousandths.
        pub const CPU: &str = "cpu";
        pub const MEMORY: &str = "memory";
        pub const STORAGE: &str = "ephemeral-storage";
        pub const PODS: &str = "pods";
        pub const MB: u64 = 1 << 20;

        /// A quota's key ends in the resource that it is about, as `limits.memory` does.
        fn base(name: &str) -> &str {
            let mut prefixes = ["requests.", "limits."].into_iter();
            let base = prefixes.find_map(|prefix| name.strip_prefix(prefix));
            base.unwrap_or(name)
        }

        /// Whether a container can ask for it.
        pub fn is_a_name(name: &str) -> bool {
            [CPU, MEMORY, STORAGE].contains(&name)
                || name.contains('/')
                || name.starts_with("hugepages-")
        }

        pub fn is_cpu(name: &str) -> bool {
            base(name) == CPU
        }

        pub fn is_bytes(name: &str) -> bool {
            let base = base(name);
            base == MEMORY || base == STORAGE || base.starts_with("hugepages-")
        }

        /// The usual resource that it counts as, and how many of its units make one of that.
        pub fn usual(name: &str) -> Option<(&'static str, u64)> {
            match name.strip_prefix("requests.").unwrap_or(name) {
                CPU => Some((super::CPUS, 1)),
                MEMORY => Some((super::MEMORY, MB)),
                STORAGE => Some((super::DISK, MB)),
                other => other.ends_with("/gpu").then_some((super::GPUS, 1)),
            }
        }

        /// With the largest suffix that keeps it exact: "512Mi", "1G".
        pub fn bytes(amount: u64) -> String {
            const SUFFIXES: [(&str, u64); 7] = [
                ("Ti", 1 << 40),
                ("Gi", 1 << 30),
                ("G", 1_000_000_000),
                ("Mi", 1 << 20),
                ("M", 1_000_000),
                ("Ki", 1 << 10),
                ("k", 1_000),
            ];
            let divides = |(_, unit): &(&str, u64)| amount > 0 && amount.is_multiple_of(*unit);
            let (suffix, unit) = SUFFIXES.into_iter().find(divides).unwrap_or(("", 1));
            format!("{}{suffix}", amount / unit)
        }
    }

    pub fn is_in_thousandths(name: &str) -> bool {
        name == CPUS || name == REVOCABLE_CPUS || exact::is_cpu(name)
    }

    /// An amount in the unit that people use: cpus, not thousandths.
    pub fn number(name: &str, amount: u64) -> String {
        match name {
            _ if is_in_thousandths(name) => Thousandths(amount).to_string(),
            _ if exact::is_bytes(name) => exact::bytes(amount),
            _ => amount.to_string(),
        }
    }

    /// An amount as people say it: "1.25 cpus", "640 MB of ram".
    pub fn describe(name: &str, amount: u64) -> String {
        let number = number(name, amount);
        match name {
            MEMORY => format!("{number} MB of ram"),
            DISK => format!("{number} MB of disk"),
            _ if exact::is_bytes(name) => format!("{number} of {name}"),
            _ if name.contains(['.', '/']) => format!("{number} {name}"),
            _ if number == "1" => format!("1 {}", name.trim_end_matches('s')),
            _ => format!("{number} {name}"),
        }
    }
}

/// An amount of each of some resources. One that is not listed counts as zero.
#[derive(Clone, Debug, Default)]
pub struct Resources(Vec<(Cow<'static, str>, u64)>);

impl Resources {
    pub fn get(&self, name: &str) -> u64 {
        let entry = self.iter().find(|(other, _)| *other == name);
        entry.map_or(0, |(_, amount)| amount)
    }

    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, amount: u64) {
        let name = name.into();
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some(entry) => entry.1 = amount,
            None => self.0.push((name, amount)),
        }
    }

    /// Those that are listed, even as zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, amount)| (name.as_ref(), *amount))
    }

    /// With each [exact](resource::exact) amount as the usual resource that it counts as. Bytes
    /// become MB through `divide`, which rounds.
    pub fn in_usual_units(&self, divide: fn(u64, u64) -> u64) -> Self {
        let mut usual = Self::default();
        for (name, amount) in &self.0 {
            match resource::exact::usual(name) {
                Some((name, unit)) => {
                    usual.set(name, usual.get(name).saturating_add(divide(*amount, unit)))
                }
                None => usual.set(name.clone(), *amount),
            }
        }
        usual
    }

    pub fn is_zero(&self) -> bool {
        self.iter().all(|(_, amount)| amount == 0)
    }
}

impl FromIterator<(&'static str, u64)> for Resources {
    fn from_iter<T: IntoIterator<Item = (&'static str, u64)>>(amounts: T) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name, amount);
        }
        resources
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = self.iter().filter(|&(_, amount)| amount > 0);
        let parts = present.map(|(name, amount)| resource::describe(name, amount));
        f.write_str(&itertools::join(parts, ", "))
    }
}

/// A fixed-point number with three decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thousandths(pub u64);

impl Thousandths {
    pub fn nearest(value: f64) -> Self {
        Self((value * 1000.0 + 0.5) as u64)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / 1000.0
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousandths_print_as_plain_decimals() {
        let printed = [4000, 6935, 250, 1, 10_010].map(|amount| Thousandths(amount).to_string());
        assert_eq!(printed, ["4", "6.935", "0.25", "0.001", "10.01"]);
    }
}
