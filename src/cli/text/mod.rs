//! Answers as text for people.

mod fit;
mod planning;

pub use fit::fit;
pub use planning::{plan, resilience, waves};
use serde::de::DeserializeOwned;

use super::answers::{Conclusion, Envelope, Failure};
use super::backend::Reply;
use crate::api::table;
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
