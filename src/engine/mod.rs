//! Every question, as a pure function over the traits of `model`.
//!
//! A question about one job (fit, a watch) uses the scheduler's own count, and any other uses
//! `evacuate`. All end in `decide`.
//!
//! - [`evacuate::evacuate`] takes hosts away, and tries in several orders to place what needs a place.
//! - [`rollout::rollout`] runs updates side by side, a step at a time.
//! - [`decide::decide`] turns what was found, and what is in doubt, into a verdict.

mod decide;
mod evacuate;
mod fit;
mod plan;
mod resilience;
mod rollout;
mod scenario;
mod watch;

pub use fit::{FitOutcome, fit};
pub use plan::{JobOutcome, PlanOutcome, Purchase, plan};
pub use resilience::{DomainLoss, ResilienceOutcome, resilience};
pub use watch::{Grade, IndicatorOutcome, Level, WatchOutcome, unknown_watch, watch};
