//! The console: plain pages that are rendered here, and make no outside request.
//!
//! A page is a list of [blocks](blocks). Every page is at the top level and every link is relative,
//! so that the console works behind any path prefix.

mod amounts;
mod blocks;
mod curl;
mod health;
mod layout;
mod pages;
mod question;

pub use layout::problem_page;
pub use question::{Page, Question};

use crate::model::Deadline;
use crate::service::Service;

/// The pages' `Content-Security-Policy`.
pub const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; \
    img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// It keeps what a page says about its data true. Nothing else needs it.
pub const SCRIPT: &str = include_str!("console.js");

/// One request for a page.
pub struct Visit<'a> {
    pub service: &'a Service,
    pub page: Page,
    pub question: Question,
    /// Where the visitor reaches the service, for the curl commands.
    pub base_url: String,
    pub needs_token: bool,
    pub was_reload_refused: bool,
    /// What went wrong with what the visitor has just tried.
    pub complaint: Option<String>,
    pub deadline: Deadline<'a>,
}

pub struct Html {
    pub text: String,
    /// False if it says that there is no such cluster or host.
    pub is_found: bool,
}

impl Visit<'_> {
    pub fn render(&self) -> askama::Result<Html> {
        let (blocks, is_found) = match pages::blocks_of(self) {
            Ok(blocks) => (blocks, true),
            Err(error) => {
                let is_found = !matches!(error, crate::service::Error::NotFound(_));
                (vec![blocks::Block::problem(&error.to_string())], is_found)
            }
        };
        let text = layout::render(self, blocks)?;
        Ok(Html { text, is_found })
    }
}
