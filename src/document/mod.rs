//! Files that people write: JSON or YAML, read strictly enough that nothing is lost in silence.

mod extent;
mod fields;
mod hosts;
mod keys;
mod tree;
mod units;

pub use fields::{Field, Fields};
pub use hosts::{read_pool, read_pools, read_selector};
pub use keys::{same_key, words_of};
pub use tree::{Value, parse};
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
        Self::Invalid(if field.is_empty() {
            problem.to_string()
        } else {
            format!("`{field}`: {problem}")
        })
    }
}

pub type Result<T> = std::result::Result<T, Error>;
