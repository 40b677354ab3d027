//! In what order a controller starts new pods and stops old ones.

use std::fmt;

use super::{Workload, WorkloadKind};
use crate::kubernetes::objects::{ControllerSpec, Portion};
use crate::model::{Diff, JobSpec, Progress, Step};

const DEFAULT_PORTION: Portion = Portion::Percent(25);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// All old pods go, and then all new ones come.
    Recreate,
    /// A Deployment's `RollingUpdate`.
    Rolling {
        replicas: u32,
        surge: u32,
        unavailable: u32,
    },
    /// It scales first. Then each pod is deleted, and its successor has to run before the next is.
    OneByOne {
        /// `OrderedReady`: nothing moves while any pod is Pending.
        waits_for_all: bool,
    },
}

/// A point at which a rollout waits: once so many old pods have stopped, it `needs` so many new ones
/// to run before it goes on.
#[derive(Clone, Copy)]
pub struct Stage {
    pub stopped: u32,
    pub needs: u32,
}

impl Workload {
    pub fn pace(&self) -> Pace {
        let Some(manifest) = self.manifest() else {
            return Pace::Recreate;
        };
        let spec = &manifest.spec;
        match manifest.kind {
            WorkloadKind::Deployment if spec.strategy.r#type != Pace::RECREATE => {
                Pace::rolling(spec, self.size().launches())
            }
            WorkloadKind::StatefulSet => Pace::OneByOne {
                waits_for_all: spec.pod_management_policy != "Parallel",
            },
            WorkloadKind::DaemonSet => Pace::OneByOne {
                waits_for_all: false,
            },
            _ => Pace::Recreate,
        }
    }
}

impl Pace {
    pub const RECREATE: &str = "Recreate";

    /// `ResolveFenceposts`. Of 3 replicas, 25% is a surge of 1 and none unavailable.
    fn rolling(spec: &ControllerSpec, replicas: u32) -> Self {
        let update = &spec.strategy.rolling_update;
        let surge = update
            .max_surge
            .unwrap_or(DEFAULT_PORTION)
            .rounded_up(replicas);
        let unavailable = update
            .max_unavailable
            .unwrap_or(DEFAULT_PORTION)
            .rounded_down(replicas);
        Self::Rolling {
            replicas,
            surge,
            unavailable: unavailable.max((surge == 0).into()).min(replicas),
        }
    }

    pub fn next_step(self, progress: Progress) -> Option<Step> {
        let (stop, start) = match self {
            Self::Recreate => (progress.to_stop, progress.to_start),
            Self::Rolling {
                replicas,
                surge,
                unavailable,
            } => {
                let may_start = replicas.saturating_add(surge).saturating_sub(progress.size);
                let may_stop = progress.size - progress.pending > replicas - unavailable;
                // A new pod may be placed before the next old one goes, so these are two steps.
                match may_start.min(progress.to_start) {
                    0 => (progress.to_stop.min(may_stop.into()), 0),
                    start => (0, start),
                }
            }
            Self::OneByOne { waits_for_all } => {
                let to_create = progress.to_start - progress.to_replace;
                let is_held_up =
                    progress.pending > 0 || (waits_for_all && progress.old_pending > 0);
                match (to_create, progress.to_stop - progress.to_replace) {
                    _ if is_held_up => (0, 0),
                    (1.., _) => (0, if waits_for_all { 1 } else { to_create }),
                    (0, 1..) => (1, 0),
                    (0, 0) => (progress.to_replace.min(1), progress.to_replace.min(1)),
                }
            }
        };
        (stop > 0 || start > 0).then_some(Step { stop, start })
    }

    /// Where a rollout waits, in order. `None` if it would not end even with room for all.
    pub fn stages(self, diff: &Diff) -> Option<Vec<Stage>> {
        if diff.old.is_empty() {
            return Some(vec![Stage {
                stopped: 0,
                needs: diff.starts(),
            }]);
        }
        let mut progress = Progress::new(diff);
        let mut stages = Vec::<Stage>::new();
        for needs in 1.. {
            while let Some(step) = self.next_step(progress) {
                progress.take(step, diff);
            }
            if progress.pending == 0 {
                break;
            }
            let stopped = diff.old.len() as u32 - progress.to_stop;
            stages.pop_if(|last| last.stopped == stopped);
            stages.push(Stage { stopped, needs });
            progress.pending -= 1;
        }
        (!progress.has_steps_left()).then_some(stages)
    }

    /// The nearest pace that `works`. A Deployment can be told to do with fewer pods for a while.
    pub fn way_out(self, works: impl Fn(Self) -> bool) -> Option<Self> {
        let Self::Rolling {
            replicas,
            surge,
            unavailable,
        } = self
        else {
            return None;
        };
        let with = |unavailable| Self::Rolling {
            replicas,
            surge,
            unavailable,
        };
        if !works(with(replicas)) {
            return works(Self::Recreate).then_some(Self::Recreate);
        }
        let (mut too_few, mut enough) = (unavailable, replicas);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            if works(with(middle)) {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        Some(with(enough))
    }

    /// The one setting that leads from another pace to this one.
    pub fn setting(self) -> String {
        match self {
            Self::Rolling { unavailable, .. } => format!("`maxUnavailable: {unavailable}`"),
            Self::Recreate | Self::OneByOne { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recreate => f.write_str("the strategy `Recreate`"),
            Self::Rolling {
                surge, unavailable, ..
            } => write!(f, "maxSurge {surge} and maxUnavailable {unavailable}"),
            Self::OneByOne { .. } => f.write_str("one pod replaced at a time"),
        }
    }
}
