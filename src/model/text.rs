//! Small helpers for text that people read.

use std::borrow::Cow;

/// "1 host", "2 hosts".
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{count} {}",
        if count == 1 {
            noun.into()
        } else {
            plural(noun)
        }
    )
}

/// "hosts", "switches".
pub fn plural(noun: &str) -> String {
    format!(
        "{noun}{}",
        if ["s", "x", "ch", "sh"].iter().any(|end| noun.ends_with(end)) {
            "es"
        } else {
            "s"
        }
    )
}

/// The candidate that `word` is most likely a misspelling of.
pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 64;
    if word.len() > LONGEST {
        return None;
    }
    let word = word.to_lowercase();
    let most_edits = if word.len() <= 5 { 1 } else { 2 };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= most_edits)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= most_edits)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// "; did you mean `rack`?", if `word` is a near miss of a candidate, or is one without its prefix,
/// as `zone` is of `topology.kubernetes.io/zone`.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let candidates: Vec<_> = candidates.into_iter().collect();
    let ends_with_it = |whole: &&str| whole.rsplit_once('/').is_some_and(|(_, last)| last == word);
    let meant = candidates
        .iter()
        .copied()
        .find(ends_with_it)
        .or_else(|| near_miss(word, candidates))?;
    Some(format!("; did you mean `{meant}`?"))
}

/// Escapes control characters, so that a name cannot drive the terminal that shows it, or reorder
/// the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_layout = |c: char| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_obeyed = |c: char| c.is_control() || is_layout(c);
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let escape = |c: char| {
        if is_obeyed(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_an_edit_or_two_away() {
        assert_eq!(near_miss("Zone", ["host", "zone"]), Some("zone"));
        assert_eq!(near_miss("rakc", ["host", "rack"]), Some("rack"));
        assert_eq!(near_miss("team", ["ram", "tier"]), None);
    }

    #[test]
    fn control_characters_are_shown_rather_than_obeyed() {
        assert_eq!(printable("é\u{202e}a\u{2028}"), "é\\u{202e}a\\u{2028}");
    }
}
