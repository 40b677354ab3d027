//! The objects that admission reads.

use super::{LabelSelector, Labels, Metadata, Portion, Quantities, Requirement, Toleration};

object! {
    pub struct Namespace {
        pub metadata: Metadata,
    }

    pub struct ResourceQuota {
        pub metadata: Metadata,
        pub spec: QuotaSpec,
        pub status: QuotaStatus,
    }

    pub struct QuotaSpec {
        pub hard: Quantities,
        pub scopes: Vec<String>,
        pub scope_selector: ScopeSelector,
    }

    pub struct ScopeSelector {
        pub match_expressions: Vec<Requirement>,
    }

    pub struct QuotaStatus {
        pub used: Quantities,
    }

    pub struct LimitRange {
        pub metadata: Metadata,
        pub spec: LimitRangeSpec,
    }

    pub struct LimitRangeSpec {
        pub limits: Vec<LimitRangeItem>,
    }

    pub struct LimitRangeItem {
        pub r#type: String,
        pub min: Quantities,
        pub max: Quantities,
        pub default: Quantities,
        pub default_request: Quantities,
        pub max_limit_request_ratio: Quantities,
    }

    pub struct PriorityClass {
        pub metadata: Metadata,
        pub value: i32,
        pub global_default: bool,
        pub preemption_policy: String,
    }

    pub struct RuntimeClass {
        pub metadata: Metadata,
        pub overhead: Overhead,
        pub scheduling: Scheduling,
    }

    pub struct Overhead {
        pub pod_fixed: Quantities,
    }

    pub struct Scheduling {
        pub node_selector: Labels,
        pub tolerations: Vec<Toleration>,
    }

    pub struct DisruptionBudget {
        pub metadata: Metadata,
        pub spec: BudgetSpec,
        pub status: BudgetStatus,
    }

    pub struct BudgetSpec {
        pub selector: Option<LabelSelector>,
        pub min_available: Option<Portion>,
        pub max_unavailable: Option<Portion>,
        pub unhealthy_pod_eviction_policy: String,
    }

    pub struct BudgetStatus {
        pub observed_generation: u64,
        pub disruptions_allowed: u32,
        pub current_healthy: u32,
        pub desired_healthy: u32,
    }
}
