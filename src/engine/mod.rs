//! Every question, as a pure function over the traits of `model`.
//!
//! A question about one job (fit, a watch) uses the scheduler's own count, and any other uses
//! `evacuate`. All end in `decide`.
//!
//! - [`evacuate::evacuate`] takes hosts away, and finds out whether all that needs a place gets
//!   one.
//! - [`rollout::Rollout`] runs launches side by side, a move at a time.
//! - [`proof::prove`] covers every order of those moves, or looks for one that fails.
//! - [`decide::decide`] turns what was found, and what is in doubt, into a verdict.

mod budget;
mod decide;
mod disruption;
mod evacuate;
mod eviction;
mod fit;
mod launch;
mod machines;
mod mover;
mod plan;
mod proof;
mod remedies;
mod resilience;
mod rollout;
mod scenario;
mod watch;
mod waves;

pub use decide::Decision;
pub use disruption::Disruption;
pub use evacuate::{Claimant, Obstruction};
pub use fit::{FitOutcome, fit};
pub use plan::{JobOutcome, Order, PlanOutcome, Purchase, Queue, Retirement, Turn, admit, plan};
pub use remedies::{Remedy, Revision, remedies};
pub use resilience::{DomainLoss, ResilienceOutcome, resilience};
pub use watch::{Grade, IndicatorOutcome, Level, WatchOutcome, unknown_watch, watch};
pub use waves::{BlockedHost, Obstacle, WavesOutcome, waves};
