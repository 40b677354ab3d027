//! The details of a fit.

use serde_json::Value;

use super::{fact, table_if_any};
use crate::api::blocked_label;
use crate::cli::answers::{Blocked, Check, Fit, HostChecks};

pub fn fit(fit: &Fit) -> Vec<String> {
    let mut blocked_rows = Vec::new();
    for blocked in &fit.blocked_by {
        blocked_rows.push(vec![label(blocked), blocked.agents.to_string()]);
    }
    let mut at_risk_rows = Vec::new();
    for job in fit.at_risk.iter().flatten() {
        at_risk_rows.push(vec![job.job.clone(), job.tasks.to_string()]);
    }
    let mut host_rows = Vec::new();
    for host in fit.placement.iter().flatten() {
        host_rows.push(vec![host.hostname.clone(), host.instances.to_string()]);
    }

    vec![
        super::planning::jobs_table(&fit.jobs),
        fit_facts(fit),
        table_if_any(&["THEN BLOCKED BY", "AGENTS"], blocked_rows),
        table_if_any(&["MAY BE PREEMPTED", "TASKS"], at_risk_rows),
        table_if_any(&["HOST", "INSTANCES"], host_rows),
        misses(&fit.nearest_misses),
        fit.host.as_ref().map(host_checks).unwrap_or_default(),
    ]
}

fn fit_facts(fit: &Fit) -> String {
    let mut fits = fit.fits.to_string();
    if fit.fits_at_most > fit.fits {
        fits += &format!(", and at most {}", fit.fits_at_most);
    }

    let mut text = fact("one needs", &fit.needs.to_string());
    text += &fact("running", &fit.running.to_string());
    text += &fact("more that fit", &fits);
    if let Some(fits) = fit.fits_with_preemption {
        text += &fact("with preemption", &fits.to_string());
    }
    if let Some(quota) = &fit.quota {
        let allows = format!("{}, by {}", quota.allows, quota.scarcest);
        text += &fact("quota allows", &allows);
    }
    text
}

fn label(blocked: &Blocked) -> String {
    blocked_label(&blocked.reason, blocked.name.as_deref())
}

fn host_checks(host: &HostChecks) -> String {
    let row = |check: &Check| {
        let result = if check.ok { "passes" } else { "FAILS" };
        [vec![check.check.clone(), result.into()], sides(check)].concat()
    };
    let rows = host.checks.iter().map(row).collect();
    fact(
        "host",
        &format!("{}, which takes {} more", host.hostname, host.fits),
    ) + "\n"
        + &table_if_any(&["CHECK", "RESULT", "NEEDS", "HAS"], rows)
}

fn misses(hosts: &[HostChecks]) -> String {
    let mut rows = Vec::new();
    for host in hosts {
        for check in host.checks.iter().filter(|check| !check.ok) {
            rows.push(
                [
                    vec![host.hostname.clone(), check.check.clone()],
                    sides(check),
                ]
                .concat(),
            );
        }
    }
    table_if_any(&["NEAREST MISS", "FAILS", "NEEDS", "HAS"], rows)
}

fn sides(check: &Check) -> Vec<String> {
    let side = |value: &Value| match (value, &check.unit) {
        (Value::String(text), _) => text.clone(),
        (amount, Some(unit)) => format!("{amount} {unit}"),
        (amount, None) => amount.to_string(),
    };
    vec![side(&check.needs), side(&check.has)]
}
