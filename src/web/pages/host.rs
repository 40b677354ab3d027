//! One host: what it has free, what runs there, and how it fares with a job.

use super::{Words, fit, verdict};
use crate::api::{Check, Decimal};
use crate::model::resource::{DISK, MEMORY, exact};
use crate::service::{HostDetails, Result, TasksOnHost};
use crate::web::Visit;
use crate::web::amounts::{self, counted};
use crate::web::blocks::{Badge, Block, Cell, Tone};
use crate::web::curl::Curl;

pub fn page(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let Some(hostname) = visit.question.host.as_deref().map(str::trim) else {
        return Ok(Vec::new());
    };
    let view = visit.view()?;
    let words = Words::of(&view);
    let hosts = view.hosts_named(hostname)?;
    let mut cards = Vec::new();
    match checks(visit, hostname) {
        Ok(checks) => cards.extend(checks),
        Err(error) => cards.push(Block::problem(&error.to_string())),
    }
    for (number, host) in hosts.iter().enumerate() {
        let mut blocks = details(visit, host, words);
        blocks.push(
            Curl::new(visit, "offers")
                .with([("hostname", hostname)])
                .block(None),
        );
        cards.push(Block::card(&format!("host-{number}"), hostname, blocks));
    }
    Ok(cards)
}

fn checks(visit: &Visit<'_>, hostname: &str) -> Result<Option<Block>> {
    let Some(mut request) = visit.question.fit_request()? else {
        return Ok(None);
    };
    request.why.explain = Some(hostname.into());
    let curl = fit::curl(visit, &request);
    let question = visit.service.fit(request, &visit.choice()?)?;
    let answer = question.answer(visit.deadline)?;
    let Some(host) = &answer.body.host else {
        return Ok(None);
    };
    let row = |check: &Check| {
        let result = if check.ok {
            Badge::new(Tone::Fine, "passes")
        } else {
            Badge::new(Tone::Bad, "fails")
        };
        let [needs, has] = verdict::sides(check);
        vec![Cell::text(&check.check), Cell::Badge(result), needs, has]
    };
    let room = format!(
        "Each check: it has room for {}",
        counted(host.fits.into(), "more instance")
    );
    let table = Block::table(
        &room,
        &["Check", "Result", "Needs", "Has"],
        host.checks.iter().map(row),
    );
    let mut blocks = fit::in_brief(&question, &answer);
    blocks.extend([table, curl]);
    Ok(Some(Block::card(
        "answer",
        "The job, and how it fares here",
        blocks,
    )))
}

fn details(visit: &Visit<'_>, host: &HostDetails, words: Words) -> Vec<Block> {
    let offer = &host.offer;
    let facts = Block::facts([
        ("Group", Some(offer.group.clone())),
        ("Maintenance", Some(offer.maintenance.into())),
        ("Unavailable from", offer.unavailable_from.clone()),
        (
            "Agent",
            Some(offer.agent_id.clone()).filter(|id| *id != offer.hostname),
        ),
        (
            "Offer",
            offer
                .carried
                .then(|| "gone for a moment, and expected back".into()),
        ),
        ("Free", offer.resources.is_empty().then(|| "nothing".into())),
    ]);
    let free = |(name, amount): (&String, &Decimal)| {
        vec![Cell::text(name), Cell::Number(describe(name, *amount))]
    };
    let attribute = |(name, values): (&String, &Vec<String>)| {
        vec![Cell::text(name), Cell::text(&values.join(", "))]
    };
    let tasks = |tasks: &TasksOnHost| {
        vec![
            visit.job_cell(&tasks.job),
            Cell::count(tasks.count),
            Cell::prose(&tasks.each_needs.to_string()),
        ]
    };
    vec![
        facts,
        Block::table(
            "Free",
            &["Resource", "Amount"],
            offer.resources.iter().map(free),
        ),
        Block::table(
            "What runs here",
            &["Job", words.tasks_title, "Each needs"],
            host.tasks.iter().map(tasks),
        ),
        Block::table(
            words.attributes_title,
            &["Name", "Value"],
            offer.attributes.iter().map(attribute),
        ),
    ]
}

fn describe(resource: &str, amount: Decimal) -> String {
    let thousandths = amount.0.0;
    match resource.trim_end_matches("_revocable") {
        MEMORY | DISK => amounts::size(thousandths / 1000),
        name if exact::is_bytes(name) => exact::bytes(thousandths / 1000),
        _ => amounts::decimal(thousandths),
    }
}
