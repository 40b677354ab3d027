//! A `[clusters.NAME]` table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use reqwest::Url;

use super::address::Location;
use super::tables::{self, Table};
use super::{
    Credentials, Discovery, FlaggedCluster, MAIN, Notes, Schedule, SchedulerFlags, Upstream,
    WatchSettings, executors, guards, note_defaults, positive_size, section,
};
use crate::document::{Error, Field, Fields, Result, Value};
use crate::net::Secret;

pub(super) const LOCATION_KEYS: [&str; 3] = ["schedulers", "zookeeper", "from"];

#[derive(Clone)]
pub enum Feed {
    Live(Box<Upstream>),
    Saved(PathBuf),
}

pub struct ClusterSettings {
    pub name: String,
    /// The `name` in a `clusters.json` that lists it under another key.
    alias: Option<String>,
    pub feed: Feed,
    pub schedule: Schedule,
    pub max_age: Duration,
    /// Attributes to break the allocatable gauges down by.
    pub metric_attributes: Vec<String>,
    pub watches: Vec<WatchSettings>,
    pub flags: SchedulerFlags,
}

impl ClusterSettings {
    /// Which of `clusters` goes by this name. Its own name counts before another's alias.
    pub fn position<'a>(
        clusters: impl IntoIterator<Item = &'a Self> + Clone,
        name: &str,
    ) -> Option<usize> {
        let by_own_name = clusters
            .clone()
            .into_iter()
            .position(|cluster| cluster.name == name);
        by_own_name.or_else(|| {
            clusters
                .into_iter()
                .position(|cluster| cluster.is_called(name))
        })
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.alias.as_deref() == Some(name)
    }

    /// This cluster's name, if it is known not to be the one called `name`. A lone `main` may be any.
    pub fn name_if_other_than(&self, name: &str, cluster_count: usize) -> Option<String> {
        let is_nameless = self.name == MAIN && cluster_count == 1;
        (!is_nameless && !self.is_called(name)).then(|| self.name.clone())
    }
}

pub(super) fn read_all(
    tables: &[Table<'_>],
    flagged: &[FlaggedCluster],
    folder: &Path,
    notes: &mut Notes,
) -> Result<Vec<ClusterSettings>> {
    let mut clusters = Vec::new();
    if flagged.is_empty() {
        for (name, table) in tables {
            clusters.push(read(name, table, None, folder, notes)?);
        }
    } else {
        // A slip in a table is named, whether or not the table is used.
        for (name, table) in tables {
            read(
                name,
                table,
                Some(&Location::Saved(PathBuf::new())),
                folder,
                &mut Notes::new(),
            )?;
        }
        let empty = Value::map(Vec::new());
        for (cluster, (name, table)) in flagged.iter().zip(tables::pair(tables, flagged, notes)?) {
            let table = table.cloned().unwrap_or(Field::at(&name, &empty));
            let settings = read(&name, &table, Some(&cluster.location), folder, notes)?;
            clusters.push(ClusterSettings {
                alias: cluster.alias.clone(),
                ..settings
            });
        }
    }
    if clusters.is_empty() {
        return Err(Error::invalid(
            "clusters",
            "there is none; give --aurora, --config, --clusters, --from or --demo",
        ));
    }
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(clusters)
}

fn read(
    name: &str,
    table: &Field<'_>,
    flagged: Option<&Location>,
    folder: &Path,
    notes: &mut Notes,
) -> Result<ClusterSettings> {
    let mut fields = table.fields()?;
    let location = read_location(&mut fields, flagged, folder)?;
    let timeout = fields
        .read(&["timeout"], Field::positive_duration)?
        .unwrap_or(Duration::from_secs(10));
    let max_age = fields
        .read(&["max_age"], Field::positive_duration)?
        .unwrap_or(Duration::from_secs(60));
    let schedule = read_schedule(&mut fields, timeout, max_age)?;
    let unavailability_threshold = fields.read(&["unavailability_threshold"], Field::duration)?;
    let executors = fields
        .read(&["executors"], |table| executors::read(table, notes))?
        .unwrap_or_default();
    let metric_attributes = fields
        .read(&["metric_attributes"], read_words)?
        .unwrap_or_default();
    let max_response_mb = fields
        .read(&["max_response_size"], positive_size)?
        .unwrap_or(512);
    let mut credentials = section(&mut fields, "auth", |auth| {
        guards::read_credentials(auth, folder)
    })?;
    let tls = section(&mut fields, "tls", |tls| {
        guards::read_client_tls(tls, folder)
    })?;
    let only_tune = [
        "poll_interval",
        "detail_interval",
        "timeout",
        "max_age",
        "max_response_size",
        "metric_attributes",
    ];
    note_defaults(&mut fields, &only_tune, notes);
    fields.finish_strictly()?;
    if tls.insecure && tls.ca.is_some() {
        notes.push(format!(
            "`{}.tls.ca_file` is not used, since `insecure` is on",
            table.path()
        ));
    }

    let feed = match location {
        Location::Saved(folder) => Feed::Saved(folder),
        Location::ZooKeeper { servers, path } => {
            let discovery = zookeeper(servers, path).map_err(|problem| table.invalid(problem))?;
            Feed::Live(Box::new(Upstream {
                discovery,
                credentials,
                tls,
                timeout,
                max_response_mb,
            }))
        }
        Location::Schedulers(mut urls) => {
            if !take_logins(&mut urls, &mut credentials) {
                notes.push(format!(
                    "the cluster {name} has several sets of credentials; only the first is used, `auth` before a URL's"
                ));
            }
            let discovery = Discovery::Schedulers(urls);
            Feed::Live(Box::new(Upstream {
                discovery,
                credentials,
                tls,
                timeout,
                max_response_mb,
            }))
        }
    };
    Ok(ClusterSettings {
        name: name.into(),
        alias: None,
        feed,
        schedule,
        max_age,
        metric_attributes,
        watches: Vec::new(),
        flags: SchedulerFlags {
            executors,
            unavailability_threshold,
        },
    })
}

fn read_location(
    fields: &mut Fields<'_>,
    flagged: Option<&Location>,
    folder: &Path,
) -> Result<Location> {
    let read_zookeeper = |field: &Field<'_>| {
        Location::of_zookeeper(field.text()?).map_err(|problem| field.invalid(problem))
    };
    let schedulers = fields.read(&["schedulers"], read_addresses)?;
    let zookeeper = fields.read(&["zookeeper"], read_zookeeper)?;
    let saved = fields
        .string(&["from"])?
        .map(|path| Location::Saved(folder.join(path)));

    let mut given = [schedulers, zookeeper, saved].into_iter().flatten();
    let location = match (flagged, given.next(), given.next()) {
        (Some(flagged), ..) => flagged.clone(),
        (None, Some(only), None) => only,
        (None, Some(_), Some(_)) => {
            return Err(fields.invalid("give only one of `schedulers`, `zookeeper` and `from`"));
        }
        // An empty one is not accepted here, since it would quietly become localhost.
        (None, None, _) => {
            return Location::of_addresses(&["localhost:8081".into()])
                .map_err(|problem| fields.invalid(problem));
        }
    };
    fields.accept_blank(&LOCATION_KEYS);
    Ok(location)
}

fn read_schedule(
    fields: &mut Fields<'_>,
    timeout: Duration,
    max_age: Duration,
) -> Result<Schedule> {
    let poll_interval = fields.read(&["poll_interval"], Field::positive_duration)?;
    let detail_interval = match fields.get(&["detail_interval"])? {
        Some(field) if field.text()?.eq_ignore_ascii_case("off") => None,
        Some(field) => Some(field.positive_duration()?),
        None => Some(Duration::from_secs(30)),
    };
    let min_offer_hold_time = fields.read(&["min_offer_hold_time"], Field::duration)?;
    let offer_grace = fields.read(&["offer_grace"], Field::duration)?;
    Ok(Schedule {
        poll_interval: poll_interval.unwrap_or(Duration::from_secs(5)),
        detail_interval,
        // Quota is read over one interval and published until the end of the next.
        detail_max_age: max_age.max(3 * detail_interval.unwrap_or_default() + timeout),
        min_offer_hold_time: min_offer_hold_time.unwrap_or(Duration::from_secs(300)),
        offer_grace: offer_grace.unwrap_or(Duration::from_secs(15)),
    })
}

/// A list, or one string with commas, which is all that an environment variable can be.
fn read_words(list: &Field<'_>) -> Result<Vec<String>> {
    let items = list.items();
    let texts: Vec<_> = items
        .iter()
        .filter(|item| !item.is_empty())
        .map(Field::text)
        .try_collect()?;
    let words = texts
        .iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
        .filter(|word| !word.is_empty());
    Ok(words.unique().map(str::to_owned).collect())
}

pub(super) fn read_addresses(list: &Field<'_>) -> Result<Location> {
    Location::of_addresses(&read_words(list)?).map_err(|problem| list.invalid(problem))
}

/// Moves a login from the URLs into `credentials`. Returns false if some had to be dropped.
fn take_logins(urls: &mut [Url], credentials: &mut Option<Credentials>) -> bool {
    let logins: Vec<_> = urls
        .iter_mut()
        .filter_map(guards::take_login)
        .unique()
        .collect();
    let sets = logins.len() + usize::from(credentials.is_some());
    if let (None, Some((username, password))) = (&credentials, logins.into_iter().next()) {
        *credentials = Some(Credentials::Basic {
            username,
            password: Secret::Given(password.into()),
        });
    }
    sets <= 1
}

#[cfg(feature = "zookeeper")]
fn zookeeper(servers: String, path: String) -> std::result::Result<Discovery, &'static str> {
    Ok(Discovery::ZooKeeper { servers, path })
}

#[cfg(not(feature = "zookeeper"))]
fn zookeeper(_: String, _: String) -> std::result::Result<Discovery, &'static str> {
    Err(
        "this build has no ZooKeeper support; list the `schedulers`, or build with the `zookeeper` feature",
    )
}
