//! Passwords and tokens, which never appear in a log, an error or an answer.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};

#[derive(Clone)]
pub enum Secret {
    /// Read at each use, so that it can be rotated without a restart.
    File(PathBuf),
    Variable(String),
    Given(SecretString),
}

impl Secret {
    pub fn reveal(&self) -> anyhow::Result<SecretString> {
        let text = match self {
            Self::Given(secret) => return Ok(secret.clone()),
            Self::File(path) => {
                let bytes = std::fs::read(path)
                    .with_context(|| format!("cannot read {}", self.origin()))?;
                let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
                text.into_owned()
            }
            Self::Variable(name) => std::env::var(name).unwrap_or_default(),
        };
        ensure!(!text.trim().is_empty(), "{} is empty", self.origin());
        Ok(text.trim().into())
    }

    /// One token on each line, so that a new one can overlap with the old. Lines that start with
    /// `#` are comments.
    pub fn tokens(&self) -> anyhow::Result<Vec<SecretString>> {
        let text = self.reveal()?;
        let lines = text.expose_secret().split(['\n', '\r']).map(str::trim);
        let tokens: Vec<_> = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(SecretString::from)
            .collect();
        ensure!(
            !tokens.is_empty(),
            "{} has only comments, and no token",
            self.origin()
        );
        Ok(tokens)
    }

    /// The token that a client sends. A server that reads the same file takes any of them.
    pub fn first_token(&self) -> anyhow::Result<SecretString> {
        let tokens = self.tokens()?;
        tokens.into_iter().next().context("there is no token")
    }

    /// Where the secret is kept, for error messages. People sometimes give the secret itself in
    /// place of a path or a variable, so the text is only shown if it clearly is one of those.
    fn origin(&self) -> String {
        match self {
            Self::File(path) if is_plainly_a_path(path) => path.display().to_string(),
            Self::File(_) => "the file that it names (give a path, not the secret itself)".into(),
            Self::Variable(name) if is_plainly_a_variable(name) => {
                format!("the environment variable {name}")
            }
            Self::Variable(_) => {
                "the environment variable that it names (give a name, not the secret itself)".into()
            }
            Self::Given(_) => "the secret".into(),
        }
    }
}

/// It exists, or it has a name such as `tokens.txt`, in a folder that does.
fn is_plainly_a_path(path: &Path) -> bool {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default();
    let says_what_it_holds = matches!(stem, "token" | "tokens" | "password");
    let has_real_folder = path
        .parent()
        .is_some_and(|folder| folder.join(".").is_dir());
    path.exists() || (says_what_it_holds && has_real_folder)
}

/// It is set, or it is made of short words in capitals, as `AURORA_TOKEN` is.
fn is_plainly_a_variable(name: &str) -> bool {
    const LONGEST_WORD: usize = 10;
    let is_word = |word: &str| {
        word.len() <= LONGEST_WORD && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    std::env::var_os(name).is_some() || name.split('_').all(is_word)
}
