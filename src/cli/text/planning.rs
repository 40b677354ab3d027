//! The details of plans, waves and resilience.

use itertools::Itertools;

use super::{fact, table_if_any};
use crate::cli::answers::{Plan, PlannedJob, Resilience, Waves};
use crate::model::text::printable;

const MOST_HOSTS_SHOWN_IN_A_WAVE: usize = 3;

pub fn plan(plan: &Plan) -> Vec<String> {
    vec![
        plan_facts(plan),
        jobs_table(&plan.jobs),
        stranded_table(plan),
        sla_table(plan),
        retired_table(plan),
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
        text += &fact(
            if together.node_selector.is_some() {
                "add nodeSelector"
            } else {
                "add constraint"
            },
            &format!("{}: {value}", together.name),
        );
    }
    if let Some(hosts) = plan.hosts_to_add {
        text += &fact("hosts to add", &hosts.to_string());
    } else if let Some(reason) = &plan.hosts_to_add_reason {
        text += &fact("hosts to add", reason);
    }
    if let Some(purchase) = plan
        .purchase
        .as_ref()
        .filter(|purchase| !purchase.hosts.is_empty())
        && let Some(price) = purchase.price
    {
        let hosts = purchase
            .hosts
            .iter()
            .map(|(name, count)| format!("{count} {name}"))
            .join(", ");
        text += &fact("purchase", &format!("{hosts}, for {price}"));
    }
    text
}

fn sla_table(plan: &Plan) -> String {
    let rows = plan.sla.iter().map(|job| {
        vec![
            job.job.clone(),
            job.stops.to_string(),
            job.may_stop.to_string(),
        ]
    });
    table_if_any(
        &["OVER ITS SLA", "TASKS STOPPED", "MAY STOP"],
        rows.collect(),
    )
}

fn retired_table(plan: &Plan) -> String {
    let rows = plan
        .hosts_to_retire
        .iter()
        .flatten()
        .map(|host| vec![host.clone()]);
    table_if_any(&["HOST TO RETIRE"], rows.collect())
}

fn queue_table(jobs: &[PlannedJob]) -> String {
    let row = |job: &PlannedJob| {
        let within = job
            .together
            .as_ref()
            .and_then(|together| Some(format!("{}: {}", together.name, together.value.as_ref()?)));
        let (admitted, note) = match &job.waits_for {
            Some(reason) => ("no", reason.clone()),
            None => ("yes", within.unwrap_or_default()),
        };
        vec![
            job.turn.unwrap_or(0).to_string(),
            job.job.clone(),
            job.instances.to_string(),
            admitted.into(),
            note,
        ]
    };
    let rows = jobs.iter().sorted_by_key(|job| job.turn).map(row);
    table_if_any(
        &[
            "TURN",
            "JOB",
            "INSTANCES",
            "ADMITTED",
            "WITHIN, OR WAITS FOR",
        ],
        rows.collect(),
    )
}

pub(super) fn jobs_table(jobs: &[PlannedJob]) -> String {
    if jobs.iter().any(|job| job.turn.is_some()) {
        return queue_table(jobs);
    }
    let mut rows = Vec::new();
    for job in jobs {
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

pub fn waves(answer: &Waves) -> Vec<String> {
    let mut waves = Vec::new();
    for (number, wave) in (1_u64..).zip(&answer.waves) {
        let mut names = wave
            .hosts
            .iter()
            .take(MOST_HOSTS_SHOWN_IN_A_WAVE)
            .join(", ");
        if wave.hosts.len() > MOST_HOSTS_SHOWN_IN_A_WAVE {
            names += ", ...";
        }
        waves.push(vec![
            number.to_string(),
            wave.hosts.len().to_string(),
            wave.tasks.to_string(),
            names,
        ]);
    }
    let mut blocked = Vec::new();
    for host in &answer.blocked {
        blocked.push(vec![
            host.hostname.clone(),
            host.job.clone().unwrap_or_default(),
            host.message.clone(),
        ]);
    }
    vec![
        table_if_any(&["WAVE", "HOSTS", "TASKS", "HOSTNAMES"], waves),
        table_if_any(&["BLOCKED HOST", "JOB", "REASON"], blocked),
    ]
}
