//! Talking to the scheduler: its formats, finding the leader, and polling. Knows nothing of our own HTTP API.

mod client;
mod details;
mod fault;
mod leader;
mod pace;
mod poller;
mod recycling;
pub mod saved;
pub mod wire;
mod worker;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use client::{Client, Credentials, Upstream};
pub use fault::Fault;
pub use leader::Discovery;
pub use pace::Traffic;
pub use poller::{Observer, Schedule, poll};
