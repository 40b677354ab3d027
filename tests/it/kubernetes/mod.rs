//! Kubernetes, from its rules to a real control plane.

#[cfg(feature = "kubernetes")]
mod control_plane;
mod manifests;
mod naive;
mod objects;
mod properties;
mod questions;
#[cfg(feature = "kubernetes")]
mod real;
mod recorded;
mod rules;
#[cfg(feature = "kubernetes")]
mod watch;
