//! Walks a JSON list through a window of text, so that items can borrow from it while the rest is still to come.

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
    let last_line = || text.rsplit('\n').next().unwrap_or_default();
    let is_at_edge = |error: &serde_json::Error| {
        error.line() > text.matches('\n').count() && error.column() >= last_line().len()
    };
    match values.next() {
        // A number that reaches the edge may go on beyond it.
        Some(Ok(value)) if values.byte_offset() < text.len() => Ok((value, values.byte_offset())),
        Some(Err(error)) if error.is_data() || !(error.is_eof() || is_at_edge(&error)) => {
            Err(Fault::Shape("an item is not JSON".into()))
        }
        _ => Err(Fault::Truncated),
    }
}

/// `read_item` gets text that starts with an item, and returns the item's length. If it returns
/// [`Fault::Truncated`], it is called again with more.
pub fn for_each(
    body: Body<'_>,
    mut read_item: impl FnMut(&str) -> Result<usize, Fault>,
) -> Result<(), Fault> {
    let (mut window, mut expecting) = (Vec::with_capacity(WINDOW), Expecting::List);
    loop {
        let wanted = WINDOW.max(2 * window.len()) - window.len();
        if body.take(wanted as u64).read_to_end(&mut window)? == 0 {
            return if expecting == Expecting::Nothing {
                Ok(())
            } else {
                Err(Fault::Truncated)
            };
        }
        // The window can end inside a character.
        let text = str::from_utf8(&window).or_else(|error| match error.error_len() {
            None => str::from_utf8(&window[..error.valid_up_to()]),
            Some(_) => Err(error),
        });
        let text = text.map_err(|_| Fault::Shape("it is not UTF-8".into()))?;

        let mut rest = text.trim_ascii_start();
        while let Some(&next) = rest.as_bytes().first() {
            let length;
            (expecting, length) = match (expecting, next) {
                (Expecting::List, b'[') => (Expecting::FirstItem, 1),
                (Expecting::List, _) => {
                    refuse_html(rest.as_bytes())?;
                    return Err(Fault::Shape(
                        if rest.starts_with("null") {
                            "it is null"
                        } else {
                            "it is not a list"
                        }
                        .into(),
                    ));
                }
                (Expecting::FirstItem | Expecting::Comma, b']') => (Expecting::Nothing, 1),
                (Expecting::Comma, b',') => (Expecting::Item, 1),
                (Expecting::FirstItem | Expecting::Item, _) => match read_item(rest) {
                    Err(Fault::Truncated) => break,
                    length => (Expecting::Comma, length?),
                },
                (Expecting::Comma | Expecting::Nothing, _) => {
                    return Err(Fault::Shape("it is not one JSON list".into()));
                }
            };
            rest = rest[length..].trim_ascii_start();
        }
        window.drain(..text.len() - rest.len());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn walk(body: &str) -> Result<Vec<Value>, Fault> {
        let mut items = Vec::new();
        for_each(&mut body.as_bytes(), |text| {
            first(text).map(|(item, length)| (items.push(item), length).1)
        })?;
        Ok(items)
    }

    #[test]
    fn items_are_the_same_wherever_the_window_ends() {
        let list = json!([{"é": [1.5e-7, -2, "a\u{1}\"", null]}, 12345, true, "€", []]);
        for text in [list.to_string(), format!("{list:#}")] {
            for cut in 0..=text.len() {
                assert_eq!(
                    json!(walk(&format!("{}{text}\n", " ".repeat(WINDOW - cut))).unwrap()),
                    list,
                    "cut at {cut}"
                );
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
