//! Remarks that accompany an answer.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::words::printable;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    /// A stable name for programs to match on.
    pub code: String,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    /// For the end of a text: a blank line and then one line for each, or nothing.
    pub fn lines(warnings: &[Self]) -> String {
        let lines: String =
            warnings.iter().map(|warning| format!("warning: {}\n", printable(&warning.message))).collect();
        if lines.is_empty() { lines } else { format!("\n{lines}") }
    }
}
