//! What makes pods. One type has the fields of a Deployment, a StatefulSet, a DaemonSet and a Job.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::digest::digest_of_template;
use super::{Labels, Metadata, PodSpec};

object! {
    pub struct Controller {
        pub metadata: Metadata,
        pub spec: ControllerSpec,
        pub status: ControllerStatus,
    }

    pub struct ControllerSpec {
        pub template: Template,
        pub replicas: Option<u32>,
        /// Of a Deployment.
        pub strategy: UpdateStrategy,
        pub paused: bool,
        /// Of a StatefulSet or a DaemonSet.
        pub update_strategy: UpdateStrategy,
        pub pod_management_policy: String,
        pub volume_claim_templates: Vec<ClaimTemplate>,
        pub ordinals: Ordinals,
        /// Of a Job.
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub suspend: bool,
pub managed_by: String,
    }

    pub struct UpdateStrategy {
        pub r#type: String,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub max_surge: Option<Portion>,
        pub max_unavailable: Option<Portion>,
        pub partition: u32,
    }

    pub struct ClaimTemplate {
        pub metadata: Metadata,
    }

    pub struct Ordinals {
        pub start: u32,
    }

    pub struct ControllerStatus {
        pub observed_generation: u64,
        pub replicas: u32,
        pub updated_replicas: u32,
        /// Of a StatefulSet.
        pub update_revision: String,
        /// Of a DaemonSet.
        pub desired_number_scheduled: u32,
        pub current_number_scheduled: u32,
        pub updated_number_scheduled: u32,
    }

    /// A cluster has about ten for each Deployment, so all that is kept is which revision it is.
    pub struct ReplicaSet {
        pub metadata: Metadata,
        pub spec: ReplicaSetSpec,
    }

    pub struct ReplicaSetSpec {
        pub template: TemplateDigest,
    }
}

impl Controller {
    /// Whether its status says that all its pods are there, and are of its template.
    pub fn is_settled(&self) -> bool {
        let status = &self.status;
        let counts = match self.spec.replicas {
            Some(wanted) => [wanted, status.replicas, status.updated_replicas],
            None => [
                status.desired_number_scheduled,
                status.current_number_scheduled,
                status.updated_number_scheduled,
            ],
        };
        let is_seen = status.observed_generation >= self.metadata.generation.max(1);
        is_seen && counts.iter().all(|&count| count == counts[0])
    }
}

/// A count of pods, or a percentage of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Portion {
    Count(u32),
    Percent(u32),
}

impl Portion {
    pub fn rounded_up(self, all: u32) -> u32 {
        self.of(all, u64::div_ceil)
    }

    pub fn rounded_down(self, all: u32) -> u32 {
        self.of(all, std::ops::Div::div)
    }

    fn of(self, all: u32, divide: fn(u64, u64) -> u64) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => {
                let count = divide(u64::from(percent) * u64::from(all), 100);
                count.try_into().unwrap_or(u32::MAX)
            }
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Count(0) | Self::Percent(0))
    }
}

impl fmt::Display for Portion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl Serialize for Portion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => count.serialize(serializer),
            Self::Percent(_) => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Portion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let count = value.as_u64().and_then(|count| count.try_into().ok());
        let percent = value
            .as_str()
            .and_then(|text| text.strip_suffix('%')?.parse().ok());
        let portion = count.map(Self::Count).or(percent.map(Self::Percent));
        portion.ok_or_else(|| {
            D::Error::custom(format!(
                "expected a count such as 1, or a percentage such as 25%, not {value}"
            ))
        })
    }
}

/// The key under which a template that we have written has the digest of the whole one.
const DIGEST_KEY: &str = "headroomDigest";

/// Stands for all of a pod template, images and environment too. Two that are equal start no
/// rollout. One that is empty is of a template that is not known in full, and equals no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TemplateDigest(pub String);

impl TemplateDigest {
    fn of(template: &Value) -> Self {
        let written = template[DIGEST_KEY].as_str().map(str::to_owned);
        Self(written.unwrap_or_else(|| digest_of_template(template)))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        !self.0.is_empty() && self == other
    }
}

impl Serialize for TemplateDigest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(DIGEST_KEY, &self.0)])
    }
}

impl<'de> Deserialize<'de> for TemplateDigest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|template| Self::of(&template))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub labels: Labels,
    pub spec: PodSpec,
    pub digest: TemplateDigest,
}

impl Serialize for Template {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let template = json!({"metadata": {"labels": self.labels}, "spec": self.spec, DIGEST_KEY: self.digest.0});
        template.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let whole = Value::deserialize(deserializer)?;
        let mut pod: super::PodObject =
            serde_path_to_error::deserialize(&whole).map_err(D::Error::custom)?;
        pod.spec.trim();
        Ok(Self {
            labels: pod.metadata.labels,
            spec: pod.spec,
            digest: TemplateDigest::of(&whole),
        })
    }
}
