//! Kubernetes: its manifests, its rules, and how its state is read, saved and imitated.
//!
//! [`Kubernetes`] is a snapshot under those rules, as the engine sees it. To the engine a node is a
//! host, a pod is a task, and a workload is a job whose key is `namespace/Kind/name`.

mod adjustments;
mod admission;
mod claims;
mod doubts;
mod eviction;
mod filter;
pub mod hints;
mod holds;
pub mod inventory;
mod kind;
mod node_pool;
mod objects;
mod pod;
mod revision;
pub mod saved;
mod scheduler;
mod simulation;
pub mod simulator;
pub mod snapshot;
// Only a watch needs all of it.
#[cfg_attr(not(feature = "kubernetes"), expect(dead_code, unused_imports))]
mod store;
mod virtual_nodes;
#[cfg(feature = "kubernetes")]
pub mod watch;
mod why;
pub mod workload;

pub use holds::HeldWorkload;
pub use kind::Kind;
pub use objects::label;
pub use scheduler::Kubernetes;
pub use store::Store;
