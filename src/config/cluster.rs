//! A `[clusters.NAME]` table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;

use super::{key_pair, path, positive_size, secret, section};
use crate::aurora::{Credentials, Discovery, Schedule, Tls, Upstream};
use crate::capacity::Watch;
use crate::cluster::Policy;
use crate::document::{Error, Field, Fields, Result, Value};
use crate::job::DEFAULT_EXECUTOR;
use crate::resources::{Resource, Resources};
use crate::secret::Secret;

#[derive(Clone)]
pub enum Location {
    /// They may have a user name and a password in them.
    Schedulers(Vec<Url>),
    /// `host:port,host:port/path`.
    ZooKeeper(String),
    Saved(PathBuf),
}

#[derive(Clone)]
pub enum Feed {
    Live(Box<Upstream>),
    Saved(PathBuf),
}

pub struct ClusterSettings {
    pub name: String,
    pub feed: Feed,
    pub schedule: Schedule,
    pub max_age: Duration,
    /// Attributes to break the allocatable gauges down by.
    pub metric_attributes: Vec<String>,
    pub watches: Vec<Watch>,
    executors: BTreeMap<String, Resources>,
    unavailability_threshold: Option<Duration>,
}

impl ClusterSettings {
    /// Lays what was configured over Aurora's defaults, or over what a saved cluster recorded.
    pub fn adjust(&self, policy: &mut Policy) {
        policy.executors.extend(self.executors.clone());
        policy.unavailability_threshold = self.unavailability_threshold.unwrap_or(policy.unavailability_threshold);
    }

    pub fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        self.adjust(&mut policy);
        policy
    }
}

/// A base URL, ending in a slash. The error does not repeat the text, which may hold a password.
pub fn parse_url(text: &str) -> std::result::Result<Url, String> {
    let text = text.trim().trim_end_matches('/');
    let url = Url::parse(&if text.contains("://") { format!("{text}/") } else { format!("http://{text}/") });
    match url.map_err(|problem| format!("not a URL: {problem}"))? {
        url if !matches!(url.scheme(), "http" | "https") => Err("a URL must start with http:// or https://".into()),
        url if url.query().is_some() || url.fragment().is_some() => Err("a base URL has no ? or # in it".into()),
        url if url.path().contains('@') => Err("write a / in a password as %2F".into()),
        url => Ok(url),
    }
}

pub(super) fn read_all(
    sections: &[(&str, Field<'_>)],
    flagged: Vec<(String, Location)>,
    folder: &Path,
) -> Result<Vec<ClusterSettings>> {
    let empty = Value::map(Vec::new());
    let mut clusters = Vec::new();
    match (sections, &flagged[..]) {
        ([], []) => {
            return Err(Error::invalid(
                "clusters",
                "there is none; give --aurora, --config, --clusters, --from or --demo",
            ));
        }
        // A lone table is meant for a lone cluster, whatever it is called.
        ([(name, table)], [(flag_name, location)]) if flag_name == "main" => {
            clusters.push(read(name, table, Some(location), folder)?)
        }
        (_, []) => {
            for (name, table) in sections {
                clusters.push(read(name, table, None, folder)?);
            }
        }
        _ => {
            for (name, table) in sections.iter().filter(|(name, _)| flagged.iter().all(|(other, _)| other != name)) {
                // Unused, but a slip in it should not go unnoticed.
                read(name, table, Some(&Location::Saved(PathBuf::new())), folder)?;
            }
            for (name, location) in &flagged {
                let table = sections.iter().find(|(other, _)| other == name).map(|(_, table)| table.clone());
                clusters.push(read(name, &table.unwrap_or(Field::at(name, &empty)), Some(location), folder)?);
            }
        }
    }
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(clusters)
}

fn read(name: &str, table: &Field<'_>, flagged: Option<&Location>, folder: &Path) -> Result<ClusterSettings> {
    let mut fields = table.fields()?;
    let locations = [
        fields.read(&["schedulers"], read_urls)?.map(Location::Schedulers),
        fields.string(&["zookeeper"])?.map(Location::ZooKeeper),
        path(&mut fields, "from", folder)?.map(Location::Saved),
    ];
    let mut positive =
        |key, seconds| Ok(fields.read(&[key], Field::positive_duration)?.unwrap_or(Duration::from_secs(seconds)));
    let (poll_interval, timeout, max_age) =
        (positive("poll_interval", 5)?, positive("timeout", 10)?, positive("max_age", 60)?);
    let detail_interval = match fields.get(&["detail_interval"])? {
        Some(field) if field.text()?.eq_ignore_ascii_case("off") => None,
        Some(field) => Some(field.positive_duration()?),
        None => Some(Duration::from_secs(30)),
    };
    let schedule = Schedule {
        poll_interval,
        detail_interval,
        // Quota is read over one interval and published until the end of the next.
        detail_max_age: max_age.max(3 * detail_interval.unwrap_or_default() + timeout),
        min_offer_hold_time: fields
            .read(&["min_offer_hold_time"], Field::duration)?
            .unwrap_or(Duration::from_secs(300)),
        offer_grace: fields.read(&["offer_grace"], Field::duration)?.unwrap_or(Duration::from_secs(15)),
    };
    let unavailability_threshold = fields.read(&["unavailability_threshold"], Field::duration)?;
    let executors = fields.read(&["executors"], Field::entries)?.unwrap_or_default();
    let executors = executors.iter().map(read_executor).collect::<Result<_>>()?;
    let metric_attributes = fields.read(&["metric_attributes"], read_words)?.unwrap_or_default();
    let max_response_mb = fields.read(&["max_response_size"], positive_size)?.unwrap_or(512);
    let credentials = section(&mut fields, "auth", |auth| read_credentials(auth, folder))?;
    let tls = section(&mut fields, "tls", |tls| read_tls(tls, folder, table))?;
    fields.finish_strictly()?;

    let mut given = locations.into_iter().flatten();
    let location = match (flagged, given.next(), given.next()) {
        (Some(flagged), ..) => flagged.clone(),
        (None, None, _) => Location::Schedulers(parse_url("localhost:8081").into_iter().collect()),
        (None, Some(only), None) => only,
        (None, Some(_), Some(_)) => return Err(table.invalid("give only one of `schedulers`, `zookeeper` and `from`")),
    };
    let live = |discovery, credentials| {
        Feed::Live(Box::new(Upstream { discovery, credentials, tls, timeout, max_response_mb }))
    };
    let feed = match location {
        Location::Saved(folder) => Feed::Saved(folder),
        Location::ZooKeeper(address) => {
            let invalid = |problem| Error::invalid(&format!("{}.zookeeper", table.path()), problem);
            live(zookeeper(&address).map_err(invalid)?, credentials)
        }
        Location::Schedulers(mut urls) => {
            let credentials = urls.iter_mut().map(take_credentials).fold(credentials, Option::or);
            live(Discovery::Schedulers(urls), credentials)
        }
    };
    let watches = Vec::new();
    Ok(ClusterSettings {
        name: name.into(),
        feed,
        schedule,
        max_age,
        metric_attributes,
        watches,
        executors,
        unavailability_threshold,
    })
}

/// The default executor keeps the amounts that are not given. Its name can come in lower case from the environment.
fn read_executor((name, table): &(&str, Field<'_>)) -> Result<(String, Resources)> {
    let mut overhead = table.cpus_ram_and_disk()?;
    if !name.eq_ignore_ascii_case(DEFAULT_EXECUTOR) {
        return Ok(((*name).to_owned(), overhead));
    }
    for (resource, keys) in [(Resource::Cpus, Fields::CPUS), (Resource::Ram, Fields::RAM)] {
        if !keys.iter().any(|key| table.has(key)) {
            overhead[resource] = Policy::default().executors[DEFAULT_EXECUTOR][resource];
        }
    }
    Ok((DEFAULT_EXECUTOR.to_owned(), overhead))
}

/// A list, or one string with commas, which is all that an environment variable can be.
fn read_words(list: &Field<'_>) -> Result<Vec<String>> {
    let texts = list.items().iter().map(Field::text).collect::<Result<Vec<_>>>()?;
    let words = texts.iter().flat_map(|text| text.split(',')).map(str::trim).filter(|word| !word.is_empty());
    Ok(itertools::Itertools::unique(words).map(str::to_owned).collect())
}

fn read_urls(list: &Field<'_>) -> Result<Vec<Url>> {
    let urls = read_words(list)?
        .iter()
        .map(|url| parse_url(url).map_err(|problem| list.invalid(problem)))
        .collect::<Result<Vec<_>>>()?;
    if urls.is_empty() { Err(list.invalid("needs at least one URL")) } else { Ok(urls) }
}

/// Takes the user name and password out of a URL, so that it can be shown.
fn take_credentials(url: &mut Url) -> Option<Credentials> {
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (username, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    (!username.is_empty() || !password.is_empty())
        .then(|| Credentials::Basic { username, password: Secret::Given(password.into()) })
}

#[cfg(feature = "zookeeper")]
fn zookeeper(address: &str) -> std::result::Result<Discovery, &'static str> {
    let (servers, path) =
        address.trim_start_matches("zk://").split_once('/').ok_or("expected host:port,host:port/path")?;
    if servers.is_empty() || servers.contains('@') {
        return Err("expected host:port,host:port/path, with no credentials");
    }
    Ok(Discovery::ZooKeeper { servers: servers.replace(' ', ""), path: format!("/{}", path.trim_matches('/')) })
}

#[cfg(not(feature = "zookeeper"))]
fn zookeeper(_: &str) -> std::result::Result<Discovery, &'static str> {
    Err("this build has no ZooKeeper support; list the `schedulers`, or build with the `zookeeper` feature")
}

fn read_credentials(auth: &mut Fields<'_>, folder: &Path) -> Result<Option<Credentials>> {
    let token = secret(auth, ["token_file", "token_env"], folder)?;
    let password = secret(auth, ["password_file", "password_env"], folder)?;
    match (auth.get(&["username"])?, password, token) {
        (None, None, token) => Ok(token.map(Credentials::Bearer)),
        (Some(username), Some(password), None) => {
            Ok(Some(Credentials::Basic { username: username.text()?.into(), password }))
        }
        (Some(username), ..) => {
            Err(username.invalid("goes with `password_file` or `password_env`, and not with a token"))
        }
        (None, Some(_), _) => auth.require("username").map(|_| None),
    }
}

fn read_tls(tls: &mut Fields<'_>, folder: &Path, table: &Field<'_>) -> Result<Tls> {
    let read = |file: PathBuf| {
        std::fs::read(&file).map_err(|error| {
            Error::invalid(&format!("{}.tls", table.path()), format!("cannot read {}: {error}", file.display()))
        })
    };
    let pair = key_pair(tls, folder)?;
    Ok(Tls {
        ca: path(tls, "ca_file", folder)?.map(read).transpose()?,
        identity: pair.map(|(cert, key)| Ok([read(cert)?, read(key)?].join(&b'\n'))).transpose()?,
        insecure: tls.flag(&["insecure"])?,
    })
}
