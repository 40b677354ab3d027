//! Capacity planning beside an Apache Aurora scheduler. `docs/architecture.md` is the map of this crate.
//!
//! The product is the `headroom` binary. What is public here is what it, its tests and its benchmarks need.

mod aurora;
mod capacity;
mod cli;
mod clock;
mod cluster;
mod config;
mod document;
#[doc(hidden)]
pub mod harness;
mod http;
mod job;
mod metrics;
mod pool;
mod resources;
mod secret;
mod selector;
mod service;
mod simulator;
mod tls;
mod warning;
mod words;

pub use cli::run;
