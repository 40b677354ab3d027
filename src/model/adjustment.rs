//! The changes to a job that a scheduler can suggest. The engine finds out which of them help.

use super::{Resources, Size};

/// One way to change a job, by more and more.
pub struct Adjustment<'a, Job> {
    /// Step 1 is the least change, and this is the greatest.
    pub steps: u32,
    pub apply: Box<dyn Fn(u32) -> (Job, Alteration) + 'a>,
    /// It is only worth suggesting if no earlier adjustment of its kind helps.
    pub is_last_resort: bool,
}

impl<'a, Job: Clone> Adjustment<'a, Job> {
    /// `change` makes one step's change to a copy of the job.
    pub fn of(job: &'a Job, steps: u32, change: impl Fn(&mut Job, u32) -> Alteration + 'a) -> Self {
        let apply = move |step| {
            let mut changed = job.clone();
            let alteration = change(&mut changed, step);
            (changed, alteration)
        };
        Self {
            steps,
            apply: Box::new(apply),
            is_last_resort: false,
        }
    }
}

/// What one step changes.
#[derive(Clone)]
pub enum Alteration {
    FewerInstances {
        to: Size,
    },
    /// Only the amounts that change.
    SmallerInstance {
        to: Resources,
    },
    HigherLimit {
        attribute: String,
        to: u32,
    },
    MoreSkew {
        attribute: String,
        to: u32,
    },
    WithoutConstraint {
        attribute: String,
    },
    /// In the scheduler's words.
    Strategy {
        to: String,
    },
}
