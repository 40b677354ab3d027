//! What Aurora refuses from the file alone, whatever its flags (`ConfigurationManager`,
//! `SchedulerThriftInterface`).

use std::fmt;

use super::draft::{Draft, Form};
use crate::aurora::resources::ResourceType;
use crate::model::{Code, JobKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    if is_update && !draft.is_service {
        rejections.push(Rejection::UpdateOfNonService);
    }
    if draft.is_service && draft.is_cron {
        rejections.push(Rejection::ServiceOnCronSchedule);
    }
    if is_update && draft.is_sla_aware && !draft.has_sla_policy {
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
