//! Parses YAML, and explains the common mistakes in it.

use foldhash::HashSet;
use serde::Deserialize;
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use super::parse::{MAX_ALIASES, MAX_DEPTH, MAX_NODES, MAX_TEXT_MB, describe_limits};
use super::tree::{Node, Value};
use super::{Error, Result};

const QUOTING_ADVICE: &str =
    "put quotes around a value that starts with ! or *, or has a colon and a space in it";

/// Each document that is not empty.
pub(super) fn parse(text: &str) -> Result<Vec<Value>> {
    let mut documents = serde_saphyr::from_multiple_with_options::<Located>(text, options())
        .map_err(|error| explain(error, text))?;
    documents.retain(|document| !matches!(document.0.value, Node::Null));
    let after_bangs = offsets_after_bangs(text);
    let into_value = |document: Located| document.into_value(text, &after_bangs);
    documents.into_iter().map(into_value).collect()
}

fn options() -> serde_saphyr::Options {
    let mut options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_MB << 20,
            max_recorded_anchor_bytes: MAX_TEXT_MB << 20,
            enforce_alias_anchor_ratio: false,
        },
        // A zone may be called `no`.
        strict_booleans: true,
        // Unquoted, Aurora's `!east` is a YAML tag, and would vanish.
        reject_unsupported_tags: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    options.alias_limits.max_total_replayed_events = MAX_NODES;
    options
}

/// For each `!` in `text`, the offset of what follows it and any spaces.
fn offsets_after_bangs(text: &str) -> HashSet<usize> {
    let mut offsets = HashSet::default();
    for (bang, _) in text.match_indices('!') {
        let rest = text[bang + 1..].trim_start_matches(' ');
        offsets.insert(text.len() - rest.len());
    }
    offsets
}

fn explain(error: serde_saphyr::Error, text: &str) -> Error {
    let problem = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let mut message = format!("not JSON or YAML that can be read: {problem}");
    if let Some(advice) = advice_for(&problem, text) {
        message.push_str("; ");
        message.push_str(&advice);
    }
    Error::Unreadable(message)
}

/// How to fix `text`, if the parser's `problem` comes from a common mistake.
fn advice_for(problem: &str, text: &str) -> Option<String> {
    if problem.contains("too complex") || problem.contains("recursion limit") {
        return Some(describe_limits());
    }
    if let Some(line) = first_line_number(text, |line| line.contains('\u{a0}')) {
        return Some(format!(
            "line {line} has a no-break space, which should be a plain one"
        ));
    }
    if let Some(line) = first_line_number(text, is_comment_or_fence) {
        return Some(format!(
            "remove line {line}, since neither // comments nor ``` fences are JSON or YAML"
        ));
    }
    if problem.contains("tabs") {
        return Some("indent with spaces".into());
    }

    let has_stray_colon = problem.contains("mapping values are not allowed");
    if has_stray_colon && !text.contains('\n') {
        return Some(format!(
            "if curl sent this, use --data-binary, since -d joins the lines of a file; otherwise {QUOTING_ADVICE}"
        ));
    }
    if has_stray_colon || problem.contains("tag") || problem.contains("unknown value") {
        return Some(QUOTING_ADVICE.into());
    }
    None
}

/// Lines are numbered from 1.
fn first_line_number(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    let index = text.lines().position(is_wanted)?;
    Some(index + 1)
}

fn is_comment_or_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("//") || line.starts_with("```")
}

/// A node, and where it is in the source, so that its spelling can be looked up.
#[derive(Deserialize)]
#[serde(transparent)]
struct Located(Spanned<Node<Located>>);

impl Located {
    fn into_value(self, source: &str, after_bangs: &HashSet<usize>) -> Result<Value> {
        // To YAML, the ! of `zone: ! east` is an empty tag. It would vanish, and reverse the
        // meaning.
        if self
            .start()
            .is_some_and(|start| after_bangs.contains(&start))
        {
            let line = self.0.defined.line();
            return Err(Error::Unreadable(format!(
                "a stray ! at line {line}; {QUOTING_ADVICE}"
            )));
        }

        // YAML also reads a key with nothing after it as null. That is a blank value, which readers
        // refuse.
        let spelling = self.spelling(source);
        let is_spelt_null = matches!(spelling, Some("null" | "Null" | "NULL" | "~"));
        if matches!(self.0.value, Node::Null) && !is_spelt_null {
            return Ok(Value::text(""));
        }
        self.0.value.into_value(
            |parsed| spelling.map_or(parsed, str::to_owned),
            |child| child.into_value(source, after_bangs),
        )
    }

    fn start(&self) -> Option<usize> {
        let offset = self.0.defined.span().byte_offset()?;
        Some(offset as usize)
    }

    fn spelling<'s>(&self, source: &'s str) -> Option<&'s str> {
        let from_start = source.get(self.start()?..)?;
        let length = self.0.defined.span().byte_len()?;
        from_start.get(..length as usize)
    }
}
