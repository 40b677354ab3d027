//! What has changed between two saved clusters.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Amounts, Warning, table, warning_lines};
use crate::model::text::printable;
use crate::model::{self, Resources, Thousandths, resource};

/// One saved cluster, as far as it is compared.
pub struct Side {
    pub hostnames: BTreeSet<String>,
    /// The running instances of each job, if that is known.
    pub jobs: Option<BTreeMap<String, u64>>,
    /// By group.
    pub free: BTreeMap<String, Resources>,
    pub warnings: Vec<model::Warning>,
}

#[derive(Serialize)]
pub struct Diff {
    hosts: HostChanges,
    /// Those whose number of running instances differs.
    jobs: Vec<JobChange>,
    free: Vec<FreeChange>,
    warnings: Vec<Warning>,
}

#[derive(Serialize)]
struct HostChanges {
    added: Vec<String>,
    removed: Vec<String>,
}

#[derive(Serialize)]
struct JobChange {
    job: String,
    before: u64,
    after: u64,
}

#[derive(Serialize)]
struct FreeChange {
    group: String,
    before: Amounts,
    after: Amounts,
}

impl Diff {
    pub fn new(old: Side, new: Side) -> Self {
        let instances = old.jobs.zip(new.jobs).map(|(old, new)| paired(old, new));
        let changed = instances
            .into_iter()
            .flatten()
            .filter(|(_, (before, after))| before != after);
        let free = |(group, (before, after))| FreeChange {
            group,
            before: Amounts::from(&before),
            after: Amounts::from(&after),
        };
        Self {
            hosts: HostChanges {
                added: new.hostnames.difference(&old.hostnames).cloned().collect(),
                removed: old.hostnames.difference(&new.hostnames).cloned().collect(),
            },
            jobs: changed
                .map(|(job, (before, after))| JobChange { job, before, after })
                .collect(),
            free: paired(old.free, new.free).into_iter().map(free).collect(),
            warnings: Warning::all([old.warnings, new.warnings].concat()),
        }
    }

    pub fn to_text(&self) -> String {
        let HostChanges { added, removed } = &self.hosts;
        let mut paragraphs = vec![format!(
            "hosts: {} added, {} removed; jobs: {} changed\n",
            added.len(),
            removed.len(),
            self.jobs.len()
        )];
        let signed = added
            .iter()
            .map(|host| ('+', host))
            .chain(removed.iter().map(|host| ('-', host)));
        paragraphs.push(
            signed
                .map(|(sign, host)| format!("{sign} {}\n", printable(host)))
                .collect(),
        );
        if !self.jobs.is_empty() {
            let row = |job: &JobChange| {
                cells(
                    &job.job,
                    None,
                    [job.before, job.after].map(|count| Thousandths(count * 1000)),
                )
            };
            paragraphs.push(table(
                &["INSTANCES OF", "BEFORE", "AFTER", "CHANGE"],
                self.jobs.iter().map(row),
            ));
        }
        paragraphs.push(table(
            &["FREE IN", "RESOURCE", "BEFORE", "AFTER", "CHANGE"],
            self.free.iter().flat_map(FreeChange::rows),
        ));
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n") + &warning_lines(self.warnings.iter().map(|warning| &warning.message))
    }
}

impl FreeChange {
    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let sides = [self.before, self.after].map(Resources::from);
        let shown = [
            (resource::CPUS, "cpus", 1),
            (resource::MEMORY, "mem (MB)", 1000),
            (resource::DISK, "disk (MB)", 1000),
            (resource::GPUS, "gpus", 1000),
        ];
        shown.into_iter().filter_map(move |(name, label, scale)| {
            let amounts = sides
                .each_ref()
                .map(|side| Thousandths(side.get(name).saturating_mul(scale)));
            amounts
                .iter()
                .any(|amount| amount.0 > 0)
                .then(|| cells(&self.group, Some(label), amounts))
        })
    }
}

fn cells(name: &str, label: Option<&str>, [before, after]: [Thousandths; 2]) -> Vec<String> {
    let sign = match after.0.cmp(&before.0) {
        std::cmp::Ordering::Less => "-",
        std::cmp::Ordering::Equal => "",
        std::cmp::Ordering::Greater => "+",
    };
    let change = format!("{sign}{}", Thousandths(after.0.abs_diff(before.0)));
    let names = [name].into_iter().chain(label).map(str::to_owned);
    names
        .chain([before.to_string(), after.to_string(), change])
        .collect()
}

/// What one side lacks counts as zero.
fn paired<T: Default>(
    old: BTreeMap<String, T>,
    new: BTreeMap<String, T>,
) -> BTreeMap<String, (T, T)> {
    let mut pairs: BTreeMap<_, _> = old
        .into_iter()
        .map(|(key, before)| (key, (before, T::default())))
        .collect();
    for (key, after) in new {
        pairs.entry(key).or_default().1 = after;
    }
    pairs
}
