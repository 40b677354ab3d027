//! Compares two saved clusters.

use std::path::Path;

use crate::api::diff::{Diff, Side};
use crate::aurora::snapshot::{Source, Trust};
use crate::aurora::{hints, inventory, saved};
use crate::model::{Code, Warning};

pub fn diff(old: &Path, new: &Path, group_by: Option<&str>) -> anyhow::Result<Diff> {
    Ok(Diff::new(side(old, group_by)?, side(new, group_by)?))
}

fn side(folder: &Path, group_by: Option<&str>) -> anyhow::Result<Side> {
    let snapshot = saved::load(folder, &Default::default())?;
    let now = snapshot.taken_at;
    let knows_tasks = snapshot.trust(Source::State, now) == Trust::Fresh;
    let jobs = snapshot
        .details
        .tasks
        .jobs()
        .map(|job| (job.key.to_string(), job.tasks as u64));
    let hostnames = snapshot
        .hosts()
        .hostnames()
        .iter()
        .filter(|name| !name.is_empty());
    let groups = inventory::totals(&snapshot, group_by).into_iter();

    let mut warnings = hints::partial_data(&snapshot, &[Source::Agents], now);
    warnings.extend(group_by.and_then(|name| hints::unknown_attribute(&snapshot, name)));
    if !knows_tasks {
        let message =
            "Its tasks were not saved, so jobs are not compared, and full hosts may be missing.";
        warnings.push(Warning::new(Code::PartialData, message));
    }
    for warning in &mut warnings {
        warning.message = format!("{}: {}", folder.display(), warning.message);
    }
    Ok(Side {
        hostnames: hostnames.map(str::to_owned).collect(),
        jobs: knows_tasks.then(|| jobs.collect()),
        free: groups.map(|(group, totals)| (group, totals.free)).collect(),
        warnings,
    })
}
