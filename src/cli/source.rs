//! Where a command gets its cluster from.

use std::path::PathBuf;

use super::demo;
use crate::config::{Location, Origin, Settings, parse_url};

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct Source {
    /// The schedulers to poll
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

impl Source {
    pub async fn settings(self) -> anyhow::Result<Settings> {
        let lone = |location| vec![("main".to_owned(), location)];
        let mut origin = Origin { file: self.config, ..Origin::default() };
        if let Some(file) = &self.clusters {
            origin = origin.with_clusters_json(file)?;
        } else if let Some(folder) = self.from {
            origin.clusters = lone(Location::Saved(folder));
        } else if self.demo {
            origin.clusters = lone(Location::Schedulers(vec![demo::start().await?]));
            origin.defaults = if origin.file.is_none() { demo::WATCHES } else { "" };
        } else if !self.aurora.is_empty() {
            let urls = self.aurora.iter().map(|url| parse_url(url)).collect::<Result<_, _>>();
            origin.clusters =
                lone(Location::Schedulers(urls.map_err(|problem| anyhow::anyhow!("--aurora: {problem}"))?));
        }
        Settings::load(origin)
    }
}
