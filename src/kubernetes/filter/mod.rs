//! The scheduler's filters, compiled for one pod against one snapshot.
//!
//! | Filter | Is in |
//! |---|---|
//! | NodeUnschedulable, TaintToleration, NodeAffinity | [`nodes`] |
//! | NodePorts, PodTopologySpread, InterPodAffinity, VolumeRestrictions | [`subject`] says which pods count, and [`rule`] what follows |
//! | NodeResourcesFit | The simulation, which knows what is free |
//! | VolumeBinding, VolumeZone, NodeVolumeLimits | [`volumes`] |

mod nodes;
mod rule;
mod subject;
mod volumes;

pub use nodes::{NodeFilter, Selections};
pub use rule::{Domains, Rule, Test};
pub use subject::{Subject, are_of_one_workload};
pub use volumes::{Attachments, Volumes};
