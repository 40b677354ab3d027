//! The keys of a job file that no reader asked for.

use super::{DEDICATED, Job};
use crate::document::{Field, Fields, Result, same_key};
use crate::warning::Warning;

const MOST_UNKNOWN_KEYS: usize = 50;

/// Refuses a key that looks like a slip, since ignoring it could be a false yes, and warns of the others.
pub(super) fn check(fields: Fields<'_>, job: &mut Job) -> Result<()> {
    for (number, (key, field)) in fields.unknown().enumerate() {
        if number == MOST_UNKNOWN_KEYS {
            return Err(fields.invalid(format!("more than {MOST_UNKNOWN_KEYS} unknown keys; is this the right file?")));
        }
        if let Some(meant) = fields.meant_by(key) {
            return Err(field.invalid(format!("unknown key; did you mean `{meant}`?")));
        }
        if key.starts_with(|first: char| first.is_ascii_digit()) && field.is_empty() {
            return Err(field.invalid("this looks like the end of a number with a comma in it; leave the comma out"));
        }
        if same_key(key, DEDICATED) || is_like_a_limit(&field) {
            return Err(field.invalid("this looks like a constraint; indent it under `constraints`"));
        }
        let message = format!("`{}` is not a known key, and was ignored.", field.path());
        job.warnings.push(Warning::new("unknown_key", message));
    }
    Ok(())
}

fn is_like_a_limit(field: &Field<'_>) -> bool {
    field.has("limit") || field.text().is_ok_and(|text| text.starts_with("limit:"))
}
