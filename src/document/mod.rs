//! Files that people write: JSON or YAML, read strictly so that no mistake goes unreported.

mod extent;
mod field;
mod fields;
mod hosts;
mod keys;
mod parse;
mod tree;
mod units;
mod yaml;

pub use field::Field;
pub use fields::Fields;
pub use hosts::{read_host_type, read_pools, read_selector, write_pool};
pub use keys::{same_key, words_of};
pub use parse::{only, parse, parse_all};
pub use tree::Value;
pub use units::Unit;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The bytes are not a JSON or YAML document.
    #[error("{0}")]
    Unreadable(String),
    /// The document is well formed but says something impossible.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn invalid(field: &str, problem: impl std::fmt::Display) -> Self {
        if field.is_empty() {
            return Self::Invalid(problem.to_string());
        }
        Self::Invalid(format!("`{field}`: {problem}"))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
