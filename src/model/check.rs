//! Every rule that one host has to pass to take a job.

use super::Reason;

pub struct HostChecks {
    pub hostname: String,
    /// How many more instances it takes now.
    pub fits: u32,
    pub checks: Vec<Check>,
}

pub struct Check {
    /// What it is to fail.
    pub reason: Reason,
    /// The attribute or the resource.
    pub name: Option<String>,
    pub passes: bool,
    pub needs: Term,
    pub has: Term,
}

/// One side of a check.
pub enum Term {
    /// Of the resource that the check names.
    Amount(u64),
    Text(String),
}
