//! Answers as text for people.

use itertools::Itertools;

use super::answers::{Blocked, Conclusion, Fit, Placement, Plan, Resilience};
use crate::api::table;
use crate::model::Resources;
use crate::model::text::printable;

/// The verdict, and then each section that has anything in it.
pub fn answer(conclusion: &Conclusion, sections: Vec<String>) -> String {
    let verdict = match conclusion.ok {
        Some(true) => "yes",
        Some(false) => "no",
        None => "unknown",
    };
    std::iter::once(format!("{verdict}: {}\n", printable(&conclusion.summary)))
        .chain(sections)
        .filter(|text| !text.is_empty())
        .join("\n")
}

fn table_if_any(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_some() {
        table(header, rows)
    } else {
        String::new()
    }
}

fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    facts
        .into_iter()
        .filter_map(|(name, fact)| Some(format!("{name:<17}{}\n", printable(&fact?))))
        .collect()
}

fn label(blocked: &Blocked) -> String {
    let reason = blocked.reason.replace('_', " ");
    blocked
        .name
        .as_ref()
        .map_or(reason.clone(), |name| format!("{reason}: {name}"))
}

pub fn fit(fit: &Fit) -> Vec<String> {
    let best_case = if fit.fits_at_most > fit.fits {
        format!(", and at most {}", fit.fits_at_most)
    } else {
        String::new()
    };
    let facts = facts([
        ("one needs", Some(Resources::from(fit.needs).to_string())),
        ("running", Some(fit.running.to_string())),
        ("more that fit", Some(format!("{}{best_case}", fit.fits))),
        (
            "with preemption",
            fit.fits_with_preemption.map(|fits| fits.to_string()),
        ),
        (
            "quota allows",
            fit.quota
                .as_ref()
                .map(|quota| format!("{}, by {}", quota.allows, quota.scarcest)),
        ),
    ]);
    let blocked = fit
        .blocked_by
        .iter()
        .map(|blocked| vec![label(blocked), blocked.agents.to_string()]);
    let at_risk = fit
        .at_risk
        .iter()
        .flatten()
        .map(|job| vec![job.job.clone(), job.tasks.to_string()]);
    let placed = fit
        .placement
        .iter()
        .flatten()
        .map(|on| vec![on.hostname.clone(), on.instances.to_string()]);
    let tables = [
        table_if_any(&["THEN BLOCKED BY", "AGENTS"], blocked),
        table_if_any(&["MAY BE PREEMPTED", "TASKS"], at_risk),
        table_if_any(&["HOST", "INSTANCES"], placed),
    ];
    [facts].into_iter().chain(tables).collect()
}

pub fn plan(plan: &Plan) -> Vec<String> {
    let (displaced, orders) = (&plan.displaced, &plan.orders);
    let constraint = plan
        .together
        .as_ref()
        .and_then(|together| Some(format!("{}: {}", together.name, together.value.as_ref()?)));
    let facts = facts([
        (
            "orders",
            Some(format!("{} of {} succeed", orders.succeeded, orders.tried)),
        ),
        (
            "launch order",
            orders.launch_order.as_ref().map(|jobs| jobs.join(", ")),
        ),
        (
            "displaced",
            (displaced.tasks > 0).then(|| {
                format!(
                    "{}, of which {} stranded",
                    displaced.tasks, displaced.stranded
                )
            }),
        ),
        ("add constraint", constraint),
        (
            "hosts to add",
            plan.hosts_to_add
                .map(|hosts| hosts.to_string())
                .or_else(|| plan.hosts_to_add_reason.clone()),
        ),
    ]);
    let jobs = plan.jobs.iter().map(|job| {
        [job.job.clone()]
            .into_iter()
            .chain([job.instances, job.placed, job.shortfall].map(|count| count.to_string()))
            .collect()
    });
    let stranded = displaced.jobs.iter().map(|job| {
        vec![
            job.job.clone(),
            job.stranded.to_string(),
            job.reason.clone().unwrap_or_default(),
        ]
    });
    let planned = plan
        .jobs
        .iter()
        .filter_map(|job| Some((&job.job, job.placement.as_ref()?)));
    let placed = planned
        .chain(displaced.placement.iter().flatten())
        .flat_map(|(job, placements)| {
            placements.iter().map(
                move |Placement {
                          hostname,
                          instances,
                      }| vec![job.clone(), hostname.clone(), instances.to_string()],
            )
        });
    let tables = [
        table_if_any(&["JOB", "INSTANCES", "PLACED", "SHORTFALL"], jobs),
        table_if_any(&["STRANDED JOB", "TASKS", "REASON"], stranded),
        table_if_any(&["JOB", "HOST", "INSTANCES"], placed),
    ];
    [facts].into_iter().chain(tables).collect()
}

pub fn resilience(resilience: &Resilience) -> Vec<String> {
    let rows = resilience.domains.iter().map(|domain| {
        let counts = [domain.agents, domain.tasks, domain.stranded].map(|count| count.to_string());
        let jobs = domain
            .jobs
            .iter()
            .take(3)
            .map(|job| format!("{} ({})", job.job, job.stranded))
            .join(", ");
        [domain.value.clone()]
            .into_iter()
            .chain(counts)
            .chain([jobs])
            .collect()
    });
    let by = printable(&resilience.by).to_uppercase();
    vec![table_if_any(
        &[&by, "AGENTS", "TASKS", "STRANDED", "WORST HIT"],
        rows,
    )]
}
