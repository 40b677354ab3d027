//! Remarks that accompany an answer.

use serde::Serialize;
use utoipa::ToSchema;

use crate::words::printable;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Warning {
    pub code: Code,
    pub message: String,
}

/// A stable name for programs to match on. Later releases add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = WarningCode)]
pub enum Code {
    UnknownKey,
    EmptyValue,
    UnknownAttribute,
    UnknownValue,
    ScalarSpelling,
    LooksLikeBytes,
    ProductionWithoutTier,
    MissingTier,
    IgnoredStrategy,
    OtherCluster,
    PartialJobKey,
    SimilarJob,
    QuotaNotChecked,
    CountIgnored,
    AuroraWouldReject,
    Canary,
    PendingTasks,
    PartialData,
    PollFailing,
    StaleData,
    SkippedOffers,
}

impl Code {
    /// As JSON spells it.
    pub fn name(self) -> String {
        serde_json::json!(self)
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// Whether the file may not say what its author meant. `strict` turns such a warning into an error.
    pub fn doubts_the_file(self) -> bool {
        match self {
            Self::UnknownKey
            | Self::EmptyValue
            | Self::UnknownAttribute
            | Self::UnknownValue
            | Self::ScalarSpelling
            | Self::LooksLikeBytes
            | Self::ProductionWithoutTier
            | Self::MissingTier
            | Self::IgnoredStrategy
            | Self::OtherCluster
            | Self::PartialJobKey
            | Self::SimilarJob
            | Self::QuotaNotChecked
            | Self::CountIgnored => true,
            Self::AuroraWouldReject
            | Self::Canary
            | Self::PendingTasks
            | Self::PartialData
            | Self::PollFailing
            | Self::StaleData
            | Self::SkippedOffers => false,
        }
    }
}

impl Warning {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
        }
    }
}

/// For the end of a text: a blank line and then one line for each message, or nothing.
pub fn lines<'a>(messages: impl IntoIterator<Item = &'a String>) -> String {
    let lines: String = messages
        .into_iter()
        .map(|message| format!("warning: {}\n", printable(message)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}
