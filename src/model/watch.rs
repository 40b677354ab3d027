//! A watch: a job, and bounds that turn its headroom into a level.

pub struct Watch<Job> {
    pub name: String,
    pub job: Job,
    pub bounds: Vec<Bounds>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Bounds {
    pub indicator: Indicator,
    pub poor: f64,
    pub perfect: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indicator {
    Fits,
    PendingTasks,
    CpuUtilization,
    MemoryUtilization,
}

impl Indicator {
    pub const ALL: [Self; 4] = [
        Self::Fits,
        Self::PendingTasks,
        Self::CpuUtilization,
        Self::MemoryUtilization,
    ];

    /// Its key in the settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::PendingTasks => "pending_tasks",
            Self::CpuUtilization => "cpu_utilization",
            Self::MemoryUtilization => "memory_utilization",
        }
    }

    pub fn is_utilization(self) -> bool {
        matches!(self, Self::CpuUtilization | Self::MemoryUtilization)
    }
}
