//! The endpoints of the scheduler that a snapshot is made from.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Offers,
    Maintenance,
    State,
    Agents,
    Tiers,
    PendingTasks,
    Quotas,
    Instances,
    Updates,
    CronJobs,
    Flags,
}

impl Source {
    pub const ALL: [Self; 11] = [
        Self::Offers,
        Self::Maintenance,
        Self::State,
        Self::Agents,
        Self::Tiers,
        Self::PendingTasks,
        Self::Quotas,
        Self::Instances,
        Self::Updates,
        Self::CronJobs,
        Self::Flags,
    ];
    /// All but the two that every poll reads.
    pub const DETAILS: &[Self] = Self::ALL.split_at(2).1;
    /// What every verdict uses.
    pub const OF_PLACEMENT: [Self; 6] = [
        Self::State,
        Self::Agents,
        Self::Tiers,
        Self::Instances,
        Self::Updates,
        Self::Flags,
    ];

    /// What it takes to know all that bears on an update.
    pub const OF_UPDATES: [Self; 3] = [Self::Instances, Self::Updates, Self::Flags];

    /// Whether a proxy may hide it without that being a fault.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::Instances | Self::Updates | Self::CronJobs | Self::Flags
        )
    }

    /// It is read once in so many detail intervals.
    pub fn intervals(self) -> u32 {
        match self {
            Self::CronJobs | Self::Flags => 5,
            _ => 1,
        }
    }

    /// As answers and metrics call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instances => "instances",
            Self::Updates => "updates",
            Self::CronJobs => "cronjobs",
            Self::Flags => "vars",
            _ => &self.path()[1..],
        }
    }

    pub const fn path(self) -> &'static str {
        match self {
            Self::Offers => "/offers",
            Self::Maintenance => "/maintenance",
            Self::State => "/state",
            Self::Agents => "/agents",
            Self::Tiers => "/tiers",
            Self::PendingTasks => "/pendingtasks",
            Self::Quotas => "/quotas",
            Self::Instances => "/apibeta/getTasksWithoutConfigs",
            Self::Updates => "/apibeta/getJobUpdateDetails",
            Self::CronJobs => "/apibeta/getJobs",
            Self::Flags => "/vars.json",
        }
    }
}
