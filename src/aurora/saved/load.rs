//! Reads a saved cluster.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::{FORMAT_VERSION, MANIFEST, Manifest, QUOTA_USE, file_name};
use crate::aurora::fault::Fault;
use crate::aurora::snapshot::{Details, Growth, Policy, Poll, Quota, Reading, Snapshot, Source};
use crate::aurora::wire::{self, Body};
use crate::config::SchedulerFlags;
use crate::model::Moment;

/// `flags` count before those that were saved.
pub fn load(folder: &Path, flags: &SchedulerFlags) -> anyhow::Result<Snapshot> {
    let open =
        |name: &str| File::open(folder.join(name)).map(|file| Box::new(file) as Box<dyn Read>);
    load_with(&open, flags)
        .with_context(|| format!("cannot load the saved cluster in {}", folder.display()))
}

pub fn load_with<'a>(
    open: &dyn Fn(&str) -> io::Result<Box<dyn Read + 'a>>,
    flags: &SchedulerFlags,
) -> anyhow::Result<Snapshot> {
    let manifest = if_present(open(MANIFEST))
        .context(MANIFEST)?
        .map(read_manifest)
        .transpose()
        .context(MANIFEST)?;
    let now = Moment::now();
    let taken_at = manifest.as_ref().map_or(now, |manifest| Moment {
        wall: manifest.taken_at,
        ..now
    });
    let mut folder = Folder {
        open,
        taken_at,
        readings: BTreeMap::new(),
    };
    let offers = folder
        .read(&file_name(Source::Offers), |body| {
            wire::offers::read(body, Default::default())
        })?
        .context("offers.json is missing")?;
    let maintenance = folder.read(&file_name(Source::Maintenance), wire::maintenance::read)?;
    let maintenance = maintenance.context("maintenance.json is missing")?;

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
            let for_certain = self.certain_offer_growth.get(id).copied().map(Into::into);
            (
                id.clone(),
                Growth {
                    at_most: grown.into(),
                    for_certain: for_certain.unwrap_or_default(),
                },
            )
        })
    }
}

/// When the capture in `folder` was taken. An error if its manifest is missing, or is not one of ours.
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
    match manifest["format_version"].as_u64() {
        Some(version) if version == u64::from(FORMAT_VERSION) => {
            Ok(serde_json::from_value(manifest)?)
        }
        Some(version) => {
            bail!(
                "it has format version {version}, and this release reads {FORMAT_VERSION}; upgrade headroom"
            )
        }
        None => bail!("it has no `format_version`"),
    }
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
        file.map(|mut file| decode(&mut file))
            .transpose()
            .with_context(|| name.to_owned())
    }

    /// A missing file is a failing source.
    fn detail<T>(
        &mut self,
        source: Source,
        decode: fn(Body<'_>) -> Result<T, Fault>,
    ) -> anyhow::Result<Option<T>> {
        let value = self.read(&file_name(source), decode)?;
        let error = value
            .is_none()
            .then(|| format!("the saved cluster has no {}", file_name(source)));
        self.readings.insert(
            source,
            Reading {
                read_at: value.as_ref().map(|_| self.taken_at),
                error,
            },
        );
        Ok(value)
    }

    fn details(&mut self) -> anyhow::Result<Details> {
        let tasks = self.detail(Source::State, |body| {
            wire::state::read(body, Default::default())
        })?;
        let tiers = self
            .detail(Source::Tiers, wire::tiers::read)?
            .unwrap_or_default();
        let limits = self.detail(Source::Quotas, wire::quotas::read)?;
        let recorded = self.read(QUOTA_USE, wire::quotas::read)?;
        let used = |role: &String| match &recorded {
            Some(recorded) => recorded.get(role).copied(),
            // A folder that was filled with curl has no record of use.
            None => tasks.as_ref().map(|tasks| tasks.quota_use(role, &tiers)),
        };
        let quota = |(role, &limit): (&String, _)| {
            (
                role.clone(),
                Quota {
                    limit,
                    used: used(role),
                },
            )
        };
        Ok(Details {
            quotas: limits
                .as_ref()
                .map(|limits| Arc::new(limits.iter().map(quota).collect())),
            tasks: Arc::new(tasks.unwrap_or_default()),
            tiers: Arc::new(tiers),
            known_hosts: Arc::new(
                self.detail(Source::Agents, |body| {
                    wire::agents::read(body, Default::default())
                })?
                .unwrap_or_default(),
            ),
            pending: Arc::new(
                self.detail(Source::PendingTasks, wire::pending::read)?
                    .unwrap_or_default(),
            ),
            readings: std::mem::take(&mut self.readings),
            stale_after: None,
        })
    }
}
