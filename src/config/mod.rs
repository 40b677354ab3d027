//! Settings: a TOML file, under environment variables, under flags.

mod cluster;
mod clusters_json;
mod watches;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
pub use cluster::{ClusterSettings, Feed, Location, parse_url};
use config::{Config, Environment, File, FileFormat};

use crate::document::{self, Field, Fields, Unit, Value};
use crate::secret::Secret;

const ENV_PREFIX: &str = "HEADROOM";
/// Other `HEADROOM_` variables are not settings: Kubernetes, for one, makes up its own from a service's name.
const TOP_LEVEL_KEYS: [&str; 7] = ["listen", "log_format", "auth", "tls", "limits", "clusters", "watches"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Settings {
    pub listen: SocketAddr,
    pub log_format: LogFormat,
    /// One on each line.
    pub tokens: Option<Secret>,
    /// The certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub limits: Limits,
    pub clusters: Vec<ClusterSettings>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub body_mb: u64,
    pub read_timeout: Duration,
    pub plan_deadline: Duration,
    pub heavy_requests: usize,
    pub connections: usize,
}

/// Where settings come from, besides the environment.
#[derive(Default)]
pub struct Origin {
    /// TOML that lies under the file.
    pub defaults: &'static str,
    pub file: Option<PathBuf>,
    /// Clusters that flags name. They replace the file's, and keep the settings of one with the same name.
    pub clusters: Vec<(String, Location)>,
}

impl Origin {
    pub fn with_clusters_json(self, file: &Path) -> anyhow::Result<Self> {
        let clusters = clusters_json::read(file).with_context(|| format!("cannot use {}", file.display()))?;
        Ok(Self { clusters, ..self })
    }
}

impl Settings {
    pub fn load(origin: Origin) -> anyhow::Result<Self> {
        let Origin { defaults, file, clusters } = origin;
        let context = || file.as_ref().map_or("bad settings".into(), |file| format!("cannot use {}", file.display()));
        let mut tree = layer(File::from_str(defaults, FileFormat::Toml))?;
        if let Some(file) = &file {
            let bytes = std::fs::read(file).with_context(context)?;
            tree.overlay(
                layer(File::from_str(&encoding_rs::UTF_8.decode(&bytes).0, FileFormat::Toml)).with_context(context)?,
            );
        }
        tree.overlay(layer(environment()?)?);
        let folder = file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        Self::read(&Field::root(&tree), folder, clusters).with_context(context)
    }

    fn read(root: &Field<'_>, folder: &Path, flagged: Vec<(String, Location)>) -> document::Result<Self> {
        let mut fields = root.fields()?;
        let listen =
            fields.read(&["listen"], |field| parse_address(field.text()?).map_err(|problem| field.invalid(problem)))?;
        let log_format = fields.read(&["log_format"], |field| {
            clap::ValueEnum::from_str(field.text()?, true).map_err(|_| field.invalid("expected \"text\" or \"json\""))
        })?;
        let tokens = section(&mut fields, "auth", |auth| secret(auth, ["tokens_file", "tokens_env"], folder))?;
        let tls = section(&mut fields, "tls", |tls| key_pair(tls, folder))?;
        let limits = section(&mut fields, "limits", read_limits)?;
        let sections = fields.read(&["clusters"], Field::entries)?.unwrap_or_default();
        let watches = fields.read(&["watches"], Field::entries)?.unwrap_or_default();
        fields.finish_strictly()?;

        let mut clusters = cluster::read_all(&sections, flagged, folder)?;
        watches::attach(&watches, &mut clusters, folder)?;
        Ok(Self {
            listen: listen.unwrap_or(SocketAddr::from(([127, 0, 0, 1], 8642))),
            log_format: log_format.unwrap_or(LogFormat::Text),
            tokens,
            tls,
            limits,
            clusters,
        })
    }
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let resolved = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|addresses| addresses.min());
    resolved.ok_or_else(|| format!("expected an address and a port, such as 127.0.0.1:8642, not `{text}`"))
}

fn layer(source: impl config::Source + Send + Sync + 'static) -> anyhow::Result<Value> {
    // A TOML error quotes the line, which may hold a password.
    let without_excerpt = |error: config::ConfigError| {
        let message = error.to_string();
        anyhow::anyhow!(message.lines().filter(|line| !line.contains(" |")).collect::<Vec<_>>().join(": "))
    };
    Config::builder().add_source(source).build().and_then(Config::try_deserialize).map_err(without_excerpt)
}

/// `HEADROOM_CLUSTERS__MAIN__POLL_INTERVAL` is `clusters.main.poll_interval`.
fn environment() -> anyhow::Result<Environment> {
    let mut settings = config::Map::new();
    for (name, value) in
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
    {
        let key =
            name.strip_prefix(ENV_PREFIX).and_then(|rest| rest.strip_prefix('_')).unwrap_or_default().to_lowercase();
        if key.contains("__") || TOP_LEVEL_KEYS.contains(&key.as_str()) {
            settings.insert(name, value);
        } else if key.split_once('_').is_some_and(|(first, _)| TOP_LEVEL_KEYS.contains(&first)) {
            anyhow::bail!("{name} is not a setting; put two underscores between a table and its key");
        }
    }
    Ok(Environment::with_prefix(ENV_PREFIX).prefix_separator("_").separator("__").source(Some(settings)))
}

/// Reads a table, all of whose keys must be known. A missing table is an empty one.
fn section<T>(
    fields: &mut Fields<'_>,
    name: &'static str,
    read: impl FnOnce(&mut Fields<'_>) -> document::Result<T>,
) -> document::Result<T> {
    let empty = Value::map(Vec::new());
    let mut table = fields.get(&[name])?.unwrap_or(Field::root(&empty)).fields()?;
    let value = read(&mut table)?;
    table.finish_strictly().map(|()| value)
}

fn path(fields: &mut Fields<'_>, name: &'static str, folder: &Path) -> document::Result<Option<PathBuf>> {
    Ok(fields.string(&[name])?.map(|path| folder.join(path)))
}

fn key_pair(fields: &mut Fields<'_>, folder: &Path) -> document::Result<Option<(PathBuf, PathBuf)>> {
    match (path(fields, "cert_file", folder)?, path(fields, "key_file", folder)?) {
        (None, None) => Ok(None),
        (Some(_), None) => fields.require("key_file").map(|_| None),
        (None, Some(_)) => fields.require("cert_file").map(|_| None),
        (cert, key) => Ok(cert.zip(key)),
    }
}

/// A secret in a file or in an environment variable. It must be readable now.
fn secret(
    fields: &mut Fields<'_>,
    [file, variable]: [&'static str; 2],
    folder: &Path,
) -> document::Result<Option<Secret>> {
    let (secret, field) = match (fields.get(&[file])?, fields.get(&[variable])?) {
        (None, None) => return Ok(None),
        (Some(field), None) => (Secret::File(folder.join(field.text()?)), field),
        (None, Some(field)) => (Secret::Variable(field.text()?.into()), field),
        (Some(field), Some(_)) => return Err(field.invalid(format!("`{variable}` is set too; keep one"))),
    };
    secret.reveal().map_err(|error| field.invalid(format!("{error:#}")))?;
    Ok(Some(secret))
}

fn read_limits(fields: &mut Fields<'_>) -> document::Result<Limits> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut count = |name, default| {
        Ok(fields.read(&[name], |field| field.count_within(1..=1_000_000))?.map_or(default, |count| count as usize))
    };
    Ok(Limits {
        heavy_requests: count("heavy_requests", cores)?,
        connections: count("connections", 4096)?,
        body_mb: fields.read(&["body_size"], positive_size)?.unwrap_or(4),
        read_timeout: fields.read(&["read_timeout"], Field::positive_duration)?.unwrap_or(Duration::from_secs(10)),
        plan_deadline: fields.read(&["plan_deadline"], Field::positive_duration)?.unwrap_or(Duration::from_secs(10)),
    })
}

fn positive_size(field: &Field<'_>) -> document::Result<u64> {
    if field.number().is_ok() {
        return Err(field.invalid("needs a unit, as in 4MB"));
    }
    Some(field.megabytes(Unit::Megabytes)?)
        .filter(|&size| size > 0)
        .ok_or_else(|| field.invalid("must be at least 1MB"))
}
