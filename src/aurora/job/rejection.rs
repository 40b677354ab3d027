//! Why Aurora refuses a job, and the checks that need only the file (`ConfigurationManager`,
//! `SchedulerThriftInterface`).

use std::fmt;

use super::draft::{Draft, Form};
use crate::aurora::resources::ResourceType;
use crate::model::{Code, JobKey};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    Lacks(&'static str),
    /// This part of the key has a character that Aurora does not allow.
    BadKeyPart(&'static str),
    EmptyTier,
    NoInstances,
    GroupSizeZero,
    UpdateOfNonService,
    ServiceOnCronSchedule,
    SlaAwareWithoutPolicy,
    // The rest depend on the cluster, and are found on admission.
    SlaLeavesNoStop,
    SlaOutsideProduction,
    SlaForTooFew {
        least: u32,
    },
    SlaTooLong {
        most_seconds: u64,
    },
    TooManyInstances {
        most: u32,
    },
    Environment {
        pattern: String,
    },
    /// What the scheduler's flag does not allow.
    NotAllowed {
        what: &'static str,
        flag: &'static str,
    },
    KeyOfCronJob,
    KeyOfRunningJob,
    CanaryOutOfScope {
        id: u32,
    },
    UpdateUnderWay,
}

impl Rejection {
    /// All of them as one sentence, if there is any.
    pub fn sentence(rejections: &[Self]) -> Option<String> {
        let reasons = itertools::join(rejections, "; ");
        (!reasons.is_empty()).then(|| format!("Aurora would reject this task: {reasons}."))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lacks(what) => write!(f, "it has no {what}"),
            Self::BadKeyPart(part) => write!(
                f,
                "its `{part}` may have only letters, digits, `_`, `-` and `.`"
            ),
            Self::EmptyTier => f.write_str("its `tier` is empty, rather than named or left out"),
            Self::NoInstances => f.write_str("its instance count is 0"),
            Self::GroupSizeZero => f.write_str("its update has a group size of 0"),
            Self::UpdateOfNonService => {
                f.write_str("only a service can be updated, and it lacks `service: true`")
            }
            Self::ServiceOnCronSchedule => f.write_str("a service cannot have a cron schedule"),
            Self::SlaLeavesNoStop => f.write_str("its SLA policy allows no instance to stop"),
            Self::SlaOutsideProduction => {
                f.write_str("only a production tier may have an SLA policy")
            }
            Self::SlaForTooFew { least } => write!(
                f,
                "a count or percentage SLA policy takes at least {least} instances"
            ),
            Self::SlaTooLong { most_seconds } => {
                write!(f, "an SLA's duration may be at most {most_seconds} seconds")
            }
            Self::TooManyInstances { most } => {
                write!(f, "`-max_tasks_per_job` allows {most} instances")
            }
            Self::Environment { pattern } => write!(
                f,
                "`-allowed_job_environments` wants an `environment` that matches {pattern}"
            ),
            Self::NotAllowed { what, flag } => write!(f, "`-{flag}` does not allow {what}"),
            Self::KeyOfCronJob => f.write_str("a cron job has the same key"),
            Self::KeyOfRunningJob => {
                f.write_str("it is a cron job, and another job with its key is running")
            }
            Self::CanaryOutOfScope { id } => write!(
                f,
                "its canary names instance {id}, which the job neither has nor is to have"
            ),
            Self::UpdateUnderWay => f.write_str(
                "an update of the job is under way, and must finish or be aborted first",
            ),
            Self::SlaAwareWithoutPolicy => {
                f.write_str("its update is SLA-aware, and it has no SLA policy")
            }
        }
    }
}

/// Records in the job why Aurora would refuse it.
pub(super) fn check(draft: &mut Draft<'_>) {
    let job = &draft.job;
    let lacking = lacking(draft);
    let is_whole = lacking.is_empty() && job.key.is_complete() && job.instances.is_some();
    let goes_to_aurora = draft.form != Form::Short;

    let mut rejections = Vec::new();
    if goes_to_aurora {
        rejections.extend(lacking.into_iter().map(Rejection::Lacks));
    }
    // A question with only a part of a key uses it as a label.
    if goes_to_aurora || job.key.is_complete() {
        for (name, part) in JobKey::PART_NAMES.into_iter().zip(job.key.parts()) {
            if !is_identifier(part) {
                rejections.push(Rejection::BadKeyPart(name));
            }
        }
    }
    rejections.extend(bad_settings(draft));

    if draft.is_for_australis && is_whole && job.tier.is_none() {
        let message = "The file has no `tier`, so the default was used. australis would send an empty one, \
                       which Aurora refuses: name a tier.";
        draft.warn(Code::MissingTier, message);
    }
    draft.job.rejections = rejections;
}

fn bad_settings(draft: &Draft<'_>) -> Vec<Rejection> {
    let is_update = draft.form == Form::Update;
    let mut rejections = Vec::new();
    if is_update && !draft.job.is_service {
        rejections.push(Rejection::UpdateOfNonService);
    }
    if draft.job.is_service && draft.job.is_cron {
        rejections.push(Rejection::ServiceOnCronSchedule);
    }
    if is_update && draft.job.is_sla_aware && draft.job.sla.is_none() {
        rejections.push(Rejection::SlaAwareWithoutPolicy);
    }
    if draft.has_group_size_zero {
        rejections.push(Rejection::GroupSizeZero);
    }
    if draft.job.instances == Some(0) {
        rejections.push(Rejection::NoInstances);
    }
    if draft.has_empty_tier {
        rejections.push(Rejection::EmptyTier);
    }
    rejections
}

/// What a task must have, and this one has not.
fn lacking(draft: &Draft<'_>) -> Vec<&'static str> {
    let resources = draft.job.resources;
    let needed = [
        ("cpu", resources[ResourceType::Cpus] > 0),
        ("ram", resources[ResourceType::Ram] > 0),
        ("disk", resources[ResourceType::Disk] > 0),
        (
            "executor or Docker container",
            draft.has_payload || draft.has_nameless_executor,
        ),
        ("name in its `executorConfig`", !draft.has_nameless_executor),
    ];
    needed
        .into_iter()
        .filter(|(_, has)| !has)
        .map(|(what, _)| what)
        .collect()
}

fn is_identifier(part: &str) -> bool {
    part.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
