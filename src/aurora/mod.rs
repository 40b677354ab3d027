//! Apache Aurora: its job files, its rules, and how its state is read, saved and imitated.
//!
//! [`Aurora`] is a snapshot under those rules, as the engine sees it.

mod adjustments;
mod admission;
mod claims;
mod deploy;
mod diff;
mod doubts;
mod fault;
mod filter;
mod fit;
pub mod hints;
mod holds;
pub mod inventory;
pub mod job;
pub mod poll;
mod preemption;
mod resources;
pub mod saved;
mod scheduler;
mod simulation;
pub mod simulator;
mod sla;
pub mod snapshot;
mod virtual_hosts;
mod why;
pub mod wire;

pub use fault::Fault;
pub use filter::Assumptions;
pub use holds::HeldJob;
pub use resources::ResourceType;
pub use scheduler::Aurora;
