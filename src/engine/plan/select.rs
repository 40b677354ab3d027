//! The hosts, attributes and jobs that a question names.

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::text::did_you_mean;
use crate::model::{
    Attribute, Code, Deadline, Error, HostId, Hosts, JobPattern, JobSpec, PerHost, Result,
    Scheduler, Selector, Warning,
};

/// The hosts of each value of one attribute.
type Index<'a> = HashMap<&'a str, Vec<HostId>>;

/// The hosts that any of `selectors` picks, in rising order.
///
/// A selector that picks none is an error, and so is a value in one that no host has.
pub fn hosts(hosts: &Hosts, selectors: &[Selector], deadline: Deadline<'_>) -> Result<Vec<HostId>> {
    // Each attribute is indexed once, since a drain can list thousands of hosts.
    let mut indexes = HashMap::<&str, Index<'_>>::default();
    let mut is_picked: PerHost<bool> = vec![false; hosts.len()].into();
    for selector in selectors {
        let mut matching: Option<Vec<HostId>> = None;
        for (name, values) in &selector.terms {
            deadline.check()?;
            let index = indexes.entry(name).or_insert_with(|| index_by(hosts, name));
            let mut of_term = with_any(index, name, values)
                .map_err(|problem| Error::invalid(&selector.path, problem))?;
            if let Some(earlier) = &matching {
                of_term.retain(|host| earlier.binary_search(host).is_ok());
            }
            matching = Some(of_term);
        }
        let matching = matching.unwrap_or_else(|| hosts.all().collect());
        if matching.is_empty() {
            return Err(Error::invalid(
                &selector.path,
                "no agent matches all of this",
            ));
        }
        for host in matching {
            is_picked[host] = true;
        }
    }
    Ok(hosts.all().filter(|&host| is_picked[host]).collect())
}

/// `field` is the one that names it.
pub fn attribute<'a>(hosts: &'a Hosts, field: &str, name: &str) -> Result<&'a Attribute> {
    hosts.attribute(name).ok_or_else(|| {
        // A selector takes `hostname`, so people try it here too.
        let word = if name == Selector::HOSTNAME {
            "host"
        } else {
            name
        };
        let advice = did_you_mean(word, hosts.attribute_names().iter()).unwrap_or_default();
        Error::invalid(
            field,
            format!("no agent has the attribute `{name}`{advice}"),
        )
    })
}

/// A warning for each pattern of `ignore` that matches no running job.
pub fn idle_patterns(scheduler: &impl Scheduler, ignored: &[JobPattern]) -> Vec<Warning> {
    let matches_none = |pattern: &&JobPattern| {
        scheduler.knows_tasks()
            && !scheduler
                .configs()
                .iter()
                .any(|job| pattern.matches(job.key()))
    };
    let warning = |pattern| {
        let message = format!(
            "`ignore` has {pattern}, which matches no running job. A `*` stands for a whole part of a key."
        );
        Warning::new(Code::UnknownValue, message)
    };
    ignored.iter().filter(matches_none).map(warning).collect()
}

fn index_by<'a>(hosts: &'a Hosts, name: &str) -> Index<'a> {
    let mut index = Index::default();
    for host in hosts.all() {
        let hostname = (Selector::HOSTNAME, hosts.hostname(host));
        for (attribute, value) in hosts.attributes(host).chain([hostname]) {
            if attribute == name {
                index.entry(value).or_default().push(host);
            }
        }
    }
    index
}

/// In rising order.
fn with_any(
    index: &Index<'_>,
    name: &str,
    values: &[String],
) -> std::result::Result<Vec<HostId>, String> {
    let mut hosts = Vec::new();
    for value in values.iter().unique() {
        let Some(with_value) = index.get(value.as_str()) else {
            let advice = did_you_mean(value, index.keys().copied().sorted()).unwrap_or_default();
            return Err(format!("no agent has `{name}` \"{value}\"{advice}"));
        };
        hosts.extend(with_value);
    }
    hosts.sort_unstable();
    Ok(hosts)
}
