//! Answers as text for people.

use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::answers::{Blocked, Conclusion, Envelope, Failure, Fit, Plan, Resilience};
use super::backend::Reply;
use crate::api::{blocked_label, table};
use crate::model::Resources;
use crate::model::text::printable;

const MOST_FAILURES_SHOWN: usize = 5;

pub fn verdict_word(ok: Option<bool>) -> &'static str {
    match ok {
        Some(true) => "yes",
        Some(false) => "no",
        None => "unknown",
    }
}

/// The verdict, and then each section that has anything in it. Details that a later release has
/// changed are left out, and the verdict still stands.
pub fn answer<T: DeserializeOwned>(
    reply: &Reply,
    conclusion: &Conclusion,
    render: fn(&T) -> Vec<String>,
) -> String {
    let mut paragraphs = vec![format!(
        "{}: {}\n",
        verdict_word(conclusion.ok),
        printable(&conclusion.summary)
    )];
    paragraphs.push(other_failures(conclusion));
    paragraphs.push(lines(&conclusion.hold));
    paragraphs.push(lines(&conclusion.remedies));
    paragraphs.extend(
        reply
            .parse()
            .map(|details| render(&details))
            .unwrap_or_default(),
    );
    paragraphs.push(claims(conclusion));
    paragraphs.retain(|paragraph| !paragraph.is_empty());

    let envelope: Envelope = reply.parse().unwrap_or_default();
    paragraphs.join("\n") + &envelope.warning_lines()
}

fn lines(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| format!("{}\n", printable(&item.to_string())))
        .collect()
}

/// The summary has told of the first.
fn other_failures(conclusion: &Conclusion) -> String {
    let line = |failure: &Failure| {
        let unnamed = failure
            .job
            .as_ref()
            .filter(|job| !failure.message.contains(*job));
        let prefix = unnamed.map(|job| format!("{job}: ")).unwrap_or_default();
        format!(
            "also: {}{}\n",
            printable(&prefix),
            printable(&failure.message)
        )
    };
    let others = conclusion.failures.iter().skip(1);
    let mut text: String = others.clone().take(MOST_FAILURES_SHOWN).map(line).collect();
    if let Some(more @ 1..) = others.len().checked_sub(MOST_FAILURES_SHOWN) {
        text += &format!("and {more} more, which --json lists\n");
    }
    text
}

fn claims(conclusion: &Conclusion) -> String {
    let present = conclusion.claims.iter().filter(|&(_, &count)| count > 0);
    let rows = present.map(|(kind, count)| vec![kind.clone(), count.to_string()]);
    table_if_any(&["MAY TAKE ROOM FIRST", "INSTANCES"], rows.collect())
}

fn table_if_any(header: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    table(header, rows)
}

/// A line with a name and a value, aligned with others like it.
fn fact(name: &str, value: &str) -> String {
    format!("{name:<17}{}\n", printable(value))
}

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
        fit_facts(fit),
        table_if_any(&["THEN BLOCKED BY", "AGENTS"], blocked_rows),
        table_if_any(&["MAY BE PREEMPTED", "TASKS"], at_risk_rows),
        table_if_any(&["HOST", "INSTANCES"], host_rows),
    ]
}

fn fit_facts(fit: &Fit) -> String {
    let mut fits = fit.fits.to_string();
    if fit.fits_at_most > fit.fits {
        fits += &format!(", and at most {}", fit.fits_at_most);
    }

    let mut text = fact("one needs", &Resources::from(fit.needs).to_string());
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

pub fn plan(plan: &Plan) -> Vec<String> {
    vec![
        plan_facts(plan),
        jobs_table(plan),
        stranded_table(plan),
        placement_table(plan),
    ]
}

fn plan_facts(plan: &Plan) -> String {
    let orders = &plan.orders;
    let successes = format!("{} of {} succeed", orders.succeeded, orders.tried);
    let mut text = fact("orders", &successes);
    if let Some(jobs) = &orders.launch_order {
        text += &fact("launch order", &jobs.join(", "));
    }

    let tasks = plan.displaced.tasks;
    let stranded = plan.displaced.stranded;
    if tasks > 0 {
        text += &fact(
            "displaced",
            &format!("{tasks}, of which {stranded} stranded"),
        );
    }
    if let Some(together) = &plan.together
        && let Some(value) = &together.value
    {
        text += &fact("add constraint", &format!("{}: {value}", together.name));
    }
    if let Some(hosts) = plan.hosts_to_add {
        text += &fact("hosts to add", &hosts.to_string());
    } else if let Some(reason) = &plan.hosts_to_add_reason {
        text += &fact("hosts to add", reason);
    }
    text
}

fn jobs_table(plan: &Plan) -> String {
    let mut rows = Vec::new();
    for job in &plan.jobs {
        rows.push(vec![
            job.job.clone(),
            job.instances.to_string(),
            job.placed.to_string(),
            job.shortfall.to_string(),
        ]);
    }
    table_if_any(&["JOB", "INSTANCES", "PLACED", "SHORTFALL"], rows)
}

fn stranded_table(plan: &Plan) -> String {
    let mut rows = Vec::new();
    for job in &plan.displaced.jobs {
        let reason = job.reason.clone().unwrap_or_default();
        rows.push(vec![job.job.clone(), job.stranded.to_string(), reason]);
    }
    table_if_any(&["STRANDED JOB", "TASKS", "REASON"], rows)
}

/// Where the plan's own jobs go, and then where the displaced ones do.
fn placement_table(plan: &Plan) -> String {
    let mut placements = Vec::new();
    for job in &plan.jobs {
        if let Some(hosts) = &job.placement {
            placements.push((&job.job, hosts));
        }
    }
    if let Some(displaced) = &plan.displaced.placement {
        placements.extend(displaced);
    }

    let mut rows = Vec::new();
    for (job, hosts) in placements {
        for host in hosts {
            rows.push(vec![
                job.clone(),
                host.hostname.clone(),
                host.instances.to_string(),
            ]);
        }
    }
    table_if_any(&["JOB", "HOST", "INSTANCES"], rows)
}

pub fn resilience(resilience: &Resilience) -> Vec<String> {
    let mut rows = Vec::new();
    for domain in &resilience.domains {
        let worst_hit = domain
            .jobs
            .iter()
            .take(3)
            .map(|job| format!("{} ({})", job.job, job.stranded))
            .join(", ");
        rows.push(vec![
            domain.value.clone(),
            domain.agents.to_string(),
            domain.tasks.to_string(),
            domain.stranded.to_string(),
            worst_hit,
        ]);
    }
    let by = printable(&resilience.by).to_uppercase();
    let header = [&by, "AGENTS", "TASKS", "STRANDED", "WORST HIT"];
    vec![table_if_any(&header, rows)]
}
