//! What reading the scheduler can meet, in plain words.
//!
//! No message quotes a reply: it could hold executor data, or a proxy's echo of our credentials.

use std::error::Error;
use std::io;

use reqwest::StatusCode;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot connect ({0})")]
    Unreachable(String),
    #[error("timed out before the reply was complete")]
    TimedOut,
    #[error("the reply was cut short or corrupt")]
    Truncated,
    #[error("no scheduler is the leader (HTTP 503)")]
    NoLeader,
    #[error("the scheduler refused our credentials, or wants some (HTTP {0})")]
    Unauthorized(u16),
    #[error(
        "it wants credentials, which go only to configured schedulers; add it to `schedulers` (HTTP {0})"
    )]
    NotTrusted(u16),
    #[error("answered HTTP {0}")]
    Status(StatusCode),
    #[error("redirects in a loop")]
    RedirectLoop,
    #[error("redirects to something other than a scheduler, such as a login page")]
    StrayRedirect,
    #[error("the reply is larger than the limit of {0} MB that `max_response_size` sets")]
    TooLarge(u64),
    #[error("answered with an HTML page where JSON was expected; is a proxy in the way?")]
    Html,
    #[error("the reply does not have Aurora's shape: {0}")]
    Shape(String),
    #[error("the offers are in the format of Aurora 0.15 or older; 0.16 or later is needed")]
    TooOld,
    #[error("{0}")]
    Other(String),
}

impl Fault {
    /// Whether this is how a proxy answers for a path that it does not let through.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Unauthorized(_) | Self::NotTrusted(_) | Self::StrayRedirect | Self::Html => true,
            Self::Status(status) => matches!(status.as_u16(), 404 | 405 | 410 | 501),
            _ => false,
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::TimedOut
        } else if error.is_body() || error.is_decode() {
            Self::Truncated
        } else {
            Self::Unreachable(root_cause(&error.without_url()).to_string())
        }
    }
}

fn root_cause(mut error: &dyn Error) -> &dyn Error {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error
}

/// A download wraps its own faults in I/O errors, to get them through a decoder. This unwraps them.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|other| Self::Other(other.to_string()))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        use serde_json::error::Category;
        let message = error.to_string();
        let place = format!("line {} column {}", error.line(), error.column());
        match error.classify() {
            Category::Io => io::Error::from(error).into(),
            Category::Eof => Self::Truncated,
            Category::Syntax => Self::Shape(format!("it is not JSON at {place}")),
            Category::Data if message.starts_with("missing field") => Self::Shape(message),
            Category::Data if message.starts_with("invalid type: null") => {
                Self::Shape(format!("null at {place}"))
            }
            Category::Data => Self::Shape(format!("an unexpected value at {place}")),
        }
    }
}
