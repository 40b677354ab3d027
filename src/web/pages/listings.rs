//! Pending jobs, holds and usage.

use super::{RESOURCES, Words, verdict};
use crate::api::{Amounts, Hold, PendingJob, UsageParams, UsageRow};
use crate::model::Resources;
use crate::model::resource::{CPUS, MEMORY};
use crate::service::Result;
use crate::web::Visit;
use crate::web::amounts::{self, amount, counted};
use crate::web::blocks::{Block, Cell};
use crate::web::curl::Curl;
use crate::web::health::rfc3339_for_people;

pub fn pending(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let view = visit.view()?;
    let words = Words::of(&view);
    let answer = view.pending(visit.deadline)?;
    let pending = &answer.body;
    let row = |job: &PendingJob| {
        vec![
            visit.job_cell(&job.job),
            Cell::count(job.tasks),
            Cell::prose(
                job.explanation
                    .as_deref()
                    .unwrap_or("Its config is not known."),
            ),
            verdict::blocked_by(&job.blocked_by),
            Cell::text(&job.reason),
        ]
    };
    let title = match (pending.tasks, view.overview().pending_tasks) {
        (0, None) => "What is pending is not known".into(),
        (0, Some(_)) => "Nothing is pending".into(),
        (tasks, _) => format!(
            "{} of {}",
            counted(tasks, words.task),
            counted(pending.jobs.len() as u64, "job")
        ),
    };
    let columns = [
        "Job",
        words.tasks_title,
        "Why",
        "Blocked by",
        "The scheduler says",
    ];
    let blocks = vec![
        verdict::warnings(&answer.envelope),
        Block::table(
            "Waiting for a place",
            &columns,
            pending.jobs.iter().map(row),
        ),
        Curl::new(visit, "pending").block(None),
    ];
    Ok(vec![Block::card("answer", &title, blocks)])
}

pub fn holds(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let holds = visit.service.holds(&visit.question.choice()?)?.body.holds;
    let row = |hold: &Hold| {
        vec![
            Cell::text(&hold.jobs.join(", ")),
            Cell::Release(hold.id.clone()),
            Cell::text(&hold.cluster),
            Cell::text(hold.holder.as_deref().unwrap_or_default()),
            Cell::count(hold.remaining),
            Cell::text(&rfc3339_for_people(&hold.expires_at)),
            Cell::text(&hold.id),
        ]
    };
    let title = match holds.len() {
        0 => "No hold is open".into(),
        open => counted(open as u64, "open hold"),
    };
    let columns = [
        "Jobs",
        "Action",
        "Cluster",
        "Holder",
        "Instances to come",
        "Expires",
        "Hold",
    ];
    let blocks = vec![
        Block::paragraph(
            "A pipeline that asks with `hold=10m` keeps its room until its instances run. Release a hold only if its deploy is not going to happen.",
        ),
        Block::table("In order of expiry", &columns, holds.iter().map(row)),
        Curl::new(visit, "holds").block(None),
    ];
    Ok(vec![Block::card("holds", &title, blocks)])
}

pub fn usage(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let view = visit.view()?;
    let words = Words::of(&view);
    let params = UsageParams {
        by: visit.question.by.clone(),
        format: None,
    };
    let answer = view.usage(&params)?;
    let usage = &answer.body;
    let all_cpus = usage
        .usage
        .iter()
        .map(|row| row.amounts.cpus)
        .sum::<f64>()
        .max(f64::MIN_POSITIVE);
    let has_quotas = usage.usage.iter().any(|row| row.quota.is_some());
    let row = |row: &UsageRow| {
        let share = row.amounts.cpus / all_cpus;
        let name = if usage.by == "job" {
            visit.job_cell(&row.key)
        } else {
            Cell::text(&row.key)
        };
        let mut cells = vec![
            name,
            Cell::Meter((share * 100.0) as u64, amounts::percent(share)),
            Cell::count(row.tasks),
        ];
        let held = Resources::from(row.amounts);
        cells.extend(
            RESOURCES.map(|(_, resource)| Cell::Number(amount(resource, held.get(resource)))),
        );
        if has_quotas {
            cells.extend([CPUS, MEMORY].map(|resource| quota_cell(row, resource)));
        }
        cells
    };
    let by = if usage.by == "role" {
        words.role
    } else {
        &usage.by
    };
    let columns = [
        "Name",
        "Share of the cpus in use",
        words.tasks_title,
        "Cpus",
        "Memory",
        "Disk",
        "GPUs",
        "Cpu quota",
        "Memory quota",
    ];
    let columns = &columns[..columns.len() - if has_quotas { 0 } else { 2 }];
    let blocks = vec![
        verdict::warnings(&answer.envelope),
        Block::table("The most cpus first", columns, usage.usage.iter().map(row)),
        Curl::new(visit, "usage").with(&params).block(None),
    ];
    Ok(vec![Block::card(
        "answer",
        &format!("In use, by {by}"),
        blocks,
    )])
}

fn quota_cell(row: &UsageRow, resource: &str) -> Cell {
    let of =
        |amounts: Option<Amounts>| amounts.map(|amounts| Resources::from(amounts).get(resource));
    match (of(row.quota_used), of(row.quota)) {
        (Some(used), Some(limit @ 1..)) => Cell::meter(
            used,
            limit,
            format!("{} of {}", amount(resource, used), amount(resource, limit)),
        ),
        (None, Some(limit @ 1..)) => Cell::text(&amount(resource, limit)),
        _ => Cell::text(""),
    }
}
