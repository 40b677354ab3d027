//! Passwords and tokens, which never appear in a log, an error or an answer.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use secrecy::SecretString;

#[derive(Clone)]
pub enum Secret {
    /// Read at each use, so that it can be rotated without a restart.
    File(PathBuf),
    Variable(String),
    Given(SecretString),
}

impl Secret {
    pub fn reveal(&self) -> anyhow::Result<SecretString> {
        let (text, origin) = match self {
            Self::Given(secret) => return Ok(secret.clone()),
            Self::File(path) => {
                let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                (encoding_rs::UTF_8.decode(&bytes).0.into_owned(), path.display().to_string())
            }
            Self::Variable(name) => {
                (std::env::var(name).unwrap_or_default(), format!("the environment variable {name}"))
            }
        };
        ensure!(!text.trim().is_empty(), "{origin} is empty");
        Ok(text.trim().into())
    }
}
