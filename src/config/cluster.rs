//! A `[clusters.NAME]` table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use reqwest::Url;

use super::address::Location;
use super::tables::{self, Table};
use super::{
    ApiServer, Credentials, Discovery, FlagSettings, FlaggedCluster, Kubeconfig, MAIN, Notes,
    Schedule, Upstream, WatchSettings, WatchedJob, executors, guards, note_defaults, positive_size,
    section,
};
use crate::document::{Error, Field, Fields, Result, Value};
use crate::model::JobPattern;
use crate::net::Secret;

pub(super) const LOCATION_KEYS: [&str; 6] = [
    "schedulers",
    "zookeeper",
    "from",
    "kubeconfig",
    "context",
    "kubernetes",
];
/// A kubeconfig has its own credentials, and Kubernetes has no offers.
const AURORA_KEYS: [&str; 6] = [
    "auth",
    "tls",
    "executors",
    "offer_grace",
    "min_offer_hold_time",
    "unavailability_threshold",
];
/// Keys that may be left empty, since their defaults are safe.
const TUNING_KEYS: [&str; 8] = [
    "poll_interval",
    "detail_interval",
    "timeout",
    "max_age",
    "max_response_size",
    "metric_attributes",
    "resilience_attributes",
    "resilience_ignore",
];

#[derive(Clone)]
pub enum Feed {
    Live(Box<Upstream>),
    Kubernetes(ApiServer),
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
    /// Attributes by which to work out resilience in the background.
    pub resilience_attributes: Vec<String>,
    pub resilience_ignore: Vec<JobPattern>,
    pub watches: Vec<WatchSettings>,
    pub flags: FlagSettings,
    /// What it was read from, to tell whether a reload changes it. It may have passwords.
    written: (Location, Value),
}

impl ClusterSettings {
    /// Which of `clusters` goes by this name. Its own name counts before another's alias.
    pub fn position<'a>(
        clusters: impl IntoIterator<Item = &'a Self> + Clone,
        name: &str,
    ) -> Option<usize> {
        let mut by_name = clusters.clone().into_iter();
        if let Some(index) = by_name.position(|cluster| cluster.name == name) {
            return Some(index);
        }
        clusters
            .into_iter()
            .position(|cluster| cluster.is_called(name))
    }

    /// Whether both say the same. The files that they name may still have changed.
    pub fn is_written_as(&self, other: &Self) -> bool {
        (&self.written, &self.alias, &self.watches)
            == (&other.written, &other.alias, &other.watches)
    }

    /// Whether it names a file that is read only when it is started.
    pub fn names_files(&self) -> bool {
        let of_feed = match &self.feed {
            Feed::Live(upstream) => upstream.tls.ca.is_some() || upstream.tls.identity.is_some(),
            Feed::Kubernetes(server) => !matches!(server.kubeconfig, Kubeconfig::Text(_)),
            Feed::Saved(_) => true,
        };
        of_feed
            || self
                .watches
                .iter()
                .any(|watch| matches!(watch.job, WatchedJob::File(_)))
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.alias.as_deref() == Some(name)
    }

    /// This cluster's name, if it is known not to be the one called `name`. A lone `main` may be
    /// any.
    pub fn name_if_other_than(&self, name: &str, cluster_count: usize) -> Option<String> {
        let is_nameless = self.name == MAIN && cluster_count == 1;
        if is_nameless || self.is_called(name) {
            return None;
        }
        Some(self.name.clone())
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
        clusters = read_flagged(tables, flagged, folder, notes)?;
    }
    if clusters.is_empty() {
        return Err(Error::invalid(
            "clusters",
            "there is none; give --kubeconfig, --kubernetes, --aurora, --config, --clusters, --from or --demo",
        ));
    }
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(clusters)
}

/// The clusters that a flag gives, each with the settings of its table, if it has one.
fn read_flagged(
    tables: &[Table<'_>],
    flagged: &[FlaggedCluster],
    folder: &Path,
    notes: &mut Notes,
) -> Result<Vec<ClusterSettings>> {
    // A mistake in a table is reported, whether or not the table is used.
    let placeholder = Location::Saved(PathBuf::new());
    for (name, table) in tables {
        read(name, table, Some(&placeholder), folder, &mut Notes::new())?;
    }

    let paired = tables::pair(tables, flagged, notes)?;
    let empty = Value::map(Vec::new());
    let mut clusters = Vec::new();
    for (cluster, (name, table)) in flagged.iter().zip(paired) {
        let table = table.cloned().unwrap_or(Field::at(&name, &empty));
        let mut settings = read(&name, &table, Some(&cluster.location), folder, notes)?;
        settings.alias = cluster.alias.clone();
        clusters.push(settings);
    }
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
    let min_offer_hold_time = fields.read(&["min_offer_hold_time"], Field::duration)?;
    let executors = fields
        .read(&["executors"], |table| executors::read(table, notes))?
        .unwrap_or_default();
    let metric_attributes = fields
        .read(&["metric_attributes"], read_words)?
        .unwrap_or_default();
    let resilience_attributes = fields
        .read(&["resilience_attributes"], read_words)?
        .unwrap_or_default();
    let resilience_ignore = fields
        .read(&["resilience_ignore"], read_patterns)?
        .unwrap_or_default();
    let max_response_mb = fields
        .read(&["max_response_size"], positive_size)?
        .unwrap_or(512);
    let credentials = section(&mut fields, "auth", |auth| {
        guards::read_credentials(auth, folder)
    })?;
    let tls = section(&mut fields, "tls", |tls| {
        guards::read_client_tls(tls, folder)
    })?;
    note_defaults(&mut fields, &TUNING_KEYS, notes);
    fields.finish_strictly()?;
    if tls.insecure && tls.ca.is_some() {
        notes.push(format!(
            "`{}.tls.ca_file` is not used, since `insecure` is on",
            table.path()
        ));
    }

    let written = (location.clone(), table.to_value());
    let live_feed = |discovery, credentials| {
        let upstream = Upstream {
            discovery,
            credentials,
            tls,
            timeout,
            max_response_mb,
        };
        Feed::Live(Box::new(upstream))
    };
    let feed = match location {
        Location::Saved(folder) => Feed::Saved(folder),
        Location::Kubernetes(kubeconfig, context) => {
            if let Some(field) = AURORA_KEYS.iter().find_map(|key| table.entry(key)) {
                return Err(
                    field.invalid("is a setting for Aurora, and this cluster is Kubernetes")
                );
            }
            Feed::Kubernetes(ApiServer {
                kubeconfig,
                context,
                timeout,
                max_response_mb,
            })
        }
        Location::ZooKeeper { servers, path } => {
            let discovery = zookeeper(servers, path).map_err(|problem| table.invalid(problem))?;
            live_feed(discovery, credentials)
        }
        Location::Schedulers(mut urls) => {
            let credentials = choose_credentials(name, credentials, &mut urls, notes);
            live_feed(Discovery::Schedulers(urls), credentials)
        }
    };
    Ok(ClusterSettings {
        name: name.into(),
        alias: None,
        feed,
        schedule,
        max_age,
        metric_attributes,
        resilience_attributes,
        resilience_ignore,
        watches: Vec::new(),
        written,
        flags: FlagSettings {
            executors,
            unavailability_threshold,
            min_offer_hold_time,
        },
    })
}

fn read_location(
    fields: &mut Fields<'_>,
    flagged: Option<&Location>,
    folder: &Path,
) -> Result<Location> {
    let schedulers = fields.read(&["schedulers"], read_addresses)?;
    let zookeeper = fields.read(&["zookeeper"], read_zookeeper)?;
    let saved = fields
        .string(&["from"])?
        .map(|path| Location::Saved(folder.join(path)));

    let context = fields.string(&["context"])?;
    let kubeconfig = fields
        .string(&["kubeconfig"])?
        .map(|path| Kubeconfig::File(folder.join(path)));
    let kubeconfig = kubeconfig.or(fields.flag(&["kubernetes"])?.then_some(Kubeconfig::Ambient));
    if context.is_some() && kubeconfig.is_none() && flagged.is_none() {
        return Err(fields.invalid("`context` goes with `kubeconfig`, or with `kubernetes = true`"));
    }
    let kubernetes = kubeconfig.map(|kubeconfig| Location::Kubernetes(kubeconfig, context));

    let mut given = [schedulers, zookeeper, saved, kubernetes]
        .into_iter()
        .flatten();
    let location = match (flagged, given.next(), given.next()) {
        (Some(flagged), ..) => flagged.clone(),
        (None, Some(only), None) => only,
        (None, Some(_), Some(_)) => {
            return Err(fields
                .invalid("give only one of `schedulers`, `zookeeper`, `from` and `kubeconfig`"));
        }
        // Return before blank keys are accepted, or an empty address would silently become
        // localhost.
        (None, None, _) => {
            return Location::of_addresses(&["localhost:8081".into()])
                .map_err(|problem| fields.invalid(problem));
        }
    };
    // An empty context would silently become the current one, which may be another cluster.
    let is_context = |key: &&str| *key == "context" && flagged.is_none();
    fields.accept_blank(
        &LOCATION_KEYS
            .into_iter()
            .filter(|key| !is_context(key))
            .collect_vec(),
    );
    Ok(location)
}

fn read_zookeeper(field: &Field<'_>) -> Result<Location> {
    Location::of_zookeeper(field.text()?).map_err(|problem| field.invalid(problem))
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
    let offer_grace = fields.read(&["offer_grace"], Field::duration)?;
    Ok(Schedule {
        poll_interval: poll_interval.unwrap_or(Duration::from_secs(5)),
        detail_interval,
        // Quota is read over one interval and published until the end of the next.
        detail_max_age: max_age.max(3 * detail_interval.unwrap_or_default() + timeout),

        offer_grace: offer_grace.unwrap_or(Duration::from_secs(15)),
    })
}

/// A list, or one string with commas, which is all that an environment variable can be.
fn read_words(list: &Field<'_>) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for item in list.items() {
        if !item.is_empty() {
            words.extend(item.text()?.split(',').map(str::trim));
        }
    }
    words.retain(|word| !word.is_empty());
    Ok(words.into_iter().unique().map(str::to_owned).collect())
}

fn read_patterns(list: &Field<'_>) -> Result<Vec<JobPattern>> {
    let read = |word: &String| {
        JobPattern::from_path(word).ok_or_else(|| list.invalid(JobPattern::EXPECTED))
    };
    read_words(list)?.iter().map(read).collect()
}

pub(super) fn read_addresses(list: &Field<'_>) -> Result<Location> {
    let addresses = read_words(list)?;
    Location::of_addresses(&addresses).map_err(|problem| list.invalid(problem))
}

/// Takes any logins out of `urls`. Returns the credentials of `auth`, or else the first of those
/// logins.
fn choose_credentials(
    name: &str,
    from_auth: Option<Credentials>,
    urls: &mut [Url],
    notes: &mut Notes,
) -> Option<Credentials> {
    let mut logins = Vec::new();
    for url in urls {
        if let Some(login) = guards::take_login(url)
            && !logins.contains(&login)
        {
            logins.push(login);
        }
    }
    if logins.len() + usize::from(from_auth.is_some()) > 1 {
        notes.push(format!(
            "the cluster {name} has several sets of credentials; only the first is used, `auth` before a URL's"
        ));
    }

    if from_auth.is_some() {
        return from_auth;
    }
    let (username, password) = logins.into_iter().next()?;
    Some(Credentials::Basic {
        username,
        password: Secret::Given(password.into()),
    })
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
