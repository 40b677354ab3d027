//! `/agents`: an HTML table.
//!
//! Aurora fills in its template without escaping, so the cells are cut out as text. An HTML parser would misread a
//! value with `&` or `<` in it, and hold a tree several times the size of the page.

use std::collections::BTreeMap;
use std::fmt::Write;

use itertools::Itertools;

use super::{Body, Fault, whole};
use crate::cluster::{Mode, Roster};

pub fn read(body: Body<'_>) -> Result<Roster, Fault> {
    let bytes = whole(body)?;
    let page = String::from_utf8_lossy(&bytes);
    let not_the_table = || Fault::Shape("it is not the table of agents".into());
    let (_, rows) =
        page.split_once("<tbody>").filter(|(head, _)| head.contains("Maintenance mode")).ok_or_else(not_the_table)?;
    let (rows, _) = rows.rsplit_once("</tbody>").ok_or(Fault::Truncated)?;

    let mut roster = Roster::default();
    for row in rows.split("<tr>").skip(1) {
        let cells = row.trim_end().trim_end_matches("</tr>").splitn(5, "<td>").skip(1);
        let cells = cells.map(|cell| cell.trim().trim_end_matches("</td>"));
        let (link, id, mode, attributes) = cells.collect_tuple().ok_or_else(not_the_table)?;
        let hostname = link.split_once("\">").map_or(link, |(_, text)| text.trim_end_matches("</a>"));
        let attributes =
            attributes.strip_suffix(']').unwrap_or_default().split("], ").filter_map(|pair| pair.split_once("=["));
        roster.push(id, hostname, mode == "DRAINING", attributes);
    }
    Ok(roster)
}

pub struct Writer(String);

impl Writer {
    pub fn new() -> Self {
        let head = "<thead><th>Host<th>Agent ID<th>Maintenance mode<th>Attributes</thead>";
        Self(format!("<html>\n<body>\n<h2>Agent Hosts</h2>\n<table>\n{head}\n<tbody>\n"))
    }

    pub fn push<'a>(
        &mut self,
        id: &str,
        hostname: &str,
        mode: Option<Mode>,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        attributes.for_each(|(name, value)| by_name.entry(name).or_default().push(value));
        let attributes = by_name.iter().map(|(name, values)| format!("{name}=[{}]", values.join(","))).join(", ");
        let mode = mode.map_or("none", Mode::name).to_uppercase();
        let link = format!("<a href=\"http://{hostname}:1338\">{hostname}</a>");
        let _ = writeln!(self.0, "<tr>\n  <td>{link}\n  <td>{id}\n  <td>{mode}\n  <td>{attributes}\n</tr>");
    }

    pub fn finish(self) -> String {
        self.0 + "</tbody>\n</table>\n</body>\n</html>\n"
    }
}
