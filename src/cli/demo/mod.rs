//! `--demo`: a simulated cluster, which the real client polls over loopback.

use std::net::Ipv4Addr;

use reqwest::Url;

use crate::aurora::simulator::Simulator;

pub const CLUSTER: &str = include_str!("cluster.yaml");
pub const WATCHES: &str = include_str!("watches.toml");
/// Its resilience by this attribute is a gauge.
pub const FAILURE_DOMAIN: &str = "rack";

pub async fn start() -> anyhow::Result<Url> {
    let simulator = Simulator::new(CLUSTER)?;
    let address = simulator.listen((Ipv4Addr::LOCALHOST, 0).into()).await?;
    Ok(format!("http://{address}/").parse()?)
}

pub fn things_to_try(url: &str) -> String {
    format!(
        "
This is a simulated cluster. Open {url} in a browser, or try:

  curl '{url}/v1/fit-tasks?cpu=2&ram=4GB&instances=200&constraint=rack:limit:5'
  curl '{url}/v1/available-offer-report?format=table'
  curl {url}/v1/plan --data-binary 'drain: [{{rack: east-rack2}}]'
  curl {url}/v1/watches

"
    )
}
