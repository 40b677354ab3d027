//! `/agents`: an HTML table.
//!
//! Aurora fills in its template without escaping, so the cells are cut out as text. An HTML parser
//! would misread a value with `&` or `<` in it, and hold a tree several times the size of the page.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::{BufRead, BufReader};

use itertools::Itertools;

use super::{Body, Fault, SLICE};
use crate::aurora::snapshot::{KnownHosts, Mode};

pub fn read(body: Body<'_>, mut known_hosts: KnownHosts) -> Result<KnownHosts, Fault> {
    let not_the_table = || Fault::Shape("it is not the table of agents".into());
    let mut body = BufReader::with_capacity(SLICE, body);
    let mut piece = Vec::new();
    let mut in_table = false;
    loop {
        read_to_next_row(&mut body, &mut piece)?;
        let text = String::from_utf8_lossy(&piece);
        if in_table {
            let (row, _) = text.rsplit_once("</tr>").ok_or(Fault::Truncated)?;
            push_row(&mut known_hosts, row).ok_or_else(not_the_table)?;
        }
        in_table |= text.contains("<tbody>") && text.contains("Maintenance mode");
        if text.ends_with("<tr>") {
            continue;
        }

        // That was the end of the page.
        if !in_table {
            return Err(not_the_table());
        }
        if !text.contains("</tbody>") {
            return Err(Fault::Truncated);
        }
        return Ok(known_hosts);
    }
}

/// Replaces `piece` with the text up to and including the next `<tr>`, or else to the end of the
/// page.
fn read_to_next_row(body: &mut impl BufRead, piece: &mut Vec<u8>) -> Result<(), Fault> {
    piece.clear();
    while !piece.ends_with(b"<tr>") {
        if body.read_until(b'>', piece)? == 0 {
            break;
        }
    }
    Ok(())
}

/// `None` if the row has fewer than four cells.
fn push_row(known_hosts: &mut KnownHosts, row: &str) -> Option<()> {
    let cells = row
        .splitn(5, "<td>")
        .skip(1)
        .map(|cell| cell.trim().trim_end_matches("</td>"));
    let (link, id, mode, attributes) = cells.collect_tuple()?;
    let hostname = match link.split_once("\">") {
        Some((_, text)) => text.trim_end_matches("</a>"),
        None => link,
    };
    known_hosts.push(
        id,
        hostname,
        mode == "DRAINING",
        split_attributes(attributes),
    );
    Some(())
}

/// The names and values in a cell such as `host=[a1], rack=[r2]`.
fn split_attributes(cell: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = cell.strip_suffix(']').unwrap_or_default();
    pairs.split("], ").filter_map(|pair| pair.split_once("=["))
}

pub struct Writer(String);

impl Writer {
    pub fn new() -> Self {
        let head = "<thead><th>Host<th>Agent ID<th>Maintenance mode<th>Attributes</thead>";
        Self(format!(
            "<html>\n<body>\n<h2>Agent Hosts</h2>\n<table>\n{head}\n<tbody>\n"
        ))
    }

    pub fn push<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        mode: Option<Mode>,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in attributes {
            by_name.entry(name).or_default().push(value);
        }
        let attributes = by_name
            .iter()
            .map(|(name, values)| format!("{name}=[{}]", values.join(",")))
            .join(", ");
        let mode = mode.map_or("none", Mode::name).to_uppercase();
        let link = format!("<a href=\"http://{hostname}:1338\">{hostname}</a>");
        let _ = writeln!(
            self.0,
            "<tr>\n  <td>{link}\n  <td>{id}\n  <td>{mode}\n  <td>{attributes}\n</tr>"
        );
    }

    pub fn finish(self) -> String {
        self.0 + "</tbody>\n</table>\n</body>\n</html>\n"
    }
}
