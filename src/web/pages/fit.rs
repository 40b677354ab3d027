//! A job's verdict.

use super::{RESOURCES, Words, verdict};
use crate::api::{Amounts, Answer, AtRisk, Blocked, Fit, GateParams, QuotaAnswer};
use crate::model::Resources;
use crate::service::{FitQuestion, FitRequest, Result};
use crate::web::amounts::{self, amount, count};
use crate::web::blocks::{Block, Cell, Link, Tone};
use crate::web::curl::Curl;
use crate::web::{Page, Visit};

pub fn page(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let Some(mut request) = visit.question.fit_request()? else {
        return Ok(Vec::new());
    };
    request.params.placement = true;
    request.gate.wants_remedies = true;
    request.why.misses = true;
    let curl = curl(visit, &request);
    let question = visit.service.fit(request, &visit.choice()?)?;
    let answer = question.answer(visit.deadline)?;
    let fit = &answer.body;
    let words = Words::of(question.view());

    let blocks = vec![
        verdict::headline(fit.ok, fit.cause, fit.certainty, &fit.summary),
        verdict::other_failures(&fit.failures),
        verdict::warnings(&answer.envelope),
        verdict::remedies(visit, &fit.extras),
        verdict::jobs(fit.jobs.as_deref().unwrap_or_default(), &fit.failures),
        which_of_several(&question, fit),
        facts(fit, question.is_a_deploy(fit)),
        quota(fit.quota.as_ref(), words),
        at_risk(visit, fit.at_risk.as_deref().unwrap_or_default(), words),
        blocked_by(fit, words),
        Block::Links(vec![Link::to(
            "See it on the map",
            Page::Map,
            &visit.question,
        )]),
        verdict::nearest_misses(
            visit,
            words,
            fit.nearest_misses.as_deref().unwrap_or_default(),
        ),
        verdict::placement(
            visit,
            words,
            fit.ok,
            fit.placement.as_deref().unwrap_or_default(),
        ),
        curl,
    ];
    let title = match question.subject(fit).to_string() {
        job if job.is_empty() || fit.jobs.is_some() => format!("On {}", visit.cluster()?.name()),
        job => format!("On {}: {job}", visit.cluster()?.name()),
    };
    Ok(vec![Block::card("answer", &title, blocks)])
}

/// For a page that goes on to single hosts, which say nothing of the deploy as a whole.
pub fn in_brief(question: &FitQuestion, answer: &Answer<Fit>) -> Vec<Block> {
    let fit = &answer.body;
    vec![
        verdict::headline(fit.ok, fit.cause, fit.certainty, &fit.summary),
        verdict::warnings(&answer.envelope),
        which_of_several(question, fit),
    ]
}

fn which_of_several(question: &FitQuestion, fit: &Fit) -> Block {
    let text = format!("What follows is about `{}` alone.", question.subject(fit));
    Block::notices(Tone::Unknown, fit.jobs.is_some().then_some(text))
}

pub fn curl(visit: &Visit<'_>, request: &FitRequest<'_>) -> Block {
    let question = &visit.question;
    let gate = GateParams {
        remedies: request.gate.wants_remedies,
        ..question.gate_params()
    };
    let curl = Curl::new(visit, "fit-tasks")
        .with(request.params)
        .with(gate);
    curl.with(question.rigour_params())
        .with(&request.why)
        .block(question.job_file())
}

fn facts(fit: &Fit, is_a_deploy: bool) -> Block {
    let mut fits = count(fit.fits);
    if fit.fits_at_most > fit.fits {
        fits += &format!(", and at most {}", count(fit.fits_at_most));
    }
    let by_quota = |quota: &QuotaAnswer| format!("{}, by {}", count(quota.allows), quota.scarcest);
    Block::facts([
        ("One instance needs", Some(fit.needs.to_string())),
        ("Running", Some(count(fit.running))),
        ("After the deploy", Some(count(fit.instances))),
        (
            "Short by",
            Some(fit.shortfall).filter(|&short| short > 0).map(count),
        ),
        ("More that fit now, quota aside", Some(fits)),
        ("With preemption", fit.fits_with_preemption.map(count)),
        (
            if is_a_deploy {
                "Quota allows, in all"
            } else {
                "Quota allows"
            },
            fit.quota.as_ref().map(by_quota),
        ),
        (
            "The largest that fits",
            fit.largest_instance
                .map(|largest| Resources::from(largest).to_string()),
        ),
        ("May take room first", verdict::claims(fit.claims)),
    ])
}

fn quota(quota: Option<&QuotaAnswer>, words: Words) -> Block {
    let Some(quota) = quota else {
        return Block::facts([]);
    };
    let name = quota
        .name
        .as_ref()
        .map(|name| format!(" ({name})"))
        .unwrap_or_default();
    let caption = format!("The quota of {} {}{name}", words.role, quota.role);
    quota_table(&caption, quota.used, quota.limit)
}

fn quota_table(caption: &str, used: Amounts, limit: Amounts) -> Block {
    let (used, limit) = (Resources::from(used), Resources::from(limit));
    let mut rows = Vec::new();
    for (title, resource) in RESOURCES {
        let (used, limit) = (used.get(resource), limit.get(resource));
        if limit > 0 {
            let share = Cell::meter(used, limit, amounts::percent(used as f64 / limit as f64));
            rows.push(vec![
                Cell::text(title),
                share,
                Cell::Number(amount(resource, used)),
                Cell::Number(amount(resource, limit)),
            ]);
        }
    }
    Block::table(
        caption,
        &["Resource", "Share used", "Used", "Limit"],
        rows.into_iter(),
    )
}

fn at_risk(visit: &Visit<'_>, jobs: &[AtRisk], words: Words) -> Block {
    let row = |job: &AtRisk| vec![visit.job_cell(&job.job), Cell::count(job.tasks)];
    let at_most = format!("{}, at most", words.tasks_title);
    Block::table("May be preempted", &["Job", &at_most], jobs.iter().map(row))
}

fn blocked_by(fit: &Fit, words: Words) -> Block {
    let row = |blocked: &Blocked| {
        vec![
            Cell::text(&blocked.label()),
            Cell::meter(blocked.agents, fit.agents, count(blocked.agents)),
        ]
    };
    let caption = match fit.fits {
        0 => format!("What blocks each {}", words.host),
        fits => format!(
            "What blocks each {}, after {} more",
            words.host,
            count(fits)
        ),
    };
    Block::table(
        &caption,
        &["Reason", words.hosts_title],
        fit.blocked_by.iter().map(row),
    )
}
