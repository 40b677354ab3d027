//! The curl command that asks the API what a page has asked.

use serde::Serialize;

use super::Visit;
use super::blocks::Block;

/// A longer file would double the weight of its page.
const LONGEST_FILE_SHOWN: usize = 8_000;

pub struct Curl<'a> {
    visit: &'a Visit<'a>,
    route: &'static str,
    query: Vec<String>,
}

impl<'a> Curl<'a> {
    pub fn new(visit: &'a Visit<'a>, route: &'static str) -> Self {
        let curl = Self {
            visit,
            route,
            query: Vec::new(),
        };
        curl.with(visit.question.bare())
    }

    /// Adds the parameters that are not at their defaults.
    pub fn with(mut self, params: impl Serialize) -> Self {
        let values = serde_json::to_value(&params).unwrap_or_default();
        let encoded = serde_html_form::to_string(params).unwrap_or_default();
        let is_default = |pair: &str| {
            let name = pair.split('=').next().unwrap_or_default();
            pair.is_empty() || (values[name] == false && name != "claims")
        };
        self.query.extend(
            encoded
                .split('&')
                .filter(|pair| !is_default(pair))
                .map(str::to_owned),
        );
        self
    }

    /// With a `file`, it is a POST.
    pub fn block(self, file: Option<&str>) -> Block {
        let mut start = "curl ".to_owned();
        if self.visit.needs_token {
            start += "-H \"Authorization: Bearer $HEADROOM_TOKEN\" ";
        }
        let separator = if self.query.is_empty() { "" } else { "?" };
        let mut rest = format!("/v1/{}{separator}{}'", self.route, self.query.join("&"));
        match file {
            Some(file) if file.len() > LONGEST_FILE_SHOWN => rest += " --data-binary @FILE",
            // Unlike --data-binary, this reads no file for a text that starts with @.
            Some(file) => {
                rest += &format!(" \\\n  --data-raw '{}'", within_quotes(file.trim_end()))
            }
            None => {}
        }
        Block::Curl {
            start: start + "'",
            base_url: within_quotes(&self.visit.base_url),
            rest,
        }
    }
}

/// For a shell's single quotes, in which nothing else is special.
fn within_quotes(text: &str) -> String {
    text.replace('\'', r"'\''")
}
