//! Settings in environment variables: `HEADROOM_CLUSTERS__MAIN__POLL_INTERVAL` is
//! `clusters.main.poll_interval`.

use anyhow::bail;
use config::Environment;

use super::Notes;

const PREFIX: &str = "HEADROOM";
/// Other `HEADROOM_` variables are not settings: Kubernetes, for one, makes up its own from a
/// service's name.
const TOP_LEVEL_KEYS: [&str; 8] = [
    "listen",
    "log_format",
    "auth",
    "tls",
    "limits",
    "holds",
    "clusters",
    "watches",
];
/// Keys that people write without their table, and that table.
const GUARD_KEYS: [(&str, &str); 4] = [
    ("tokens_file", "AUTH"),
    ("tokens_env", "AUTH"),
    ("cert_file", "TLS"),
    ("key_file", "TLS"),
];
/// Keys of a cluster's table that people write without it.
const CLUSTER_KEYS: [&str; 12] = [
    "kubeconfig",
    "context",
    "kubernetes",
    "schedulers",
    "zookeeper",
    "poll_interval",
    "detail_interval",
    "max_age",
    "offer_grace",
    "metric_attributes",
    "resilience_attributes",
    "resilience_ignore",
];

pub(super) fn read(notes: &mut Notes) -> anyhow::Result<Environment> {
    let full_prefix = format!("{PREFIX}_");
    let mut settings = config::Map::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        let Some(rest) = name.strip_prefix(&full_prefix) else {
            continue;
        };
        if !is_setting(rest) {
            check_for_mistake(&name, rest, notes)?;
            continue;
        }
        let Ok(value) = value.into_string() else {
            bail!("{name} is not UTF-8");
        };
        settings.insert(name, value);
    }
    Ok(Environment::with_prefix(PREFIX)
        .prefix_separator("_")
        .separator("__")
        .source(Some(settings)))
}

/// `rest` is a variable's name without the prefix.
fn is_setting(rest: &str) -> bool {
    let key = rest.to_lowercase();
    key.contains("__") || TOP_LEVEL_KEYS.contains(&key.as_str())
}

/// Reports a variable that is not a setting, but looks as if it was meant to be one.
fn check_for_mistake(name: &str, rest: &str, notes: &mut Notes) -> anyhow::Result<()> {
    let key = rest.to_lowercase();
    if let Some((table, _)) = key.split_once('_')
        && TOP_LEVEL_KEYS.contains(&table)
    {
        bail!("{name} is not a setting; put two underscores between a table and its key");
    }
    if let Some((_, table)) = GUARD_KEYS.iter().find(|(guard, _)| *guard == key) {
        bail!("{name} is not a setting; did you mean {PREFIX}_{table}__{rest}?");
    }
    if CLUSTER_KEYS.contains(&key.as_str()) {
        notes.push(format!(
            "{name} is not a setting; did you mean {PREFIX}_CLUSTERS__MAIN__{rest}?"
        ));
    }
    Ok(())
}
