//! The integration tests, as one binary so that they link once. Most drive the real `headroom` over
//! loopback.

#![allow(clippy::unwrap_used, clippy::panic)]

mod addresses;
mod agreement;
mod api;
mod bench;
mod browser;
mod capture;
mod claims;
mod cli;
mod config;
mod conformance;
mod console;
mod deploys;
mod docs;
mod faults;
mod hold_stores;
mod holds;
mod jobs;
mod kubernetes;
mod layers;
mod metrics;
mod mutations;
mod operators;
mod placement;
mod plans;
mod prometheus;
mod proof;
mod properties;
mod purchases;
mod recorded;
mod recycling;
mod reload;
mod remedies;
mod schemas;
mod security;
mod server;
mod slips;
mod support;
mod trains;
mod waves;
#[cfg(feature = "zookeeper")]
mod zookeeper;
