//! What pages are made of. `block.html` draws each, and escapes all of its text.

use askama::Template;
use askama::filters::HtmlSafe;

use super::{Page, Question, amounts};
use crate::model::text::printable;

/// So that a page stays light whatever it lists.
pub const MOST_ROWS: usize = 200;
const LONGEST_TEXT: usize = 600;
const NO_ANSWER: &str = "No answer";

#[derive(Template)]
#[template(path = "block.html")]
pub enum Block {
    /// With a title, and an id for links.
    Card {
        id: String,
        title: String,
        badge: Option<Badge>,
        blocks: Vec<Block>,
    },
    Verdict {
        badge: Badge,
        summary: Prose,
        detail: String,
    },
    Paragraph(Prose),
    Notices {
        tone: Tone,
        notices: Vec<Prose>,
    },
    Facts(Vec<(String, Prose)>),
    Table(Table),
    Links(Vec<Link>),
    /// Each colour's class and meaning, and then a tile for each value of an attribute.
    Map {
        legend: Vec<(&'static str, String)>,
        tiles: Vec<Tile>,
        is_dense: bool,
    },
    /// The script puts the address that the browser uses in place of `base_url`.
    Curl {
        start: String,
        base_url: String,
        rest: String,
    },
}

/// How good something is. It is also a class in the style sheet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Fine,
    Unknown,
    Warn,
    Bad,
}

#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = r#"<span class="badge {{ tone.class() }}">{{ text }}</span>"#
)]
pub struct Badge {
    pub tone: Tone,
    pub text: String,
}

/// Text in which backticks mark code, as answers have it.
#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = "{% for part in text.split('`') %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub struct Prose {
    text: String,
}

#[derive(Template)]
#[template(path = "link.html")]
pub struct Link {
    text: String,
    href: String,
    /// With this it is a button, which sends the page's form to `href` and asks this cluster.
    resends_to: Option<String>,
}

pub struct Table {
    pub caption: String,
    pub columns: Vec<String>,
    /// The first cell of each names the row.
    pub rows: Vec<Vec<Cell>>,
    pub rows_left_out: usize,
}

pub enum Cell {
    Text(String),
    Prose(Prose),
    Number(String),
    Link(Link),
    Links(Vec<Link>, usize),
    Badge(Badge),
    /// A bar that is so many percent full, beside its text.
    Meter(u64, String),
    /// A count, shaded by so many percent.
    Heat(u64, String),
    /// A button that releases this hold.
    Release(String),
}

pub struct Tile {
    pub link: Link,
    pub summary: String,
    /// Each colour's class, with so many squares.
    pub squares: Vec<(&'static str, usize)>,
}

impl HtmlSafe for Block {}
impl HtmlSafe for Badge {}
impl HtmlSafe for Prose {}
impl HtmlSafe for Link {}

/// A name cannot reorder its line, or fill its page.
pub fn tidy(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_TEXT);
    let mark = if end < text.len() { "…" } else { "" };
    printable(&text[..end]).into_owned() + mark
}

impl Block {
    pub fn card(id: &str, title: &str, blocks: Vec<Self>) -> Self {
        Self::Card {
            id: id.into(),
            title: tidy(title),
            badge: None,
            blocks,
        }
    }

    pub fn paragraph(text: &str) -> Self {
        Self::Paragraph(Prose::new(text))
    }

    pub fn notices<S: AsRef<str>>(tone: Tone, texts: impl IntoIterator<Item = S>) -> Self {
        let notices = texts
            .into_iter()
            .take(MOST_ROWS)
            .map(|text| Prose::new(text.as_ref()));
        Self::Notices {
            tone,
            notices: notices.collect(),
        }
    }

    /// In the place of an answer.
    pub fn problem(detail: &str) -> Self {
        Self::card(
            "answer",
            NO_ANSWER,
            vec![Self::notices(Tone::Bad, [sentence(detail)])],
        )
    }

    pub fn is_a_problem(&self) -> bool {
        matches!(self, Self::Card { title, .. } if title == NO_ANSWER)
    }

    /// Those with no value are left out.
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Self {
        let known = facts
            .into_iter()
            .filter_map(|(name, value)| Some((tidy(name), Prose::new(&value?))));
        Self::Facts(known.take(MOST_ROWS).collect())
    }

    /// One with no rows is not shown.
    pub fn table(
        caption: &str,
        columns: &[&str],
        rows: impl ExactSizeIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self::table_of(MOST_ROWS, caption, columns, rows)
    }

    pub fn table_of(
        most: usize,
        caption: &str,
        columns: &[&str],
        rows: impl ExactSizeIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self::Table(Table {
            caption: tidy(caption),
            columns: columns.iter().copied().map(tidy).collect(),
            rows_left_out: rows.len().saturating_sub(most),
            rows: rows.take(most).collect(),
        })
    }
}

/// From an error's detail, which starts in lower case and has no full stop.
pub fn sentence(detail: &str) -> String {
    let (first, rest) = detail.split_at(detail.ceil_char_boundary(1));
    let stop = if detail.ends_with(['.', '?']) {
        ""
    } else {
        "."
    };
    format!("{}{rest}{stop}", first.to_uppercase())
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Fine => "fine",
            Self::Unknown => "unknown",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

impl Badge {
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self {
            tone,
            text: text.into(),
        }
    }

    pub fn of_verdict(ok: Option<bool>) -> Self {
        match ok {
            Some(true) => Self::new(Tone::Fine, "yes"),
            Some(false) => Self::new(Tone::Bad, "no"),
            None => Self::new(Tone::Unknown, "can't tell"),
        }
    }
}

impl Prose {
    pub fn new(text: &str) -> Self {
        const LONGEST: usize = 2_000;
        Self {
            text: printable(&text[..text.floor_char_boundary(LONGEST)]).into(),
        }
    }
}

impl Link {
    pub fn new(text: &str, href: String) -> Self {
        Self {
            text: tidy(text),
            href,
            resends_to: None,
        }
    }

    /// For a question whose file cannot be in a link.
    pub fn resending(text: &str, page: Page, question: &Question) -> Self {
        Self {
            resends_to: Some(question.cluster.clone().unwrap_or_default()),
            ..Self::new(text, question.place().url_of(page))
        }
    }

    pub fn to(text: &str, page: Page, question: &Question) -> Self {
        match question.link_to(page) {
            Some(url) => Self::new(text, url),
            None => Self::resending(text, page, question),
        }
    }
}

impl Table {
    fn is_numeric(&self, column: usize) -> bool {
        let mut cells = self.rows.iter().filter_map(|row| row.get(column));
        cells.any(|cell| matches!(cell, Cell::Number(_) | Cell::Heat(..)))
    }
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self::Text(tidy(text))
    }

    pub fn prose(text: &str) -> Self {
        Self::Prose(Prose::new(text))
    }

    pub fn count(number: impl TryInto<u64>) -> Self {
        Self::Number(amounts::count(number.try_into().unwrap_or(u64::MAX)))
    }

    pub fn meter(part: u64, whole: u64, text: String) -> Self {
        let percent = part.saturating_mul(100).checked_div(whole).unwrap_or(0);
        Self::Meter(percent.min(100), text)
    }
}
