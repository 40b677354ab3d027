//! A cluster saved in a folder: one file for each endpoint, in Aurora's own format, and a manifest.
//!
//! Saving writes from a snapshot rather than copying replies, so executor data cannot get in.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::fault::Fault;
use super::wire::{self, Body};
use crate::cluster::{Details, Marks, Policy, Poll, Quota, Reading, Snapshot, Source, Trust};
use crate::resources::{Amounts, Resources};

const FORMAT_VERSION: u32 = 1;
pub const MANIFEST: &str = "manifest.json";
/// What each role uses, in the format of `quotas.json`.
const QUOTA_USE: &str = "quota-use.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u32,
    #[serde(with = "humantime_serde")]
    taken_at: SystemTime,
    /// False if detail sources were off.
    details: bool,
    skipped_offers: u64,
    executors: BTreeMap<String, Amounts>,
    #[serde(with = "humantime_serde")]
    unavailability_threshold: Duration,
    /// By agent id, how much its offer grew after `state.json` was read.
    offer_growth: BTreeMap<String, Amounts>,
}

pub fn file_name(source: Source) -> String {
    format!("{}.{}", source.name(), if source == Source::Agents { "html" } else { "json" })
}

/// The name of every file that a saved cluster can have.
pub fn file_names() -> impl Iterator<Item = String> {
    Source::ALL.into_iter().map(file_name).chain([QUOTA_USE.into(), MANIFEST.into()])
}

/// `adjust` has the last word on the policy.
pub fn load(folder: &Path, adjust: impl FnOnce(&mut Policy)) -> anyhow::Result<Snapshot> {
    let open = |name: &str| File::open(folder.join(name)).map(|file| Box::new(file) as Box<dyn Read>);
    load_with(&open, adjust).with_context(|| format!("cannot load the saved cluster in {}", folder.display()))
}

pub fn load_with<'a>(
    open: &dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>>,
    adjust: impl FnOnce(&mut Policy),
) -> anyhow::Result<Snapshot> {
    let manifest = open(MANIFEST).ok().map(read_manifest).transpose().context(MANIFEST)?;
    let taken_at = manifest.as_ref().map_or_else(SystemTime::now, |manifest| manifest.taken_at);
    let mut folder = Folder { open, taken_at, readings: BTreeMap::new() };
    let offers = folder
        .read(&file_name(Source::Offers), |body| wire::offers::read(body, Default::default()))?
        .context("offers.json is missing")?;
    let maintenance = folder.read(&file_name(Source::Maintenance), wire::maintenance::read)?;
    let maintenance = maintenance.context("maintenance.json is missing")?;

    let mut policy = Policy::default();
    let in_resources = |amounts: &BTreeMap<String, Amounts>| {
        amounts.clone().into_iter().map(|(name, amounts)| (name, Resources::from(amounts)))
    };
    if let Some(manifest) = &manifest {
        policy = Policy {
            executors: in_resources(&manifest.executors).collect(),
            unavailability_threshold: manifest.unavailability_threshold,
        };
    }
    adjust(&mut policy);
    Ok(Snapshot::new(Poll {
        taken_at,
        saved: true,
        offers: offers.agents,
        skipped_offers: offers.skipped + manifest.as_ref().map_or(0, |manifest| manifest.skipped_offers),
        maintenance,
        details: if manifest.as_ref().is_none_or(|manifest| manifest.details) {
            folder.details()?
        } else {
            Details::default()
        },
        growth: manifest.iter().flat_map(|manifest| in_resources(&manifest.offer_growth)).collect(),
        policy: Arc::new(policy),
    }))
}

fn read_manifest(file: impl Read) -> anyhow::Result<Manifest> {
    let manifest: serde_json::Value = serde_json::from_reader(io::BufReader::new(file))?;
    match manifest["format_version"].as_u64() {
        Some(version) if version == u64::from(FORMAT_VERSION) => Ok(serde_json::from_value(manifest)?),
        Some(version) => {
            bail!("it has format version {version}, and this release reads {FORMAT_VERSION}; upgrade headroom")
        }
        None => bail!("it has no `format_version`"),
    }
}

struct Folder<'a, 'b> {
    open: &'a dyn Fn(&str) -> io::Result<Box<dyn Read + 'b>>,
    taken_at: SystemTime,
    readings: BTreeMap<Source, Reading>,
}

impl Folder<'_, '_> {
    /// `None` if there is no such file. A damaged one is an error.
    fn read<T>(&self, name: &str, decode: fn(Body<'_>) -> Result<T, Fault>) -> anyhow::Result<Option<T>> {
        match (self.open)(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Ok(Some(decode(&mut file.with_context(|| name.to_owned())?).with_context(|| name.to_owned())?)),
        }
    }

    /// A missing file is a failing source.
    fn detail<T>(&mut self, source: Source, decode: fn(Body<'_>) -> Result<T, Fault>) -> anyhow::Result<Option<T>> {
        let value = self.read(&file_name(source), decode)?;
        let error = value.is_none().then(|| format!("the saved cluster has no {}", file_name(source)));
        self.readings.insert(source, Reading { read_at: value.as_ref().map(|_| self.taken_at), error });
        Ok(value)
    }

    fn details(&mut self) -> anyhow::Result<Details> {
        let tasks = self.detail(Source::State, |body| wire::state::read(body, Default::default()))?;
        let tiers = self.detail(Source::Tiers, wire::tiers::read)?.unwrap_or_default();
        let limits = self.detail(Source::Quotas, wire::quotas::read)?;
        let recorded = self.read(QUOTA_USE, wire::quotas::read)?;
        let used = |role: &String| match &recorded {
            Some(recorded) => recorded.get(role).copied(),
            // A folder that was filled with curl has no record of use.
            None => tasks.as_ref().map(|tasks| tasks.quota_use(role, &tiers)),
        };
        let quota = |(role, &limit): (&String, _)| (role.clone(), Quota { limit, used: used(role) });
        Ok(Details {
            quotas: limits.as_ref().map(|limits| Arc::new(limits.iter().map(quota).collect())),
            tasks: Arc::new(tasks.unwrap_or_default()),
            tiers: Arc::new(tiers),
            roster: Arc::new(
                self.detail(Source::Agents, |body| wire::agents::read(body, Default::default()))?.unwrap_or_default(),
            ),
            pending: Arc::new(self.detail(Source::PendingTasks, wire::pending::read)?.unwrap_or_default()),
            readings: std::mem::take(&mut self.readings),
            stale_after: None,
        })
    }
}

/// Each file's name and content. Carried offers and doubtful sources are left out, since a saved cluster is trusted.
pub fn save(snapshot: &Snapshot, now: SystemTime) -> BTreeMap<String, String> {
    let (agents, details) = (&snapshot.agents, &snapshot.details);
    let marked = |agent: usize, marks| agents.marks()[agent].intersects(marks);
    let (mut offers, mut roster) = (wire::offers::Writer::new(), wire::agents::Writer::new());
    let (offered, others): (Vec<_>, Vec<_>) =
        (0..agents.len()).partition(|&agent| !marked(agent, Marks::NO_OFFER | Marks::CARRIED));
    for &agent in &offered {
        offers.push(agents.id(agent), agents.hostname(agent), agents.attributes(agent), agents.offer(agent));
    }
    // Where two agents share a hostname the first row counts, so those that need theirs come first.
    for &agent in others.iter().chain(&offered).filter(|&&agent| !marked(agent, Marks::UNDESCRIBED)) {
        let mode = snapshot.maintenance.hosts.get(agents.hostname(agent)).map(|(mode, _)| *mode);
        roster.push(agents.id(agent), agents.hostname(agent), mode, agents.attributes(agent));
    }

    let growth = (0..agents.len()).map(|agent| (agent, snapshot.growth(agent))).filter(|(_, grown)| !grown.is_zero());
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        taken_at: snapshot.taken_at,
        details: !details.readings.is_empty(),
        skipped_offers: snapshot.skipped_offers,
        executors: snapshot.policy.executors.iter().map(|(name, &overhead)| (name.clone(), overhead.into())).collect(),
        unavailability_threshold: snapshot.policy.unavailability_threshold,
        offer_growth: growth.map(|(agent, grown)| (agents.id(agent).to_owned(), grown.into())).collect(),
    };
    let mut files = BTreeMap::from([
        (MANIFEST.into(), format!("{:#}\n", serde_json::json!(manifest))),
        (file_name(Source::Offers), offers.finish()),
        (file_name(Source::Maintenance), wire::maintenance::write(&snapshot.maintenance)),
    ]);
    let running = (0..agents.len()).map(|agent| (agents.id(agent), snapshot.tasks_on(agent)));
    let contents = [
        (Source::State, wire::state::write(details.tasks.configs(), running, "")),
        (Source::Agents, roster.finish()),
        (Source::Tiers, wire::tiers::write(&details.tiers)),
        (Source::PendingTasks, wire::pending::write(&details.pending)),
    ];
    let fresh = contents.into_iter().filter(|&(source, _)| snapshot.trust(source, now) == Trust::Fresh);
    files.extend(fresh.map(|(source, content)| (file_name(source), content)));
    if let Some(quotas) = snapshot.quotas(now) {
        files.insert(
            file_name(Source::Quotas),
            wire::quotas::write(quotas.iter().map(|(role, quota)| (role, quota.limit))),
        );
        files.insert(
            QUOTA_USE.into(),
            wire::quotas::write(quotas.iter().filter_map(|(role, quota)| Some((role, quota.used?)))),
        );
    }
    files
}
