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
    Details, Growth, Instances, Movement, PlacedIds, Policy, Poll, Quota, Quotas, Reading,
    Snapshot, Source, Tasks, Tiers,
};
use crate::aurora::wire::quotas::{ByRole, UseByRole};
use crate::aurora::wire::{self, Body};
use crate::config::FlagSettings;
use crate::model::Moment;

/// `flags` override those that were saved.
pub fn load(folder: &Path, flags: &FlagSettings) -> anyhow::Result<Snapshot> {
    let open =
        |name: &str| File::open(folder.join(name)).map(|file| Box::new(file) as Box<dyn Read>);
    load_with(&open, flags)
        .with_context(|| format!("cannot load the saved cluster in {}", folder.display()))
}

/// [`load`], with files that `open` finds by name.
pub fn load_with<'a>(
    open: &dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>>,
    flags: &FlagSettings,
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
        optional_sources: manifest
            .as_ref()
            .map(|manifest| &manifest.optional_sources[..]),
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
    let mut policy = Policy::new(details.flags.clone());
    if let Some(manifest) = &manifest {
        policy = manifest.recorded_over(policy);
    }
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
        movement: manifest
            .as_ref()
            .map(Manifest::movement)
            .unwrap_or_default(),
        policy: Arc::new(policy.overridden_by(flags)),
    }))
}

impl Manifest {
    fn recorded_over(&self, policy: Policy) -> Policy {
        let executors = self
            .executors
            .iter()
            .map(|(name, &overhead)| (name.clone(), overhead.into()));
        Policy {
            executors: executors.collect(),
            unavailability_threshold: self.unavailability_threshold,
            ..policy
        }
    }

    fn movement(&self) -> Movement<String> {
        let launched = self
            .offer_shrinkage
            .iter()
            .map(|(id, &amounts)| (id.clone(), amounts.into()));
        Movement {
            growth: self.growth().collect(),
            launched: launched.collect(),
            launched_since_quota: self
                .offer_shrinkage
                .values()
                .copied()
                .map(ResourceBag::from)
                .sum(),
            ..Movement::default()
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
    /// `None` without a manifest.
    optional_sources: Option<&'a [String]>,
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

    /// A source that the scheduler may not have shown. Without a manifest to say so, a missing file
    /// means that it did not.
    fn optional<T>(
        &mut self,
        source: Source,
        decode: fn(Body<'_>) -> Result<T, Fault>,
    ) -> anyhow::Result<Option<T>> {
        let was_shown = match self.optional_sources {
            Some(names) => names.iter().any(|name| name == source.name()),
            None => if_present((self.open)(&file_name(source)))?.is_some(),
        };
        if was_shown {
            self.detail(source, decode)
        } else {
            Ok(None)
        }
    }

    fn instances(&mut self) -> anyhow::Result<Instances> {
        let Some(unsettled) = self.optional(Source::Instances, wire::instances::read_unsettled)?
        else {
            return Ok(Instances::default());
        };
        let placed = self.require(Source::Instances, wire::instances::read_placed)?;
        let ids = |(key, tasks)| (Arc::new(key), Arc::new(PlacedIds::new(tasks, 0)));
        Ok(Instances {
            placed: placed.into_iter().map(ids).collect(),
            unsettled,
            round: 0,
        })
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
        let recorded_use = self.read(QUOTA_USE, wire::quotas::read_use)?;
        let known_hosts = self.detail(Source::Agents, |body| {
            wire::agents::read(body, Default::default())
        })?;
        let pending = self.detail(Source::PendingTasks, wire::pending::read)?;

        let instances = self.instances()?;
        let updates = self.optional(Source::Updates, wire::updates::read)?;
        let cron_jobs = self.optional(Source::CronJobs, wire::cron_jobs::read)?;
        let flags = self.optional(Source::Flags, wire::vars::read)?;
        if matches!(flags, Some(None)) {
            self.readings.remove(&Source::Flags);
        }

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
            instances: Arc::new(instances),
            updates: Arc::new(updates.unwrap_or_default()),
            cron_jobs: Arc::new(cron_jobs.unwrap_or_default()),
            flags: flags.flatten().map(Arc::new),
            hidden: Default::default(),
        })
    }
}

/// Puts what each role uses beside its limit.
fn with_use(
    limits: ByRole,
    recorded_use: Option<&UseByRole>,
    tasks: Option<&Tasks>,
    tiers: &Tiers,
) -> Quotas {
    let mut quotas = Quotas::new();
    for (role, limit) in limits {
        let quota = match recorded_use.map(|recorded| recorded.get(&role)) {
            Some(Some(&(used, exact_used))) => Quota {
                exact_used,
                ..Quota::new(limit, Some(used))
            },
            Some(None) => Quota::new(limit, None),
            // A folder that was filled with curl has no record of use, so add up the role's tasks.
            None => Quota::new(limit, tasks.map(|tasks| tasks.quota_use(&role, tiers))),
        };
        quotas.insert(role, quota);
    }
    quotas
}
