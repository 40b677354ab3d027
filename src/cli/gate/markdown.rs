//! A comment for a pull request, in which whatever a job file says stays text.

use itertools::Itertools;

use crate::model::text::printable;

/// GitHub finds mentions and references in the rendered text, so no escape stops them, but this
/// does.
const ZERO_WIDTH_SPACE: &str = "&#8203;";

pub fn page(headline: &str, header: &[&str], rows: &[Vec<String>], notes: &[String]) -> String {
    let mut page = format!("### {}\n\n", escape(headline));
    page += &format!(
        "| {} |\n|{}\n",
        header.join(" | "),
        "---|".repeat(header.len())
    );
    for row in rows {
        page += &format!("| {} |\n", row.iter().map(|cell| escape(cell)).join(" | "));
    }
    if !notes.is_empty() {
        page.push('\n');
    }
    for note in notes {
        page += &format!("- {}\n", escape(note));
    }
    page
}

fn escape(text: &str) -> String {
    let letters = printable(text).chars().collect_vec();
    let mut escaped = String::new();
    for (position, &letter) in letters.iter().enumerate() {
        let before = &letters[..position];
        let next = letters.get(position + 1).copied().unwrap_or(' ');
        let is_within_a_word =
            before.last().is_some_and(|last| last.is_alphanumeric()) && next.is_alphanumeric();
        // At the start of a list's item, `-`, `+`, `1.` and `1)` would begin another list.
        let opens_a_list = "-+.)".contains(letter) && before.iter().all(char::is_ascii_digit);
        let opens_a_link =
            (letter == ':' && next != ' ') || (letter == '.' && before.ends_with(&['w'; 3]));
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '@' => escaped.extend(["@", ZERO_WIDTH_SPACE]),
            '#' => escaped.extend([r"\#", ZERO_WIDTH_SPACE]),
            '_' if is_within_a_word => escaped.push(letter),
            ':' if is_within_a_word && next.is_ascii_digit() => escaped.push(letter),
            _ if r"\`*_[]|~!$".contains(letter) || opens_a_list || opens_a_link => {
                escaped.extend(['\\', letter])
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_a_plain_name_stays_readable() {
        for (text, expected) in [
            (
                "jobs/too_big-2.yaml at 12:30",
                "jobs/too_big-2.yaml at 12:30",
            ),
            ("a|b\n# c", r"a\|b\\n\#&#8203; c"),
            (
                "![x](http://e.test) www.e.test",
                r"\!\[x\](http\://e.test) www\.e.test",
            ),
            (
                "<b>_@all_</b> &lt;",
                r"&lt;b&gt;\_@&#8203;all\_&lt;/b&gt; &amp;lt;",
            ),
            ("1. `x`", r"1\. \`x\`"),
        ] {
            assert_eq!(escape(text), expected);
        }
    }
}
