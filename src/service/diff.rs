//! Compares two saved clusters.

use std::path::Path;

use super::schedulers::{Inventory, Topic};
use crate::api::diff::{Diff, Side};
use crate::model::{Code, Warning};
use crate::{aurora, kubernetes};

pub fn diff(old: &Path, new: &Path, group_by: Option<&str>) -> anyhow::Result<Diff> {
    let side = |path: &Path| {
        anyhow::Ok(if kubernetes::saved::is_ours(path) {
            side(&kubernetes::saved::load(path)?, path, group_by)
        } else {
            side(
                &aurora::saved::load(path, &Default::default())?,
                path,
                group_by,
            )
        })
    };
    Ok(Diff::new(side(old)?, side(new)?))
}

fn side(snapshot: &dyn Inventory, path: &Path, group_by: Option<&str>) -> Side {
    let jobs = snapshot.job_sizes();
    let hostnames = snapshot
        .hosts()
        .hostnames()
        .iter()
        .filter(|name| !name.is_empty());
    let groups = snapshot.totals(group_by).into_iter();

    let mut warnings = snapshot.partial_data(Topic::Hosts, snapshot.taken_at());
    warnings.extend(group_by.and_then(|name| snapshot.unknown_attribute(name)));
    if jobs.is_none() {
        let message =
            "Its tasks were not saved, so jobs are not compared, and full hosts may be missing.";
        warnings.push(Warning::new(Code::PartialData, message));
    }
    for warning in &mut warnings {
        warning.message = format!("{}: {}", path.display(), warning.message);
    }
    Side {
        hostnames: hostnames.map(str::to_owned).collect(),
        jobs,
        free: groups.map(|(group, totals)| (group, totals.free)).collect(),
        warnings,
    }
}
