//! Nodes, their taints, and what tolerates those.

use std::fmt;

use super::{Metadata, Quantities};

/// The taints that Kubernetes itself sets, and their effects.
pub mod taint {
    pub const OWN_PREFIX: &str = "node.kubernetes.io/";
    pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
    pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
    pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
    pub const NO_SCHEDULE: &str = "NoSchedule";
    pub const NO_EXECUTE: &str = "NoExecute";
}

object! {
    pub struct Node {
        pub metadata: Metadata,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeSpec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
    }

    pub struct NodeStatus {
        pub allocatable: Quantities,
    }

    pub struct Taint {
        pub key: String,
        pub value: String,
        pub effect: String,
    }

    pub struct Toleration {
        pub key: String,
        pub operator: String,
        pub value: String,
        pub effect: String,
        pub toleration_seconds: Option<i64>,
    }
}

impl Node {
    /// The taints that keep pods off. A cordon is one, and is checked first.
    pub fn hard_taints(&self) -> Vec<Taint> {
        let cordon = self.spec.unschedulable.then(Taint::cordon);
        let is_hard = |taint: &&Taint| {
            [taint::NO_SCHEDULE, taint::NO_EXECUTE].contains(&taint.effect.as_str())
        };
        let listed = self.spec.taints.iter().filter(is_hard).cloned();
        cordon.into_iter().chain(listed).collect()
    }
}

impl Taint {
    pub fn cordon() -> Self {
        Self {
            key: taint::UNSCHEDULABLE.into(),
            value: String::new(),
            effect: taint::NO_SCHEDULE.into(),
        }
    }

    /// Whether it says that the node is cordoned or unwell, and not that it is set aside.
    pub fn is_a_condition(&self) -> bool {
        const CONDITIONS: [&str; 8] = [
            "unschedulable",
            "not-ready",
            "unreachable",
            "out-of-service",
            "network-unavailable",
            "memory-pressure",
            "disk-pressure",
            "pid-pressure",
        ];
        let name = self.key.strip_prefix(taint::OWN_PREFIX);
        name.is_some_and(|name| CONDITIONS.contains(&name))
    }

    pub fn is_tolerated(&self, tolerations: &[Toleration]) -> bool {
        tolerations
            .iter()
            .any(|toleration| toleration.tolerates(self))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

impl Toleration {
    pub const EXISTS: &str = "Exists";

    pub fn of_any_value(key: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            operator: Self::EXISTS.into(),
            effect: effect.into(),
            ..Self::default()
        }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == Self::EXISTS || self.value == taint.value)
    }
}
