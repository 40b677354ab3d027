//! The scheduler's own flags, as far as they bear on our answers.

use std::time::Duration;

use regex::Regex;

use super::Revocable;

#[derive(Clone, Debug)]
pub struct Flags {
    /// What the default executor adds to a task.
    pub executor_cpus: f64,
    pub executor_ram_mb: u64,
    /// `None` if offers are held for ever.
    pub offer_hold_time: Option<Duration>,
    pub unavailability_threshold: Duration,
    pub revocable: Revocable,
    /// Whether an update reserves an instance's agent for its successor.
    pub update_affinity: bool,
    pub max_tasks_per_job: u32,
    pub environments: Environments,
    pub allows_mesos: bool,
    pub allows_docker: bool,
    pub docker_needs_executor: bool,
    pub allows_gpus: bool,
    /// SLAs do not hold for a job with fewer instances.
    pub least_for_sla: u32,
    pub longest_sla: Duration,
    pub sla_outside_production: bool,
    /// The arguments that these were read from, and no others.
    pub arguments: Vec<String>,
}

/// Aurora's stock values.
impl Default for Flags {
    fn default() -> Self {
        Self {
            executor_cpus: 0.25,
            executor_ram_mb: 128,
            offer_hold_time: Some(Duration::from_secs(5 * 60)),
            unavailability_threshold: Duration::from_secs(6 * 60),
            revocable: Revocable::default(),
            update_affinity: false,
            max_tasks_per_job: 4_000,
            environments: Environments::Stock,
            allows_mesos: true,
            allows_docker: false,
            docker_needs_executor: true,
            allows_gpus: false,
            least_for_sla: 20,
            longest_sla: Duration::from_secs(2 * 3600),
            sla_outside_production: false,
            arguments: Vec::new(),
        }
    }
}

/// The environments that a new job may have.
#[derive(Clone, Debug)]
pub enum Environments {
    Stock,
    Matching {
        pattern: String,
        whole: Regex,
    },
    /// Java takes some patterns that we cannot.
    Unknown,
}

impl Environments {
    pub fn matching(pattern: &str) -> Self {
        match Regex::new(&format!("^(?:{pattern})$")) {
            Ok(whole) => Self::Matching {
                pattern: pattern.into(),
                whole,
            },
            Err(_) => Self::Unknown,
        }
    }

    /// The pattern that an environment fails, if it does.
    pub fn failed_by(&self, environment: &str) -> Option<&str> {
        match self {
            Self::Stock => {
                let number = environment.strip_prefix("staging");
                let is_staging =
                    number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()));
                let is_allowed = is_staging || matches!(environment, "prod" | "devel" | "test");
                (!is_allowed).then_some(r"^(prod|devel|test|staging\d*)$")
            }
            Self::Matching { pattern, whole } => (!whole.is_match(environment)).then_some(pattern),
            Self::Unknown => None,
        }
    }
}
