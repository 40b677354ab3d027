//! `--cluster any`: the clusters where one job fits, the roomiest first.

use std::cmp::Reverse;
use std::process::ExitCode;
use std::time::Instant;

use futures_util::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::verdicts::Format;
use super::wait::{PAUSE, ask_until_settled};
use super::{Asking, exit_code};
use crate::cli::answers::{Conclusion, Envelope, Fit};
use crate::cli::backend::{Backend, Call};
use crate::cli::text::verdict_word;
use crate::cli::{note, print};
use crate::model::text::{counted, printable};

pub const ANY: &str = "any";

struct Candidate<'a> {
    cluster: &'a str,
    question: &'a Call,
    conclusion: Conclusion,
    /// How many more instances fit, less one for each claim, as far as quota allows.
    room: u64,
    body: Value,
}

/// Every cluster, if the question is about any. A cluster that is called so keeps its name.
pub async fn candidates(backend: &Backend) -> anyhow::Result<Option<Vec<String>>> {
    if backend.cluster() != Some(ANY) {
        return Ok(None);
    }
    let names = backend.on(None).cluster_names().await?;
    Ok(Some(names).filter(|names| names.iter().all(|name| name != ANY)))
}

/// With a hold, it holds in the roomiest that still has the room.
pub async fn run(
    backend: &Backend,
    questions: Vec<(Call, String)>,
    asking: &Asking,
    format: Option<Format>,
    json: bool,
) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let only_asking = asking.without_hold();
    let mut candidates = loop {
        let answers = questions
            .iter()
            .map(|(question, cluster)| ask(backend, cluster, question, &only_asking));
        let mut candidates = join_all(answers).await;
        candidates.sort_by_key(|candidate| (!candidate.fits(), Reverse(candidate.room)));
        if asking.gate.hold.is_some() {
            hold_in_first(backend, &mut candidates, asking).await;
        }
        if candidates.iter().any(Candidate::fits)
            || asking.wait.is_none_or(|wait| started.elapsed() >= wait)
        {
            break candidates;
        }
        tokio::time::sleep(PAUSE).await;
    };

    let fitting = candidates
        .iter()
        .filter(|candidate| candidate.fits())
        .count();
    let are_all_sure = candidates
        .iter()
        .all(|candidate| candidate.conclusion.ok.is_some());
    let ok = if fitting > 0 {
        Some(true)
    } else {
        are_all_sure.then_some(false)
    };
    if json {
        let names = candidates[..fitting]
            .iter()
            .map(|candidate| candidate.cluster)
            .collect_vec();
        let answers: Value = candidates
            .iter()
            .map(|candidate| (candidate.cluster, candidate.body.clone()))
            .collect();
        print(json!({"ok": ok, "fits_in": names, "clusters": answers}).to_string())?;
        return Ok(exit_code(ok));
    }

    let headline = format!(
        "{}: It fits in {fitting} of {}.",
        verdict_word(ok),
        counted(candidates.len() as u64, "cluster")
    );
    if fitting > 0 {
        for other in candidates.split_off(fitting) {
            note(&printable(&format!(
                "not in {}: {}",
                other.cluster, other.conclusion.summary
            )));
        }
    }
    let mut notes = Vec::new();
    for candidate in &mut candidates {
        asking
            .add_remedies(&mut candidate.conclusion, backend, candidate.question)
            .await;
        notes.extend(candidate.notes());
    }
    let cells = |candidate: Candidate<'_>| {
        vec![
            candidate.cluster.into(),
            verdict_word(candidate.conclusion.ok).into(),
            candidate.room.to_string(),
            candidate.conclusion.summary,
        ]
    };
    let rows = candidates.into_iter().map(cells).collect();
    print(format.unwrap_or(Format::Table).page(
        &headline,
        &["Cluster", "Verdict", "Room", "Summary"],
        rows,
        &notes,
    ))?;
    Ok(exit_code(ok))
}

async fn hold_in_first(backend: &Backend, candidates: &mut [Candidate<'_>], asking: &Asking) {
    for candidate in candidates
        .iter_mut()
        .take_while(|candidate| candidate.fits())
    {
        *candidate = ask(backend, candidate.cluster, candidate.question, asking).await;
        if candidate.fits() {
            break;
        }
    }
    candidates.sort_by_key(|candidate| !candidate.fits());
}

/// A cluster that gives an error is one of which we can't tell.
async fn ask<'a>(
    backend: &Backend,
    cluster: &'a str,
    question: &'a Call,
    asking: &Asking,
) -> Candidate<'a> {
    let answer = async {
        let reply = ask_until_settled(backend, &asking.in_full(question)?, None).await?;
        let conclusion: Conclusion = reply.parse()?;
        let fit: Fit = reply.parse()?;
        let unclaimed = fit.fits.saturating_sub(conclusion.claims.values().sum());
        let room = fit
            .quota
            .map_or(unclaimed, |quota| quota.allows.min(unclaimed));
        anyhow::Ok((conclusion, room, reply.parse()?))
    };
    let (conclusion, room, body) = answer.await.unwrap_or_else(|error| {
        let summary = format!("{error:#}");
        let body = json!({"ok": null, "summary": summary});
        (
            Conclusion {
                summary,
                ..Conclusion::default()
            },
            0,
            body,
        )
    });
    Candidate {
        cluster,
        question,
        conclusion,
        room,
        body,
    }
}

impl Candidate<'_> {
    fn fits(&self) -> bool {
        self.conclusion.ok == Some(true)
    }

    fn notes(&self) -> Vec<String> {
        let envelope: Envelope = serde_json::from_value(self.body.clone()).unwrap_or_default();
        let holds = self.conclusion.hold.iter().map(ToString::to_string);
        let remedies = self.conclusion.remedies.iter().map(ToString::to_string);
        let warnings = envelope
            .warnings()
            .map(|message| format!("warning: {message}"));
        holds
            .chain(remedies)
            .chain(warnings)
            .map(|note| format!("{}: {note}", self.cluster))
            .collect()
    }
}
