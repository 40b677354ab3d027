//! Kubernetes, from its rules to a real control plane.

#[cfg(feature = "kubernetes")]
mod control_plane;
mod controllers;
mod drains;
mod gangs;
#[cfg(feature = "kubernetes")]
mod in_cluster;
mod manifests;
mod naive;
mod objects;
mod pools;
mod properties;
mod questions;
#[cfg(feature = "kubernetes")]
mod real;
mod recorded;
mod rules;
#[cfg(feature = "kubernetes")]
mod watch;
