//! All holds of all clusters, and their stored form.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{HoldLabel, JobKey};
use crate::service::schedulers::AnyHeld;
use crate::service::{Error, Result};

const VERSION: u32 = 1;
const MOST_HOLDS: usize = 1_000;
/// ZooKeeper takes a little under 1 MB. The rest is for marking holds as fulfilled.
pub const MOST_BYTES: usize = 900_000;
/// A hold that has been fulfilled is kept for so long, for the replicas whose snapshot is older.
pub const KEPT_AFTER_FULFILMENT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Default)]
pub struct Ledger {
    /// The first to expire comes first.
    pub holds: Vec<Hold>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    pub id: String,
    pub cluster: String,
    pub holder: Option<String>,
    #[serde(with = "humantime_serde")]
    pub expires_at: SystemTime,
    /// When some replica saw all its instances.
    #[serde(with = "humantime_serde")]
    pub fulfilled_at: Option<SystemTime>,
    /// If not, it was granted with `claims=false`.
    pub counts_claims: bool,
    pub jobs: Vec<AnyHeld>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<Holds> {
    version: u32,
    holds: Holds,
}

#[derive(Deserialize)]
struct AnyVersion {
    version: u32,
}

impl Hold {
    /// Whether it has yet to end.
    pub fn is_live(&self, now: SystemTime) -> bool {
        self.fulfilled_at.is_none() && now < self.expires_at
    }

    pub fn is_kept(&self, now: SystemTime) -> bool {
        now < self.fulfilled_at.map_or(self.expires_at, |fulfilled_at| {
            fulfilled_at + KEPT_AFTER_FULFILMENT
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &JobKey> {
        self.jobs.iter().map(AnyHeld::key)
    }

    pub fn shares_a_job_with(&self, other: &Self) -> bool {
        self.cluster == other.cluster
            && self
                .keys()
                .any(|key| other.keys().any(|other| other == key))
    }

    pub fn label(&self) -> Arc<HoldLabel> {
        let expires_at = humantime::format_rfc3339_millis(self.expires_at).to_string();
        Arc::new(HoldLabel {
            id: self.id.clone(),
            holder: self.holder.clone(),
            expires_at,
        })
    }
}

impl Ledger {
    /// No bytes are no holds.
    pub fn decode(bytes: &[u8]) -> anyhow::Result<Self> {
        const DAMAGED: &str = "it is damaged, and is left as it is; restore or remove it";
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let AnyVersion { version } = serde_json::from_slice(bytes).context(DAMAGED)?;
        ensure!(
            version == VERSION,
            "it has version {version}, and this headroom reads only version {VERSION}; it is left as it is for a newer one"
        );
        let document: Document<Vec<Hold>> = serde_json::from_slice(bytes).context(DAMAGED)?;
        Ok(Self {
            holds: document.holds,
        })
    }

    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Document {
            version: VERSION,
            holds: &self.holds,
        })
    }

    /// Its jobs leave any hold that they are in. A hold with no job left ends.
    pub fn add(&mut self, hold: Hold) {
        let replaced: foldhash::HashSet<_> = hold.keys().collect();
        let is_replaceable =
            |other: &&mut Hold| other.cluster == hold.cluster && other.fulfilled_at.is_none();
        for other in self.holds.iter_mut().filter(is_replaceable) {
            other.jobs.retain(|held| !replaced.contains(held.key()));
        }
        self.holds.retain(|other| !other.jobs.is_empty());
        let position = self
            .holds
            .partition_point(|other| other.expires_at <= hold.expires_at);
        self.holds.insert(position, hold);
    }

    /// For one to which a hold has been added.
    pub fn check(&mut self, now: SystemTime) -> Result<()> {
        self.forget_ended(now);
        let bytes = self.encode().unwrap_or_default();
        let live = self.holds.iter().filter(|hold| hold.is_live(now)).count();
        if live > MOST_HOLDS || bytes.len() > MOST_BYTES {
            return Err(Error::Unavailable(format!(
                "the store of holds is full: it takes {MOST_HOLDS} holds, and {} kB",
                MOST_BYTES / 1000
            )));
        }
        // What could not be read back would stop every replica.
        let unreadable = |error: anyhow::Error| {
            Error::Invalid(format!("this job cannot be held: {}", error.root_cause()))
        };
        Self::decode(&bytes).map(drop).map_err(unreadable)
    }

    pub fn forget_ended(&mut self, now: SystemTime) {
        self.holds.retain(|hold| hold.is_kept(now));
    }
}
