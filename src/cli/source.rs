//! Where a command gets its cluster from.

use std::path::PathBuf;

use super::demo;
use crate::config::{Location, Origin, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// The schedulers to poll, or zk://HOST[,HOST]/PATH to find their leader
    #[arg(long, value_name = "URL[,URL]", value_delimiter = ',', group = "place")]
    aurora: Vec<String>,
    /// The Aurora client's clusters.json
    #[arg(long, value_name = "FILE", group = "place")]
    clusters: Option<PathBuf>,
    /// A saved cluster
    #[arg(long, value_name = "DIR", group = "place")]
    from: Option<PathBuf>,
    /// A simulated cluster of a few hundred hosts
    #[arg(long, group = "place")]
    pub demo: bool,
    /// A TOML file of settings. Any of the flags above replaces its `schedulers`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SourceFlags {
    pub async fn settings(self) -> anyhow::Result<Settings> {
        let mut origin = Origin {
            file: self.config,
            ..Origin::default()
        };
        if let Some(file) = &self.clusters {
            origin.read_clusters_json(file)?;
        } else if let Some(folder) = self.from {
            origin.set_location(Location::Saved(folder));
        } else if self.demo {
            let scheduler = demo::start().await?;
            origin.set_location(Location::Schedulers(vec![scheduler]));
            if origin.file.is_none() {
                origin.defaults = demo::WATCHES;
            }
        } else if !self.aurora.is_empty() {
            let location = Location::of_addresses(&self.aurora)
                .map_err(|problem| anyhow::anyhow!("--aurora: {problem}"))?;
            origin.set_location(location);
        }
        let is_bare_demo = !origin.defaults.is_empty();
        let mut settings = Settings::load(origin)?;
        for cluster in settings.clusters.iter_mut().filter(|_| is_bare_demo) {
            cluster
                .resilience_attributes
                .push(demo::FAILURE_DOMAIN.into());
        }
        Ok(settings)
    }
}
