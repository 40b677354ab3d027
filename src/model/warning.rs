//! Remarks that accompany an answer.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    AssumedUpdate,
    SettingDiffers,
    PendingTasks,
    PartialData,
    PollFailing,
    StaleData,
    SkippedOffers,
    HoldsUnreadable,
    SameShape,
    RemediesCutShort,
    SlaExceeded,
    JobDown,
    InMaintenance,
    LooksLikeMillibytes,
    UnknownNamespace,
    PassedOver,
    ScalesFirst,
    TasksLost,
    GangQueue,
}

impl Code {
    /// Whether the file may not say what its author meant. `strict` turns such a warning into an
    /// error.
    pub fn doubts_the_file(self) -> bool {
        match self {
            Self::UnknownKey
            | Self::EmptyValue
            | Self::UnknownAttribute
            | Self::UnknownValue
            | Self::ScalarSpelling
            | Self::LooksLikeBytes
            | Self::LooksLikeMillibytes
            | Self::UnknownNamespace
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
            | Self::AssumedUpdate
            | Self::SettingDiffers
            | Self::PendingTasks
            | Self::PartialData
            | Self::PollFailing
            | Self::StaleData
            | Self::SkippedOffers
            | Self::HoldsUnreadable
            | Self::SameShape
            | Self::RemediesCutShort
            | Self::SlaExceeded
            | Self::JobDown
            | Self::PassedOver
            | Self::ScalesFirst
            | Self::TasksLost
            | Self::GangQueue
            | Self::InMaintenance => false,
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
