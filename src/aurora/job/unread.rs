//! The keys of a job file that no reader asked for.
//!
//! People keep keys of their own in these files, so an unknown key is only a warning. But one that
//! was meant to be ours is refused, since a job without it is smaller or freer than its author
//! thinks, and could get a false yes.

use super::draft::Draft;
use super::{DEDICATED, misplaced};
use crate::document::{Field, Fields, Result, same_key, words_of};
use crate::model::Code;

const MOST_UNKNOWN_KEYS: usize = 50;
/// Attributes that nearly every cluster has.
const USUAL_ATTRIBUTES: [&str; 3] = ["host", "rack", "zone"];

/// Accounts for what is left of a map. Call it once all that the map says has been read.
pub(super) fn finish<'a>(fields: Fields<'a>, draft: &mut Draft<'a>) -> Result<()> {
    for (number, (key, field)) in fields.unknown().enumerate() {
        if number == MOST_UNKNOWN_KEYS {
            return Err(fields.invalid(format!(
                "more than {MOST_UNKNOWN_KEYS} unknown keys; is this the right file?"
            )));
        }
        if let Some(problem) = mistake_in(key, &field, &fields, draft) {
            return Err(field.invalid(problem));
        }
        let message = format!("`{}` is not a known key, and was ignored.", field.path());
        draft.warn(Code::UnknownKey, message);
        draft.unread.push((key, field));
    }
    draft.unread.extend(fields.ignored());
    draft.blanks.extend(fields.blank());
    Ok(())
}

/// What went wrong, if this unknown key was meant to be one of ours.
fn mistake_in(
    key: &str,
    field: &Field<'_>,
    fields: &Fields<'_>,
    draft: &Draft<'_>,
) -> Option<String> {
    if let Some(known) = known_word_in_odd_key(key, fields) {
        return Some(format!(
            "this is read as one key, so `{known}` would be lost; {}",
            advice_on_odd_key(key)
        ));
    }
    if let Some(meant) = fields.meant_by(key) {
        return Some(format!("unknown key; did you mean `{meant}`?"));
    }
    if key.starts_with(|first: char| first.is_ascii_digit()) && field.is_empty() {
        return Some(
            "this looks like the end of a number with a comma in it; leave the comma out".into(),
        );
    }
    if is_like_a_constraint(key, field, fields) {
        return Some("this looks like a constraint; indent it under `constraints`".into());
    }
    if same_key(key, "together") {
        return Some("`together` is a key of a plan, not of a job; unindent it".into());
    }
    if same_key(key, "add") && field.number().is_ok() {
        return Some(
            "`add` is a parameter of `fit`, not a key of a job; give its size as `instances`"
                .into(),
        );
    }
    if misplaced::belongs_elsewhere(key, field, draft) {
        return Some(
            "this key does not belong at this level, or in this form of file, and would be ignored"
                .into(),
        );
    }
    None
}

/// YAML takes nearly anything for a key: `ram:4096`, `“instances”`, or a `//` comment and the key
/// that follows it.
fn known_word_in_odd_key(key: &str, fields: &Fields<'_>) -> Option<String> {
    const MOST_WORDS: usize = 100;
    let is_plain = key
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
    // `"// cpu": 2` and `"#cpu": 2` are how people comment a line out in JSON.
    let is_commented_out =
        key.starts_with(['/', '#']) && !key.contains('"') && words_of(key).len() == 1;
    if is_plain || is_commented_out {
        return None;
    }
    let pieces = key
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|piece| !piece.is_empty());
    for piece in pieces.rev().take(MOST_WORDS) {
        if let Some(known) = fields.meant_by(piece)
            && same_key(piece, known)
        {
            return Some(known.to_owned());
        }
    }
    None
}

fn advice_on_odd_key(key: &str) -> &'static str {
    if key.contains("//") || key.contains("/*") {
        "JSON has no comments, so remove it"
    } else if key.contains(['“', '”', '‘', '’', '„', '«', '»']) {
        "use plain quotes, not curly ones"
    } else if !key.is_ascii() {
        "it has a character that is not ASCII, and may not show; type it again"
    } else {
        "write `key: value`, with a space after the colon"
    }
}

fn is_like_a_constraint(key: &str, field: &Field<'_>, fields: &Fields<'_>) -> bool {
    let text = field.text().unwrap_or_default();
    let has_a_constraints_value =
        field.has("limit") || text.starts_with("limit:") || text.starts_with('!');
    same_key(key, DEDICATED) || has_a_constraints_value || has_lost_its_indent(key, field, fields)
}

/// Whether a key beside `constraints` was probably meant to be under it.
fn has_lost_its_indent(key: &str, field: &Field<'_>, fields: &Fields<'_>) -> bool {
    let Some(constraints) = fields.written("constraints") else {
        return false;
    };
    let is_left_blank = constraints.is_blank() && !field.is_map();
    is_left_blank || USUAL_ATTRIBUTES.iter().any(|name| same_key(key, name))
}
