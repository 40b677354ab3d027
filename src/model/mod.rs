//! The words that all modules share, and the two traits that each scheduler implements.
//!
//! Nothing here does I/O, or knows any one scheduler.

mod adjustment;
mod attributes;
mod change;
mod claim;
mod diff;
mod error;
mod fit;
mod hold;
mod host_set;
mod hosts;
mod ids;
mod job;
mod limit;
mod overview;
mod plan;
mod pool;
mod refusal;
mod report;
mod resources;
mod scheduler;
mod simulation;
pub mod storage;
pub mod text;
mod time;
mod verdict;
mod warning;
mod watch;

pub use adjustment::{Adjustment, Alteration};
pub use attributes::{Attribute, Attributes, Column};
pub use change::{Change, Rigour, Terms};
pub use claim::{Claim, ClaimCounts, ClaimKind};
pub use diff::{Diff, OldInstance, Progress, Step};
pub use error::{Deadline, Error, Result};
pub use fit::{AtRisk, Capacity, Fit, FitOptions, Placement, Preemption, Stall};
pub use hold::{HeldDeploy, HoldLabel, Holds};
pub use host_set::HostSet;
pub use hosts::Hosts;
pub use ids::{ClaimId, ConfigId, GroupId, HostId, IdVec, JobId, PerHost, ResourceId};
pub use job::{Deploy, JobKey, JobSpec, MAX_INSTANCES, Size, Task};
pub use limit::Limit;
pub use overview::{GroupTotals, Overview, RoleQuota, Totals};
pub use plan::{Plan, Selector};
pub use pool::Pool;
pub use refusal::{Blocked, FullValues, Reason, Refusal};
pub use report::{Histogram, Report, ReportGroup};
pub use resources::{Resources, Thousandths, resource};
pub use scheduler::{Doubt, Scheduler, Usage};
pub use simulation::{Checkpoint, Simulation};
pub use time::Moment;
pub use verdict::{Admission, Cause, QuotaCheck, Uncertainty, Unproved, Verdict};
pub use warning::{Code, Warning};
pub use watch::{Bounds, Indicator, Watch};
