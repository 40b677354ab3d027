//! Amounts of resources, in the units that people use.

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::model::{Resources, Thousandths, resource};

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
        let [cpus, ram_mb, disk_mb, ports, gpus, ips] =
            resource::USUAL.map(|name| resources.get(name));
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
