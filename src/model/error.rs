//! Why a question gets no answer.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question makes no sense on this cluster.
    #[error("{0}")]
    Invalid(String),
    #[error("the question ran out of time")]
    OutOfTime,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn invalid(field: &str, problem: impl Display) -> Self {
        Self::Invalid(format!("`{field}`: {problem}"))
    }
}

/// Says whether the time for a question is up. It is asked often, so that the work really stops.
#[derive(Clone, Copy)]
pub struct Deadline<'a>(pub &'a dyn Fn() -> bool);

impl Deadline<'_> {
    pub const NONE: Deadline<'static> = Deadline(&|| false);

    pub fn has_passed(self) -> bool {
        self.0()
    }

    pub fn check(self) -> Result<()> {
        if self.has_passed() {
            Err(Error::OutOfTime)
        } else {
            Ok(())
        }
    }
}
