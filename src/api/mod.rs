//! The questions and answers as users see them: wire types, and their wording.
//!
//! The doc comments of these types are the text of the OpenAPI spec, and of `--help`.

mod amounts;
mod answer;
pub mod diff;
mod fit;
mod holds;
mod host;
mod listings;
mod names;
mod params;
mod plan;
mod plan_file;
mod remedies;
mod rendered;
mod report;
mod resilience;
pub mod schema;
mod table;
mod usage;
mod verdict;
mod watches;
mod waves;
mod wording;

pub use amounts::{Amounts, Decimal, Needs};
pub use answer::{Answer, Envelope, SnapshotInfo, SourceInfo, Warning};
pub use fit::{AtRisk, Blocked, Fit, Placement, QuotaAnswer};
pub use holds::{GrantedHold, Hold, Holds};
pub use host::{Check, HostChecks, Side};
pub use listings::{
    CachedOffer, Capture, ClusterStatus, Clusters, HostsInMaintenance, Offers, Pending, PendingJob,
};
pub use names::{Cause, Certainty, Indicator, Level};
pub use params::{
    ClusterChoice, ClusterParams, FitParams, Format, GateParams, HoldRequest, JobParams,
    OfferParams, PlanParams, ReportParams, ResilienceParams, RigourParams, UsageParams,
    WavesParams, WhyParams,
};
pub use plan::{PlanAnswer, PlannedJob, lost_warning, sla_warnings};
pub use plan_file::{check_jobs, read_plan, read_waves};
pub use remedies::Remedy;
pub use rendered::Rendered;
pub use report::{OfferReport, PrintableReport};
pub use resilience::Resilience;
pub use table::{table, warning_lines};
pub use usage::{Usage, UsageRow};
pub use verdict::{Claims, Extras, Failure};
pub use watches::{IndicatorReading, Watches};
pub use waves::Waves;
pub use wording::{blocked_label, refusal_label};
