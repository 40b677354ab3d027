//! An answer in the format that was asked for.

use itertools::Itertools;

use super::{Envelope, warning_lines};
use crate::model::text::printable;

pub enum Rendered {
    Json(Vec<u8>),
    Table(String),
    /// A CSV has no place for warnings, so their codes come beside it, with commas between.
    Csv {
        body: Vec<u8>,
        warning_codes: String,
    },
}

impl Rendered {
    pub(super) fn table(table: String, envelope: &Envelope) -> Self {
        Self::Table(
            table + &warning_lines(envelope.warnings.iter().map(|warning| &warning.message)),
        )
    }

    pub(super) fn csv<'a>(
        header: impl IntoIterator<Item = &'a str>,
        rows: impl Iterator<Item = Vec<String>>,
        envelope: &Envelope,
    ) -> std::io::Result<Self> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(header)?;
        for row in rows {
            writer.write_record(row)?;
        }
        Ok(Self::Csv {
            body: writer.into_inner().map_err(|error| error.into_error())?,
            warning_codes: envelope
                .warnings
                .iter()
                .map(|warning| warning.code)
                .join(","),
        })
    }
}

/// A spreadsheet would run a cell that starts like a formula.
pub(super) fn as_text_cell(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{}", printable(name))
}
