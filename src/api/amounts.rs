//! Amounts of resources, in the units that people use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::model::{HostNoun, Resources, Thousandths, resource};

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

/// What one instance takes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Needs {
    #[serde(flatten)]
    pub amounts: Amounts,
    /// On Kubernetes: every resource by its own name. `cpu` is in cores, and sizes are in bytes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false, value_type = BTreeMap<String, f64>)]
    pub resources: BTreeMap<String, serde_json::Number>,
}

impl Needs {
    pub fn new(needs: &Resources, hosts_are: HostNoun) -> Self {
        let number = |(name, amount): (&str, u64)| {
            let number = match Thousandths(amount) {
                _ if !resource::is_in_thousandths(name) => amount.into(),
                cpus if amount % 1000 > 0 => serde_json::Number::from_f64(cpus.to_f64())?,
                _ => (amount / 1000).into(),
            };
            Some((name.to_owned(), number))
        };
        let exact = needs.iter().filter(|_| hosts_are == HostNoun::Node);
        Self {
            amounts: Amounts::from(needs),
            resources: exact.filter_map(number).collect(),
        }
    }
}

impl std::fmt::Display for Needs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.resources.is_empty() {
            return Resources::from(self.amounts).fmt(f);
        }
        let mut exact = Resources::default();
        for (name, number) in &self.resources {
            let amount = if resource::is_in_thousandths(name) {
                number.as_f64().map(|cpus| Thousandths::nearest(cpus).0)
            } else {
                number.as_u64()
            };
            exact.set(name.clone(), amount.unwrap_or(0));
        }
        exact.fmt(f)
    }
}

fn plain_decimal<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 {
        serializer.serialize_u64(*value as u64)
    } else {
        serializer.serialize_f64(*value)
    }
}

/// A plain decimal: 4 rather than 4.0, as a number or as a key.
#[derive(Clone, Copy, Debug)]
pub struct Decimal(pub Thousandths);

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        plain_decimal(&self.0.to_f64(), serializer)
    }
}

impl From<&Resources> for Amounts {
    fn from(resources: &Resources) -> Self {
        let usual = resources.in_usual_units(u64::div_ceil);
        let [cpus, ram_mb, disk_mb, ports, gpus, ips] = resource::USUAL.map(|name| usual.get(name));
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
        let amounts = [
            Thousandths::nearest(cpus).0,
            ram_mb,
            disk_mb,
            ports,
            gpus,
            ips,
        ];
        resource::USUAL.into_iter().zip(amounts).collect()
    }
}
