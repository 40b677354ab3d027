//! `/quotas`, which has each role's limit, and `/apibeta/getQuota`, which has what one role uses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Body, Fault, apibeta};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{Quota, Quotas};
use crate::model::Thousandths;

pub const GET_QUOTA: &str = "apibeta/getQuota";

pub type ByRole = BTreeMap<String, ResourceBag>;
pub type UseByRole = BTreeMap<String, (ResourceBag, f64)>;

#[derive(Serialize, Deserialize)]
struct Listed {
    cpu_cores: f64,
    ram_mb: u64,
    disk_mb: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Union {
    get_quota_result: QuotaResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QuotaResult {
    quota: Aggregate,
    prod_shared_consumption: Aggregate,
}

#[derive(Deserialize)]
struct Aggregate {
    resources: Vec<Amount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Amount {
    num_cpus: f64,
    ram_mb: u64,
    disk_mb: u64,
}

fn resources(cpus: f64, ram_mb: u64, disk_mb: u64) -> ResourceBag {
    ResourceBag::default()
        .with(ResourceType::Cpus, Thousandths::nearest(cpus).0)
        .with(ResourceType::Ram, ram_mb)
        .with(ResourceType::Disk, disk_mb)
}

impl Listed {
    fn new(amounts: ResourceBag) -> Self {
        Self {
            cpu_cores: Thousandths(amounts[ResourceType::Cpus]).to_f64(),
            ram_mb: amounts[ResourceType::Ram],
            disk_mb: amounts[ResourceType::Disk],
        }
    }

    fn resources(&self) -> ResourceBag {
        resources(self.cpu_cores, self.ram_mb, self.disk_mb)
    }
}

impl Aggregate {
    fn cpus(&self) -> f64 {
        self.resources.iter().map(|part| part.num_cpus).sum()
    }

    fn total(&self) -> ResourceBag {
        self.resources
            .iter()
            .map(|part| resources(part.num_cpus, part.ram_mb, part.disk_mb))
            .sum()
    }
}

pub fn read(body: Body<'_>) -> Result<ByRole, Fault> {
    let roles: BTreeMap<String, Listed> = super::json(body)?;
    let limits = roles
        .into_iter()
        .map(|(role, listed)| (role, listed.resources()));
    Ok(limits.collect())
}

/// What each role uses, with its cpus as the scheduler summed them.
pub fn read_use(body: Body<'_>) -> Result<UseByRole, Fault> {
    let roles: BTreeMap<String, Listed> = super::json(body)?;
    let uses = roles
        .into_iter()
        .map(|(role, listed)| (role, (listed.resources(), listed.cpu_cores)));
    Ok(uses.collect())
}

/// In the format of the limits.
pub fn write_use(quotas: &Quotas) -> String {
    let listed = |quota: &Quota| {
        Some(Listed {
            cpu_cores: quota.exact_used,
            ..Listed::new(quota.used?)
        })
    };
    let roles = quotas
        .iter()
        .filter_map(|(role, quota)| Some((role, listed(quota)?)));
    json!(roles.collect::<BTreeMap<_, _>>()).to_string()
}

pub fn write<'a>(roles: impl Iterator<Item = (&'a String, ResourceBag)>) -> String {
    let listed: BTreeMap<_, _> = roles
        .map(|(role, amounts)| (role, Listed::new(amounts)))
        .collect();
    json!(listed).to_string()
}

pub fn read_role(body: Body<'_>) -> Result<Quota, Fault> {
    let QuotaResult {
        quota,
        prod_shared_consumption: used,
    } = apibeta::read::<Union>(body)?.get_quota_result;
    Ok(Quota {
        limit: quota.total(),
        used: Some(used.total()),
        exact_limit: quota.cpus(),
        exact_used: used.cpus(),
    })
}

pub fn write_role(limit: ResourceBag, used: ResourceBag) -> String {
    let aggregate = |amounts| {
        let listed = Listed::new(amounts);
        json!({"resources": [
            {"numCpus": listed.cpu_cores},
            {"ramMb": listed.ram_mb},
            {"diskMb": listed.disk_mb},
        ]})
    };
    let result = json!({"quota": aggregate(limit), "prodSharedConsumption": aggregate(used)});
    apibeta::write("getQuotaResult", result)
}
