//! The answers: pure functions of a snapshot, a question and a time. No I/O, clocks or async.

mod census;
mod deploy;
mod explain;
mod fit;
mod hints;
mod placement;
mod plan;
mod preemption;
mod quota;
mod report;
mod verdict;
mod watch;

pub use census::{Census, GroupCensus};
pub use deploy::Size;
pub use fit::{Fit, Question, fit};
pub use hints::unknown_attribute;
pub use placement::Assumptions;
pub use plan::{Deadline, Plan, PlanAnswer, PlanError, Resilience, plan, resilience};
pub use report::{Grouping, Histogram, Report};
pub use verdict::partial_data;
pub use watch::{Indicator, Level, Watch, Watches};

use crate::warning::Warning;

/// An answer, and what its reader should know about it.
pub type Warned<T> = (T, Vec<Warning>);
