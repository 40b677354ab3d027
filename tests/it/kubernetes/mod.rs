//! Kubernetes, from its rules to a real control plane.

mod objects;
mod recorded;
