//! Walks a JSON list through a window of text, so that items can borrow from it while the rest is
//! still to come.

use std::io::Read;

use serde::Deserialize;

use super::{Body, Fault, refuse_html};

/// Small enough to stay in the processor's cache. It grows if one item is larger.
const WINDOW: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expecting {
    List,
    FirstItem,
    Item,
    Comma,
    Nothing,
}

/// The value at the start of `text`, and its length.
pub fn first<'a, T: Deserialize<'a>>(text: &'a str) -> Result<(T, usize), Fault> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    match values.next() {
        // A number that reaches the edge may go on beyond it.
        Some(Ok(value)) if values.byte_offset() < text.len() => Ok((value, values.byte_offset())),
        Some(Err(error)) if !may_need_more_text(&error, text) => {
            Err(Fault::Shape("an item is not JSON".into()))
        }
        _ => Err(Fault::Truncated),
    }
}

/// A token that the window cuts in two can be a syntax error at the very end, rather than an early
/// end.
fn may_need_more_text(error: &serde_json::Error, text: &str) -> bool {
    if error.is_data() {
        return false;
    }
    error.is_eof() || is_at_end(error, text)
}

fn is_at_end(error: &serde_json::Error, text: &str) -> bool {
    let is_on_last_line = error.line() > text.matches('\n').count();
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    is_on_last_line && error.column() >= last_line.len()
}

/// `read_item` gets text that starts with an item, and returns the item's length. If it returns
/// [`Fault::Truncated`], it is called again with more.
pub fn for_each(
    body: Body<'_>,
    mut read_item: impl FnMut(&str) -> Result<usize, Fault>,
) -> Result<(), Fault> {
    let mut window = Vec::with_capacity(WINDOW);
    let mut expecting = Expecting::List;
    while refill(&mut window, body)? > 0 {
        let text = whole_characters(&window)?;
        let consumed = consume(text, &mut expecting, &mut read_item)?;
        window.drain(..consumed);
    }
    match expecting {
        Expecting::Nothing => Ok(()),
        _ => Err(Fault::Truncated),
    }
}

/// Fills the window to its usual size, or doubles what it holds if that is more. Returns how many
/// bytes came.
fn refill(window: &mut Vec<u8>, body: Body<'_>) -> Result<usize, Fault> {
    let wanted = WINDOW.max(2 * window.len()) - window.len();
    Ok(body.take(wanted as u64).read_to_end(window)?)
}

/// The window can end inside a character, which is then left for the next time.
fn whole_characters(window: &[u8]) -> Result<&str, Fault> {
    let text = match str::from_utf8(window) {
        Err(error) if error.error_len().is_none() => str::from_utf8(&window[..error.valid_up_to()]),
        text => text,
    };
    text.map_err(|_| Fault::Shape("it is not UTF-8".into()))
}

/// Reads punctuation and items, up to the first item that is cut off. Returns how many bytes that
/// took.
fn consume(
    text: &str,
    expecting: &mut Expecting,
    read_item: &mut impl FnMut(&str) -> Result<usize, Fault>,
) -> Result<usize, Fault> {
    let mut rest = text.trim_ascii_start();
    while let Some(&byte) = rest.as_bytes().first() {
        let (next, length) = match (*expecting, byte) {
            (Expecting::List, b'[') => (Expecting::FirstItem, 1),
            (Expecting::List, _) => return Err(not_a_list(rest)),
            (Expecting::FirstItem | Expecting::Comma, b']') => (Expecting::Nothing, 1),
            (Expecting::Comma, b',') => (Expecting::Item, 1),
            (Expecting::FirstItem | Expecting::Item, _) => match read_item(rest) {
                Ok(length) => (Expecting::Comma, length),
                Err(Fault::Truncated) => break,
                Err(fault) => return Err(fault),
            },
            (Expecting::Comma | Expecting::Nothing, _) => {
                return Err(Fault::Shape("it is not one JSON list".into()));
            }
        };
        *expecting = next;
        rest = rest[length..].trim_ascii_start();
    }
    Ok(text.len() - rest.len())
}

fn not_a_list(text: &str) -> Fault {
    match refuse_html(text.as_bytes()) {
        Err(fault) => fault,
        Ok(()) if text.starts_with("null") => Fault::Shape("it is null".into()),
        Ok(()) => Fault::Shape("it is not a list".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn walk(body: &str) -> Result<Vec<Value>, Fault> {
        let mut items = Vec::new();
        for_each(&mut body.as_bytes(), |text| {
            let (item, length) = first(text)?;
            items.push(item);
            Ok(length)
        })?;
        Ok(items)
    }

    #[test]
    fn items_are_the_same_wherever_the_window_ends() {
        let list = json!([{"é": [1.5e-7, -2, "a\u{1}\"", null]}, 12345, true, "€", []]);
        for text in [list.to_string(), format!("{list:#}")] {
            for cut in 0..=text.len() {
                let padding = " ".repeat(WINDOW - cut);
                let items = walk(&format!("{padding}{text}\n")).unwrap();
                assert_eq!(json!(items), list, "cut at {cut}");
            }
        }
        let large = json!(["x".repeat(5 * WINDOW), 1]);
        assert_eq!(json!(walk(&large.to_string()).unwrap()), large);
    }

    #[test]
    fn only_one_whole_list_is_accepted() {
        assert!(walk(" [ ] ").unwrap().is_empty());
        for body in [
            "", "[", "[1", "[1,", "[1,]", "[,1]", "[1 2]", "[1]]", "[1][2]", "[{]", "{}", "null",
        ] {
            assert!(walk(body).is_err(), "{body}");
        }
    }
}
