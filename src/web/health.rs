//! How a cluster is doing, in a word and in findings. It needs no watch.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::amounts::{self, counted};
use super::blocks::{Badge, Tone, sentence};
use super::pages::Words;
use crate::api::Level;
use crate::model::resource::{CPUS, MEMORY};
use crate::model::{GroupTotals, Overview};
use crate::service::{Health, ServedCluster, View};

/// From this share of a resource on, a group is said to be nearly full.
const NEARLY_FULL: f64 = 0.9;
const MOST_GROUPS_NAMED: usize = 3;

/// Whether a cluster's data can be trusted, and how old it is.
pub struct Freshness {
    pub badge: Badge,
    pub text: String,
}

impl Freshness {
    pub fn of(cluster: &Arc<ServedCluster>, max_age: Option<Duration>) -> Self {
        let latest = cluster.latest();
        let badge = match (cluster.fresh(max_age), cluster.health()) {
            (Err(_), Health::Starting) => Badge::new(Tone::Unknown, "starting"),
            (Err(_), _) => Badge::new(Tone::Bad, "stale"),
            (Ok(_), Health::Down { .. }) => Badge::new(Tone::Bad, "not answering"),
            (Ok(view), _) if view.is_saved() => Badge::new(Tone::Unknown, "saved"),
            (Ok(_), _) => Badge::new(Tone::Fine, "live"),
        };
        let text = match latest {
            None => "no data yet".into(),
            Some(view) if view.is_saved() => format!("data of {}", time(view.taken_at())),
            Some(view) => format!("data {} old", amounts::duration(view.age())),
        };
        Self { badge, text }
    }
}

/// "2026-03-01 14:05:09 UTC".
pub fn time(moment: SystemTime) -> String {
    rfc3339_for_people(&humantime::format_rfc3339_seconds(moment).to_string())
}

pub fn rfc3339_for_people(time: &str) -> String {
    let to_the_second = time.split(['.', 'Z']).next().unwrap_or(time);
    format!("{} UTC", to_the_second.replace('T', " "))
}

pub fn tone_of(level: Level) -> Tone {
    match level {
        Level::Perfect | Level::Good => Tone::Fine,
        Level::Poor => Tone::Bad,
        Level::Unknown => Tone::Unknown,
    }
}

/// All that needs attention, the gravest first, and the word for it.
pub fn findings(
    cluster: &Arc<ServedCluster>,
    max_age: Option<Duration>,
) -> (Badge, Vec<(Tone, String)>) {
    let freshness = Freshness::of(cluster, max_age).badge;
    let of_data = freshness.tone.max(Tone::Warn);
    let mut findings = Vec::new();
    for trouble in cluster.troubles(max_age) {
        findings.push((of_data, trouble.message));
    }
    let Ok(view) = cluster.fresh(max_age) else {
        return (freshness, findings);
    };
    for watch in cluster.watches(max_age).watches {
        match watch.level {
            Level::Poor => findings.push((Tone::Bad, format!("The watch {} is poor.", watch.name))),
            Level::Unknown => findings.push((
                Tone::Warn,
                format!("The level of the watch {} is not known.", watch.name),
            )),
            Level::Perfect | Level::Good => {}
        }
    }
    findings.extend(
        about_capacity(cluster, &view)
            .into_iter()
            .map(|text| (Tone::Warn, text)),
    );
    findings.extend(
        view.unknown_attributes()
            .into_iter()
            .map(|text| (Tone::Warn, sentence(&text))),
    );
    if !view.overview().knows_tasks {
        let text = format!(
            "The {}s are not known, so neither is how full it is.",
            Words::of(&view).task
        );
        findings.push((Tone::Unknown, text));
    }
    findings.sort_by_key(|(tone, _)| std::cmp::Reverse(*tone));

    let badge = match findings.first() {
        _ if freshness.tone == Tone::Bad => freshness,
        Some((Tone::Unknown, _)) => Badge::new(Tone::Unknown, "health not known"),
        Some(&(tone, _)) => Badge::new(tone, "needs attention"),
        None => Badge::new(Tone::Fine, "healthy"),
    };
    (badge, findings)
}

fn about_capacity(cluster: &ServedCluster, view: &View) -> Vec<String> {
    let overview = view.overview();
    let mut findings = Vec::new();
    let full = largest_first(overview)
        .into_iter()
        .filter_map(|(name, group)| {
            let (resource, share) = fullest(group).filter(|&(_, share)| share >= NEARLY_FULL)?;
            Some(format!(
                "The group {name} has {} of its {resource} in use.",
                amounts::percent(share)
            ))
        });
    findings.extend(full.take(MOST_GROUPS_NAMED));
    if let Some(pending @ 1..) = overview.pending_tasks {
        let task = Words::of(view).task;
        findings.push(format!(
            "The scheduler has {} pending.",
            counted(pending, task)
        ));
    }
    for (attribute, failing) in cluster.failing_domains() {
        if failing > 0 {
            findings.push(format!(
                "{} of `{attribute}` cannot be lost without stranding {}s. Resilience lists them.",
                counted(failing as u64, "value"),
                Words::of(view).task
            ));
        }
    }
    findings
}

/// Of all that a group has of a resource, the share that tasks hold. `None` if it has none.
pub fn share_in_use(group: &GroupTotals, resource: &str) -> Option<f64> {
    let total = group.total(resource);
    (total > 0).then(|| group.allocated.get(resource) as f64 / total as f64)
}

fn fullest(group: &GroupTotals) -> Option<(&'static str, f64)> {
    let named = [("cpus", CPUS), ("memory", MEMORY)].into_iter();
    let shares = named.filter_map(|(name, resource)| Some((name, share_in_use(group, resource)?)));
    shares.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// By size, and not by what is free, so that a group stays in view as it fills. The hosts that
/// are open to all come first, since their size is not known once they are full and tasks are not.
pub fn largest_first(overview: &Overview) -> Vec<(&String, &GroupTotals)> {
    let mut groups: Vec<_> = overview.groups.iter().collect();
    groups.sort_by_cached_key(|(name, group)| {
        (
            *name != GroupTotals::NOT_DEDICATED,
            std::cmp::Reverse(group.total(CPUS)),
        )
    });
    groups
}
