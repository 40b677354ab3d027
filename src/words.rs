//! Small helpers for text that people read.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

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
    let slips = if word.len() <= 5 { 1 } else { 2 };
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= slips)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= slips)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// "; did you mean `rack`?", if `word` is a near miss of a candidate.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    near_miss(word, candidates).map(|meant| format!("; did you mean `{meant}`?"))
}

/// Escapes control characters, so that a name cannot drive the terminal that shows it, or reorder the line.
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

/// Columns of text under a header, without borders.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const GAP: usize = 2;
    // A table can have a row for each host, so its cells wait in one string. No printable cell has a tab or a newline.
    let mut cells = String::new();
    let mut widths = vec![0; header.len()];
    let header = header.iter().map(|&title| title.to_owned()).collect();
    for row in std::iter::once(header).chain(rows) {
        for (cell, width) in row.iter().zip(&mut widths) {
            let cell = printable(cell);
            *width = cell.width().max(*width);
            cells.extend([&cell, "\t"]);
        }
        cells.push('\n');
    }

    let mut table = String::new();
    for row in cells.lines() {
        let mut line = String::new();
        for (cell, width) in row.split('\t').zip(&widths) {
            line.push_str(cell);
            line.extend(std::iter::repeat_n(' ', width + GAP - cell.width()));
        }
        table.extend([line.trim_end(), "\n"]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_is_a_slip_or_two_away() {
        assert_eq!(near_miss("Zone", ["host", "zone"]), Some("zone"));
        assert_eq!(near_miss("rakc", ["host", "rack"]), Some("rack"));
        assert_eq!(near_miss("team", ["ram", "tier"]), None);
    }

    #[test]
    fn control_characters_are_shown_rather_than_obeyed() {
        assert_eq!(
            table(&["name"], [vec!["a\x1b[2J\nb".into()]]),
            "name\na\\u{1b}[2J\\nb\n"
        );
        assert_eq!(printable("é\u{202e}a\u{2028}"), "é\\u{202e}a\\u{2028}");
    }
}
