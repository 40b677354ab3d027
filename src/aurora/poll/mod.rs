//! Turns a running scheduler into a series of snapshots.

mod changes;
mod client;
mod details;
mod leader;
mod poller;
mod recycling;
mod throttle;
mod worker;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use client::Client;
pub use poller::{Observer, poll};
pub use throttle::Traffic;
