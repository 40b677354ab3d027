//! Where a command gets its cluster from.

use std::path::PathBuf;

use super::demo::Demo;
use crate::config::{Kubeconfig, Location, Origin, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// The Kubernetes cluster of this kubeconfig
    #[arg(long, value_name = "FILE", groups = ["place", "api_server"])]
    kubeconfig: Option<PathBuf>,
    /// The Kubernetes cluster that kubectl would use or, in a pod, that pod's own
    #[arg(long, groups = ["place", "api_server"])]
    kubernetes: bool,
    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME", requires = "api_server")]
    context: Option<String>,
    /// The Aurora schedulers to poll, or zk://HOST[,HOST]/PATH to find their leader
    #[arg(long, value_name = "URL[,URL]", value_delimiter = ',', group = "place")]
    aurora: Vec<String>,
    /// The Aurora client's clusters.json
    #[arg(long, value_name = "FILE", group = "place")]
    clusters: Option<PathBuf>,
    /// A saved cluster: a capture, or a List as `kubectl get -A -o json` prints it
    #[arg(long, value_name = "PATH", group = "place")]
    from: Option<PathBuf>,
    /// A simulated cluster
    #[arg(long, value_name = "SCHEDULER", group = "place", num_args = 0..=1, require_equals = true, default_missing_value = "aurora")]
    pub demo: Option<Demo>,
    /// A TOML file of settings. Any of the flags above replaces where its cluster is
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Once the demo has been started.
    #[arg(skip)]
    demo_location: Option<Location>,
}

impl SourceFlags {
    /// Each call reads the files again.
    pub async fn settings(&mut self) -> anyhow::Result<Settings> {
        let mut origin = Origin {
            file: self.config.clone(),
            ..Origin::default()
        };
        if let Some(file) = &self.clusters {
            origin.read_clusters_json(file)?;
        } else if let Some(folder) = self.from.clone() {
            origin.set_location(Location::Saved(folder));
        } else if self.kubernetes || self.kubeconfig.is_some() {
            let kubeconfig = self
                .kubeconfig
                .clone()
                .map_or(Kubeconfig::Ambient, Kubeconfig::File);
            origin.set_location(Location::Kubernetes(kubeconfig, self.context.clone()));
        } else if let Some(demo) = self.demo {
            let location = match self.demo_location.take() {
                Some(location) => location,
                None => demo.start().await?,
            };
            self.demo_location = Some(location.clone());
            origin.set_location(location);
            if origin.file.is_none() {
                origin.defaults = demo.watches();
            }
        } else if !self.aurora.is_empty() {
            let location = Location::of_addresses(&self.aurora)
                .map_err(|problem| anyhow::anyhow!("--aurora: {problem}"))?;
            origin.set_location(location);
        }
        let bare_demo = self.demo.filter(|_| !origin.defaults.is_empty());
        let mut settings = Settings::load(origin)?;
        for cluster in settings.clusters.iter_mut() {
            cluster
                .resilience_attributes
                .extend(bare_demo.map(|demo| demo.failure_domain().into()));
        }
        Ok(settings)
    }
}
