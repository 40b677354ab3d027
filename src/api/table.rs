//! Plain text for a terminal.

use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

/// Columns of text under a header, without borders.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const GAP: usize = 2;
    // A table can have a row for each host, so its cells wait in one string. No printable cell has
    // a tab or a newline.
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

    let line_width: usize = widths.iter().map(|width| width + GAP).sum();
    let mut table = String::with_capacity(line_width * cells.lines().count());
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

/// For the end of a text: a blank line and then one line for each warning, or nothing.
pub fn warning_lines<'a>(messages: impl IntoIterator<Item = &'a String>) -> String {
    let line = |message: &String| format!("warning: {}\n", printable(message));
    let lines: String = messages.into_iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_in_a_cell_are_shown_rather_than_obeyed() {
        assert_eq!(
            table(&["name"], [vec!["a\x1b[2J\nb".into()]]),
            "name\na\\u{1b}[2J\\nb\n"
        );
    }
}
