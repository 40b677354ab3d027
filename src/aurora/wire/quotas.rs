//! `/quotas`, which has each role's limit, and `/apibeta/getQuota`, which has what one role uses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Body, Fault};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::Quota;
use crate::model::Thousandths;

pub const GET_QUOTA: &str = "apibeta/getQuota";

pub type ByRole = BTreeMap<String, ResourceBag>;

#[derive(Serialize, Deserialize)]
struct Listed {
    cpu_cores: f64,
    ram_mb: u64,
    disk_mb: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    response_code: String,
    result: Option<Union>,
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

fn listed(amounts: ResourceBag) -> Listed {
    Listed {
        cpu_cores: Thousandths(amounts[ResourceType::Cpus]).to_f64(),
        ram_mb: amounts[ResourceType::Ram],
        disk_mb: amounts[ResourceType::Disk],
    }
}

pub fn read(body: Body<'_>) -> Result<ByRole, Fault> {
    let roles: BTreeMap<String, Listed> = super::json(body)?;
    Ok(roles
        .into_iter()
        .map(
            |(
                role,
                Listed {
                    cpu_cores,
                    ram_mb,
                    disk_mb,
                },
            )| (role, resources(cpu_cores, ram_mb, disk_mb)),
        )
        .collect())
}

pub fn write<'a>(roles: impl Iterator<Item = (&'a String, ResourceBag)>) -> String {
    json!(
        roles
            .map(|(role, amounts)| (role, listed(amounts)))
            .collect::<BTreeMap<_, _>>()
    )
    .to_string()
}

pub fn read_role(body: Body<'_>) -> Result<Quota, Fault> {
    let response: Response = super::json(body)?;
    let result = response.result.filter(|_| response.response_code == "OK");
    let result = result
        .ok_or(Fault::Other(
            "the scheduler's response code is not OK".into(),
        ))?
        .get_quota_result;
    let sum = |aggregate: Aggregate| {
        aggregate
            .resources
            .iter()
            .map(|part| resources(part.num_cpus, part.ram_mb, part.disk_mb))
            .sum()
    };
    Ok(Quota {
        limit: sum(result.quota),
        used: Some(sum(result.prod_shared_consumption)),
    })
}

pub fn write_role(limit: ResourceBag, used: ResourceBag) -> String {
    let aggregate = |amounts| {
        let Listed {
            cpu_cores,
            ram_mb,
            disk_mb,
        } = listed(amounts);
        json!({"resources": [{"numCpus": cpu_cores}, {"ramMb": ram_mb}, {"diskMb": disk_mb}]})
    };
    let result = json!({"quota": aggregate(limit), "prodSharedConsumption": aggregate(used)});
    json!({"responseCode": "OK", "result": {"getQuotaResult": result}, "details": []}).to_string()
}
