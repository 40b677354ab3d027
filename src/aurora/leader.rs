//! Which schedulers to ask, and which may see our credentials.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use itertools::Itertools;
use reqwest::Url;

use super::fault::Fault;

#[derive(Clone)]
pub enum Discovery {
    /// Each URL ends in a slash.
    Schedulers(Vec<Url>),
    #[cfg(feature = "zookeeper")]
    ZooKeeper { servers: String, path: String },
}

impl Discovery {
    pub(super) fn may_use_https(&self) -> bool {
        match self {
            Self::Schedulers(urls) => urls.iter().any(|url| url.scheme() == "https"),
            #[cfg(feature = "zookeeper")]
            Self::ZooKeeper { .. } => true,
        }
    }
}

pub(super) struct Leader {
    discovery: Discovery,
    /// The scheduler that last served offers.
    last: ArcSwapOption<Url>,
    #[cfg(feature = "zookeeper")]
    serverset: super::zookeeper::Serverset,
}

impl Leader {
    pub fn new(discovery: Discovery) -> Self {
        Self {
            discovery,
            last: ArcSwapOption::empty(),
            #[cfg(feature = "zookeeper")]
            serverset: Default::default(),
        }
    }

    pub fn last(&self) -> Option<Url> {
        self.last.load().as_deref().cloned()
    }

    /// Returns whether that is a change.
    pub fn set(&self, leader: &Url) -> bool {
        self.last.swap(Some(Arc::new(leader.clone()))).is_some_and(|previous| *previous != *leader)
    }

    /// The likeliest first.
    pub async fn candidates(&self) -> Result<Vec<Url>, Fault> {
        match &self.discovery {
            Discovery::Schedulers(urls) => Ok(self.last().into_iter().chain(urls.iter().cloned()).unique().collect()),
            #[cfg(feature = "zookeeper")]
            Discovery::ZooKeeper { servers, path } => Ok(vec![self.serverset.leader(servers, path).await?]),
        }
    }

    pub fn is_trusted(&self, url: &Url) -> bool {
        match &self.discovery {
            Discovery::Schedulers(urls) => urls.iter().any(|configured| configured.origin() == url.origin()),
            #[cfg(feature = "zookeeper")]
            Discovery::ZooKeeper { .. } => self.serverset.last().is_some_and(|found| found.origin() == url.origin()),
        }
    }
}
