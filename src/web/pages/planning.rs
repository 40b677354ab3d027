//! Resilience, plans and waves.

use itertools::Itertools;

use super::{Words, verdict};
use crate::api::{Certainty, GateParams, PlanAnswer, ResilienceParams, WavesParams};
use crate::service::{Gate, Result};
use crate::web::amounts::{self, count};
use crate::web::blocks::{Block, Cell, Link};
use crate::web::curl::Curl;
use crate::web::{Page, Question, Visit};

const MOST_HOSTS_OF_A_LATER_WAVE: usize = 3;
const MOST_HOSTS_NAMED: usize = 500;

pub fn resilience(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let question = &visit.question;
    let patterns = question
        .ignore
        .iter()
        .flat_map(|list| list.split([' ', ',']));
    let params = ResilienceParams {
        by: question.by.clone(),
        include_scheduled: question.include_scheduled == Some(true),
        ignore: patterns
            .filter(|pattern| !pattern.is_empty())
            .map(str::to_owned)
            .collect(),
        require: false,
    };
    let view = visit.view()?;
    let words = Words::of(&view);
    let answer = view.resilience(&params, question.rigour_params().into(), visit.deadline)?;
    let body = &answer.body;
    let rows = body.domains.iter().map(|domain| {
        let on_the_map = Question {
            by: Some(body.by.clone()),
            only: Some(domain.value.clone()),
            ..question.bare()
        };
        let worst_hit = domain
            .jobs
            .iter()
            .take(3)
            .map(|job| format!("{} ({})", job.job, count(job.stranded)))
            .join(", ");
        vec![
            Cell::Link(Link::new(&domain.value, on_the_map.url_of(Page::Map))),
            Cell::count(domain.agents),
            Cell::count(domain.tasks),
            Cell::count(domain.stranded),
            Cell::prose(&worst_hit),
        ]
    });
    let columns = [
        &body.by,
        words.hosts_title,
        words.tasks_title,
        "Stranded",
        "Worst hit",
    ];
    let blocks = vec![
        verdict::headline(body.ok, body.cause, body.certainty, &body.summary),
        verdict::warnings(&answer.envelope),
        Block::table("If each were lost, the worst first", &columns, rows),
        Curl::new(visit, "resilience")
            .with(&params)
            .with(question.rigour_params())
            .block(None),
    ];
    Ok(vec![Block::card(
        "answer",
        &format!("Can any one {} be lost?", body.by),
        blocks,
    )])
}

pub fn plan(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let question = &visit.question;
    let Some(file) = &question.plan else {
        return Ok(Vec::new());
    };
    let gate_params = GateParams {
        remedies: true,
        ..question.gate_params()
    };
    let gate = Gate::new(&gate_params, question.rigour_params())?;
    let words = Words::of(&visit.view()?);
    let answer = visit.service.plan(
        file.as_bytes(),
        question.plan_params(),
        &gate,
        &visit.choice()?,
        visit.deadline,
    )?;
    let plan = &answer.body;

    let stranded = plan.displaced.jobs.iter().map(|job| {
        vec![
            visit.job_cell(&job.job),
            Cell::count(job.stranded),
            Cell::prose(job.reason.as_deref().unwrap_or_default()),
        ]
    });
    let over_sla = plan.sla.iter().map(|job| {
        let budget = Cell::text(job.blocked_by.as_deref().unwrap_or_default());
        vec![
            visit.job_cell(&job.job),
            Cell::count(job.stops),
            Cell::count(job.may_stop),
            budget,
        ]
    });
    let retired = plan.hosts_to_retire.as_deref().unwrap_or_default();
    let curl = Curl::new(visit, "plan")
        .with(question.plan_params())
        .with(gate_params)
        .with(question.rigour_params());
    let blocks = vec![
        verdict::headline(plan.ok, plan.cause, plan.certainty, &plan.summary),
        verdict::other_failures(&plan.failures),
        verdict::warnings(&answer.envelope),
        verdict::remedies(visit, &plan.extras),
        plan_facts(plan, words),
        verdict::jobs(&plan.jobs, &plan.failures),
        Block::table(
            "With nowhere to go",
            &["Job", words.tasks_title, "Why"],
            stranded,
        ),
        Block::table(
            "Over their SLA",
            &["Job", "Would stop", "May stop", "Blocked for good by"],
            over_sla,
        ),
        Block::table(
            "To retire",
            &[words.host_title],
            retired
                .iter()
                .map(|name| vec![Cell::Link(visit.host_link(name))]),
        ),
        curl.block(Some(file)),
    ];
    Ok(vec![Block::card(
        "answer",
        &format!("On {}", visit.cluster()?.name()),
        blocks,
    )])
}

fn plan_facts(plan: &PlanAnswer, words: Words) -> Block {
    let displaced = &plan.displaced;
    let moves = format!(
        "{}, of which {} stranded",
        amounts::counted(displaced.tasks, words.task),
        count(displaced.stranded)
    );
    let purchase = plan
        .purchase
        .as_ref()
        .filter(|purchase| !purchase.hosts.is_empty());
    let types = purchase.map(|purchase| {
        purchase
            .hosts
            .iter()
            .map(|(name, hosts)| format!("{hosts} {name}"))
            .join(", ")
    });
    let price = purchase.and_then(|purchase| {
        let caveat = if purchase.cheapest {
            ""
        } else {
            ", and a mix may be cheaper"
        };
        Some(amounts::decimal(purchase.price?.0.0) + caveat)
    });
    let retired = plan
        .hosts_to_retire
        .as_ref()
        .zip(plan.retirement.as_ref())
        .map(|(hosts, search)| {
            let at_least = if search.complete { "" } else { "at least " };
            how_sure(
                format!("{at_least}{} of {}", hosts.len(), search.candidates),
                search.certainty,
            )
        });
    let together = plan
        .together
        .as_ref()
        .and_then(|one| Some((one, one.value.as_ref()?)));
    let to_add = together.map(|(one, value)| format!("`{}: {value}`", one.name));
    let is_a_selector = together.is_some_and(|(one, _)| one.node_selector.is_some());
    let orders = &plan.orders;
    Block::facts([
        ("Displaced", Some(moves).filter(|_| displaced.tasks > 0)),
        (
            "To add",
            plan.hosts_to_add
                .map(|hosts| {
                    how_sure(
                        amounts::counted(hosts.into(), words.host),
                        plan.hosts_to_add_certainty,
                    )
                })
                .or(plan.hosts_to_add_reason.clone()),
        ),
        ("By type", types),
        ("Price", price),
        ("To retire", retired),
        (
            if is_a_selector {
                "Add the node selector"
            } else {
                "Add the constraint"
            },
            to_add,
        ),
        (
            "Fails without",
            plan.survive
                .as_ref()
                .and_then(|one| Some(format!("`{}: {}`", one.name, one.fails_without.as_ref()?))),
        ),
        (
            "Orders that succeed",
            Some(format!("{} of {} tried", orders.succeeded, orders.tried))
                .filter(|_| orders.tried > 0),
        ),
        (
            "Launch in this order",
            orders
                .launch_order
                .as_ref()
                .map(|jobs| how_sure(jobs.join(", "), orders.launch_order_certainty)),
        ),
        ("May take room first", verdict::claims(plan.claims)),
    ])
}

fn how_sure(finding: String, certainty: Option<Certainty>) -> String {
    match certainty {
        Some(Certainty::Proved) => finding + " (proved)",
        Some(Certainty::Sampled) => finding + " (sampled)",
        None => finding,
    }
}

pub fn waves(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let question = &visit.question;
    let Some(file) = &question.plan else {
        return Ok(Vec::new());
    };
    let params = WavesParams {
        include_scheduled: question.include_scheduled == Some(true),
        require: false,
    };
    let view = visit.view()?;
    let words = Words::of(&view);
    let answer = view.waves(
        file.as_bytes(),
        params,
        question.rigour_params().into(),
        visit.deadline,
    )?;
    let body = &answer.body;

    // Without a verdict, no host can be drained.
    let waves = if body.ok.is_some() {
        &body.waves[..]
    } else {
        &[]
    };
    let waves = waves.iter().enumerate().map(|(number, wave)| {
        let most = if number == 0 {
            MOST_HOSTS_NAMED
        } else {
            MOST_HOSTS_OF_A_LATER_WAVE
        };
        let links = wave
            .hosts
            .iter()
            .take(most)
            .map(|name| visit.host_link(name));
        vec![
            Cell::text(&(number + 1).to_string()),
            Cell::count(wave.hosts.len()),
            Cell::count(wave.tasks),
            Cell::Links(links.collect(), wave.hosts.len().saturating_sub(most)),
        ]
    });
    let blocked = body.blocked.iter().map(|host| {
        vec![
            Cell::Link(visit.host_link(&host.hostname)),
            Cell::prose(&host.message),
        ]
    });
    let blocks = vec![
        verdict::headline(body.ok, body.cause, body.certainty, &body.summary),
        verdict::warnings(&answer.envelope),
        Block::table("In no wave", &[words.host_title, "Why"], blocked),
        Block::table(
            "The waves",
            &["Wave", words.hosts_title, words.tasks_title, "Names"],
            waves,
        ),
        Curl::new(visit, "drain-waves")
            .with(params)
            .with(question.rigour_params())
            .block(Some(file)),
    ];
    Ok(vec![Block::card(
        "answer",
        &format!("On {}", visit.cluster()?.name()),
        blocks,
    )])
}
