//! The parts of the service's answers that the commands read.
//!
//! The server may be a later release, so these take any name where the API has an enum, and skip
//! unknown fields.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::api::{Needs, warning_lines};

/// What fits, plans and resilience have in common. The exit code rests on this alone.
#[derive(Default, Deserialize)]
pub struct Conclusion {
    pub summary: String,
    /// Required, though it may be `null`. JSON without it is not an answer.
    #[serde(deserialize_with = "Option::deserialize")]
    pub ok: Option<bool>,
    pub cause: Option<String>,
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default)]
    pub claims: BTreeMap<String, u64>,
    pub hold: Option<GrantedHold>,
    #[serde(default)]
    pub remedies: Vec<Remedy>,
}

#[derive(Deserialize)]
pub struct GrantedHold {
    pub id: String,
    expires_at: String,
}

impl fmt::Display for GrantedHold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hold: {} until {}", self.id, self.expires_at)
    }
}

#[derive(Deserialize)]
pub struct Remedy {
    message: String,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "remedy: {}", self.message)
    }
}

impl Conclusion {
    /// Whether the scheduler would refuse it, however long one waits.
    pub fn is_rejected_for_good(&self) -> bool {
        let mut rejections = self
            .failures
            .iter()
            .filter(|failure| failure.cause == "rejected")
            .peekable();
        let is_temporary =
            rejections.peek().is_some() && rejections.all(|failure| failure.temporary);
        self.cause.as_deref() == Some("rejected") && !is_temporary
    }
}

#[derive(Deserialize)]
pub struct Failure {
    pub cause: String,
    #[serde(default)]
    pub temporary: bool,
    pub job: Option<String>,
    pub message: String,
}

impl Failure {
    /// A no, or else "can't tell".
    pub fn ok(&self) -> Option<bool> {
        let is_doubt = ["missing_data", "offers_in_flux", "unproved", "unsupported"]
            .contains(&self.cause.as_str());
        (!is_doubt).then_some(false)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope {
    warnings: Vec<Warning>,
    pub snapshot: Option<SnapshotInfo>,
}

impl Envelope {
    pub fn warning_lines(&self) -> String {
        warning_lines(self.warnings())
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().map(|warning| &warning.message)
    }
}

#[derive(Deserialize)]
struct Warning {
    message: String,
}

#[derive(Deserialize)]
pub struct SnapshotInfo {
    #[serde(default)]
    pub cluster: String,
    pub age_seconds: f64,
    pub offer_grace_seconds: f64,
}

#[derive(Deserialize)]
pub struct Capture {
    pub files: BTreeMap<String, String>,
    #[serde(default)]
    pub optional_files: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Fit {
    #[serde(default)]
    pub jobs: Vec<PlannedJob>,
    pub fits: u64,
    pub fits_at_most: u64,
    pub fits_with_preemption: Option<u64>,
    pub running: u64,
    pub needs: Needs,
    pub blocked_by: Vec<Blocked>,
    pub quota: Option<Quota>,
    pub at_risk: Option<Vec<AtRisk>>,
    pub host: Option<HostChecks>,
    #[serde(default)]
    pub nearest_misses: Vec<HostChecks>,
    pub placement: Option<Vec<Placement>>,
}

#[derive(Deserialize)]
pub struct Blocked {
    pub reason: String,
    pub name: Option<String>,
    pub agents: u64,
}

#[derive(Deserialize)]
pub struct Quota {
    pub allows: u64,
    pub scarcest: String,
}

#[derive(Deserialize)]
pub struct AtRisk {
    pub job: String,
    pub tasks: u64,
}

#[derive(Deserialize)]
pub struct Placement {
    pub hostname: String,
    pub instances: u64,
}

#[derive(Deserialize)]
pub struct Plan {
    pub jobs: Vec<PlannedJob>,
    pub displaced: Displaced,
    pub together: Option<Together>,
    pub hosts_to_add: Option<u64>,
    pub hosts_to_add_reason: Option<String>,
    pub purchase: Option<Purchase>,
    pub hosts_to_retire: Option<Vec<String>>,
    #[serde(default)]
    pub sla: Vec<SlaBreach>,
    pub orders: Orders,
}

#[derive(Deserialize)]
pub struct PlannedJob {
    pub job: String,
    pub instances: u64,
    pub placed: u64,
    pub shortfall: u64,
    pub turn: Option<u64>,
    pub waits_for: Option<String>,
    pub together: Option<Together>,
    pub placement: Option<Vec<Placement>>,
}

#[derive(Deserialize)]
pub struct Displaced {
    pub tasks: u64,
    pub stranded: u64,
    pub jobs: Vec<StrandedJob>,
    pub placement: Option<BTreeMap<String, Vec<Placement>>>,
}

#[derive(Deserialize)]
pub struct StrandedJob {
    pub job: String,
    pub stranded: u64,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Together {
    pub name: String,
    pub node_selector: Option<serde_json::Value>,
    pub value: Option<String>,
}

#[derive(Deserialize)]
pub struct Orders {
    pub tried: u64,
    pub succeeded: u64,
    pub launch_order: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Purchase {
    pub hosts: BTreeMap<String, u64>,
    pub price: Option<f64>,
}

#[derive(Deserialize)]
pub struct SlaBreach {
    pub job: String,
    pub stops: u64,
    pub may_stop: u64,
}

#[derive(Deserialize)]
pub struct HostChecks {
    pub hostname: String,
    pub fits: u64,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
pub struct Check {
    pub check: String,
    pub ok: bool,
    pub needs: serde_json::Value,
    pub has: serde_json::Value,
    pub unit: Option<String>,
}

#[derive(Deserialize)]
pub struct Waves {
    pub next: Vec<String>,
    pub waves: Vec<Wave>,
    pub blocked: Vec<BlockedHost>,
    pub rest: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Wave {
    pub hosts: Vec<String>,
    pub tasks: u64,
}

#[derive(Deserialize)]
pub struct BlockedHost {
    pub hostname: String,
    pub job: Option<String>,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Resilience {
    pub by: String,
    pub domains: Vec<Domain>,
}

#[derive(Deserialize)]
pub struct Domain {
    pub value: String,
    pub agents: u64,
    pub tasks: u64,
    pub stranded: u64,
    pub jobs: Vec<StrandedJob>,
}

#[derive(Deserialize)]
pub struct Holds {
    pub holds: Vec<Hold>,
}

#[derive(Deserialize)]
pub struct Hold {
    pub id: String,
    pub cluster: String,
    pub holder: Option<String>,
    pub jobs: Vec<String>,
    pub remaining: u64,
    pub expires_at: String,
}

#[derive(Deserialize)]
pub struct Clusters {
    pub clusters: Vec<Cluster>,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub name: String,
}
