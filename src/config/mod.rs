//! Settings. Flags override environment variables, which override a TOML file.

mod address;
mod cluster;
mod clusters_json;
mod environment;
mod executors;
mod guards;
mod holds;
mod tables;
mod upstream;
mod watches;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use address::{Location, parse_url};
use anyhow::Context;
pub use cluster::{ClusterSettings, Feed};
use config::{Config, File, FileFormat};
pub use executors::DEFAULT_EXECUTOR;
#[cfg(feature = "kubernetes")]
pub use holds::ConfigMapSettings;
pub use holds::{HoldSettings, StoreSettings};
use itertools::Itertools;
pub use upstream::{
    ApiServer, Credentials, Discovery, FlagSettings, Kubeconfig, Schedule, Upstream,
};
pub use watches::{WatchSettings, WatchedJob};

use crate::document::{self, Field, Fields, Unit, Value};
use crate::net::Secret;

/// The name of a cluster that has none of its own, such as that of `--aurora`.
pub const MAIN: &str = "main";

/// Settings that were not used as they were written, and what was done instead.
type Notes = Vec<String>;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Settings {
    pub listen: SocketAddr,
    pub log_format: LogFormat,
    /// The bearer tokens that clients may use, one on each line.
    pub tokens: Option<Secret>,
    /// The certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub limits: Limits,
    pub holds: HoldSettings,
    pub clusters: Vec<ClusterSettings>,
    pub notes: Notes,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub body_mb: u64,
    pub read_timeout: Duration,
    pub write_timeout: Duration,
    pub plan_deadline: Duration,
    pub heavy_requests: usize,
    pub connections: usize,
}

/// Where settings come from, besides the environment.
#[derive(Default)]
pub struct Origin {
    /// Settings in TOML, which the file overrides.
    pub defaults: &'static str,
    pub file: Option<PathBuf>,
    /// They replace the file's clusters, whose other settings still apply.
    pub clusters: Vec<FlaggedCluster>,
    pub notes: Notes,
}

/// A cluster that a flag gives.
pub struct FlaggedCluster {
    name: String,
    alias: Option<String>,
    location: Location,
}

impl Origin {
    pub fn set_location(&mut self, location: Location) {
        self.clusters = vec![FlaggedCluster {
            name: MAIN.into(),
            alias: None,
            location,
        }];
    }

    pub fn read_clusters_json(&mut self, file: &Path) -> anyhow::Result<()> {
        let clusters = clusters_json::read(file, &mut self.notes);
        self.clusters = clusters.with_context(|| format!("cannot use {}", file.display()))?;
        Ok(())
    }
}

impl Settings {
    pub fn load(origin: Origin) -> anyhow::Result<Self> {
        let Origin {
            defaults,
            file,
            clusters,
            mut notes,
        } = origin;
        let context = || match &file {
            Some(file) => format!("cannot use {}", file.display()),
            None => "bad settings".to_owned(),
        };
        let mut tree = parse_toml(defaults)?;
        if let Some(file) = &file {
            let from_file = read_toml_file(file).with_context(context)?;
            tree.overlay(from_file);
        }
        let variables = environment::read(&mut notes)?;
        tree.overlay(read_layer(variables)?);

        // Paths in the settings are relative to the file.
        let folder = file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        Self::read(&Field::root(&tree), folder, &clusters, notes).with_context(context)
    }

    fn read(
        root: &Field<'_>,
        folder: &Path,
        flagged: &[FlaggedCluster],
        mut notes: Notes,
    ) -> document::Result<Self> {
        let mut fields = root.fields()?;
        let listen = fields.read(&["listen"], read_listen)?;
        let log_format = fields.read(&["log_format"], read_log_format)?;
        let tokens = section(&mut fields, "auth", |auth| {
            guards::read_secret(auth, ["tokens_file", "tokens_env"], folder)
        })?;
        let tls = section(&mut fields, "tls", |tls| guards::read_key_pair(tls, folder))?;
        for (name, is_on) in [("auth", tokens.is_some()), ("tls", tls.is_some())] {
            if !is_on && root.has(name) {
                notes.push(format!("`{name}` has no keys, so it is off"));
            }
        }
        let limits = section(&mut fields, "limits", |limits| {
            read_limits(limits, &mut notes)
        })?;
        let holds = section(&mut fields, "holds", |table| {
            holds::read(table, folder, &mut notes)
        })?;
        let tables = fields
            .read(&["clusters"], Field::entries)?
            .unwrap_or_default();
        let watches = fields
            .read(&["watches"], Field::entries)?
            .unwrap_or_default();
        note_defaults(&mut fields, &["listen", "log_format", "limits"], &mut notes);
        fields.finish_strictly()?;

        let mut clusters = cluster::read_all(&tables, flagged, folder, &mut notes)?;
        watches::attach(&watches, &mut clusters, folder)?;
        Ok(Self {
            listen: listen.unwrap_or(SocketAddr::from(([127, 0, 0, 1], 8642))),
            log_format: log_format.unwrap_or(LogFormat::Text),
            tokens,
            tls,
            limits,
            holds,
            clusters,
            notes: notes.into_iter().unique().collect(),
        })
    }
}

pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    // A name may have several addresses. IPv4 ones sort first.
    if let Ok(addresses) = text.to_socket_addrs()
        && let Some(lowest) = addresses.min()
    {
        return Ok(lowest);
    }
    Err(format!(
        "expected an address and a port, such as 127.0.0.1:8642, not `{text}`"
    ))
}

fn read_listen(field: &Field<'_>) -> document::Result<SocketAddr> {
    parse_address(field.text()?).map_err(|problem| field.invalid(problem))
}

fn read_log_format(field: &Field<'_>) -> document::Result<LogFormat> {
    let ignore_case = true;
    clap::ValueEnum::from_str(field.text()?, ignore_case)
        .map_err(|_| field.invalid("expected \"text\" or \"json\""))
}

fn read_toml_file(file: &Path) -> anyhow::Result<Value> {
    let bytes = std::fs::read(file)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse_toml(&text)
}

fn parse_toml(text: &str) -> anyhow::Result<Value> {
    read_layer(File::from_str(text, FileFormat::Toml))
}

fn read_layer(source: impl config::Source + Send + Sync + 'static) -> anyhow::Result<Value> {
    let builder = Config::builder().add_source(source);
    let config = builder.build().map_err(without_excerpt)?;
    config.try_deserialize().map_err(without_excerpt)
}

/// A TOML error quotes the line, which may hold a password.
fn without_excerpt(error: config::ConfigError) -> anyhow::Error {
    let message = error.to_string();
    let mut lines = message.lines().filter(|line| !line.contains(" |"));
    anyhow::Error::msg(lines.join(": "))
}

/// Reads a table, all of whose keys must be known. A missing table is an empty one.
fn section<T>(
    fields: &mut Fields<'_>,
    name: &'static str,
    read: impl FnOnce(&mut Fields<'_>) -> document::Result<T>,
) -> document::Result<T> {
    let empty = Value::map(Vec::new());
    let field = fields.get(&[name])?.unwrap_or(Field::root(&empty));
    let mut table = field.fields()?;
    let value = read(&mut table)?;
    table.finish_strictly()?;
    Ok(value)
}

/// Lets these keys be empty, with a note. They only tune the service, and their defaults are safe.
fn note_defaults(fields: &mut Fields<'_>, names: &[&str], notes: &mut Notes) {
    for field in fields.accept_blank(names) {
        notes.push(format!(
            "`{}` is empty, so its default is used",
            field.path()
        ));
    }
}

fn read_limits(fields: &mut Fields<'_>, notes: &mut Notes) -> document::Result<Limits> {
    let read_timeout = fields.read(&["read_timeout"], Field::positive_duration)?;
    let heavy_requests = fields.read(&["heavy_requests"], positive_count)?;
    let connections = fields.read(&["connections"], positive_count)?;
    let body_mb = fields.read(&["body_size"], positive_size)?;
    let write_timeout = fields.read(&["write_timeout"], Field::positive_duration)?;
    let plan_deadline = fields.read(&["plan_deadline"], Field::positive_duration)?;
    let all = [
        "heavy_requests",
        "connections",
        "body_size",
        "read_timeout",
        "write_timeout",
        "plan_deadline",
    ];
    note_defaults(fields, &all, notes);

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let read_timeout = read_timeout.unwrap_or(Duration::from_secs(10));
    Ok(Limits {
        heavy_requests: heavy_requests.unwrap_or(cores),
        connections: connections.unwrap_or(4096),
        body_mb: body_mb.unwrap_or(4),
        read_timeout,
        write_timeout: write_timeout.unwrap_or(read_timeout),
        plan_deadline: plan_deadline.unwrap_or(Duration::from_secs(10)),
    })
}

fn positive_count(field: &Field<'_>) -> document::Result<usize> {
    let count = field.count_within(1..=1_000_000)?;
    Ok(count as usize)
}

fn positive_size(field: &Field<'_>) -> document::Result<u64> {
    if field.number().is_ok() {
        return Err(field.invalid("needs a unit, as in 4MB"));
    }
    let megabytes = field.megabytes(Unit::Megabytes)?;
    if megabytes == 0 {
        return Err(field.invalid("must be at least 1MB"));
    }
    Ok(megabytes)
}
