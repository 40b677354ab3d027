//! `--demo`: a simulated cluster, which the real client reads over loopback.

use std::net::Ipv4Addr;

use crate::aurora::simulator::Simulator;
use crate::config::{Kubeconfig, Location};
use crate::kubernetes::label;
use crate::kubernetes::simulator::KubernetesSimulator;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Demo {
    Aurora,
    Kubernetes,
}

impl Demo {
    /// Its simulator's file.
    pub fn cluster(self) -> &'static str {
        match self {
            Self::Aurora => include_str!("cluster.yaml"),
            Self::Kubernetes => include_str!("kubernetes.yaml"),
        }
    }

    pub fn watches(self) -> &'static str {
        match self {
            Self::Aurora => include_str!("watches.toml"),
            Self::Kubernetes => include_str!("kubernetes-watches.toml"),
        }
    }

    /// Its resilience by this attribute is a gauge.
    pub fn failure_domain(self) -> &'static str {
        match self {
            Self::Aurora => "rack",
            Self::Kubernetes => label::ZONE,
        }
    }

    pub async fn start(self) -> anyhow::Result<Location> {
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        Ok(match self {
            Self::Aurora => {
                let address = Simulator::new(self.cluster())?.listen(any_port).await?;
                Location::Schedulers(vec![format!("http://{address}/").parse()?])
            }
            Self::Kubernetes => {
                let address = KubernetesSimulator::new(self.cluster())?
                    .listen(any_port)
                    .await?;
                Location::Kubernetes(
                    Kubeconfig::Text(KubernetesSimulator::kubeconfig(address)),
                    None,
                )
            }
        })
    }

    pub fn things_to_try(self, url: &str) -> String {
        let own = match self {
            Self::Aurora => [
                "fit-tasks?cpu=2&ram=4GB&instances=200&constraint=rack:limit:5'",
                "plan --data-binary 'drain: [{rack: east-rack2}]'",
            ],
            Self::Kubernetes => [
                "fit-tasks?cpu=2&ram=4Gi&instances=60&constraint=host:limit:1'",
                "fit-tasks --data-binary @examples/kubernetes/web.yaml",
            ],
        };
        let [short_job, file] = own;
        format!(
            "
This is a simulated cluster. Open {url} in a browser, or try:

  curl '{url}/v1/{short_job}
  curl '{url}/v1/available-offer-report?format=table'
  curl {url}/v1/{file}
  curl {url}/v1/watches

"
        )
    }
}
