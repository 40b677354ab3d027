//! Which schedulers to ask, and which may see our credentials.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use itertools::Itertools;
use reqwest::Url;

use crate::aurora::Fault;
use crate::config::Discovery;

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

    /// Returns whether it takes the place of another leader.
    pub fn set(&self, leader: &Url) -> bool {
        let previous = self.last.swap(Some(Arc::new(leader.clone())));
        previous.is_some_and(|previous| *previous != *leader)
    }

    /// The likeliest first.
    pub async fn candidates(&self) -> Result<Vec<Url>, Fault> {
        match &self.discovery {
            Discovery::Schedulers(urls) => {
                let last_leader_first = self.last().into_iter().chain(urls.iter().cloned());
                Ok(last_leader_first.unique().collect())
            }
            #[cfg(feature = "zookeeper")]
            Discovery::ZooKeeper { servers, path } => {
                Ok(vec![self.serverset.leader(servers, path).await?])
            }
        }
    }

    pub fn is_trusted(&self, url: &Url) -> bool {
        match &self.discovery {
            Discovery::Schedulers(urls) => urls
                .iter()
                .any(|configured| is_same_server(configured, url)),
            #[cfg(feature = "zookeeper")]
            Discovery::ZooKeeper { .. } => self
                .serverset
                .last()
                .is_some_and(|found| is_same_server(&found, url)),
        }
    }
}

/// The same origin or, after a redirect from http to https, the same host on its own port or the
/// usual one.
fn is_same_server(known: &Url, url: &Url) -> bool {
    let is_upgrade =
        known.scheme() == "http" && url.scheme() == "https" && known.host() == url.host();
    let is_expected_port = url.port().is_none() || url.port() == known.port();
    known.origin() == url.origin() || (is_upgrade && is_expected_port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_follow_an_upgrade_to_https_and_never_a_downgrade() {
        let trusts =
            |known: &str, url: &str| is_same_server(&known.parse().unwrap(), &url.parse().unwrap());
        assert!(trusts("http://a", "https://a"));
        assert!(trusts("http://a:8081", "https://a:8081"));
        assert!(!trusts("https://a", "http://a"));
        assert!(!trusts("http://a", "https://b"));
        assert!(!trusts("http://a", "https://a:9"));
    }
}
