//! Capacity planning beside a cluster scheduler: Kubernetes or Apache Aurora.
//!
//! `docs/architecture.md` is the map of this crate. The product is the `headroom` binary. What is
//! public here is what it, its tests and its benchmarks need.

mod api;
mod aurora;
mod cli;
mod config;
mod document;
mod engine;
#[doc(hidden)]
pub mod harness;
mod http;
mod kubernetes;
mod metrics;
mod model;
mod net;
mod service;
mod web;

pub use cli::run;
