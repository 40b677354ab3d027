//! Who uses a cluster.

use super::Resources;

/// What the running tasks of one role, job, tier or value of an attribute hold.
pub struct Consumption {
    pub key: String,
    pub tasks: u64,
    /// With their executors, and with what is revocable.
    pub held: Resources,
    /// Without what is revocable, which comes on top of what hosts have.
    pub allocated: Resources,
}
