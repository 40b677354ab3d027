//! The hosts that a plan drains, or that the simulator puts in maintenance.

use crate::document::{Field, Result};

/// Picks hosts by `{attribute: value}` pairs that must all hold. `hostname` is the host's name, and a list is any of.
#[derive(Clone)]
pub struct Selector {
    pub path: String,
    pub terms: Vec<(String, Vec<String>)>,
}

impl Selector {
    pub const HOSTNAME: &str = "hostname";

    pub fn read(selector: &Field<'_>) -> Result<Self> {
        let term = |(name, values): (&str, Field<'_>)| {
            let values = values
                .items()
                .iter()
                .map(|value| value.text().map(str::to_owned))
                .collect::<Result<_>>()?;
            Ok((name.to_owned(), values))
        };
        let terms: Vec<_> = selector
            .entries()?
            .into_iter()
            .map(term)
            .collect::<Result<_>>()?;
        if terms.is_empty() {
            return Err(selector.invalid("name an attribute or a `hostname`, as in {rack: r3}"));
        }
        Ok(Self {
            path: selector.path().to_owned(),
            terms,
        })
    }
}
