//! Reads a saved cluster.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::{FORMAT_VERSION, MANIFEST, Manifest, QUOTA_USE, file_name};
use crate::aurora::fault::Fault;
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::{
    Details, Growth, Policy, Poll, Quota, Quotas, Reading, Snapshot, Source, Tasks, Tiers,
};
use crate::aurora::wire::quotas::ByRole;
use crate::aurora::wire::{self, Body};
use crate::config::SchedulerFlags;
use crate::model::Moment;

/// `flags` override those that were saved.
pub fn load(folder: &Path, flags: &SchedulerFlags) -> anyhow::Result<Snapshot> {
    let open =
        |name: &str| File::open(folder.join(name)).map(|file| Box::new(file) as Box<dyn Read>);
    load_with(&open, flags)
        .with_context(|| format!("cannot load the saved cluster in {}", folder.display()))
}

/// [`load`], with files that `open` finds by name.
pub fn load_with<'a>(
    open: &dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>>,
    flags: &SchedulerFlags,
) -> anyhow::Result<Snapshot> {
    let manifest = match if_present(open(MANIFEST)).context(MANIFEST)? {
        Some(file) => Some(read_manifest(file).context(MANIFEST)?),
        None => None,
    };
    let mut taken_at = Moment::now();
    if let Some(manifest) = &manifest {
        taken_at.wall = manifest.taken_at;
    }

    let mut folder = Folder {
        open,
        taken_at,
        readings: BTreeMap::new(),
    };
    let offers = folder.require(Source::Offers, |body| {
        wire::offers::read(body, Default::default())
    })?;
    let maintenance = folder.require(Source::Maintenance, wire::maintenance::read)?;

    let has_details = manifest.as_ref().is_none_or(|manifest| manifest.details);
    let details = if has_details {
        folder.details()?
    } else {
        Details::default()
    };
    let policy = manifest.as_ref().map(Manifest::policy).unwrap_or_default();
    let skipped_before_saving = manifest
        .as_ref()
        .map_or(0, |manifest| manifest.skipped_offers);
    Ok(Snapshot::new(Poll {
        taken_at,
        saved: true,
        offers: offers.agents,
        skipped_offers: offers.skipped + skipped_before_saving,
        maintenance,
        details,
        growth: manifest.iter().flat_map(Manifest::growth).collect(),
        policy: Arc::new(policy.overridden_by(flags)),
    }))
}

impl Manifest {
    fn policy(&self) -> Policy {
        let executors = self
            .executors
            .iter()
            .map(|(name, &overhead)| (name.clone(), overhead.into()));
        Policy {
            executors: executors.collect(),
            unavailability_threshold: self.unavailability_threshold,
        }
    }

    fn growth(&self) -> impl Iterator<Item = (String, Growth)> {
        self.offer_growth.iter().map(|(id, &grown)| {
            let for_certain = self.certain_offer_growth.get(id).copied();
            let growth = Growth {
                at_most: grown.into(),
                for_certain: for_certain.map(ResourceBag::from).unwrap_or_default(),
            };
            (id.clone(), growth)
        })
    }
}

/// When the capture in `folder` was taken. An error if its manifest is missing, or is not one of
/// ours.
pub fn taken_at(folder: &Path) -> anyhow::Result<std::time::SystemTime> {
    let file = File::open(folder.join(MANIFEST)).context(MANIFEST)?;
    Ok(read_manifest(file).context(MANIFEST)?.taken_at)
}

fn if_present<T>(file: io::Result<T>) -> io::Result<Option<T>> {
    match file {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

fn read_manifest(file: impl Read) -> anyhow::Result<Manifest> {
    let manifest: serde_json::Value = serde_json::from_reader(io::BufReader::new(file))?;
    let Some(version) = manifest["format_version"].as_u64() else {
        bail!("it has no `format_version`");
    };
    if version != u64::from(FORMAT_VERSION) {
        bail!(
            "it has format version {version}, and this release reads {FORMAT_VERSION}; upgrade headroom"
        );
    }
    Ok(serde_json::from_value(manifest)?)
}

struct Folder<'a, 'b> {
    open: &'a dyn Fn(&str) -> io::Result<Box<dyn Read + 'b>>,
    taken_at: Moment,
    readings: BTreeMap<Source, Reading>,
}

impl Folder<'_, '_> {
    /// `None` if there is no such file. A damaged one is an error.
    fn read<T>(
        &self,
        name: &str,
        decode: fn(Body<'_>) -> Result<T, Fault>,
    ) -> anyhow::Result<Option<T>> {
        let file = if_present((self.open)(name)).with_context(|| name.to_owned())?;
        let Some(mut file) = file else {
            return Ok(None);
        };
        let value = decode(&mut file).with_context(|| name.to_owned())?;
        Ok(Some(value))
    }

    fn require<T>(
        &self,
        source: Source,
        decode: fn(Body<'_>) -> Result<T, Fault>,
    ) -> anyhow::Result<T> {
        let name = file_name(source);
        let value = self.read(&name, decode)?;
        value.with_context(|| format!("{name} is missing"))
    }

    /// A missing file is a failing source.
    fn detail<T>(
        &mut self,
        source: Source,
        decode: fn(Body<'_>) -> Result<T, Fault>,
    ) -> anyhow::Result<Option<T>> {
        let name = file_name(source);
        let value = self.read(&name, decode)?;
        let mut reading = Reading::default();
        if value.is_some() {
            reading.read_at = Some(self.taken_at);
        } else {
            reading.error = Some(format!("the saved cluster has no {name}"));
        }
        self.readings.insert(source, reading);
        Ok(value)
    }

    fn details(&mut self) -> anyhow::Result<Details> {
        let tasks = self.detail(Source::State, |body| {
            wire::state::read(body, Default::default())
        })?;
        let tiers = self.detail(Source::Tiers, wire::tiers::read)?;
        let limits = self.detail(Source::Quotas, wire::quotas::read)?;
        let recorded_use = self.read(QUOTA_USE, wire::quotas::read)?;
        let known_hosts = self.detail(Source::Agents, |body| {
            wire::agents::read(body, Default::default())
        })?;
        let pending = self.detail(Source::PendingTasks, wire::pending::read)?;

        let tiers = tiers.unwrap_or_default();
        let quotas =
            limits.map(|limits| with_use(limits, recorded_use.as_ref(), tasks.as_ref(), &tiers));
        Ok(Details {
            quotas: quotas.map(Arc::new),
            tasks: Arc::new(tasks.unwrap_or_default()),
            tiers: Arc::new(tiers),
            known_hosts: Arc::new(known_hosts.unwrap_or_default()),
            pending: Arc::new(pending.unwrap_or_default()),
            readings: std::mem::take(&mut self.readings),
            stale_after: None,
        })
    }
}

/// Puts what each role uses beside its limit.
fn with_use(
    limits: ByRole,
    recorded_use: Option<&ByRole>,
    tasks: Option<&Tasks>,
    tiers: &Tiers,
) -> Quotas {
    let mut quotas = Quotas::new();
    for (role, limit) in limits {
        let used = match recorded_use {
            Some(recorded) => recorded.get(&role).copied(),
            // A folder that was filled with curl has no record of use, so add up the role's tasks.
            None => tasks.map(|tasks| tasks.quota_use(&role, tiers)),
        };
        quotas.insert(role, Quota { limit, used });
    }
    quotas
}
