//! How a cluster's scheduler is reached, how often, and what it is told of its flags.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;

use crate::model::Resources;
use crate::net::{ClientTls, Secret};

#[derive(Clone)]
pub enum Discovery {
    /// Each URL ends in a slash.
    Schedulers(Vec<Url>),
    #[cfg(feature = "zookeeper")]
    ZooKeeper { servers: String, path: String },
}

#[derive(Clone)]
pub enum Credentials {
    Basic { username: String, password: Secret },
    Bearer(Secret),
}

#[derive(Clone)]
pub struct Upstream {
    pub discovery: Discovery,
    pub credentials: Option<Credentials>,
    pub tls: ClientTls,
    pub timeout: Duration,
    pub max_response_mb: u64,
}

#[derive(Clone, PartialEq)]
pub enum Kubeconfig {
    /// What `kubectl` would use or, in a pod, that pod's service account.
    Ambient,
    File(PathBuf),
    /// The demo's.
    Text(String),
}

#[derive(Clone)]
#[cfg_attr(not(feature = "kubernetes"), expect(dead_code))]
pub struct ApiServer {
    pub kubeconfig: Kubeconfig,
    pub context: Option<String>,
    pub timeout: Duration,
    pub max_response_mb: u64,
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub poll_interval: Duration,
    /// `None` is off.
    pub detail_interval: Option<Duration>,
    /// When a detail source counts as stale.
    pub detail_max_age: Duration,

    pub offer_grace: Duration,
}

/// Settings that take the place of the scheduler's own flags.
#[derive(Clone, Default)]
pub struct FlagSettings {
    /// What each executor adds to a task. Only the amounts that were given are listed.
    pub executors: BTreeMap<String, Resources>,
    pub unavailability_threshold: Option<Duration>,
    pub min_offer_hold_time: Option<Duration>,
}
